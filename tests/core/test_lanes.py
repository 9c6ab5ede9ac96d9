import numba
import numpy as np
import pytest

from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd import lane_math  # noqa: F401
from boostrank.core.simd.lane_moves import load, store, totals


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "values"),
    [
        (np.exp, np.linspace(-80, 80, 1600)),
        (np.log, np.geomspace(1e-30, 1e30, 1600)),
        (np.log2, np.linspace(0.5, 2, 1600)),
        (np.log1p, np.geomspace(1e-30, 1e30, 1600)),
        (np.log, np.resize([0, -1, np.inf, np.nan], 16)),
    ],
    ids=["exp", "log", "log2", "log1p", "edges"],
)
def test_lane_maths_agrees_with_numpy(function, values, dtype):
    @numba.njit
    def apply(values):
        for at in range(0, len(values), WIDTH):
            store(values, at, function(load(values, at)))

    values = values.astype(dtype)
    with np.errstate(all="ignore"):
        expected = function(values.astype(np.float64))
    apply(values)
    np.testing.assert_allclose(values, expected, rtol=8 * np.finfo(dtype).eps)


def test_totals_sums_each_row():
    values = np.arange(float(WIDTH * WIDTH)) ** 2
    out = np.zeros(WIDTH)
    numba.njit(lambda values, out: store(out, 0, totals(values)))(values, out)
    assert out.tolist() == values.reshape(WIDTH, WIDTH).sum(axis=1).tolist()


def test_lanes_obey_the_bounds_check():
    with pytest.raises(IndexError):
        numba.njit(lambda values: store(values, 8, load(values, 0)), boundscheck=True)(
            np.zeros(WIDTH + 4)
        )
