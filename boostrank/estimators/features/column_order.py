"""Notice, by their values, columns that lost their names and then changed places."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from boostrank.estimators.features.columns import Columns

MIN_ROWS = 200  # Fewer rows say too little about a column's distribution.
_SAMPLED_ROWS = 400
_LEVELS = np.arange(11) / 10
# Places among the levels.
_LEAST = 0
_MEDIAN = 5
_GREATEST = 10
_INNER = slice(1, 10)  # The extremes vary too much between samples to be compared.
# Limits on `_distance`.
_ALIKE = 0.15
_UNLIKE = 0.4
_MIN_DISTINCT_DECILES = 3  # Flags and constants resemble each other too easily.


class Misplaced(NamedTuple):
    """A given column, and the other fitted one that it resembles. Both count rows of deciles."""

    column: int
    resembles: int


def deciles(columns: Columns, indices: Sequence[int]) -> np.ndarray:
    """Return the least value, nine deciles and the greatest value of each numeric column.

    They come from a sample of the rows, and are 0 where every value is missing.
    """
    values = np.sort(columns.sample(_SAMPLED_ROWS).float64_columns(indices), axis=0).T
    n_present = (~np.isnan(values)).sum(axis=1)
    chosen = np.outer(np.maximum(n_present - 1, 0), _LEVELS).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(values, chosen, axis=1))


def find_misplaced(fitted: np.ndarray, given: np.ndarray) -> Misplaced | None:
    """Compare the `deciles` of the fitted and the given columns, and return one that has moved.

    Drift, or a batch of few queries, makes a column unlike its own past, and among many columns
    some resemble others by chance. So a column must lie outside its own old range, and be one of a
    ring in which each resembles the past of the next.
    """
    changed = np.flatnonzero(_distance(fitted, given) > _UNLIKE)
    medians = given[:, _MEDIAN]
    is_outside = (medians < fitted[:, _LEAST]) | (medians > fitted[:, _GREATEST])
    if not is_outside[changed].any():
        return None
    # A graph over the changed columns, with an edge from each to those whose past it resembles.
    resembles = np.zeros((len(changed), len(changed)), bool)
    for node, column in enumerate(changed):
        if len(np.unique(given[column, _INNER])) >= _MIN_DISTINCT_DECILES:
            resembles[node] = _distance(fitted[changed], given[column]) < _ALIKE
    _, ring_of = csgraph.connected_components(resembles, connection="strong")
    for node, other in np.argwhere(resembles):
        if ring_of[node] == ring_of[other] and is_outside[changed[node]]:
            return Misplaced(int(changed[node]), int(changed[other]))
    return None


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare deciles: 0 if they are equal, and near 1 if far apart for the narrower's spread."""
    first = first[..., _INNER]
    second = second[..., _INNER]
    gap = np.abs(first - second).mean(axis=-1)
    spread = np.minimum(np.ptp(first, axis=-1), np.ptp(second, axis=-1)) / 2
    return gap / np.maximum(gap + spread, np.finfo(float).tiny)
