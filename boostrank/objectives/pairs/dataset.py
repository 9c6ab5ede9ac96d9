"""What the pair drivers need to know about a dataset before any score. It is computed once."""

import numpy as np

from boostrank.core.gains import discounts
from boostrank.core.label_order import label_levels
from boostrank.core.queries import Queries
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import buffer_length
from boostrank.objectives.pairs.weightings import Weighting

MAX_PAIRS_PER_QUERY = 2_000_000_000
MAX_ROWS_PER_QUERY = 16_000_000  # Ranks must be exact in float32.


def depths(queries: Queries, depth: int, sweeps: bool) -> np.ndarray:
    """Return how many top rows of each query meet all the rows below them.

    Raises for a query with too many pairs. A sweep does not visit them, so it can take any number.
    """
    sizes = queries.sizes
    n_top_rows = np.where(queries.has_different_labels, np.minimum(sizes - 1, depth), 0)
    too_large = sizes > MAX_ROWS_PER_QUERY
    if not sweeps:
        n_pairs = n_top_rows * (sizes - (n_top_rows + 1) / 2)
        too_large |= n_pairs > MAX_PAIRS_PER_QUERY
    if too_large.any():
        query = too_large.argmax()
        raise ValueError(
            f"Too many pairs: {queries.name_of(queries.offsets[query])} has {sizes[query]:,} rows, "
            f"and the limits are {MAX_PAIRS_PER_QUERY:,} pairs and {MAX_ROWS_PER_QUERY:,} rows in "
            "one query. Sample the pairs with selection=boostrank.SampledPairs(), or set a small k."
        )
    return n_top_rows


def scales(queries: Queries, by_pair_count: bool) -> np.ndarray:
    """Return each query's fixed factor: 1, or log2(1 + P) / P for P pairs. With none, it is 0."""
    n_pairs = queries.sums(queries.derived(label_levels).astype(np.float64))
    if queries.pairs is not None:
        n_pairs += queries.pairs.distinct
    if by_pair_count:
        return np.log2(1 + n_pairs) / np.maximum(n_pairs, 1)
    return np.where(n_pairs > 0, 1.0, 0.0)


def weighting_gains(queries: Queries, weighting: Weighting, dtype: type) -> np.ndarray:
    """Return the weighting's number for each row, in the working precision."""
    return weighting.row_gains(queries).astype(dtype)


def discounts_by_place(queries: Queries, dtype: type) -> np.ndarray:
    """Return the discount of each place that a query, padded to whole vectors, can have."""
    ranks = np.arange(1.0, buffer_length(queries.longest) + 1)
    return discounts(ranks).astype(dtype)


def adjacencies(queries: Queries, dtype: type) -> np.ndarray:
    """Return ``discount(d) - discount(d + 1)`` at index ``d + WIDTH``, and 0 below ``d = 1``."""
    drops = -np.diff(discounts_by_place(queries, np.float64))
    return np.concatenate([np.zeros(WIDTH + 1), drops]).astype(dtype)
