"""Plots of a metric during training."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.checks import choice
from boostrank.evaluation.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_SHARE_BELOW_THE_AXIS = 0.04  # The first rounds are so poor that they would flatten the others.
_SPREAD_SUFFIXES = ("-stdv", "-std")  # The hosts' `cv` reports these beside each mean.


class Curve(NamedTuple):
    """A metric's values during training, and the round or the time of each."""

    x: np.ndarray
    values: np.ndarray


class _History(NamedTuple):
    """One metric's value after each round, on one set of rows."""

    rows: str
    metric: str
    values: np.ndarray


def plot_learning_curve(
    ranker: object, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the score after each round of training. A curve that turns back shows overfitting.

    Parameters
    ----------
    ranker : Ranker, estimator or dict
        A `Ranker` that was validated, or a fitted estimator of LightGBM or XGBoost. It may also be
        the history that a host's ``train`` recorded, or the result of its ``cv``.
    metric : str, optional
        The name of the one metric, or goal, to draw. By default all are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with a line for each set of rows and each metric. For a `Ranker`, a dotted line
        marks the number of rounds that the model has.

    Raises
    ------
    ValueError
        If no scores were recorded.
    """
    ranker = getattr(ranker, "second_", ranker)  # A cascade's second ranker makes the order.
    histories = _histories(ranker)
    metrics = list(dict.fromkeys(history.metric for history in histories))
    if metric is not None:
        metrics = [choice("metric", metric, metrics)]
        histories = [history for history in histories if history.metric == metric]
    if ax is None:
        ax = style.new_axes(width=8, height=max(3.6, style.INCHES_PER_ROW * len(histories)))

    curves = {}
    has_several_sets = len({history.rows for history in histories}) > 1
    for rows, name, values in histories:
        names = [rows, name] if has_several_sets else [name]
        curves[" ".join(names)] = Curve(np.arange(1, len(values) + 1), values)
    lines = _draw(ax, curves)
    names = [style.shortened(name) for name in curves]
    n_rounds = getattr(ranker, "best_iteration_", None)
    if n_rounds:
        lines.append(ax.axvline(n_rounds, color=style.UNCERTAIN, linestyle="dotted"))
        names.append(f"{n_rounds:,} rounds kept")
    style.add_legend(ax, lines, names)
    _label(ax, "Rounds", style.shortened(metrics[0]) if len(metrics) == 1 else "Score")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return ax


def _histories(source: object) -> list[_History]:
    recorded = getattr(source, "evals_result_", source)
    if not isinstance(recorded, Mapping | pd.DataFrame):
        raise TypeError(
            f"This {type(source).__name__} has no evals_result_. Pass a fitted Ranker, a host's "
            "estimator that was fitted with an eval_set, or the dict that its train filled in."
        )
    histories = []
    for key, entry in recorded.items():
        if isinstance(entry, Mapping):
            for name, values in entry.items():
                histories.append(_History(str(key), str(name), np.asarray(values, float)))
        elif not str(key).endswith(_SPREAD_SUFFIXES):
            histories.append(_History("", str(key), np.asarray(entry, float)))
    if not histories:
        raise ValueError(
            "No validation scores were recorded. A Ranker has them if it grew its trees with "
            'X_val= or validation_fraction=, and not with effort="best". A host\'s model needs an '
            "eval_set or valid_sets."
        )
    return histories


def plot_learning_curves(
    curves: Mapping[str, Curve], x_label: str, y_label: str, ax: Axes | None = None
) -> Axes:
    """Plot a rising metric for several systems, of which the first is the baseline.

    The first rounds may lie below the lowest tick.
    """
    if ax is None:
        ax = style.new_axes(width=9.5, height=max(3.2, style.INCHES_PER_ROW * len(curves)))
    style.add_legend(ax, _draw(ax, curves), list(curves))
    _focus_on_the_top(ax, [curve.values for curve in curves.values()])
    _label(ax, x_label, y_label)
    return ax


def _draw(ax: Axes, curves: Mapping[str, Curve]) -> list[Line2D]:
    lines = []
    for (name, curve), line_style in zip(curves.items(), _curve_styles(), strict=False):
        (line,) = ax.plot(curve.x, curve.values, label=name)
        line.set(**line_style)
        if len(curve.values) == 1:  # A line through one point is invisible.
            line.set_marker("o")
        lines.append(line)
    return lines


def _label(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set(xlim=(0, None), xlabel=x_label, ylabel=y_label)
    style.keep_literal(ax.xaxis.label, ax.yaxis.label)
    style.lighten(ax)
    ax.yaxis.grid(True, color=style.GRID)


def _curve_styles() -> Iterator[dict[str, str | float]]:
    """Yield the first line's style, and then one for each other line."""
    yield {"color": style.BASELINE, "linewidth": 2, "zorder": 3}
    for line_style in style.line_styles():
        yield {**line_style, "linewidth": 1.3}


def _focus_on_the_top(ax: Axes, curves: list[np.ndarray]) -> None:
    """Leave the lowest values off the axis, but never a curve's peak or its fall from there."""
    values = np.concatenate(curves)
    lowest_from_a_peak = min(curve[curve.argmax() :].min() for curve in curves)
    low = min(np.quantile(values, _SHARE_BELOW_THE_AXIS), lowest_from_a_peak)
    high = values.max()
    if low < high:
        margin = 0.05 * (high - low)
        ax.set_ylim(low - margin, high + margin)
