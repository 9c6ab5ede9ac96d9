"""Plots of how systems differ from a baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from boostrank.core.checks import choice
from boostrank.evaluation.paired import Comparison
from boostrank.evaluation.plots.style import (
    BASELINE,
    BETTER,
    GRID,
    INCHES_PER_ROW,
    UNCERTAIN,
    WORSE,
    keep_literal,
    lighten,
    new_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 200  # More would only make the file larger.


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
        ax = new_axes(width=9.5, height=0.8 + INCHES_PER_ROW * len(table))
    for y, row in enumerate(table.itertuples()):
        colour = UNCERTAIN
        caption = f"{100 * row.difference:+.2f}"
        if row.significant:
            colour = BETTER if row.difference > 0 else WORSE
            caption += "*"
        ax.plot([100 * row.low, 100 * row.high], [y, y], color=colour, linewidth=2)
        ax.plot(100 * row.difference, y, color=colour, marker="o", markersize=5)
        ax.text(1.02, y, caption, color=colour, va="center", transform=ax.get_yaxis_transform())
    ax.axvline(0, color=BASELINE, linewidth=1)
    ax.set_yticks(range(len(table)), labels=[str(name) for name in table.index])
    ax.set_ylim(max(len(table), 1) - 0.5, -0.5)  # The first system is at the top.
    ax.set_xlabel(f"{comparison.metric.name.upper()} points against {comparison.baseline}")
    keep_literal(ax.xaxis.label, *ax.get_yticklabels())
    lighten(ax)
    ax.xaxis.grid(True, color=GRID)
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
        ax = new_axes(width=2.8, height=1.5)
    n_bars = min(len(points), _MOST_BARS)
    heights = np.quantile(points, np.linspace(1, 0, n_bars), method="nearest")
    edges = np.linspace(0, len(points), n_bars + 1)
    ax.stairs(np.maximum(heights, 0), edges, fill=True, color=BETTER)
    ax.stairs(np.minimum(heights, 0), edges, fill=True, color=WORSE)
    ax.axhline(0, color=UNCERTAIN, linewidth=0.8)
    ax.set(xlim=(0, len(points)), ylim=(-limit, limit), xticks=[])
    row = comparison.table.loc[system]
    ax.set_xlabel(f"{row['wins']:,} better, {row['losses']:,} worse")
    lighten(ax)
    return ax
