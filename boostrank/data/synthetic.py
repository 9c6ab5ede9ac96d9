"""Seeded synthetic ranking data, shaped like MSLR-WEB10K.

Tests and benchmarks rely on a seed giving the same data, so the order of the draws must not change.
"""

import numpy as np

from boostrank.core.checks import whole_number
from boostrank.data.ranking_data import RankingData

_GRADE_SHARES = [0.52, 0.32, 0.13, 0.02, 0.01]
_N_FACTORS = 12
_SIZE_GAMMA_SHAPE = 3
_ROWS_AT_ONCE = 1 << 15
_COUNT_COLUMNS = slice(1, None, 3)
_MOSTLY_ZERO_COLUMNS = slice(2, None, 6)


def make_ranking(
    n_queries: int = 300, *, n_features: int = 20, mean_size: int = 40, random_state: int = 0
) -> RankingData:
    """Generate synthetic queries of uneven size, with grades 0 to 4 in MSLR's proportions.

    A row's grade is a noisy, nonlinear function of some hidden factors. Each feature is a noisy
    mix of two of those factors, shifted by an amount that depends on the query. Some features are
    real numbers, some are counts, and some are mostly zero.

    Parameters
    ----------
    n_queries : int, default 300
        The number of queries.
    n_features : int, default 20
        The number of columns in ``X``.
    mean_size : int, default 40
        The approximate mean number of rows in a query.
    random_state : int, default 0
        The seed. The same arguments always give the same data.

    Returns
    -------
    RankingData
        The float32 features ``X``, the grades ``y`` and the query ids ``qid``, in query order.

    Examples
    --------
    >>> make_ranking(5, n_features=3).X.shape[1]
    3
    """
    n_queries = whole_number("n_queries", n_queries)
    n_features = whole_number("n_features", n_features)
    mean_size = whole_number("mean_size", mean_size)
    rng = np.random.default_rng(random_state)

    main_factor = np.arange(n_features) % _N_FACTORS
    minor_factor = rng.integers(_N_FACTORS, size=n_features)
    minor_weight = 0.5 * rng.standard_normal(n_features, np.float32)

    sizes = rng.gamma(_SIZE_GAMMA_SHAPE, mean_size / _SIZE_GAMMA_SHAPE, n_queries)
    qid = np.repeat(np.arange(n_queries), np.ceil(sizes).astype(int))
    query_shifts = 0.5 * rng.standard_normal((n_queries, n_features), np.float32)
    query_relevance = 0.6 * rng.standard_normal(n_queries)

    X = np.empty((len(qid), n_features), np.float32)
    relevance = query_relevance[qid]
    # Working in place on a block of rows at a time keeps the peak memory near the size of X.
    for first in range(0, len(qid), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        block = X[rows]
        factors = rng.standard_normal((len(block), _N_FACTORS), np.float32)
        relevance[rows] += _true_relevance(factors) + rng.standard_normal(len(block))

        signal = factors[:, main_factor] + factors[:, minor_factor] * minor_weight
        rng.standard_normal(dtype=np.float32, out=block)
        block *= 0.7
        block += signal + query_shifts[qid[rows]]
        block[:, _COUNT_COLUMNS] = np.floor(np.exp(0.8 * block[:, _COUNT_COLUMNS]))
        block[:, _MOSTLY_ZERO_COLUMNS] = np.maximum(block[:, _MOSTLY_ZERO_COLUMNS] - 0.5, 0)

    thresholds = np.quantile(relevance, np.cumsum(_GRADE_SHARES)[:-1])
    grades = np.searchsorted(thresholds, relevance).astype(np.float64)
    return RankingData(X, grades, qid)


def _true_relevance(factors: np.ndarray) -> np.ndarray:
    """Combine the first six factors, in ways that a linear model cannot follow."""
    a, b, c, d, e, f = factors.T[:6]
    interaction = np.where(f > 0.5, 0.7, 0.0) * a
    return a + 0.8 * np.tanh(2 * b) + 0.6 * c * d + 0.5 * np.abs(e) + interaction
