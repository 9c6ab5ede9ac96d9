"""Keep the differences between large values, such as timestamps, that float32 would erase.

Trees read float32, which steps by 128 seconds at today's timestamps. But they use only a feature's
order, so such a feature can be replaced by its place among some of its training values, the
*knots*. Places are small numbers, which float32 holds well.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from boostrank.estimators.features.columns import Columns

_N_KNOTS = 1024  # Finer than the histograms that trees are grown on.
_N_BINS = 256  # Trees do not tell apart values that share a bin of those histograms.
_SCREENED_ROWS = 2048
_LARGE = 2.0**16  # From here on, float32 rounds away hundredths.
_LOST_SHARE = 0.01  # Of the bins.
_MATERIAL_SHARE = 0.001  # Of the spread.
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ROUNDING_NOISE = 1e-12  # Relative. 0.1 + 0.2 and 0.3 are meant to be equal.
_LEAST_DIFFERENCE = 2.0**-23  # Shares such as x / (x + 1e-9) are all meant to be 1.


def samples_at_risk(columns: Columns, indices: Sequence[int]) -> dict[int, np.ndarray]:
    """Return evenly spaced quantiles of each column that float32 may blur, by its index.

    Zeros and missing values are left out, since they stay as they are.
    """
    samples = {}
    for index, values in _suspects(columns, indices):
        values = values[np.isfinite(values) & (values != 0)]
        if (as_float32(values) != values).any():
            samples[index] = _quantiles(values, _N_KNOTS)
    return samples


def is_large(sample: np.ndarray) -> bool:
    """Whether a column has values that float32 rounds coarsely."""
    return bool(np.abs(sample).max() >= _LARGE)


def choose_knots(sample: np.ndarray) -> list[float] | None:
    """Return knots if float32 would lose a material part of a column's spread, or else None.

    Scaling and dividing leave many values that differ only in their last digits. To merge those
    loses nothing. A whole unit, such as a second, is never such noise, however wide the spread.
    """
    edges = np.unique(_quantiles(sample, _N_BINS))
    rounded = as_float32(edges)
    lowest_alike = edges[np.searchsorted(rounded, rounded)]
    lost = edges - lowest_alike
    n_outliers = len(edges) // 100  # Such as -999 for an unknown value.
    spread = edges[-1 - n_outliers] - edges[n_outliers]
    noise = np.maximum(_ROUNDING_NOISE * np.abs(edges), _LEAST_DIFFERENCE)
    negligible = np.maximum(_MATERIAL_SHARE * spread, noise)
    is_material = (lost >= 1) | (lost > negligible)
    if is_material.mean() < _LOST_SHARE:
        return None
    return np.union1d(_quantiles(sample, _N_KNOTS), [0.0]).tolist()


class Scale:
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


def _suspects(columns: Columns, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the columns that deserve a look at every row, with their values."""
    if not indices or columns.array_type == np.float32:
        return
    if sparse.issparse(columns.data):
        matrix = columns.data
        suspects = np.intersect1d(_sparse_suspects(columns), indices)
        by_column = matrix[:, suspects].tocsc().astype(np.float64)
        by_column.sum_duplicates()
        for place, index in enumerate(suspects.tolist()):
            yield index, by_column.data[by_column.indptr[place] : by_column.indptr[place + 1]]
        return
    sample = np.sort(columns.sample(_SCREENED_ROWS).exact(indices), axis=0)
    is_suspect = (np.abs(sample) >= _LARGE).any(axis=0) | _merged_steps(sample).any(axis=0)
    for place in np.flatnonzero(is_suspect).tolist():
        yield indices[place], columns.exact([indices[place]])[:, 0]


def _sparse_suspects(columns: Columns) -> np.ndarray:
    """Return the columns with a large value, or with values that merge in a sample of the rows."""
    large = columns.data.indices[np.abs(columns.data.data) >= _LARGE]
    sample = columns.sample(_SCREENED_ROWS).data
    order = np.lexsort((sample.data, sample.indices))
    column = sample.indices[order]
    merges = _merged_steps(sample.data[order].astype(np.float64)) & (column[1:] == column[:-1])
    return np.union1d(large, column[1:][merges])


def _merged_steps(ascending: np.ndarray) -> np.ndarray:
    """Mark the neighbours that differ, but are equal in float32."""
    rounded = as_float32(ascending)
    return (ascending[1:] != ascending[:-1]) & (rounded[1:] == rounded[:-1])


def _quantiles(values: np.ndarray, most: int) -> np.ndarray:
    chosen = np.linspace(0, len(values) - 1, min(len(values), most))
    return np.sort(values)[chosen.round().astype(np.int64)]


def as_float32(values: np.ndarray) -> np.ndarray:
    """Round values to float32."""
    with np.errstate(over="ignore"):  # Encoding reports values beyond float32's range.
        return values.astype(np.float32)
