"""Pair weightings: how much a pair matters, given where its rows are ranked."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from boostrank.core.gains import DEFAULT_GAIN, Gain, relevance, stop_chances
from boostrank.core.label_order import gain_shares
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, part
from boostrank.core.simd.lanes import Lanes
from boostrank.core.value import Value
from boostrank.objectives.pairs.losses import Settings


class Rows(NamedTuple):
    """A query's rows in rank order: as arrays, or as the lanes read from them."""

    label: Any
    gain: Any
    rank: Any
    discount: Any
    as_upper: Any  # A weighting's own term for the row when it is the higher-ranked of a pair,
    as_lower: Any  # and when it is the lower-ranked.
    level: Any
    score_head: Any  # The score below the query's best, in two parts that keep its precision.
    score_tail: Any
    growth: Any  # exp(sigma * score)
    shrinkage: Any  # exp(-sigma * score)


@part
def take(values: np.ndarray, order: np.ndarray, column: np.ndarray) -> None:
    """Copy values into a column, in rank order."""
    for place in range(len(order)):
        column[place] = values[np.uint32(order[place])]


class Weighting(Value):
    """A weighting is one number per row, a pass over the ranked rows, and one formula.

    ``weight(settings, upper, lower, adjacency)`` sees the higher-ranked row as ``upper``. For rows
    ``d`` ranks apart, ``adjacency`` is ``discount(d) - discount(d + 1)``.
    """

    weight: ClassVar[Function]
    reads_labels: ClassVar[bool] = False
    has_running_sums: ClassVar[bool] = False  # Whether `describe` does more than copy columns.

    @property
    def settings(self) -> Settings:
        return ()

    def row_gains(self, queries: Queries) -> np.ndarray:
        """Return what goes in ``Rows.gain``."""
        return queries.labels

    @staticmethod
    def describe(rows: Rows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray) -> None:
        """Fill the columns that `weight` reads."""
        take(gains, order, rows.gain)


class Uniform(Weighting):
    """Every pair counts the same."""

    @staticmethod
    def describe(rows: Rows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray) -> None:
        """Fill nothing."""

    @staticmethod
    def weight(settings: Settings, upper: Rows, lower: Rows, adjacency: Lanes) -> Lanes:
        return 1.0


class NDCGSwap(Weighting):
    """The change in DCG if the two rows swapped ranks, over the ideal DCG at ``k``."""

    k: int | None = 30
    gain: Gain = DEFAULT_GAIN

    def row_gains(self, queries: Queries) -> np.ndarray:
        return gain_shares(queries, self.gain, self.k)

    @staticmethod
    def weight(settings: Settings, upper: Rows, lower: Rows, adjacency: Lanes) -> Lanes:
        return abs(upper.gain - lower.gain) * (upper.discount - lower.discount)


class NDCGBound(NDCGSwap):
    """LambdaLoss's NDCG-Loss2++: `NDCGSwap`, plus ``mu`` times a term that favours neighbours."""

    mu: float = 5.0

    @property
    def settings(self) -> Settings:
        return (self.mu,)

    @staticmethod
    def weight(settings: Settings, upper: Rows, lower: Rows, adjacency: Lanes) -> Lanes:
        swap = upper.discount - lower.discount
        return abs(upper.gain - lower.gain) * (swap + settings[0] * adjacency)


class _BinarySwap(Weighting):
    threshold: float | None = None

    has_running_sums: ClassVar[bool] = True

    def row_gains(self, queries: Queries) -> np.ndarray:
        return relevance(queries.labels, self.threshold)

    @staticmethod
    def weight(settings: Settings, upper: Rows, lower: Rows, adjacency: Lanes) -> Lanes:
        return abs(upper.gain - lower.gain) * np.maximum(upper.as_upper - lower.as_lower, 0)


class MAPSwap(_BinarySwap):
    """The change in the whole list's average precision if the two rows swapped ranks."""

    @staticmethod
    def describe(rows: Rows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray) -> None:
        take(gains, order, rows.gain)
        share = 1 / max(gains.sum(), 1)
        # A relevant row that moves down loses its own precision, and costs each relevant row
        # that it passes one over that row's rank. Both are differences of running sums.
        found, passed = 0.0, 0.0
        for place in range(len(gains)):
            relevant, reciprocal = rows.gain[place], 1 / (place + 1)
            rows.as_lower[place] = ((found + relevant) * reciprocal - passed) * share
            passed += relevant * reciprocal
            rows.as_upper[place] = ((found + 1) * reciprocal - passed) * share
            found += relevant


class MRRSwap(_BinarySwap):
    """The change in reciprocal rank if the two rows swapped ranks."""

    @staticmethod
    def describe(rows: Rows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray) -> None:
        take(gains, order, rows.gain)
        first, second = 0.0, 0.0  # Reciprocal ranks of the two best relevant rows.
        for place in range(len(gains) - 1, -1, -1):
            if rows.gain[place]:
                first, second = 1 / (place + 1), first
        for place in range(len(gains)):
            reciprocal = 1 / (place + 1)
            rows.as_upper[place] = reciprocal if reciprocal >= first else 0
            rows.as_lower[place] = first if rows.gain[place] else max(reciprocal, second)


class ERRSwap(Weighting):
    """The change in expected reciprocal rank if the two rows swapped ranks."""

    max_grade: float = 4.0

    has_running_sums: ClassVar[bool] = True

    def row_gains(self, queries: Queries) -> np.ndarray:
        return 1 - stop_chances(queries.labels, self.max_grade)  # The chance of reading on.

    @staticmethod
    def describe(rows: Rows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray) -> None:
        take(gains, order, rows.gain)
        reached = 1.0
        for place in range(len(gains)):
            rows.as_upper[place] = reached / (place + 1)
            reached *= rows.gain[place]
        below = 0.0  # The part of ERR that is earned further down.
        for place in range(len(gains) - 1, -1, -1):
            prize, reads_on = rows.as_upper[place], rows.gain[place]
            rows.as_upper[place] = prize - below / reads_on
            below += prize * (1 - reads_on)
            rows.as_lower[place] = prize - below

    @staticmethod
    def weight(settings: Settings, upper: Rows, lower: Rows, adjacency: Lanes) -> Lanes:
        return abs((upper.gain - lower.gain) * (upper.as_upper - lower.as_lower / upper.gain))
