"""Rows arranged by query, with everything that is known about them before any score."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from boostrank.core.checks import check_rows, finite_array
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import Device, DeviceArray, device_of
from boostrank.core.ids import group_by_sizes, group_ids, offsets_of

T = TypeVar("T")

MAX_POSITION = 1_000_000
_UNGROUPED_RUN = 4096


class RowPairs(NamedTuple):
    """Preferences, by query. Rows are counted from the start of their query."""

    offsets: np.ndarray
    distinct: np.ndarray  # Per query, counting a pair and its reverse once.
    winners: np.ndarray
    losers: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Queries:
    """An immutable arrangement of rows. Its arrays are its own, and are in query order.

    ``order`` holds the caller's row number of each row, or None where the two agree.
    """

    offsets: np.ndarray
    order: np.ndarray | None
    ids: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None
    positions: np.ndarray | None = None
    pairs: RowPairs | None = None
    grouped: bool = True
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def build(
        cls, y: Any, *, group: Any = None, qid: Any = None, weight: Any = None, position: Any = None
    ) -> Self:
        """Check and arrange what a user or a host passed."""
        labels = finite_array("Labels", y)
        n_rows = len(labels)
        if not n_rows:
            raise ValueError("There are no rows.")
        if group is not None and qid is not None:
            raise ValueError("Give group= or qid=, not both.")
        grouped = group is not None or qid is not None
        if not grouped:  # Runs of rows stand in for queries, so that threads can share them.
            group = np.diff(np.append(np.arange(0, n_rows, _UNGROUPED_RUN), n_rows))
        offsets, order, ids = (
            group_ids(qid, n_rows) if group is None else group_by_sizes(group, n_rows)
        )

        def own(values: np.ndarray) -> np.ndarray:
            return values.copy() if order is None else values[order]

        weights = None if weight is None else own(_clean_weights(weight, n_rows))
        positions = None if position is None else own(clean_positions(position, n_rows))
        return cls(offsets, order, ids, own(labels), weights, positions, None, grouped)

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
    def has_contrast(self) -> np.ndarray:
        """Whether each query has two different labels."""
        return self.sums(self.labels, np.maximum) > self.sums(self.labels, np.minimum)

    def derived(self, compute: Callable[..., T], *options: Hashable) -> T:
        """Return ``compute(self, *options)``, computed once for these queries."""
        key = (compute, options)
        if key not in self._derived:
            self._derived[key] = compute(self, *options)
        return self._derived[key]

    def sums(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Reduce per-row values to one per query."""
        return combine.reduceat(values, self.offsets[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat per-query values for each row."""
        return np.repeat(values, self.sizes, axis=0)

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
        return f"query {self.ids.item(np.searchsorted(self.offsets, row, 'right') - 1)!r}"

    def select(self, keep: np.ndarray) -> Self:
        """Keep the queries marked True. `rows` still refers to the caller's data."""
        if keep.all():
            return self
        rows = self.spread(keep)
        pairs = self.pairs
        if pairs is not None:
            counts = np.diff(pairs.offsets)
            kept = np.repeat(keep, counts)
            pairs = RowPairs(
                offsets_of(counts[keep]), pairs.distinct[keep], *(c[kept] for c in pairs[2:])
            )
        weights, positions = (v if v is None else v[rows] for v in (self.weights, self.positions))
        arrangement = offsets_of(self.sizes[keep]), self.rows[rows], self.ids[keep]
        return type(self)(*arrangement, self.labels[rows], weights, positions, pairs, self.grouped)

    def with_weight(self) -> Self:
        """Leave out the queries whose rows all weigh zero."""
        return self if self.weights is None else self.select(self.query_weights > 0)

    def check_labels(self, valid: np.ndarray, rule: str) -> None:
        """Raise, naming the caller's row, if a label is not marked valid."""
        check_rows("Labels", self.labels, valid, rule, self.order)

    def one_per_query(self, values: np.ndarray, name: str) -> np.ndarray:
        """Return each query's value, raising if its rows disagree."""
        firsts = values[self.offsets[:-1]]
        if (differs := values != self.spread(firsts)).any():
            raise ValueError(
                f"{name} must be the same for all rows of a query, but differs within "
                f"{self.name_of(int(differs.argmax()))}."
            )
        return firsts

    def even_weights(self) -> np.ndarray | None:
        """Return each query's weight, for a loss that can only weigh whole queries."""
        name = "For a pair or list loss, the weight"
        return None if self.weights is None else self.one_per_query(self.weights, name)

    def require_groups(self, who: object) -> None:
        """Raise if no queries were given."""
        if not self.grouped:
            raise ValueError(
                f"{who} compares rows within queries, but the data has no groups. "
                "Pass qid= or group=; for a Dataset or DMatrix, group=boostrank.group_sizes(ids)."
            )


def _order_on(queries: Queries, device: Device) -> DeviceArray:
    return device.put(queries.order)


def _clean_weights(weight: Any, n_rows: int) -> np.ndarray:
    weights = finite_array("Weights", weight, n_rows)
    check_rows("Weights", weights, weights >= 0, "0 or more")
    if not weights.any():
        raise ValueError("Every weight is zero. At least one must be positive.")
    return weights


def clean_positions(position: Any, n_rows: int | None = None) -> np.ndarray:
    """Return display ranks, counted from 1, as integers."""
    ranks = finite_array("position", position, n_rows)
    valid = (ranks >= 1) & (ranks <= MAX_POSITION) & (ranks == np.floor(ranks))
    rule = f"a display rank from 1 to {MAX_POSITION:,} (add 1 if yours count from 0)"
    check_rows("position", ranks, valid, rule)
    return ranks.astype(np.int32)
