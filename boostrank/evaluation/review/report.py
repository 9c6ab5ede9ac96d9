"""A comparison as one self-contained HTML page. ``templates/launch.html`` has its layout."""

from collections.abc import Hashable
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.evaluation.pages.page import render_page
from boostrank.evaluation.paired import MIN_UNITS_IN_A_SEGMENT
from boostrank.evaluation.plots.style import shortened
from boostrank.evaluation.review.findings import BETTER, WORSE, Findings
from boostrank.evaluation.review.lost_queries import LostQueries
from boostrank.evaluation.review.verdicts import verdict_on

_SHARE_OF_WHOLE_BARS = 0.75
_SEGMENTS_IN_VIEW = 10
_MOST_SEGMENTS_LISTED = 1000
_MOST_CHARACTERS = 300  # Of an item or a feature's value, which may be a whole document.

# A row of `Findings.rows`, with the places of its interval on a bar.
Cell = dict[Hashable, object]


class SegmentRow(NamedTuple):
    """A segment's name, its number of queries, and a cell for each metric."""

    name: str
    n_queries: int
    cells: list[Cell]


class SegmentTable(NamedTuple):
    """One system's figures in the segments of one column."""

    system: str
    column: Hashable | None
    n_segments: int
    n_tested: int
    n_worse: int
    n_better: int
    in_view: list[SegmentRow]
    folded: list[SegmentRow]


def html_report(findings: Findings, lost: LostQueries, n_queries: int, title: str | None) -> str:
    """Return the page."""
    overall = findings.overall
    challengers = findings.challengers
    return render_page(
        "boostrank.evaluation.review",
        "launch.html",
        title=title or "Launch review",
        baseline=findings.test.baseline,
        metrics=list(findings.metrics),
        falling_metrics=[name for name, each in findings.metrics.items() if each.sign < 0],
        verdicts={system: verdict_on(system, findings) for system in challengers},
        overall={
            system: _with_bars(overall[overall["system"] == system]).to_dict("records")
            for system in challengers
        },
        segment_tables=_segment_tables(findings),
        min_units=MIN_UNITS_IN_A_SEGMENT,
        units="queries" if findings.n_groups is None else "groups",
        confidence=findings.test.confidence,
        n_tests=findings.n_tests,
        has_seeds=findings.overall["seed_std"].notna().any(),
        losses={system: lost.of(system, n_queries) for system in challengers if n_queries},
        has_models=lost.has_models,
        obstacles=lost.obstacles,
        facts={"Test": findings.method, "Conventions": findings.conventions},
        as_text=_as_text,
        shortened=shortened,
    )


def _with_bars(rows: pd.DataFrame) -> pd.DataFrame:
    """Add where each interval and difference lie on a bar from 0 to 100, whose middle is zero.

    A metric's bars share one scale. It fits the tested differences and most of their intervals,
    since the widest would dwarf the others.
    """
    ends = rows[["low", "difference", "high"]]
    tested = ends.abs()[rows["p_value"].notna()]
    usual_reach = tested.max(axis=1).groupby(rows["metric"]).quantile(_SHARE_OF_WHOLE_BARS)
    largest_difference = tested["difference"].groupby(rows["metric"]).max()
    scales = rows["metric"].map(np.fmax(usual_reach, largest_difference)).astype(float)
    places = 50 + 45 * ends.div(scales.where(scales > 0, 1), axis=0)
    return rows.join(places.clip(0, 100).add_prefix("bar_"))


def _segment_tables(findings: Findings) -> list[SegmentTable]:
    rows = findings.in_segments
    columns = list(dict.fromkeys(segment.column for segment in findings.segments))
    column_numbers = np.array([columns.index(segment.column) for segment in findings.segments])
    tables = []
    for system in findings.challengers:
        for number, column in enumerate(columns):
            in_table = (rows["system"] == system) & (column_numbers[rows["segment"]] == number)
            tables.append(_segment_table(findings, system, column, _with_bars(rows[in_table])))
    return tables


def _segment_table(
    findings: Findings, system: str, column: Hashable | None, rows: pd.DataFrame
) -> SegmentTable:
    """List the segments by the evidence of a loss, and then the untested ones by their size."""
    one_sided = (rows["p_value"] / 2).where(rows["gain"] < 0, 1 - rows["p_value"] / 2)
    p_of_loss = one_sided.groupby(rows["segment"]).min()
    sizes = rows.groupby("segment")["queries"].max()
    in_order = sizes.index[np.lexsort([-sizes, p_of_loss])][:_MOST_SEGMENTS_LISTED]
    cells: dict[int, list[Cell]] = {segment: [] for segment in in_order}
    for cell in rows[rows["segment"].isin(in_order)].to_dict("records"):
        cells[cell["segment"]].append(cell)
    listed = [
        SegmentRow(findings.segments[segment].value_text, sizes[segment], cells[segment])
        for segment in in_order
    ]
    # A fold that hides only a row or two saves nothing.
    n_in_view = _SEGMENTS_IN_VIEW if len(listed) > 1.5 * _SEGMENTS_IN_VIEW else len(listed)
    return SegmentTable(
        system,
        column,
        n_segments=len(sizes),
        n_tested=p_of_loss.count(),
        n_worse=rows.loc[rows["outcome"] == WORSE, "segment"].nunique(),
        n_better=rows.loc[rows["outcome"] == BETTER, "segment"].nunique(),
        in_view=listed[:n_in_view],
        folded=listed[n_in_view:],
    )


def _as_text(value: object) -> str:
    """Write a user's value briefly. Whole numbers may be ids, so they keep every digit."""
    if isinstance(value, tuple):
        return ", ".join(map(_as_text, value))
    if pd.isna(value) is True:
        return "(missing)"
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e16 else f"{number:.6g}"
    text = str(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
