"""Seeded synthetic ranking data, shaped like MSLR-WEB10K."""

import numpy as np

from boostrank.core.checks import whole_number
from boostrank.data.letor.reader import RankingData

_GRADE_SHARES = [0.52, 0.32, 0.13, 0.02, 0.01]
_TRAITS = 12
_ROWS_AT_ONCE = 1 << 15


def make_ranking(
    n_queries: int = 300, *, n_features: int = 20, mean_size: int = 40, random_state: int = 0
) -> RankingData:
    """Generate synthetic queries of uneven size, with grades 0 to 4 in MSLR's proportions.

    A grade depends, with noise and not linearly, on hidden traits of the row. Each feature is a
    noisy view of two traits, shifted by its query, and is a real number, a count or mostly zero.

    Examples
    --------
    >>> make_ranking(5, n_features=3).X.shape[1]
    3
    """
    rng = np.random.default_rng(random_state)
    main = np.arange(whole_number("n_features", n_features)) % _TRAITS
    minor, mix = (
        rng.integers(_TRAITS, size=n_features),
        0.5 * rng.standard_normal(n_features, np.float32),
    )
    draws = rng.gamma(
        3, whole_number("mean_size", mean_size) / 3, whole_number("n_queries", n_queries)
    )
    qid = np.repeat(np.arange(n_queries), np.ceil(draws).astype(int))
    shifts = 0.5 * rng.standard_normal((n_queries, n_features), np.float32)
    merit = 0.6 * rng.standard_normal(n_queries)[qid]
    X = np.empty((len(qid), n_features), np.float32)
    for first in range(0, len(qid), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        block = X[rows]
        traits = rng.standard_normal((len(block), _TRAITS), np.float32)
        merit[rows] += _merit(traits) + rng.standard_normal(len(block))
        rng.standard_normal(dtype=np.float32, out=block)
        block *= 0.7
        block += traits[:, main] + traits[:, minor] * mix + shifts[qid[rows]]
        block[:, 1::3] = np.floor(np.exp(0.8 * block[:, 1::3]))
        block[:, 2::6] = np.maximum(block[:, 2::6] - 0.5, 0)
    cuts = np.quantile(merit, np.cumsum(_GRADE_SHARES)[:-1])
    return RankingData(X, np.searchsorted(cuts, merit).astype(np.float64), qid)


def _merit(traits: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = traits.T[:6]
    return a + 0.8 * np.tanh(2 * b) + 0.6 * c * d + 0.5 * np.abs(e) + 0.7 * (f > 0.5) * a
