"""Auto: LambdaRank on noisy ranks, plus a regression term. README.md derives it.

Unlike the other references, these take a whole dataset, with one query number per row in ``qid``.
``noisy`` is the scores plus one draw of standard logistic noise per row.
"""

import numpy as np

from objectives.pairwise import (
    Derivatives,
    logistic,
    normalised_derivatives,
    pair_sum,
    swap_ndcg,
    top_k,
)


def pair_weights(y: np.ndarray, noisy: np.ndarray, k: int | None, amounts: bool) -> np.ndarray:
    """LambdaRank's weights under the noisy ranks, for one query."""
    gains = y - y.min() if amounts else 2**y - 1
    return np.where(top_k(noisy, k), swap_ndcg(gains, noisy, k), 0)


def ranking_gradients(
    y: np.ndarray, s: np.ndarray, noisy: np.ndarray, qid: np.ndarray, k: int | None, amounts: bool
) -> Derivatives:
    grad = np.zeros(len(y))
    hess = np.zeros(len(y))
    for query in np.unique(qid):
        rows = qid == query
        weights = pair_weights(y[rows], noisy[rows], k, amounts)
        grad[rows], hess[rows] = normalised_derivatives(y[rows], s[rows], weights)
    return grad, hess


def regression_targets(y: np.ndarray, amounts: bool) -> np.ndarray:
    targets = (y - y.mean()) / (y.std() or 1)
    return np.clip(targets, -3, 3) if amounts else targets


def regression_weight(y: np.ndarray, qid: np.ndarray, amounts: bool) -> float:
    queries = [y[qid == query] for query in np.unique(qid)]
    single_share = np.mean([len(rows) > 1 and np.count_nonzero(rows) == 1 for rows in queries])
    fading = 1 if amounts else np.clip((0.9 - single_share) / 0.2, 0, 1)
    return 0.15 * min(200 / len(queries), 1) * fading


def gradients(
    y: np.ndarray,
    s: np.ndarray,
    noisy: np.ndarray,
    qid: np.ndarray,
    k: int | None = 30,
    amounts: bool = False,
) -> Derivatives:
    """What the trees are given. ``amounts`` stands for the gains "linear" and "shifted"."""
    grad, hess = ranking_gradients(y, s, noisy, qid, k, amounts)
    weight = regression_weight(y, qid, amounts)
    return grad + weight * (s - regression_targets(y, amounts)), hess + weight


def loss(
    y: np.ndarray, s: np.ndarray, noisy: np.ndarray, qid: np.ndarray, k: int | None = 30
) -> float:
    """What the linear backend and PyTorch minimise on grades: no factor per query."""
    errors = s - regression_targets(y, amounts=False)
    total = regression_weight(y, qid, amounts=False) * np.sum(errors**2) / 2
    for query in np.unique(qid):
        rows = qid == query
        weights = pair_weights(y[rows], noisy[rows], k, amounts=False)
        total += pair_sum(y[rows], s[rows], logistic, weights)
    return total
