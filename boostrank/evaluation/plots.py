"""Plots of results. Drawing one needs matplotlib, from the ``plot`` extra.

Each function draws on the axes that it is given, or else on a new figure that pyplot does not
know of, and returns those axes. None changes a global setting. Metrics are shown in points, and
a point is 0.01.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from boostrank.core.checks import choice, require
from boostrank.evaluation.paired import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.text import Text

_BASELINE = "#1f2933"
_UNCERTAIN = "#6b7785"
_BETTER = "#0b7a55"
_WORSE = "#c2410c"
_GRID = "#e4e8ec"
# Okabe and Ito's colours, which colour-blind readers can tell apart, less the faint yellow.
_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LINE_STYLES = ("solid", "dashed", "dotted", "dashdot")

_INCHES_PER_ROW = 0.25
_MOST_BARS = 200  # More would only make the file larger.
_SHARE_BELOW_THE_AXIS = 0.04  # The first rounds are so poor that they would flatten the others.


class Curve(NamedTuple):
    """A metric's values during training, and the round or the time of each."""

    x: np.ndarray
    values: np.ndarray


def plot_differences(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot each system's difference from the baseline, with its interval.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one row for each system. A significant difference is coloured and starred.
    """
    table = comparison.table.drop(index=comparison.baseline)
    if ax is None:
        ax = _new_axes(width=9.5, height=0.8 + _INCHES_PER_ROW * len(table))
    for y, row in enumerate(table.itertuples()):
        colour = _UNCERTAIN
        caption = f"{100 * row.difference:+.2f}"
        if row.significant:
            colour = _BETTER if row.difference > 0 else _WORSE
            caption += "*"
        ax.plot([100 * row.low, 100 * row.high], [y, y], color=colour, linewidth=2)
        ax.plot(100 * row.difference, y, color=colour, marker="o", markersize=5)
        ax.text(1.02, y, caption, color=colour, va="center", transform=ax.get_yaxis_transform())
    ax.axvline(0, color=_BASELINE, linewidth=1)
    ax.set_yticks(range(len(table)), labels=[str(name) for name in table.index])
    ax.set_ylim(max(len(table), 1) - 0.5, -0.5)  # The first system is at the top.
    ax.set_xlabel(f"{comparison.metric.name.upper()} points against {comparison.baseline}")
    _keep_literal(ax.xaxis.label, *ax.get_yticklabels())
    _lighten(ax)
    ax.xaxis.grid(True, color=_GRID)
    return ax


def plot_query_differences(
    comparison: Comparison, system: str, limit: float | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each query's difference from the baseline, from the largest gain to the largest loss.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    system : str
        The name of one of its systems.
    limit : float, optional
        The axis runs from ``-limit`` to ``limit``, in points. Give several plots one limit so that
        they can be compared. By default it is the system's largest difference.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with wins above the line and losses below it.
    """
    values = comparison.per_query[choice("system", system, comparison.per_query)]
    points = 100 * (values - comparison.per_query[comparison.baseline]).dropna().to_numpy()
    if limit is None:
        limit = float(np.abs(points).max(initial=1))
    if ax is None:
        ax = _new_axes(width=2.8, height=1.5)
    n_bars = min(len(points), _MOST_BARS)
    heights = np.quantile(points, np.linspace(1, 0, n_bars), method="nearest")
    edges = np.linspace(0, len(points), n_bars + 1)
    ax.stairs(np.maximum(heights, 0), edges, fill=True, color=_BETTER)
    ax.stairs(np.minimum(heights, 0), edges, fill=True, color=_WORSE)
    ax.axhline(0, color=_UNCERTAIN, linewidth=0.8)
    ax.set(xlim=(0, len(points)), ylim=(-limit, limit), xticks=[])
    row = comparison.table.loc[system]
    ax.set_xlabel(f"{row['wins']:,} better, {row['losses']:,} worse")
    _lighten(ax)
    return ax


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
        ax = _new_axes(width=9.5, height=max(3.2, _INCHES_PER_ROW * len(curves)))
    lines = []
    for (name, curve), style in zip(curves.items(), _curve_styles(), strict=False):
        (line,) = ax.plot(curve.x, 100 * curve.values, label=name)
        line.set(**style)
        lines.append(line)
    _focus_on_the_top(ax, [100 * curve.values for curve in curves.values()])
    ax.set(xlim=(0, None), xlabel=x_label, ylabel=y_label)
    _keep_literal(ax.xaxis.label, ax.yaxis.label)
    _add_legend(ax, lines, list(curves))
    _lighten(ax)
    ax.yaxis.grid(True, color=_GRID)
    return ax


def _curve_styles() -> Iterator[dict[str, str | float]]:
    """Yield the baseline's style, and then one for each other line."""
    yield {"color": _BASELINE, "linewidth": 2.5, "zorder": 3}
    for dashes, colour in cycle(product(_LINE_STYLES, _LINE_COLOURS)):
        yield {"color": colour, "linestyle": dashes, "linewidth": 1.3}


def _focus_on_the_top(ax: Axes, curves: list[np.ndarray]) -> None:
    """Leave the lowest values off the axis, but never the whole of a curve."""
    values = np.concatenate(curves)
    lowest_peak = min(curve.max() for curve in curves)
    low = min(np.quantile(values, _SHARE_BELOW_THE_AXIS), lowest_peak)
    high = values.max()
    if low < high:
        margin = 0.05 * (high - low)
        ax.set_ylim(low - margin, high + margin)


def _new_axes(width: float, height: float) -> Axes:
    """Return the axes of a new figure, whose size is in inches."""
    require("matplotlib", "plot")
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def _add_legend(ax: Axes, lines: Sequence[Line2D], names: Sequence[str]) -> None:
    # A legend drops labels that start with an underscore, so the names are filled in afterwards.
    blanks = [" "] * len(lines)
    legend = ax.legend(lines, blanks, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    _keep_literal(*legend.get_texts())


def _keep_literal(*texts: Text) -> None:
    """Show users' words as they are. Matplotlib would read ``$...$`` as a formula."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def _lighten(ax: Axes) -> None:
    """Remove the frame and the tick marks, which would compete with the data."""
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.set_axisbelow(True)
