"""Plots of how systems differ from a baseline."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from boostrank.evaluation.intervals import NEGLIGIBLE
from boostrank.evaluation.plots import style
from boostrank.evaluation.review.findings import (
    ALL_QUERIES,
    BETTER,
    WORSE,
    Findings,
    most_notable_first,
)
from boostrank.metrics.definitions import value_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOUR_OF_OUTCOME = {BETTER: style.BETTER, WORSE: style.WORSE, "": style.UNCERTAIN}
_MOST_SEGMENT_ROWS = 24
_INCHES_PER_CHARACTER = 0.075
_MOST_BARS = 200  # More would only make the file larger.


def plot_differences(
    findings: Findings,
    metric: str | None = None,
    *,
    most_characters: int | None = style.MOST_CHARACTERS,
    ax: Axes | None = None,
) -> Axes:
    """Plot the differences and their intervals, for one metric or for all.

    Names are cut to ``most_characters``, unless that is None.
    """
    metrics = list(findings.metrics) if metric is None else [metric]
    rows = _rows_to_draw(findings, metrics)
    scales, unit = _scales(findings, metrics)
    labels = []
    for row in rows.itertuples():
        names = _names(findings, row.system, row.metric if len(metrics) > 1 else None, row.segment)
        labels.append(", ".join(style.shortened(name, most_characters) for name in names))
    if ax is None:
        n_characters = max(map(len, labels), default=0)
        width = max(9.5, 6 + _INCHES_PER_CHARACTER * n_characters)
        ax = style.new_axes(width, height=0.9 + style.INCHES_PER_ROW * len(rows))

    for y, row in enumerate(rows.itertuples()):
        colour = _COLOUR_OF_OUTCOME[row.outcome]
        scale = scales[row.metric]
        caption = f"{scale * row.difference:+.2f}{'*' if row.significant else ''}"
        ax.plot([scale * row.low, scale * row.high], [y, y], color=colour, linewidth=2)
        ax.plot(scale * row.difference, y, color=colour, marker="o", markersize=5)
        ax.text(1.02, y, caption, color=colour, va="center", transform=ax.get_yaxis_transform())
        if row.segment == ALL_QUERIES and findings.segments:
            ax.axhspan(y - 0.5, y + 0.5, color=style.GRID, alpha=0.6, linewidth=0)
    ax.axvline(0, color=style.BASELINE, linewidth=1)
    ax.set_yticks(range(len(rows)), labels=labels)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)  # The first row is at the top.

    measure = metrics[0].upper() if len(metrics) == 1 else "Difference in"
    baseline = style.shortened(str(findings.test.baseline), most_characters)
    notes = _note_on_direction(findings, metrics) + _note_on_omitted(findings, rows)
    ax.set_xlabel(f"{measure} {unit} against {baseline}{notes}")
    style.keep_literal(ax.xaxis.label, *ax.get_yticklabels())
    style.lighten(ax)
    ax.xaxis.grid(True, color=style.GRID)
    return ax


def _rows_to_draw(findings: Findings, metrics: list[str]) -> pd.DataFrame:
    """Return each metric's rows for all queries, followed by those for its notable segments."""
    rows = findings.rows[findings.rows["system"] != findings.test.baseline]
    rows = rows[rows["metric"].isin(metrics) & (rows["queries"] > 0)]
    is_overall = rows["segment"] == ALL_QUERIES
    # A tiny segment, or one in which every query ties, has an interval that dwarfs the others.
    is_telling = rows["p_value"].notna() & (rows["ties"] < rows["queries"])
    notable = most_notable_first(rows[~is_overall & is_telling]).head(_MOST_SEGMENT_ROWS)
    drawn = pd.concat([rows[is_overall], notable.sort_values("gain")])
    return drawn.iloc[np.argsort(drawn["metric"].map(metrics.index), kind="stable")]


def _scales(findings: Findings, metrics: list[str]) -> tuple[dict[str, float], str]:
    """Return what to multiply each metric by, and the unit. DCG and the like have no points."""
    chosen = [findings.metrics[name] for name in metrics]
    if all(math.isfinite(value_range(each.kind, each.conventions).width) for each in chosen):
        return dict.fromkeys(metrics, 100.0), "points"
    means = findings.overall.groupby("metric")["baseline_mean"].first().abs()
    return {name: 100 / (means[name] or 1) for name in metrics}, "per cent"


def _names(findings: Findings, system: str, metric: str | None, segment: int) -> list[str]:
    """Return what tells a row from the others."""
    names = []
    if len(findings.challengers) > 1 or not (metric or findings.segments):
        names.append(str(system))
    if metric:
        names.append(metric.upper())
    if findings.segments:
        names.append("all queries" if segment == ALL_QUERIES else str(findings.segments[segment]))
    return names


def _note_on_direction(findings: Findings, metrics: list[str]) -> str:
    falling = [name.upper() for name in metrics if not findings.metrics[name].higher_is_better]
    return f"\nLower is better for {', '.join(falling)}" if falling else ""


def _note_on_omitted(findings: Findings, drawn: pd.DataFrame) -> str:
    n_drawn = drawn.loc[drawn["segment"] != ALL_QUERIES, "segment"].nunique()
    if n_drawn == len(findings.segments):
        return ""
    if not n_drawn:
        return "\nNo segment has a difference that can be tested"
    return f"\nThe {n_drawn} most notable of {len(findings.segments):,} segments"


def plot_query_differences(points: np.ndarray, limit: float, ax: Axes | None = None) -> Axes:
    """Plot each query's difference, from the largest gain to the largest loss.

    The axis runs from ``-limit`` to ``limit``, so that several plots can share one scale.
    """
    if ax is None:
        ax = style.new_axes(width=2.8, height=1.5)
    n_bars = min(len(points), _MOST_BARS)
    heights = np.quantile(points, np.linspace(1, 0, n_bars), method="nearest")
    edges = np.linspace(0, len(points), n_bars + 1)
    ax.stairs(np.maximum(heights, 0), edges, fill=True, color=style.BETTER)
    ax.stairs(np.minimum(heights, 0), edges, fill=True, color=style.WORSE)
    ax.axhline(0, color=style.UNCERTAIN, linewidth=0.8)
    ax.set(xlim=(0, len(points)), ylim=(-limit, limit), xticks=[])
    changes = points[np.abs(points) > 100 * NEGLIGIBLE]
    ax.set_xlabel(f"{(changes > 0).sum():,} better, {(changes < 0).sum():,} worse")
    style.lighten(ax)
    return ax
