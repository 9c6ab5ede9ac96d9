"""Put two systems' orders of one query side by side, and find the swap that cost most."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.core.typing import Column
from boostrank.metrics.metric import Metric

_USUAL_DEPTH = 10
_LEAST_DEPTH = 5
_MOST_DEPTH = 20
_MOST_ROWS_TRIED = 100  # On each side of a swap, so that a long query is not tried pair by pair.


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
    def discounts(self) -> np.ndarray:
        """How much each row's place is seen."""
        discounts = 1 / np.log2(1 + (self.first_ranks + self.last_ranks) / 2)
        return np.where(np.isfinite(self.scores), discounts, 0)


class Swap(NamedTuple):
    """A row that fell, and one with a lower label that overtook it."""

    fallen: int
    risen: int


def depth_to_show(metric: Metric) -> int:
    """Return how many top rows of each order to list."""
    return int(np.clip(metric.k or _USUAL_DEPTH, _LEAST_DEPTH, _MOST_DEPTH))


def costliest_swap(labels: np.ndarray, before: Order, after: Order) -> Swap | None:
    """Return the overtaking with the largest gap in labels times the exposure that it moved."""
    change = after.discounts - before.discounts
    fallers = np.argsort(change * (labels - labels.min()), kind="stable")[:_MOST_ROWS_TRIED]
    risers = after.rows[:_MOST_ROWS_TRIED, None]
    was_ahead = before.scores[fallers] >= before.scores[risers]
    is_behind = after.scores[fallers] <= after.scores[risers]
    label_gaps = np.maximum(labels[fallers] - labels[risers], 0)
    costs = np.where(was_ahead & is_behind, label_gaps * (change[risers] - change[fallers]), 0)
    if costs.max(initial=0) <= 0:
        return None
    riser, faller = np.unravel_index(costs.argmax(), costs.shape)
    return Swap(fallen=int(fallers[faller]), risen=int(risers[riser, 0]))


def places_to_show(
    order: Order, other: Order, labels: np.ndarray, swap: Swap | None, depth: int
) -> np.ndarray:
    """Return places from 0: the top, the swap's, and those of the other order's relevant rows."""
    others_top = other.rows[:depth]
    relevant = others_top[labels[others_top] > labels.min()]
    wanted = [*order.rows[:depth], *relevant[:_LEAST_DEPTH], *(swap or ())]
    return np.flatnonzero(np.isin(order.rows, wanted))
