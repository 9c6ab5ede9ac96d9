"""Make a fit depend only on how weights compare with each other.

The hosts' penalties and limits on leaves are in units of one row's weight. Unscaled, weights of
1/n would act as an n times larger penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.core.tabular.float32 import with_host_digits
from boostrank.estimators.training.datasets.arguments import LocalRows


@dataclass(frozen=True)
class WeightScale:
    """The size of some rows' positive weights. Each part of a dataset gives its own."""

    largest: float
    total: float  # In units of the largest, so that it cannot overflow.
    count: int

    @classmethod
    def of(cls, weights: np.ndarray) -> Self:
        """Measure weights of 0 or more."""
        largest = weights.max()
        if largest == 0:
            return cls(0.0, 0.0, 0)
        shares = weights / largest
        positive = shares[shares > 0]
        return cls(largest, positive.sum(), len(positive))

    @classmethod
    def of_parts(cls, parts: Sequence[Self]) -> Self:
        """Return the scale of all the parts' weights together."""
        largest = max(part.largest for part in parts)
        if largest == 0:
            raise ValueError("Every weight is zero. At least one must be positive.")
        total = sum(part.total * (part.largest / largest) for part in parts)
        return cls(largest, total, sum(part.count for part in parts))

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """Scale weights so that the positive ones of the whole dataset have a mean of 1."""
        mean = self.total / self.count
        return with_host_digits(weights / self.largest / mean)


def normalise_weights(rows: LocalRows) -> LocalRows:
    """Drop the queries of weight zero, and scale the other weights to a mean of 1."""
    rows = _without_weightless(rows)
    queries = rows.queries
    if queries.weights is not None:
        weights = WeightScale.of(queries.weights).normalised(queries.weights)
        queries = replace(queries, weights=None if (weights == 1).all() else weights)
    return replace(rows, queries=_with_scaled_pairs(queries))


def check_weighted_labels(queries: Queries) -> None:
    """Raise if the weights leave the trees only one label to look at."""
    if (
        queries.weights is None
        or queries.pairs is not None
        or not queries.has_different_labels.any()
    ):
        return
    labels = queries.labels[queries.weights > 0]
    if labels.min() == labels.max():
        raise ValueError(
            f"Every row with a weight above 0 has the label {labels[0]:g}, so there is nothing to "
            "learn. Give the other rows a weight too, or give all rows of a query the same one."
        )


def _without_weightless(rows: LocalRows) -> LocalRows:
    """Return the rows as if the queries of weight zero had never been passed.

    A single row of weight zero stays in its list. Where the weights are revenues, a metric would
    otherwise see only the relevant rows.
    """
    queries = rows.queries.without_zero_weight()
    if queries is rows.queries:
        return rows
    kept = np.sort(queries.rows)
    return replace(
        rows,
        columns=rows.columns.take(kept),
        queries=replace(queries, order=np.searchsorted(kept, queries.rows)),
        groups=None if rows.groups is None else id_array(rows.groups, "groups")[kept],
        row_id=None if rows.row_id is None else id_array(rows.row_id, "row_id")[kept],
        time_ranks=None if rows.time_ranks is None else rows.time_ranks[kept],
    )


def _with_scaled_pairs(queries: Queries) -> Queries:
    """Scale explicit pairs, unless the labels imply others, whose weight of 1 sets the unit."""
    pairs = queries.pairs
    if pairs is None or not len(pairs.weights) or queries.has_different_labels.any():
        return queries
    mean = pairs.weights.sum() / pairs.distinct.sum()
    weights = with_host_digits(pairs.weights / mean)
    return replace(queries, pairs=pairs._replace(weights=weights))
