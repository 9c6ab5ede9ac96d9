"""Pair losses, as a loss of the margin times a matrix of weights. README.md derives them.

Entry ``[i, j]`` of a matrix belongs to the pair in which row ``i`` should beat row ``j``.
``held`` is the scores that fix the ranks. It stays the same while ``s`` is varied to differentiate.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

PairLoss = Callable[[np.ndarray], np.ndarray]
ListMetric = Callable[[np.ndarray], float]
Derivatives = tuple[np.ndarray, np.ndarray]  # The gradient, and the diagonal of the Hessian.


def logistic(z: np.ndarray, sigma: float = 1.0) -> np.ndarray:
    return np.logaddexp(0, -sigma * z)


def hinge(z: np.ndarray, margin: float = 1.0, power: int = 2) -> np.ndarray:
    return np.maximum(margin - z, 0) ** power


def gaps(values: np.ndarray) -> np.ndarray:
    """The matrix of ``values[i] - values[j]``."""
    return np.subtract.outer(values, values)


def only_pairs(y: np.ndarray, matrix: np.ndarray | float) -> np.ndarray:
    """Keep the entries in which row ``i`` has the higher label, and set the others to 0."""
    return np.where(gaps(y) > 0, matrix, 0.0)


def pair_sum(
    y: np.ndarray, s: np.ndarray, loss: PairLoss, weights: np.ndarray | float = 1
) -> float:
    """The weighted sum of the pairs' losses."""
    return np.sum(only_pairs(y, weights * loss(gaps(s))))


def row_derivatives(slopes: np.ndarray, curvatures: np.ndarray) -> Derivatives:
    """Turn each pair's derivatives by its margin into each row's derivatives by its score."""
    grad = slopes.sum(axis=1) - slopes.sum(axis=0)
    hess = curvatures.sum(axis=1) + curvatures.sum(axis=0)
    return grad, hess


def pair_count_factor(y: np.ndarray) -> float:
    """What ``normalize=True`` multiplies RankNet and RankSVM by."""
    n_pairs = np.count_nonzero(gaps(y) > 0)
    return np.log2(1 + n_pairs) / max(n_pairs, 1)


def ranknet(y: np.ndarray, s: np.ndarray, sigma: float = 1.0) -> float:
    return pair_sum(y, s, lambda z: logistic(z, sigma))


def ranksvm(y: np.ndarray, s: np.ndarray, margin: float = 1.0, power: int = 2) -> float:
    return pair_sum(y, s, lambda z: hinge(z, margin, power))


def ranks(held: np.ndarray) -> np.ndarray:
    """Each row's rank from 1, with ties in row order."""
    best_first = np.argsort(-held, kind="stable")
    return np.argsort(best_first) + 1


def discount(rank: np.ndarray) -> np.ndarray:
    return 1 / np.log2(1 + rank)


def top_k(held: np.ndarray, k: int | None) -> np.ndarray:
    """Select the pairs that have a row in the top ``k``."""
    in_top = ranks(held) <= (len(held) if k is None else k)
    return np.logical_or.outer(in_top, in_top)


def lambda_ex(y: np.ndarray, held: np.ndarray, k: int) -> np.ndarray:
    """Select the pairs that have a row in the top ``k``, or one that belongs there."""
    ideal_order = np.lexsort((ranks(held), -y))  # By label, and then by rank.
    belongs = np.isin(np.arange(len(y)), ideal_order[:k])
    return top_k(held, k) | np.logical_or.outer(belongs, belongs)


def gain_shares(gains: np.ndarray, k: int | None) -> np.ndarray:
    """Each row's gain over the ideal DCG at ``k``."""
    best = np.sort(gains)[::-1][:k]
    ideal_dcg = np.sum(best * discount(np.arange(1, len(best) + 1)))
    return gains / ideal_dcg if ideal_dcg > 0 else gains


def swap_ndcg(gains: np.ndarray, held: np.ndarray, k: int | None) -> np.ndarray:
    """LambdaRank's weight: the change in NDCG if two rows swapped ranks."""
    return np.abs(gaps(gain_shares(gains, k))) * np.abs(gaps(discount(ranks(held))))


def ndcg_weights(
    y: np.ndarray, held: np.ndarray, k: int | None = 30, mu: float = 0.0
) -> np.ndarray:
    """LambdaRank's weight for grades; with ``mu``, that of NDCG-Loss2++."""
    gains = 2**y - 1
    distance = np.maximum(np.abs(gaps(ranks(held))), 1)  # Only the unused diagonal is raised.
    closeness = discount(distance) - discount(distance + 1)
    return swap_ndcg(gains, held, k) + mu * np.abs(gaps(gain_shares(gains, k))) * closeness


def lambdarank(
    y: np.ndarray, s: np.ndarray, held: np.ndarray, k: int | None = 30, sigma: float = 1.0
) -> float:
    weights = np.where(top_k(held, k), ndcg_weights(y, held, k), 0)
    return pair_sum(y, s, lambda z: logistic(z, sigma), weights)


def lambdaloss(
    y: np.ndarray, s: np.ndarray, held: np.ndarray, k: int | None = 30, mu: float = 5.0
) -> float:
    weights = np.where(top_k(held, k), ndcg_weights(y, held, k, mu), 0)
    return pair_sum(y, s, logistic, weights)


def normalised_derivatives(
    y: np.ndarray, s: np.ndarray, weights: np.ndarray, sigma: float = 1.0
) -> Derivatives:
    """The derivatives of the weighted logistic loss, times the factor ``log2(1 + S) / S``."""
    weights = only_pairs(y, weights)
    chance_wrong = expit(-sigma * gaps(s))
    chance_right = expit(sigma * gaps(s))
    slopes = -sigma * weights * chance_wrong
    curvatures = sigma**2 * weights * chance_wrong * chance_right
    total = 2 * np.abs(slopes).sum()
    factor = np.log1p(total) / np.log(2) / total if total > 0 else 1
    return row_derivatives(factor * slopes, factor * curvatures)


def lightgbm_gradients(
    y: np.ndarray, s: np.ndarray, k: int | None = 30, sigma: float = 1.0
) -> Derivatives:
    """LambdaRank with LightGBM's two normalisations, which is the gradient of no loss."""
    weights = np.where(top_k(s, k), ndcg_weights(y, s, k), 0)
    if s.max() > s.min():
        weights /= 0.01 + np.abs(gaps(s))
    return normalised_derivatives(y, s, weights, sigma)


def swap_weights(y: np.ndarray, held: np.ndarray, metric: ListMetric) -> np.ndarray:
    """What each swap does to a metric of the labels in rank order."""
    places = ranks(held) - 1
    ranked = y[np.argsort(places)]
    weights = np.zeros((len(y), len(y)))
    for i, j in np.argwhere(gaps(y) > 0):
        swapped = ranked.copy()
        swapped[places[i]] = y[j]
        swapped[places[j]] = y[i]
        weights[i, j] = abs(metric(swapped) - metric(ranked))
    return weights


def average_precision(ranked: np.ndarray) -> float:
    relevant_ranks = np.flatnonzero(ranked > 0) + 1
    if not len(relevant_ranks):
        return 0.0
    n_found = np.arange(1, len(relevant_ranks) + 1)
    return np.mean(n_found / relevant_ranks)


def reciprocal_rank(ranked: np.ndarray) -> float:
    relevant_ranks = np.flatnonzero(ranked > 0) + 1
    return 1 / relevant_ranks[0] if len(relevant_ranks) else 0.0


def expected_reciprocal_rank(ranked: np.ndarray, max_grade: float = 4) -> float:
    chance_to_stop = (2**ranked - 1) / 2**max_grade
    chance_to_reach = np.cumprod(np.append(1, 1 - chance_to_stop[:-1]))
    rank = np.arange(1, len(ranked) + 1)
    return np.sum(chance_to_reach * chance_to_stop / rank)


def yetirank_weights(y: np.ndarray, noisy_scores: np.ndarray, decay: float = 0.85) -> np.ndarray:
    """YetiRank's weights, given one row of scores plus logistic noise for each draw."""
    just_above = np.zeros((len(y), len(y)))
    for order in np.argsort(-noisy_scores, axis=1):
        just_above[order[:-1], order[1:]] += decay ** np.arange(len(y) - 1)
    neighbours = (just_above + just_above.T) / len(noisy_scores)
    return neighbours * np.abs(gaps(y))
