"""Sampled gradients, against the full ones."""

import numpy as np
import pytest

import boostrank as br
from boostrank.core.runtime.query_loop import STRIPE_ROWS
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.finishing import finish
from boostrank.objectives.sampling import RowSampler

FILLER = 1e-17


def sampled(grad, hess, share=0.1, seed=0, scale=1.0, n_jobs=1):
    grad = np.array(grad, np.float32, order="F")
    hess = np.array(hess, np.float32, order="F")
    sampler = RowSampler.of(share, len(grad), scale, seed)
    assert finish(grad, hess, None, sampler, Threads(n_jobs))
    return grad, hess


def long_tailed(rng, shape):
    grad = rng.standard_normal(shape) * rng.lognormal(0, 2, shape)
    return grad, np.abs(grad) * rng.random(shape)


@pytest.mark.parametrize("n_outputs", [(), (3,)])
def test_every_row_is_unbiased(rng, n_outputs):
    grad = rng.uniform(0.2, 1, (17_000, *n_outputs)) * rng.choice([-1, 1, 20], (17_000, *n_outputs))
    hess = rng.uniform(0.2, 1, grad.shape)
    draws = np.array([sampled(grad, hess, 0.3, seed) for seed in range(400)], np.float64)
    standard_errors = draws.std(axis=0) / np.sqrt(len(draws))
    expected = np.array([grad, hess])
    # A row that is almost certain may never have been left out, and then shows no spread.
    errors = (draws.mean(axis=0) - expected) / (standard_errors + np.abs(expected) / len(draws))
    assert np.abs(errors).max() < 8
    assert abs(errors.mean()) < 0.1


def test_sums_vary_far_less_than_in_a_uniform_sample(rng):
    grad, hess = long_tailed(rng, 60_000)
    in_leaf = rng.random(len(grad)) < 0.3
    sums = [sampled(grad, hess, seed=seed)[0][in_leaf].sum() for seed in range(200)]
    uniform_spread = np.sqrt(9 * np.square(grad[in_leaf]).sum())
    assert np.std(sums) < uniform_spread / 10
    assert np.mean(sums) == pytest.approx(grad[in_leaf].sum(), abs=float(np.std(sums)) / 3)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e30])
def test_the_share_is_kept_whatever_the_unit(rng, unit):
    grad, hess = long_tailed(rng, 60 * STRIPE_ROWS)
    kept, _ = sampled(grad * unit, hess * unit)
    assert np.isfinite(kept).all()
    assert np.mean(np.abs(kept) > FILLER) == pytest.approx(0.1, abs=0.003)


def test_rare_positives_are_all_kept_under_squared_error():
    labels = np.where(np.arange(60_000) % 40 == 0, 1.0, 0.0)
    grad, _ = sampled(labels.mean() - labels, np.ones(len(labels)))
    np.testing.assert_allclose(grad[labels > 0], labels.mean() - 1, rtol=1e-6)


def test_rows_are_kept_as_they_are_where_few_have_a_gradient():
    grad = np.zeros(60_000)
    grad[::37] = np.linspace(-3, 3, len(grad[::37])) ** 3
    kept, hess = sampled(grad, np.abs(grad), scale=0.5)
    np.testing.assert_allclose(kept, grad / 2, rtol=1e-6, atol=FILLER)
    np.testing.assert_allclose(hess, np.abs(grad), rtol=1e-6, atol=FILLER)


def kept_by_goss(grad, hess, share, stripes_per_thread):
    """The rows that LightGBM keeps: in each thread's block, those tied with or above the cut."""
    sizes = np.abs(grad * hess)
    for start in range(0, len(sizes), stripes_per_thread * STRIPE_ROWS):
        block = sizes[start : start + stripes_per_thread * STRIPE_ROWS]
        n_top = max(int(len(block) * share), 1)
        yield from block >= np.sort(block)[-n_top]


@pytest.mark.parametrize("share", [0.01, 0.1, 0.9])
@pytest.mark.parametrize("n_rows", [1, 2, 30, 1024, 1025, 2050, 3100, 11_283, 102_410])
def test_goss_keeps_exactly_the_sample_however_its_threads_divide_it(rng, n_rows, share):
    grad, hess = long_tailed(rng, n_rows)
    grad[rng.random(n_rows) < 0.2] = 0
    grad[1024:2048] = hess[1024:2048] = 0
    grad, hess = sampled(grad, hess, share)
    goss_share = RowSampler.of(share, n_rows, 1.0, 0).goss_share
    for stripes_per_thread in (1, 2, 3, 1000):
        kept = list(kept_by_goss(grad, hess, goss_share, stripes_per_thread))
        assert np.array_equal(kept, hess > 0)


def test_the_sample_does_not_depend_on_threads(rng):
    grad, hess = long_tailed(rng, 250_000)
    np.testing.assert_array_equal(sampled(grad, hess, n_jobs=1), sampled(grad, hess, n_jobs=3))


@pytest.mark.parametrize("n_rows", [100, 300_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_check_is_lost_on_long_arrays(n_rows, dtype):
    labels = np.ones(n_rows, np.float32)
    scores = np.zeros(n_rows, dtype)
    objective = br.MSE(n_jobs=2)
    assert objective(labels, scores)[0][-1] == -1
    labels[-1] = 3  # In place, as a host may change them
    assert objective(labels, scores)[0][-1] == -3
    scores[-1] = np.nan
    with pytest.raises(ValueError, match=f"Scores must be finite, but row {n_rows - 1} is NaN"):
        objective(labels, scores)
    scores[-1] = 1e30
    with pytest.raises(ValueError, match=f"gave gradient inf .* row {n_rows - 1}"):
        objective(labels, scores, np.full(n_rows, 1e30))
