"""What a pair's formula can know about each of its two rows."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.scratch import Floats


class RankedRows(NamedTuple):
    """A query's rows in rank order. The fields are arrays, or the lanes that were read from them.

    Of a pair's two rows, ``upper`` is the one ranked higher and ``lower`` is the other.
    """

    label: Floats  # Only a user's weighting reads it.
    level: Floats  # How many rows of the query have a lower label. It decides who wins.
    gain: Floats  # What `Weighting.row_gains` returned
    rank: Floats
    discount: Floats
    as_upper: Floats  # A weighting's own term for the row as the upper one of a pair
    as_lower: Floats  # The same as the lower one
    # The score minus the query's best, as a float32 and what that rounds away. Their sum keeps
    # small margins exact even among scores of ±10,000.
    score_head: Floats
    score_tail: Floats
    exp_score: Floats  # exp(sigma * score)


@inlined
def take(values: np.ndarray, order: np.ndarray, column: np.ndarray) -> None:
    """Copy values into a column, in rank order."""
    for place in range(len(order)):
        # An unsigned index spares numba its test for a negative one.
        column[place] = values[np.uint32(order[place])]
