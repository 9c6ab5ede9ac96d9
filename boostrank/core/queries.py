"""Rows arranged by query, with everything that is known about them before any score."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import check_rows, finite_array
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import Device, DeviceArray, device_of
from boostrank.core.ids import Grouping, group_by_sizes, group_ids, offsets_of, query_of
from boostrank.core.typing import Column

T = TypeVar("T")

MAX_POSITION = 1_000_000
_ROWS_PER_STAND_IN_QUERY = 4096


class RowPairs(NamedTuple):
    """Preferences, by query. Rows are counted from the start of their query."""

    offsets: np.ndarray  # Query q owns pairs offsets[q]:offsets[q + 1].
    distinct: np.ndarray  # Each query's number of pairs, counting a pair and its reverse once.
    winners: np.ndarray
    losers: np.ndarray
    weights: np.ndarray

    def select(self, keep: np.ndarray) -> RowPairs:
        """Keep the pairs of the queries marked True."""
        counts = np.diff(self.offsets)
        kept = np.repeat(keep, counts)
        return RowPairs(
            offsets=offsets_of(counts[keep]),
            distinct=self.distinct[keep],
            winners=self.winners[kept],
            losers=self.losers[kept],
            weights=self.weights[kept],
        )


class GoalLabels(NamedTuple):
    """Several labels for each row, and the rows' weights as the user gave them."""

    labels: dict[str, np.ndarray]  # By the goal's name
    row_weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> GoalLabels:
        """Keep some rows."""
        return GoalLabels(
            labels={goal: labels[rows] for goal, labels in self.labels.items()},
            row_weights=None if self.row_weights is None else self.row_weights[rows],
        )


@dataclass(frozen=True, eq=False)
class Queries:
    """An immutable arrangement of rows. Its arrays are its own, and are in query order.

    Attributes
    ----------
    offsets : numpy.ndarray
        Query ``q`` owns rows ``offsets[q]:offsets[q + 1]``. No query is without rows.
    order : numpy.ndarray or None
        The caller's row number of each row, or None where the two agree.
    ids : numpy.ndarray
        Each query's id.
    labels, weights, positions : numpy.ndarray
        One value for each row. Weights and positions are None if none were given.
    pairs : RowPairs or None
        Explicit preferences, which add to those that the labels imply.
    grouped : bool
        False if no queries were given, which only a pointwise objective can do without.
    goals : GoalLabels or None
        Each goal's own labels. In training, ``labels`` and ``weights`` are then merged from them.
    """

    offsets: np.ndarray
    order: np.ndarray | None
    ids: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None
    positions: np.ndarray | None = None
    pairs: RowPairs | None = None
    grouped: bool = True
    goals: GoalLabels | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def build(
        cls,
        y: Column,
        *,
        group: Column | None = None,
        qid: Column | None = None,
        weight: Column | None = None,
        position: Column | None = None,
    ) -> Self:
        """Check and arrange what a user or a host passed."""
        labels = finite_array("Labels", y)
        n_rows = len(labels)
        if not n_rows:
            raise ValueError("There are no rows.")
        offsets, order, ids = _find_queries(group, qid, n_rows)

        def arranged_copy(values: np.ndarray) -> np.ndarray:
            return values.copy() if order is None else values[order]

        weights = None
        if weight is not None:
            weights = arranged_copy(_clean_weights(weight, n_rows))
        positions = None
        if position is not None:
            positions = arranged_copy(clean_positions(position, n_rows))
        grouped = group is not None or qid is not None
        return cls(offsets, order, ids, arranged_copy(labels), weights, positions, grouped=grouped)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_derived": {}}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def longest(self) -> int:
        return int(self.sizes.max())

    @cached_property
    def rows(self) -> np.ndarray:
        """The caller's row number of each row."""
        return np.arange(self.n_rows) if self.order is None else self.order

    @cached_property
    def query_weights(self) -> np.ndarray:
        """The mean weight of each query's rows, as in LightGBM."""
        return np.ones(len(self)) if self.weights is None else self.sums(self.weights) / self.sizes

    @cached_property
    def has_different_labels(self) -> np.ndarray:
        """Whether each query has two different labels."""
        return self.maxima(self.labels) > self.minima(self.labels)

    @property
    def is_ordered(self) -> np.ndarray:
        """Whether each query has two labels or a pair. In the others, any order is as good."""
        if self.pairs is None:
            return self.has_different_labels
        return self.has_different_labels | (self.pairs.distinct > 0)

    def count_ordered(self) -> int:
        """Count the queries that have an order to learn."""
        return int(self.is_ordered.sum())

    def derived(self, compute: Callable[..., T], *options: Hashable) -> T:
        """Return ``compute(self, *options)``, computed once for these queries."""
        key = (compute, options)
        if key not in self._derived:
            self._derived[key] = compute(self, *options)
        return self._derived[key]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up each query's per-row values."""
        return np.add.reduceat(values, self.offsets[:-1])

    def minima(self, values: np.ndarray) -> np.ndarray:
        """Return the lowest of each query's per-row values."""
        return np.minimum.reduceat(values, self.offsets[:-1])

    def maxima(self, values: np.ndarray) -> np.ndarray:
        """Return the highest of each query's per-row values."""
        return np.maximum.reduceat(values, self.offsets[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat per-query values for each row."""
        return np.repeat(values, self.sizes, axis=0)

    def query_numbers(self) -> np.ndarray:
        """Return the number of every row's query, counted from 0."""
        return self.spread(np.arange(len(self)))

    def query_of(self, rows: ArrayLike) -> np.ndarray:
        """Return the number of the query that owns a row, or each of several, in query order."""
        return query_of(self.offsets, rows)

    def places(self) -> np.ndarray:
        """Count each query's rows from 0."""
        return np.arange(self.n_rows) - self.spread(self.offsets[:-1])

    def arrange(self, values: np.ndarray) -> np.ndarray:
        """Put per-row values from the caller's order into query order."""
        return values if self.order is None else values[self._order_beside(values)]

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Put per-row values back in the caller's order."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self._order_beside(values)] = values
        return restored

    def _order_beside(self, values: np.ndarray) -> np.ndarray | None:
        """Return ``order``, on the GPU if the values are."""
        return self.derived(_order_on, device_of(values)) if is_on_device(values) else self.order

    def name_of(self, row: int) -> str:
        """Name the query of a row that is counted in query order, for an error message."""
        if not self.grouped:
            return f"row {row}"
        return f"query {self.ids.item(self.query_of(row))!r}"

    def select(self, keep: np.ndarray) -> Self:
        """Keep the queries marked True. `rows` still refers to the caller's data."""
        if keep.all():
            return self
        rows = self.spread(keep)
        return type(self)(
            offsets=offsets_of(self.sizes[keep]),
            order=self.rows[rows],
            ids=self.ids[keep],
            labels=self.labels[rows],
            weights=None if self.weights is None else self.weights[rows],
            positions=None if self.positions is None else self.positions[rows],
            pairs=None if self.pairs is None else self.pairs.select(keep),
            grouped=self.grouped,
            goals=None if self.goals is None else self.goals.take(rows),
        )

    def without_zero_weight(self) -> Self:
        """Leave out the queries whose rows all weigh zero."""
        return self if self.weights is None else self.select(self.query_weights > 0)

    def check_labels(self, valid: np.ndarray, rule: str) -> None:
        """Raise, naming the caller's row, if a label is not marked valid."""
        check_rows("Labels", self.labels, valid, rule, self.order)

    def one_per_query(self, values: np.ndarray, name: str) -> np.ndarray:
        """Return each query's value, raising if its rows disagree."""
        firsts = values[self.offsets[:-1]]
        differs = values != self.spread(firsts)
        if differs.any():
            raise ValueError(
                f"{name} must be the same for all rows of a query, but differs within "
                f"{self.name_of(int(differs.argmax()))}."
            )
        return firsts

    def even_weights(self) -> np.ndarray | None:
        """Return each query's weight, for a loss that can only weigh whole queries."""
        if self.weights is None:
            return None
        return self.one_per_query(self.weights, "For a pair or list loss, the weight")

    def require_groups(self, who: object) -> None:
        """Raise if no queries were given, naming the objective or metric that needs them."""
        if not self.grouped:
            raise ValueError(
                f"{who} compares rows within queries, but the data has no groups. "
                "Pass qid= or group=; for a Dataset or DMatrix, group=boostrank.group_sizes(ids)."
            )


def _find_queries(group: Column | None, qid: Column | None, n_rows: int) -> Grouping:
    if group is not None and qid is not None:
        raise ValueError("Give group= or qid=, not both.")
    if qid is not None:
        return group_ids(qid, n_rows)
    if group is not None:
        return group_by_sizes(group, n_rows)
    # Runs of rows stand in for queries, so that threads can share them.
    starts = np.arange(0, n_rows, _ROWS_PER_STAND_IN_QUERY)
    return group_by_sizes(np.diff(starts, append=n_rows), n_rows)


def _order_on(queries: Queries, device: Device) -> DeviceArray:
    return device.put(queries.order)


def _clean_weights(weight: Column, n_rows: int) -> np.ndarray:
    weights = finite_array("Weights", weight, n_rows)
    check_rows("Weights", weights, weights >= 0, "0 or more")
    if not weights.any():
        raise ValueError("Every weight is zero. At least one must be positive.")
    return weights


def clean_positions(position: Column, n_rows: int | None = None) -> np.ndarray:
    """Return display ranks, counted from 1, as integers."""
    ranks = finite_array("position", position, n_rows)
    valid = (ranks >= 1) & (ranks <= MAX_POSITION) & (ranks == np.floor(ranks))
    rule = f"a display rank from 1 to {MAX_POSITION:,} (add 1 if yours count from 0)"
    check_rows("position", ranks, valid, rule)
    return ranks.astype(np.int32)
