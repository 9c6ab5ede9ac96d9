"""What the labels say about each value of a text feature, measured without leaking them.

A row's *target* says how good it is. A value's *statistic* is the mean target of its rows, shrunk
towards zero. Queries that have no time are taken to be in order of time, which does no harm if
they are not.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boostrank.core.ids import offsets_of
from boostrank.core.queries import Queries

_N_BLOCKS = 16
_MOST_PRIOR_ROWS = 1000.0
_ROUNDING = 1e-16


class Persistence(NamedTuple):
    """How much of what the earlier queries say about the values is still true in the later ones."""

    share: float  # About 1 for an effect that lasts, and 0 for one that does not.
    error: float  # The standard error of the share.


class History(NamedTuple):
    """The training rows, with their queries in order of time."""

    rows: np.ndarray  # Their indices in the matrix
    queries: Queries
    targets: np.ndarray


def history_of(
    queries: Queries, rows: np.ndarray, query_times: np.ndarray | None, within_queries: bool
) -> History:
    """Sort the training queries by time. `row_targets` describes ``within_queries``."""
    targets = row_targets(queries, within_queries)
    if query_times is None:
        return History(rows, queries, targets)
    query_order = np.argsort(query_times, kind="stable")
    row_order = np.argsort(queries.spread(query_times), kind="stable")
    sorted_queries = Queries(
        offsets=offsets_of(queries.sizes[query_order]),
        order=None,
        ids=queries.ids[query_order],
        labels=queries.labels[row_order],
        weights=None if queries.weights is None else queries.weights[row_order],
    )
    return History(rows[row_order], sorted_queries, targets[row_order])


def row_targets(queries: Queries, within_queries: bool) -> np.ndarray:
    """Return each row's target, less the mean of its query, or else of all the rows."""
    # Ranks keep a few huge labels from deciding everything.
    _, label_of_row, counts = np.unique(queries.labels, return_inverse=True, return_counts=True)
    mean_ranks = np.cumsum(counts) - counts / 2
    targets = mean_ranks[label_of_row] / queries.n_rows
    if queries.pairs is not None:
        targets = targets + _net_wins(queries)
    weights = _row_weights(queries)
    if not within_queries:
        return targets - np.average(targets, weights=weights)
    return targets - queries.spread(queries.sums(weights * targets) / queries.sums(weights))


def _row_weights(queries: Queries) -> np.ndarray:
    return np.ones(queries.n_rows) if queries.weights is None else queries.weights


def _net_wins(queries: Queries) -> np.ndarray:
    """Return each row's wins less its losses, as a share of the pairs that it is in."""
    pairs = queries.pairs
    assert pairs is not None
    starts = np.repeat(queries.offsets[:-1], np.diff(pairs.offsets))
    wins = np.bincount(starts + pairs.winners, pairs.weights, queries.n_rows)
    losses = np.bincount(starts + pairs.losers, pairs.weights, queries.n_rows)
    totals = wins + losses
    return np.divide(wins - losses, totals, out=np.zeros(queries.n_rows), where=totals > 0)


@dataclass(frozen=True)
class TargetStatistics:
    """One text feature of the training rows, beside their targets. Rows are in query order."""

    codes: np.ndarray  # Whole numbers. A missing value has the code ``n_values``.
    n_values: int
    targets: np.ndarray
    queries: Queries

    @cached_property
    def n_seen(self) -> int:
        """The number of values that these rows hold."""
        return int(np.count_nonzero(np.bincount(self.codes)[: self.n_values]))

    def of_values(self) -> np.ndarray:
        """Return each value's statistic, from all the rows."""
        return self._shrunk_means(slice(None))[: self.n_values]

    def of_rows(self) -> np.ndarray:
        """Return each row's statistic from earlier queries alone, or NaN if they lack its value.

        A statistic that counted the row's own label would look better in training than it is.
        """
        statistics = np.full(self.queries.n_rows, np.nan)
        first_queries = np.linspace(0, len(self.queries), _N_BLOCKS + 1).astype(int)
        for start, stop in pairwise(self.queries.offsets[first_queries]):
            earlier = slice(start)
            means = self._shrunk_means(earlier)
            means[self._sums(self._weights, earlier) == 0] = np.nan
            means[self.n_values] = np.nan
            statistics[start:stop] = means[self.codes[start:stop]]
        return statistics

    def persistence(self) -> Persistence:
        """Regress the targets of the later half of the queries on the earlier half's statistics."""
        predicted = self._shrunk_means(self._earlier_half)[self.codes]
        predicted[self._earlier_half] = 0
        weighted = self._weights * predicted
        spread = np.sum(weighted * predicted)
        # A value that is the same throughout each query has a statistic of zero, but for rounding.
        if spread <= _ROUNDING * np.sum(self._weights * self.targets**2):
            return Persistence(0.0, np.inf)
        by_query = self.queries.sums(weighted * self.targets)
        # The rows of one query are not independent, so the error is taken over queries. It is the
        # error that the share would have if the statistics were of no use.
        return Persistence(by_query.sum() / spread, np.sqrt(np.sum(by_query**2)) / spread)

    @property
    def _earlier_half(self) -> slice:
        return slice(self.queries.offsets[len(self.queries) // 2])

    def _shrunk_means(self, rows: slice) -> np.ndarray:
        totals = self._sums(self._weights * self.targets, rows)
        return totals / (self._sums(self._weights, rows) + self._prior_rows)

    def _sums(self, values: np.ndarray, rows: slice) -> np.ndarray:
        return np.bincount(self.codes[rows], values[rows], self.n_values + 1)

    @cached_property
    def _weights(self) -> np.ndarray:
        return _row_weights(self.queries)

    @cached_property
    def _prior_rows(self) -> float:
        """The rows that a value needs to be half believed: the noise's variance over the effects'.

        Both come from an analysis of variance of the earlier half, so the later half stays a test.
        """
        earlier = self._earlier_half
        sizes = self._sums(self._weights, earlier)
        is_seen = sizes > 0
        sizes = sizes[is_seen]
        weighted = self._weights * self.targets
        totals = self._sums(weighted, earlier)[is_seen]
        from_noise = self._sums(weighted**2, earlier)[is_seen]
        from_effects = np.sum((totals**2 - from_noise) / sizes)
        if from_effects <= 0:
            return _MOST_PRIOR_ROWS
        effect_variance = from_effects / max(sizes.sum() - len(sizes), 1)
        variance = np.sum((weighted * self.targets)[earlier]) / sizes.sum()
        return float(np.clip(variance / effect_variance - 1, 1, _MOST_PRIOR_ROWS))
