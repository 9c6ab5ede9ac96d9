"""Pair weightings: how much a pair matters, given where its rows are ranked."""

from typing import ClassVar

import numpy as np

from boostrank.core.checks import number, optional, whole_number
from boostrank.core.gains import (
    DEFAULT_GAIN,
    MAX_GRADE_LIMIT,
    Gain,
    clean_gain,
    relevance,
    stop_chances,
)
from boostrank.core.label_order import gain_shares
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function
from boostrank.core.simd.lanes import Lanes
from boostrank.core.value import Value
from boostrank.objectives.pairs.losses import Constants
from boostrank.objectives.pairs.ranked_rows import RankedRows, take


class Weighting(Value):
    """A weighting is one number per row, a pass over the ranked rows, and one formula.

    The formula is ``weight(constants, upper, lower, adjacency)``. For rows that are ``d`` ranks
    apart, ``adjacency`` is ``discount(d) - discount(d + 1)``.
    """

    weight: ClassVar[Function]
    is_uniform: ClassVar[bool] = False  # Whether every pair weighs 1, wherever it is ranked
    reads_labels: ClassVar[bool] = False
    has_running_sums: ClassVar[bool] = False  # Whether `fill_columns` does more than copy

    @property
    def constants(self) -> Constants:
        return ()

    def row_gains(self, queries: Queries) -> np.ndarray:
        """Return what goes in `RankedRows.gain`. It is computed once for a dataset."""
        return queries.labels

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        """Fill the columns that `weight` reads, for a query that has just been ranked."""
        take(gains, order, rows.gain)

    def cpu_formula(self) -> Function:
        return type(self).weight

    def gpu_formula(self) -> Function:
        return type(self).weight


class Uniform(Weighting):
    """Every pair counts the same."""

    is_uniform: ClassVar[bool] = True

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        """Fill nothing."""

    @staticmethod
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        return 1.0


class NDCGSwap(Weighting):
    """The change in DCG if the two rows swapped ranks, over the ideal DCG at ``k``."""

    k: int | None = 30
    gain: Gain = DEFAULT_GAIN

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("k", optional(whole_number))
        self._check_option("gain", clean_gain)

    def row_gains(self, queries: Queries) -> np.ndarray:
        return gain_shares(queries, self.gain, self.k)

    @staticmethod
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        return abs(upper.gain - lower.gain) * (upper.discount - lower.discount)


class NDCGBound(NDCGSwap):
    """LambdaLoss's NDCG-Loss2++: `NDCGSwap`, plus ``mu`` times a term that favours neighbours."""

    mu: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("mu", number, zero=True)

    @property
    def constants(self) -> Constants:
        return (self.mu,)

    @staticmethod
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        (mu,) = constants
        discount_change = upper.discount - lower.discount
        return abs(upper.gain - lower.gain) * (discount_change + mu * adjacency)


class _BinarySwap(Weighting):
    """A swap changes the metric by the upper row's ``as_upper`` less the lower's ``as_lower``."""

    threshold: float | None = None

    has_running_sums: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("threshold", optional(number))

    def row_gains(self, queries: Queries) -> np.ndarray:
        return relevance(queries.labels, self.threshold)

    @staticmethod
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        return abs(upper.gain - lower.gain) * np.maximum(upper.as_upper - lower.as_lower, 0)


class MAPSwap(_BinarySwap):
    """The change in the whole list's average precision if the two rows swapped ranks."""

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        take(gains, order, rows.gain)
        per_relevant_row = 1 / max(gains.sum(), 1)
        # A relevant row that moves down loses its own precision, and costs each relevant row
        # that it passes one over that row's rank. Both are differences of running sums.
        n_relevant_above = 0.0
        reciprocal_ranks = 0.0  # Summed over the relevant rows so far
        for place in range(len(gains)):
            relevant_rows = rows.gain[place]  # 1 or 0
            reciprocal_rank = 1 / (place + 1)
            precision = (n_relevant_above + relevant_rows) * reciprocal_rank
            rows.as_lower[place] = (precision - reciprocal_ranks) * per_relevant_row
            reciprocal_ranks += relevant_rows * reciprocal_rank
            precision_if_relevant = (n_relevant_above + 1) * reciprocal_rank
            rows.as_upper[place] = (precision_if_relevant - reciprocal_ranks) * per_relevant_row
            n_relevant_above += relevant_rows


class MRRSwap(_BinarySwap):
    """The change in reciprocal rank if the two rows swapped ranks."""

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        take(gains, order, rows.gain)
        best = 0.0  # The reciprocal ranks of the first two relevant rows
        second_best = 0.0
        for place in range(len(gains) - 1, -1, -1):
            if rows.gain[place]:
                second_best = best
                best = 1 / (place + 1)
        for place in range(len(gains)):
            reciprocal_rank = 1 / (place + 1)
            # Only a swap at or above the first relevant row changes the metric.
            rows.as_upper[place] = reciprocal_rank if reciprocal_rank >= best else 0
            if rows.gain[place]:  # This row moves up, and takes over from the first relevant one.
                rows.as_lower[place] = best
            else:  # The first relevant row moves down to here, perhaps past the second.
                rows.as_lower[place] = max(reciprocal_rank, second_best)


class ERRSwap(Weighting):
    """The change in expected reciprocal rank if the two rows swapped ranks.

    Here a row's ``gain`` is the chance that a user who has reached it reads on.
    """

    max_grade: float = 4.0

    has_running_sums: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("max_grade", number, most=MAX_GRADE_LIMIT)

    def row_gains(self, queries: Queries) -> np.ndarray:
        return 1 - stop_chances(queries.labels, self.max_grade)

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        take(gains, order, rows.gain)
        # For now `as_upper` holds what ERR would earn at each place if the user stopped there.
        chance_to_reach = 1.0
        for place in range(len(gains)):
            rows.as_upper[place] = chance_to_reach / (place + 1)
            chance_to_reach *= rows.gain[place]
        earned_below = 0.0
        for place in range(len(gains) - 1, -1, -1):
            earned_by_stopping = rows.as_upper[place]
            reads_on = rows.gain[place]
            rows.as_upper[place] = earned_by_stopping - earned_below / reads_on
            earned_below += earned_by_stopping * (1 - reads_on)
            rows.as_lower[place] = earned_by_stopping - earned_below

    @staticmethod
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        return abs((upper.gain - lower.gain) * (upper.as_upper - lower.as_lower / upper.gain))
