"""Plots of a metric during training."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from boostrank.evaluation.plots.style import (
    BASELINE,
    GRID,
    INCHES_PER_ROW,
    add_legend,
    keep_literal,
    lighten,
    line_styles,
    new_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARE_BELOW_THE_AXIS = 0.04  # The first rounds are so poor that they would flatten the others.


class Curve(NamedTuple):
    """A metric's values during training, and the round or the time of each."""

    x: np.ndarray
    values: np.ndarray


def plot_learning_curves(
    curves: Mapping[str, Curve], x_label: str, y_label: str, ax: Axes | None = None
) -> Axes:
    """Plot how a metric moved while each system was trained.

    Parameters
    ----------
    curves : dict
        One `Curve` or more, by name. The first is the baseline, and is drawn in bold.
    x_label, y_label : str
        What the two axes measure.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with a legend on their right. The first rounds may lie below the lowest tick.
    """
    if ax is None:
        ax = new_axes(width=9.5, height=max(3.2, INCHES_PER_ROW * len(curves)))
    lines = []
    for (name, curve), style in zip(curves.items(), _curve_styles(), strict=False):
        (line,) = ax.plot(curve.x, 100 * curve.values, label=name)
        line.set(**style)
        lines.append(line)
    _focus_on_the_top(ax, [100 * curve.values for curve in curves.values()])
    ax.set(xlim=(0, None), xlabel=x_label, ylabel=y_label)
    keep_literal(ax.xaxis.label, ax.yaxis.label)
    add_legend(ax, lines, list(curves))
    lighten(ax)
    ax.yaxis.grid(True, color=GRID)
    return ax


def _curve_styles() -> Iterator[dict[str, str | float]]:
    """Yield the baseline's style, and then one for each other line."""
    yield {"color": BASELINE, "linewidth": 2.5, "zorder": 3}
    for style in line_styles():
        yield {**style, "linewidth": 1.3}


def _focus_on_the_top(ax: Axes, curves: list[np.ndarray]) -> None:
    """Leave the lowest values off the axis, but never the whole of a curve."""
    values = np.concatenate(curves)
    lowest_peak = min(curve.max() for curve in curves)
    low = min(np.quantile(values, _SHARE_BELOW_THE_AXIS), lowest_peak)
    high = values.max()
    if low < high:
        margin = 0.05 * (high - low)
        ax.set_ylim(low - margin, high + margin)
