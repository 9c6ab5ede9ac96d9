"""What follows from sorting each query by label."""

import numpy as np

from boostrank.core.gains import Gain, discounts, row_gains
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import part
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import Ranking, rank_queries


def ideal_ranking(queries: Queries) -> Ranking:
    """Rank each query by its labels."""
    return rank_queries(queries, queries.labels, Threads(1))


def label_levels(queries: Queries, values: np.ndarray | None = None) -> np.ndarray:
    """Count, for each row, the rows of its query with a lower label (or other value).

    Levels order rows exactly as labels do, yet fit in float32, and add up to the number of pairs.
    """
    rows, negated = rank_queries(
        queries, -(queries.labels if values is None else values), Threads(1)
    )
    is_first = np.empty(queries.n_rows, bool)
    is_first[1:] = negated[1:] != negated[:-1]
    is_first[queries.offsets[:-1]] = True
    firsts = np.flatnonzero(is_first)
    query_starts = queries.offsets[np.searchsorted(queries.offsets, firsts, "right") - 1]
    levels = np.empty(queries.n_rows, np.int32)
    levels[rows] = np.repeat(firsts - query_starts, np.diff(firsts, append=queries.n_rows))
    return levels


def gain_shares(queries: Queries, gain: Gain, k: int | None) -> np.ndarray:
    """Return each row's gain above its query's lowest, over the query's ideal DCG at ``k``."""
    worth = row_gains(queries, gain)
    table = discounts(np.arange(1, queries.longest + 1))
    table[k or len(table) :] = 0
    ideal = queries.sums(worth[ideal_ranking(queries).rows] * table[queries.places()])
    # Pairs use only differences, and float32 keeps those better near zero.
    above = worth - queries.spread(queries.sums(worth, np.minimum))
    return above / queries.spread(np.where(ideal > 0, ideal, 1))


@part
def add_at_level(tree: np.ndarray, n_levels: int, level: int, value: float) -> None:
    """Add a value to a Fenwick tree over levels."""
    while level < n_levels:
        tree[level] += value
        level |= level + 1


@part
def sum_below_level(tree: np.ndarray, level: int) -> float:
    """Add up what a Fenwick tree holds at lower levels."""
    found = 0.0
    while level > 0:
        found += tree[level - 1]
        level &= level - 1
    return found
