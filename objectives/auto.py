"""Auto: LambdaRank on noisy ranks, plus a regression term. README.md derives it.

Unlike the other references, these take a whole dataset, with one query number per row in ``qid``.
``noisy`` is the scores plus one draw of standard logistic noise per row.
"""

import numpy as np

from objectives.pairwise import discount, gaps, logistic, ranks, top_k

Derivatives = tuple[np.ndarray, np.ndarray]


def pair_weights(y: np.ndarray, noisy: np.ndarray, k: int | None, amounts: bool) -> np.ndarray:
    """|ΔNDCG| under the noisy ranks, for one query's pairs that have a row in the top ``k``."""
    gains = y - y.min() if amounts else 2**y - 1
    ideal = np.sum((np.sort(gains)[::-1] * discount(np.arange(1, len(y) + 1)))[:k])
    swaps = np.abs(gaps(gains)) * np.abs(gaps(discount(ranks(noisy)))) / (ideal or 1)
    return swaps * (gaps(y) > 0) * top_k(noisy, k)


def ranking_gradients(
    y: np.ndarray, s: np.ndarray, noisy: np.ndarray, qid: np.ndarray, k: int | None, amounts: bool
) -> Derivatives:
    grad = np.zeros(len(y))
    hess = np.zeros(len(y))
    for query in np.unique(qid):
        rows = qid == query
        weights = pair_weights(y[rows], noisy[rows], k, amounts)
        upset = 1 / (1 + np.exp(gaps(s[rows])))
        slopes = weights * upset
        curvatures = slopes * (1 - upset)
        total = 2 * slopes.sum()
        factor = np.log2(1 + total) / total if total > 0 else 1
        grad[rows] = factor * (slopes.sum(axis=0) - slopes.sum(axis=1))
        hess[rows] = factor * (curvatures.sum(axis=0) + curvatures.sum(axis=1))
    return grad, hess


def regression_targets(y: np.ndarray, amounts: bool) -> np.ndarray:
    targets = (y - y.mean()) / (y.std() or 1)
    return np.clip(targets, -3, 3) if amounts else targets


def regression_weight(qid: np.ndarray) -> float:
    return 0.15 * min(200 / len(np.unique(qid)), 1)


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
    weight = regression_weight(qid)
    return grad + weight * (s - regression_targets(y, amounts)), hess + weight


def loss(
    y: np.ndarray, s: np.ndarray, noisy: np.ndarray, qid: np.ndarray, k: int | None = 30
) -> float:
    """What the linear backend and PyTorch minimise on grades: no factor per query."""
    total = regression_weight(qid) * np.sum((s - regression_targets(y, False)) ** 2) / 2
    for query in np.unique(qid):
        rows = qid == query
        total += np.sum(pair_weights(y[rows], noisy[rows], k, False) * logistic(gaps(s[rows])))
    return total


def click_gradients(
    y: np.ndarray, s: np.ndarray, noisy: np.ndarray, qid: np.ndarray, propensity: np.ndarray
) -> Derivatives:
    """What the trees are given where each row was examined with a known propensity."""
    shown = s + np.log(propensity)
    grad, hess = ranking_gradients(y, shown, noisy, qid, 30, False)
    mean = propensity.mean()
    rate = np.exp(shown) * y.mean() / mean
    weight = 0.15 * (1 - mean)
    return mean**2 * grad + weight * (rate - y), mean**2 * hess + weight * (rate + y) / 2
