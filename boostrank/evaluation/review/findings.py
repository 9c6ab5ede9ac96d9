"""Run every test of a comparison, and correct them together."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from boostrank.evaluation.intervals import NEGLIGIBLE, count_groups, describe_intervals
from boostrank.evaluation.paired import Measured, PairedTest
from boostrank.evaluation.review.segments import Segment
from boostrank.evaluation.statistics import holm

ALL_QUERIES = -1  # In place of a segment's number.
# A row's outcome is one of these, or else empty.
BETTER = "better"
WORSE = "worse"


class Findings:
    """Each system's figures for each metric, over all queries and in each segment.

    ``rows`` has the columns of `Comparison.table`, and these:

    - ``segment`` is an index into ``segments``, or `ALL_QUERIES`;
    - ``metric`` and ``system`` are names;
    - ``baseline_mean`` is the baseline's mean over the same queries, which ``queries`` counts;
    - ``gain`` is the difference, signed so that a positive one is good;
    - ``outcome`` is `BETTER` or `WORSE` for a significant difference.
    """

    def __init__(
        self,
        measured: Sequence[Measured],
        ids: pd.Index,
        test: PairedTest,
        segments: Sequence[Segment] = (),
        missed_note: str = "",
    ) -> None:
        for each in measured:
            if not each.weights.any():
                raise ValueError(f"No query can be scored by {each.metric.name}. Check the labels.")
        self.test = test
        self.segments = segments
        self._missed_note = missed_note
        self.metrics = {each.metric.name: each.metric for each in measured}
        self.systems = list(measured[0].values)
        self.challengers = [name for name in self.systems if name != test.baseline]
        self.per_query = {
            each.metric.name: pd.DataFrame(
                {name: seeds.mean(axis=0) for name, seeds in each.values.items()}, ids
            )
            for each in measured
        }
        is_scored = np.any([each.weights > 0 for each in measured], axis=0)
        self.n_groups = count_groups(None if test.groups is None else test.groups[is_scored])
        self.rows = _corrected(_tested(measured, test, segments), segments, test.confidence)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The rows for all queries."""
        return self.rows[self.rows["segment"] == ALL_QUERIES]

    @cached_property
    def in_segments(self) -> pd.DataFrame:
        """The rows for the segments."""
        return self.rows[self.rows["segment"] != ALL_QUERIES]

    @property
    def n_tests(self) -> int:
        return int(self.rows["p_value"].count())

    @property
    def method(self) -> str:
        """Say how the systems were tested."""
        intervals = describe_intervals(self.test.confidence, self.n_groups)
        correction = f", corrected for {self.n_tests:,} tests" if self.n_tests > 1 else ""
        return f"paired {self.test.kind} test{correction}, {intervals}"

    @property
    def conventions(self) -> str:
        """Say how the metrics were computed."""
        distinct = dict.fromkeys(str(each.conventions) for each in self.metrics.values())
        return "; ".join(filter(None, [*distinct, self._missed_note]))

    def largest_losses(self, system: str, metric: str, segment: int = ALL_QUERIES) -> np.ndarray:
        """Return the numbers of the queries that a system loses, with the largest loss first."""
        values = self.per_query[metric]
        differences = values[system].to_numpy() - values[self.test.baseline].to_numpy()
        gains = self.metrics[metric].sign * differences
        lost = np.flatnonzero(gains < -NEGLIGIBLE)
        if segment != ALL_QUERIES:
            lost = np.intersect1d(lost, self.segments[segment].queries)
        return lost[np.argsort(gains[lost], kind="stable")]


def most_notable_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort rows: significant losses, significant gains, and the others, each by its evidence."""
    precedence = rows["outcome"].map({WORSE: 0, BETTER: 1, "": 2})
    return rows.iloc[np.lexsort([rows["gain"], rows["p_value"], precedence])]


def _tested(
    measured: Sequence[Measured], test: PairedTest, segments: Sequence[Segment]
) -> pd.DataFrame:
    queries_by_segment: dict[int, np.ndarray | None] = {ALL_QUERIES: None}
    queries_by_segment |= {number: segment.queries for number, segment in enumerate(segments)}
    rows = []
    for segment, queries in queries_by_segment.items():
        for each in measured:
            by_system = test.run(each, queries)
            for system, figures in by_system.items():
                place = {"segment": segment, "metric": each.metric.name, "system": system}
                context = {
                    "baseline_mean": by_system[test.baseline]["mean"],
                    "queries": figures["wins"] + figures["ties"] + figures["losses"],
                    "gain": each.metric.sign * figures["difference"],
                }
                rows.append(place | figures | context)
    return pd.DataFrame(rows)


def _corrected(rows: pd.DataFrame, segments: Sequence[Segment], confidence: float) -> pd.DataFrame:
    """Add the columns that follow from all the p-values together."""
    p_values = rows["p_value"].to_numpy()
    is_tested = ~np.isnan(p_values)
    shares = _shares(rows["segment"].to_numpy()[is_tested], segments)
    p_holm = np.full(len(rows), np.nan)
    p_holm[is_tested] = holm(p_values[is_tested], shares)
    is_significant = p_holm < 1 - confidence
    leaning = np.where(rows["gain"].to_numpy() > 0, BETTER, WORSE)
    outcomes = np.where(is_significant, leaning, "")
    return rows.assign(p_holm=p_holm, significant=is_significant, outcome=outcomes)


def _shares(segment_of_test: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """Divide the chance of a false alarm among the tests.

    Those over all queries share one half, and the columns of segments share the other equally.
    With equal shares for all, a column of hundreds of values would hide every other difference.
    """
    shares = np.ones(len(segment_of_test))
    in_segment = segment_of_test != ALL_QUERIES
    columns = [segments[number].column for number in segment_of_test[in_segment]]
    n_tests = Counter(columns)
    n_overall = np.count_nonzero(~in_segment)
    shares[in_segment] = [n_overall / len(n_tests) / n_tests[column] for column in columns]
    return shares
