"""Tell what a log's weights say about its impressions from what they say about its clicks.

Extra weight on a skipped row makes up for others that were sampled away. Extra weight on a click
only says that it matters more. That is no evidence of how often a rank is clicked.
"""

import numpy as np

from boostrank.core.queries import Queries

_ALTERNATIONS = 3


def impression_weights(queries: Queries, positions: np.ndarray) -> np.ndarray | None:
    """Return training weights as numbers of impressions, without any extra weight on clicks."""
    if queries.weights is None:
        return None
    as_skipped = _weights_if_skipped(queries, queries.weights, positions)
    is_limited = (queries.labels > 0) & (as_skipped > 0)
    return np.where(is_limited, np.minimum(queries.weights, as_skipped), queries.weights)


def balancing_factors(queries: Queries, weights: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return factors for the weights, after which no rank's clicks outweigh its skips on average.

    An objective that compares rows would otherwise raise every row that is ever clicked, and those
    that were shown low down the most, until it had reversed the logged order. Clicks keep their
    weights relative to each other, and the total weight stays the same.
    """
    as_skipped = _weights_if_skipped(queries, weights, positions)
    is_clicked = queries.labels > 0
    excess = _ratio_by(positions, weights, as_skipped, is_clicked & (as_skipped > 0))
    factors = np.where(is_clicked, 1 / np.maximum(excess, 1), 1)
    return factors / np.average(factors, weights=weights)


def _weights_if_skipped(queries: Queries, weights: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the product of a factor for each list and one for each rank that fits the skips.

    It is 0 in a list, or at a rank, that has no skipped row of any weight.
    """
    is_skipped = (queries.labels <= 0) & (weights > 0)
    lists = queries.query_numbers()
    of_ranks = np.ones(queries.n_rows)
    for _ in range(_ALTERNATIONS):
        of_lists = _ratio_by(lists, weights, of_ranks, is_skipped)
        of_ranks = _ratio_by(positions, weights, of_lists, is_skipped)
    return of_lists * of_ranks


def _ratio_by(
    groups: np.ndarray, above: np.ndarray, below: np.ndarray, is_counted: np.ndarray
) -> np.ndarray:
    """Return, for each row, the ratio of two sums over its group's counted rows, or else 0."""
    sums_above = np.bincount(groups, above * is_counted)
    sums_below = np.bincount(groups, below * is_counted)
    ratios = np.divide(sums_above, sums_below, out=np.zeros(len(sums_above)), where=sums_below > 0)
    return ratios[groups]
