"""Put two systems' orders of one query side by side, and find the swap that cost most."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from boostrank.core.gains import discounts
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column
from boostrank.metrics.metric import Metric
from boostrank.metrics.run import rank_run

_USUAL_DEPTH = 10
_LEAST_DEPTH = 5
_MOST_DEPTH = 20
_MOST_ROWS_TRIED = 100  # On each side of a swap, so that a long query is not tried pair by pair.
_MOST_ROWS_RANKED = 1_000_000  # Each fall that is measured needs a copy of its query.


class RankedRows(NamedTuple):
    """What `compare` keeps of the rows, for its report.

    A system's scores are in query order, and are those of its first seed. A row that it did not
    retrieve has minus infinity.
    """

    queries: Queries
    scores: Mapping[str, np.ndarray]
    row_id: "Column | None"  # In the caller's order.
    pandas_index: pd.Index | None  # That of the arguments, if any came from pandas.


class Order(NamedTuple):
    """One system's order of a query. Rows are counted from the start of the query."""

    scores: np.ndarray
    rows: np.ndarray  # From the top down, without the rows that were not retrieved.
    first_ranks: np.ndarray  # Each row's rank from 1, which is the best of those that it ties for.
    last_ranks: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, ties: str) -> Self:
        """Rank a query's rows. Tied rows keep their order, unless ``ties`` is "worst"."""
        rows = np.lexsort([labels, -scores] if ties == "worst" else [-scores])
        ranked = pd.Series(scores)
        return cls(
            scores,
            rows[np.isfinite(scores[rows])],
            first_ranks=ranked.rank(method="min", ascending=False).to_numpy(np.int64),
            last_ranks=ranked.rank(method="max", ascending=False).to_numpy(np.int64),
        )

    def rank_text(self, row: int) -> str:
        """Write a row's rank, with = if it is tied, or a dash if it was not retrieved."""
        if not np.isfinite(self.scores[row]):
            return "-"
        is_tied = self.last_ranks[row] > self.first_ranks[row]
        return f"{self.first_ranks[row]:,}{'=' if is_tied else ''}"

    @property
    def mean_ranks(self) -> np.ndarray:
        """Each row's rank, averaged over its ties, or infinity if it was not retrieved."""
        return np.where(np.isfinite(self.scores), (self.first_ranks + self.last_ranks) / 2, np.inf)

    @property
    def discounts(self) -> np.ndarray:
        """How much each row's place is seen."""
        return discounts(self.mean_ranks)


class Swap(NamedTuple):
    """A row that fell, and one with a lower label that overtook it."""

    fallen: int
    risen: int


def depth_to_show(metric: Metric) -> int:
    """Return how many top rows of each order to list."""
    return int(np.clip(metric.k or _USUAL_DEPTH, _LEAST_DEPTH, _MOST_DEPTH))


def costliest_swap(
    labels: np.ndarray, positions: np.ndarray | None, before: Order, after: Order, metric: Metric
) -> Swap | None:
    """Return the row whose fall alone costs the metric most, and a row that overtook it.

    Beyond that, a swap counts for its gap in labels times the exposure that it moved.
    """
    change = after.discounts - before.discounts
    fallers = np.argsort(change * (labels - labels.min()), kind="stable")[:_MOST_ROWS_TRIED]
    risers = after.rows[:_MOST_ROWS_TRIED, None]
    was_ahead = before.scores[fallers] >= before.scores[risers]
    is_behind = after.scores[fallers] <= after.scores[risers]
    label_gaps = np.maximum(labels[fallers] - labels[risers], 0)
    sizes = np.where(was_ahead & is_behind, label_gaps * (change[risers] - change[fallers]), 0)
    largest = sizes.max(axis=0, initial=0)
    n_tried = min(np.count_nonzero(largest), max(_MOST_ROWS_RANKED // len(labels), 1))
    if not n_tried:
        return None
    tried = np.argsort(-largest, kind="stable")[:n_tried]
    values = _values_after_each_fall(fallers[tried], labels, positions, before, after, metric)
    faller = tried[np.argmin(metric.sign * values)]
    riser = sizes[:, faller].argmax()
    return Swap(fallen=int(fallers[faller]), risen=int(risers[riser, 0]))


def _values_after_each_fall(
    fallers: np.ndarray,
    labels: np.ndarray,
    positions: np.ndarray | None,
    before: Order,
    after: Order,
    metric: Metric,
) -> np.ndarray:
    """Measure the old order once for each faller, with only that row moved to its new rank."""
    n_copies = len(fallers)
    ranks = np.tile(before.mean_ranks, (n_copies, 1))
    # The quarter puts the row behind the one that had its new rank.
    ranks[np.arange(n_copies), fallers] = after.mean_ranks[fallers] + 0.25
    copies = Queries.build(
        np.tile(labels, n_copies),
        group=np.full(n_copies, len(labels)),
        position=None if positions is None else np.tile(positions, n_copies),
    )
    is_retrieved = np.isfinite(ranks.ravel())
    scores = np.where(is_retrieved, -ranks.ravel(), 0)
    run = rank_run(copies, scores, metric.conventions, Threads(1), is_retrieved)
    return metric.per_query(run).values


def places_to_show(
    order: Order, other: Order, labels: np.ndarray, swap: Swap | None, depth: int
) -> np.ndarray:
    """Return places from 0: the top, the swap's, and those of the other order's relevant rows."""
    others_top = other.rows[:depth]
    relevant = others_top[labels[others_top] > labels.min()]
    wanted = [*order.rows[:depth], *relevant[:_LEAST_DEPTH], *(swap or ())]
    return np.flatnonzero(np.isin(order.rows, wanted))
