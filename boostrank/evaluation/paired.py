"""Compare systems' values for the same queries, and hold the result."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boostrank.core.checks import choice
from boostrank.evaluation.arguments import clean_confidence
from boostrank.evaluation.intervals import (
    NEGLIGIBLE,
    Estimate,
    count_groups,
    describe_intervals,
    unit_sums,
)
from boostrank.evaluation.statistics import holm, randomisation_p_values, t_test_p_value
from boostrank.metrics.definitions import Range, value_range
from boostrank.metrics.metric import Metric

_TEST_SPELLINGS = {"t": "t", "randomization": "randomization", "randomisation": "randomization"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`: how each system differs from the baseline.

    Print it to see the table, with the test and the conventions.

    Attributes
    ----------
    table : DataFrame
        One row for each system, with these columns:

        - ``mean`` is the metric's mean over queries.
        - ``difference`` is the mean difference from the baseline, and ``low`` and ``high`` are the
          ends of its interval.
        - ``p_value`` is the paired test's, and ``p_holm`` is the same after Holm's correction for
          the number of systems. The baseline has NaN.
        - ``significant`` says whether ``p_holm`` is below ``1 - confidence``.
        - ``wins``, ``ties`` and ``losses`` count queries.
        - ``seed_std`` is the standard deviation of the mean over seeds, or NaN for one seed.
    per_query : DataFrame
        One row for each query id and one column for each system, averaged over its seeds. A
        skipped query has NaN.
    baseline : str
        The name of the system that the others are compared with.
    metric : Metric
        What was measured, with its conventions.
    test : {"t", "randomization"}
        The paired test that gave the p-values.
    confidence : float
        The level of the intervals.
    n_groups : int or None
        How many groups the tests and intervals rest on, if `compare` was given ``groups=``.
    """

    table: pd.DataFrame
    per_query: pd.DataFrame
    baseline: str
    metric: Metric
    test: str
    confidence: float
    n_groups: int | None = None

    def is_worse(self, system: str) -> bool:
        """Say whether a system is significantly behind the baseline.

        Parameters
        ----------
        system : str
            The name of one of the systems.

        Returns
        -------
        bool
            True if its difference is negative and significant. False does not show that the
            system is as good, since the queries may be too few to tell.
        """
        row = self.table.loc[choice("system", system, self.per_query)]
        return bool(row["significant"] and row["difference"] < 0)

    def worst_queries(self, system: str, n: int = 10) -> pd.DataFrame:
        """Return the queries on which a system falls furthest behind the baseline.

        Parameters
        ----------
        system : str
            The name of one of the systems.
        n : int, default 10
            The most queries to return. Only queries that the system loses are returned.

        Returns
        -------
        DataFrame
            One row for each query id, with the largest loss first. The columns are the metric's
            value for the ``baseline`` and for the ``system``, and their ``difference``.
        """
        values = self.per_query[choice("system", system, self.per_query)]
        both = pd.DataFrame({"baseline": self.per_query[self.baseline], "system": values})
        both["difference"] = both["system"] - both["baseline"]
        losses = both[both["difference"] < -NEGLIGIBLE]
        return losses.nsmallest(n, "difference")

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4f}".format, index_names=False, na_rep="-")
        intervals = describe_intervals(self.confidence, self.n_groups)
        return (
            f"{table}\n{self.metric.name} against {self.baseline}; paired {self.test} test, "
            f"{intervals}; {self.metric.conventions}"
        )


def compare_values(
    values: Mapping[str, np.ndarray],
    weights: np.ndarray,
    ids: np.ndarray | Sequence[Hashable],
    baseline: str,
    metric: Metric,
    *,
    groups: np.ndarray | None = None,
    test: str = "t",
    confidence: float = 0.95,
    random_state: int = 0,
) -> Comparison:
    """Compare per-query values, given for each system as one row per seed.

    ``weights``, ``ids`` and ``groups`` have one entry per query, and groups are numbers.
    """
    test = _TEST_SPELLINGS[choice("test", test, _TEST_SPELLINGS)]
    confidence = clean_confidence(confidence)
    is_scored = weights > 0
    if not is_scored.any():
        raise ValueError(f"No query can be scored by {metric.name}. Check the labels.")
    index = pd.Index(ids, name="qid", tupleize_cols=False)
    per_query = pd.DataFrame({name: seeds.mean(axis=0) for name, seeds in values.items()}, index)

    weights = weights[is_scored]
    groups = None if groups is None else groups[is_scored]
    baseline_values = per_query[baseline].to_numpy()[is_scored]
    differences = per_query.to_numpy().T[:, is_scored] - baseline_values  # A row for each system.
    differences[np.abs(differences) <= NEGLIGIBLE] = 0
    is_other = np.array([name != baseline for name in values])

    p_values = np.full(len(values), np.nan)
    p_values[is_other] = _p_values(differences[is_other], weights, groups, test, random_state)
    p_holm = np.full(len(values), np.nan)
    p_holm[is_other] = holm(p_values[is_other])

    allowed = value_range(metric.kind, metric.conventions)
    # Where nearly every query is perfect, or nearly none, unequal systems can tie on all of them.
    ties_may_be_chance = Estimate.of(baseline_values, weights, groups).is_near_a_bound(allowed)
    rows = []
    for system, seeds in enumerate(values.values()):
        difference = differences[system]
        seed_means = np.average(seeds[:, is_scored], axis=1, weights=weights)
        estimate = Estimate.of(difference, weights, groups)
        low = high = 0.0
        if difference.any() or (ties_may_be_chance and is_other[system]):
            low, high = estimate.interval(confidence, Range(-allowed.width, allowed.width))
        rows.append(
            {
                "mean": seed_means.mean(),
                "difference": estimate.mean,
                "low": low,
                "high": high,
                "p_value": p_values[system],
                "p_holm": p_holm[system],
                "significant": p_holm[system] < 1 - confidence,
                "wins": np.count_nonzero(difference > 0),
                "ties": np.count_nonzero(difference == 0),
                "losses": np.count_nonzero(difference < 0),
                "seed_std": seed_means.std(ddof=1) if len(seeds) > 1 else np.nan,
            }
        )
    table = pd.DataFrame(rows, pd.Index(list(values), name="system"))
    return Comparison(table, per_query, baseline, metric, test, confidence, count_groups(groups))


def _p_values(
    differences: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    test: str,
    random_state: int,
) -> np.ndarray:
    """Test each row of per-query differences for a mean of zero."""
    if test == "t":
        return np.array([t_test_p_value(Estimate.of(row, weights, groups)) for row in differences])
    totals = [unit_sums(row, weights, groups).totals for row in differences]
    return randomisation_p_values(np.array(totals), random_state)
