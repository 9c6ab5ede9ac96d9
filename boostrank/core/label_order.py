"""What follows from sorting each query by label: the ideal ranking, and each row's level.

A row's *level* is the number of rows in its query that have a lower label. Levels order rows
exactly as labels do, yet fit in float32, and a query's levels add up to its number of pairs.
"""

import numpy as np

from boostrank.core.gains import Gain, discounts, row_gains
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import Ranking, rank_queries


def ideal_ranking(queries: Queries) -> Ranking:
    """Rank each query by its labels."""
    return rank_queries(queries, queries.labels, Threads(1))


def worst_ranking(queries: Queries) -> Ranking:
    """Rank each query with its lowest labels first. The ranking's scores are minus the labels."""
    return rank_queries(queries, -queries.labels, Threads(1))


def label_levels(queries: Queries) -> np.ndarray:
    """Return each row's level."""
    lowest_first = worst_ranking(queries)
    # In this order, equal labels form a tie, and their level is the place of its first row.
    starts_tie = np.empty(queries.n_rows, bool)
    starts_tie[1:] = lowest_first.scores[1:] != lowest_first.scores[:-1]
    starts_tie[queries.offsets[:-1]] = True
    tie_starts = np.flatnonzero(starts_tie)
    tie_sizes = np.diff(tie_starts, append=queries.n_rows)
    tie_levels = tie_starts - queries.offsets[queries.query_of(tie_starts)]
    levels = np.empty(queries.n_rows, np.int32)
    levels[lowest_first.rows] = np.repeat(tie_levels, tie_sizes)
    return levels


def ideal_dcgs(queries: Queries, gains: np.ndarray, k: int | None) -> np.ndarray:
    """Return each query's ideal DCG at ``k``, for gains that rise with the labels."""
    discount_by_place = discounts(np.arange(1, queries.longest + 1))
    if k is not None:
        discount_by_place[k:] = 0
    best_first = gains[ideal_ranking(queries).rows]
    return queries.sums(best_first * discount_by_place[queries.places()])


def gain_shares(queries: Queries, gain: Gain, k: int | None) -> np.ndarray:
    """Return each row's gain above its query's lowest, over the query's ideal DCG at ``k``."""
    gains = row_gains(queries, gain)
    ideal = ideal_dcgs(queries, gains, k)
    # Pairs use only differences, and float32 keeps those better near zero.
    above_lowest = gains - queries.spread(queries.minima(gains))
    return above_lowest / queries.spread(np.where(ideal > 0, ideal, 1))


@inlined
def add_at_level(tree: np.ndarray, n_levels: int, level: int, value: float) -> None:
    """Add a value to a Fenwick tree, which keeps running sums over levels in O(log n) a step."""
    while level < n_levels:
        tree[level] += value
        level |= level + 1  # Sets the lowest clear bit: the next node that covers this one.


@inlined
def sum_below_level(tree: np.ndarray, level: int) -> float:
    """Add up what a Fenwick tree holds at lower levels."""
    total = 0.0
    while level > 0:
        total += tree[level - 1]
        level &= level - 1  # Clears the lowest set bit: skips the levels just added.
    return total
