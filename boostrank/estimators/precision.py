"""Keep the differences between large values, such as timestamps, that float32 would erase.

Trees read float32, which steps by 128 seconds at today's timestamps. But they use only a feature's
order, so such a feature can be replaced by its place among some of its training values, the
*knots*. Places are small numbers, which float32 holds well.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from boostrank.estimators.columns import Columns

_N_KNOTS = 1024  # Finer than the histograms that trees are grown on.
_SCREENED_ROWS = 2048
_LARGE = 2.0**16  # From here on, float32 rounds away hundredths.
_LOST_SHARE = 0.01
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ROUNDING_NOISE = 1e-12  # Relative. 0.1 + 0.2 and 0.3 are meant to be equal.


def samples_at_risk(columns: Columns, indices: Sequence[int]) -> dict[int, np.ndarray]:
    """Return evenly spaced quantiles of each column that float32 may blur, by its index.

    Zeros and missing values are left out, since they stay as they are.
    """
    samples = {}
    for index, values in _suspects(columns, indices):
        values = values[np.isfinite(values) & (values != 0)]
        if (_as_float32(values) != values).any():
            samples[index] = _quantiles(values)
    return samples


def is_large(sample: np.ndarray) -> bool:
    """Whether a column has values that float32 rounds coarsely."""
    return bool(np.abs(sample).max() >= _LARGE)


def choose_knots(sample: np.ndarray) -> list[float] | None:
    """Return knots if float32 would merge values that a tree could split, or else None."""
    values = np.unique(_quantiles(sample))
    n_lost = _lost_steps(values).sum()
    if n_lost == 0 or n_lost < _LOST_SHARE * len(values):
        return None
    return np.union1d(values, [0.0]).tolist()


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
        large = np.intersect1d(matrix.indices[np.abs(matrix.data) >= _LARGE], indices)
        by_column = matrix[:, large].tocsc().astype(np.float64)
        by_column.sum_duplicates()
        for place, index in enumerate(large.tolist()):
            yield index, by_column.data[by_column.indptr[place] : by_column.indptr[place + 1]]
        return
    sample = np.sort(columns.sample(_SCREENED_ROWS).exact(indices), axis=0)
    is_suspect = (np.abs(sample) >= _LARGE).any(axis=0) | _lost_steps(sample).any(axis=0)
    for place in np.flatnonzero(is_suspect).tolist():
        yield indices[place], columns.exact([indices[place]])[:, 0]


def _lost_steps(ascending: np.ndarray) -> np.ndarray:
    """Mark the neighbours that really differ, but are equal in float32."""
    rounded = _as_float32(ascending)
    steps = np.diff(ascending, axis=0)
    is_real = (steps >= 1) | (steps > _ROUNDING_NOISE * np.abs(ascending[1:]))
    return is_real & (rounded[1:] == rounded[:-1])


def _quantiles(values: np.ndarray) -> np.ndarray:
    chosen = np.linspace(0, len(values) - 1, min(len(values), _N_KNOTS))
    return np.sort(values)[chosen.round().astype(np.int64)]


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # Encoding reports values beyond float32's range.
        return values.astype(np.float32)
