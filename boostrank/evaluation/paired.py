"""Test systems against a baseline, by one metric's values for the same queries."""

from collections.abc import Mapping
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from boostrank.core.checks import choice
from boostrank.evaluation.arguments import clean_confidence
from boostrank.evaluation.intervals import NEGLIGIBLE, Estimate, unit_sums
from boostrank.evaluation.statistics import (
    randomisation_p_values,
    sign_flip_range,
    t_test_p_value,
)
from boostrank.metrics.definitions import Range, value_range
from boostrank.metrics.metric import Metric

# Smaller segments could hardly ever be significant, and would only make the others' tests stricter.
MIN_UNITS_IN_A_SEGMENT = 10

_TEST_SPELLINGS = {"t": "t", "randomization": "randomization", "randomisation": "randomization"}

# One system's figures, by the names of the columns of `Comparison.table`.
Figures: TypeAlias = dict[str, float]


class Measured(NamedTuple):
    """One metric's values. Each system has a row for each seed and a column for each query."""

    metric: Metric
    values: Mapping[str, np.ndarray]
    weights: np.ndarray  # A skipped query weighs 0.


class PairedTest(NamedTuple):
    """How differences are tested. ``groups`` has each query's group number, if there are any."""

    baseline: str
    kind: str
    confidence: float
    groups: np.ndarray | None
    random_state: int

    @classmethod
    def checked(
        cls,
        baseline: str,
        kind: str = "t",
        confidence: float = 0.95,
        groups: np.ndarray | None = None,
        random_state: int = 0,
    ) -> Self:
        """Return a test with valid options."""
        kind = _TEST_SPELLINGS[choice("test", kind, _TEST_SPELLINGS)]
        return cls(baseline, kind, clean_confidence(confidence), groups, random_state)

    def run(self, measured: Measured, segment: np.ndarray | None = None) -> dict[str, Figures]:
        """Return each system's figures over all queries, or over those numbered in ``segment``."""
        queries = np.arange(len(measured.weights)) if segment is None else segment
        queries = queries[measured.weights[queries] > 0]
        if not len(queries):
            return dict.fromkeys(measured.values, _NO_QUERIES)
        weights = measured.weights[queries]
        groups = None if self.groups is None else self.groups[queries]
        values = {name: seeds[:, queries] for name, seeds in measured.values.items()}

        baseline_values = values[self.baseline].mean(axis=0)
        differences = np.array([seeds.mean(axis=0) for seeds in values.values()]) - baseline_values
        differences[np.abs(differences) <= NEGLIGIBLE] = 0
        is_other = np.array([name != self.baseline for name in values])
        p_values = np.full(len(values), np.nan)
        find_p_values = self._p_values if segment is None else self._segment_p_values
        p_values[is_other] = find_p_values(differences[is_other], weights, groups)

        allowed = value_range(measured.metric.kind, measured.metric.conventions)
        # Where nearly every query is perfect, or nearly none, unequal systems can tie on them all.
        ties_may_be_chance = Estimate.of(baseline_values, weights, groups).is_near_a_bound(allowed)
        figures = {}
        for system, (name, seeds) in enumerate(values.items()):
            difference = differences[system]
            gain = measured.metric.sign * difference
            seed_means = seeds @ weights / weights.sum()
            estimate = Estimate.of(difference, weights, groups)
            low = high = 0.0
            if difference.any() or (ties_may_be_chance and is_other[system]):
                low, high = estimate.interval(self.confidence, Range(-allowed.width, allowed.width))
            figures[name] = {
                "mean": seed_means.mean(),
                "difference": estimate.mean,
                "low": low,
                "high": high,
                "p_value": p_values[system],
                "wins": np.count_nonzero(gain > 0),
                "ties": np.count_nonzero(gain == 0),
                "losses": np.count_nonzero(gain < 0),
                "seed_std": seed_means.std(ddof=1) if len(seeds) > 1 else np.nan,
            }
        return figures

    def _p_values(
        self, differences: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        """Test each row of per-query differences for a mean of zero."""
        if self.kind == "t":
            estimates = [Estimate.of(row, weights, groups) for row in differences]
            return np.array([t_test_p_value(estimate) for estimate in estimates])
        totals = [unit_sums(row, weights, groups).totals for row in differences]
        return randomisation_p_values(np.array(totals), self.random_state)

    def _segment_p_values(
        self, differences: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        """Like `_p_values`, but right even at the tiny levels that many segments call for."""
        totals = [unit_sums(row, weights, groups).totals for row in differences]
        if len(totals[0]) < MIN_UNITS_IN_A_SEGMENT:
            return np.full(len(differences), np.nan)
        least, most = np.transpose([sign_flip_range(row) for row in totals])
        p_values = self._p_values(differences, weights, groups)
        if self.kind == "t":  # It is too sure of a few queries that moved by similar amounts.
            return np.maximum(p_values, least)
        return np.minimum(p_values, most)


_NO_QUERIES: Figures = {
    **dict.fromkeys(["mean", "difference", "low", "high", "p_value", "seed_std"], np.nan),
    **dict.fromkeys(["wins", "ties", "losses"], 0),
}
