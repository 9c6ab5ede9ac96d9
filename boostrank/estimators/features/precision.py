"""Keep the differences between large values, such as timestamps, that float32 would erase.

Trees read float32, which steps by 128 seconds at today's timestamps. But they use only a feature's
order, so such a feature can be replaced by its place among some of its training values, the
*knots*. Places are small numbers, which float32 holds well.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import numpy as np

from boostrank.core.tabular.float32 import as_float32, is_coarse, merged_steps
from boostrank.estimators.features.columns import ArrayColumns, Columns, SparseColumns

_N_KNOTS = 1024  # Finer than the histograms that trees are grown on.
_N_BINS = 256  # Trees do not tell apart values that share a bin of those histograms.
_SCREENED_ROWS = 2048
_LOST_SHARE = 0.01  # Of the bins.
_MATERIAL_SHARE = 0.001  # Of the spread.
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ROUNDING_NOISE = 1e-12  # Relative. 0.1 + 0.2 and 0.3 are meant to be equal.
_LEAST_DIFFERENCE = 2.0**-23  # Shares such as x / (x + 1e-9) are all meant to be 1.


def samples_at_risk(columns: Columns, indices: Sequence[int]) -> dict[int, np.ndarray]:
    """Return evenly spaced quantiles of each column that float32 may blur, by its index.

    Zeros and missing values are left out, since they stay as they are.
    """
    if not indices or (isinstance(columns, ArrayColumns) and columns.dtype == np.float32):
        return {}
    if isinstance(columns, SparseColumns):
        suspects = _sparse_suspects(columns, indices)
    else:
        suspects = _dense_suspects(columns, indices)
    samples = {}
    for index, values in suspects:
        values = values[np.isfinite(values) & (values != 0)]
        if (as_float32(values) != values).any():
            samples[index] = _quantiles(values, _N_KNOTS)
    return samples


def needs_knots(sample: np.ndarray) -> bool:
    """Whether float32 would lose a material part of a column's spread.

    Scaling and dividing leave many values that differ only in their last digits. To merge those
    loses nothing. A whole unit, such as a second, is never such noise, however wide the spread.
    """
    edges = np.unique(_quantiles(sample, _N_BINS))
    rounded = as_float32(edges)
    lowest_merged_with = edges[np.searchsorted(rounded, rounded)]
    lost = edges - lowest_merged_with
    n_outliers = len(edges) // 100  # Such as -999 for an unknown value.
    spread = edges[-1 - n_outliers] - edges[n_outliers]
    noise = np.maximum(_ROUNDING_NOISE * np.abs(edges), _LEAST_DIFFERENCE)
    negligible = np.maximum(_MATERIAL_SHARE * spread, noise)
    is_material = (lost >= 1) | (lost > negligible)
    return bool(is_material.mean() >= _LOST_SHARE)


def choose_knots(sample: np.ndarray) -> list[float]:
    """Return evenly spaced quantiles of a column, and 0."""
    return np.union1d(_quantiles(sample, _N_KNOTS), [0.0]).tolist()


class KnotScale:
    """Turns a feature's values into their places among its knots.

    Places count from the knot at 0, so that an omitted sparse entry keeps its meaning.
    """

    def __init__(self, knots: Sequence[float]) -> None:
        self._knots = np.array(knots)
        self._places = np.arange(len(knots), dtype=np.float64) - np.searchsorted(self._knots, 0.0)
        self._usual_step = np.quantile(np.diff(self._knots), 0.5, method="lower")

    def places(self, values: np.ndarray) -> np.ndarray:
        """Return float32 places, interpolated between the knots."""
        inside = np.clip(values, self._knots[0], self._knots[-1])
        # Places go on rising past the ends, for training that continues on later data.
        beyond = (values - inside) / self._usual_step
        places = np.interp(inside, self._knots, self._places) + beyond
        return np.clip(places, -_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)


def _dense_suspects(columns: Columns, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index and the values of each column with large or merging values in a sample."""
    sample = np.sort(columns.sample(_SCREENED_ROWS).float64_columns(indices), axis=0)
    is_suspect = np.any(is_coarse(sample), axis=0) | np.any(merged_steps(sample), axis=0)
    for index in compress(indices, is_suspect):
        yield index, columns.float64_column(index)


def _sparse_suspects(
    columns: SparseColumns, indices: Sequence[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """Do as `_dense_suspects` does, reading only the stored entries."""
    matrix = columns.data
    with_large_value = matrix.indices[is_coarse(matrix.data)]
    suspects = np.intersect1d(np.union1d(with_large_value, _merging_columns(columns)), indices)
    by_column = matrix[:, suspects].tocsc().astype(np.float64)
    by_column.sum_duplicates()
    for index, (start, stop) in zip(suspects.tolist(), pairwise(by_column.indptr), strict=True):
        yield index, by_column.data[start:stop]


def _merging_columns(columns: SparseColumns) -> np.ndarray:
    """Return the columns in which float32 merges two entries of a sample of the rows."""
    sample = columns.sample(_SCREENED_ROWS).data
    by_column_and_value = np.lexsort((sample.data, sample.indices))
    column = sample.indices[by_column_and_value]
    values = sample.data[by_column_and_value].astype(np.float64)
    is_merged = merged_steps(values) & (column[1:] == column[:-1])
    return column[1:][is_merged]


def _quantiles(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return evenly spaced values from the least to the greatest, with no interpolation."""
    chosen = np.linspace(0, len(values) - 1, min(len(values), max_count))
    return np.sort(values)[chosen.round().astype(np.int64)]
