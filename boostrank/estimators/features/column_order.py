"""Notice, by their values, columns that lost their names and then changed places."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph

from boostrank.estimators.features.columns import Columns

MIN_ROWS = 200  # Fewer rows say too little about a column's distribution.
_SAMPLED_ROWS = 400
_LEVELS = np.arange(11) / 10
_MEDIAN = 5
# Limits on `_distance`.
_ALIKE = 0.15
_UNLIKE = 0.4


def deciles(columns: Columns, indices: Sequence[int]) -> np.ndarray:
    """Return the least value, nine deciles and the greatest value of each numeric column.

    They come from a sample of the rows, and are 0 where every value is missing.
    """
    values = np.sort(columns.sample(_SAMPLED_ROWS).exact(indices), axis=0).T
    n_present = (~np.isnan(values)).sum(axis=1)
    chosen = np.outer(np.maximum(n_present - 1, 0), _LEVELS).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(values, chosen, axis=1))


def find_misplaced(fitted: np.ndarray, given: np.ndarray) -> tuple[int, int] | None:
    """Return a given column, and the other fitted one that it resembles, if columns have moved.

    Drift, or a batch of few queries, makes a column unlike its own past, and among many columns
    some resemble others by chance. So a column must lie outside its own old range, and be one of a
    ring in which each resembles the past of the next.
    """
    changed = np.flatnonzero(_distance(fitted, given) > _UNLIKE)
    medians = given[:, _MEDIAN]
    is_outside = (medians < fitted[:, 0]) | (medians > fitted[:, -1])
    if not is_outside[changed].any():
        return None
    resembles = np.array([_distance(fitted[changed], given[column]) < _ALIKE for column in changed])
    # Flags and constants resemble each other too easily.
    resembles[[len(np.unique(given[column, 1:-1])) < 3 for column in changed]] = False
    _, ring = csgraph.connected_components(resembles, connection="strong")
    for first, second in np.argwhere(resembles):
        if ring[first] == ring[second] and is_outside[changed[first]]:
            return int(changed[first]), int(changed[second])
    return None


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare deciles: 0 if they are equal, and near 1 if far apart for the narrower's spread."""
    first = first[..., 1:-1]  # The extremes vary too much between samples.
    second = second[..., 1:-1]
    gap = np.abs(first - second).mean(axis=-1)
    spread = np.minimum(np.ptp(first, axis=-1), np.ptp(second, axis=-1)) / 2
    return gap / np.maximum(gap + spread, np.finfo(float).tiny)
