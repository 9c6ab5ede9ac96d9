"""Pair losses, as a loss of the margin times a matrix of weights. README.md derives them.

Entry ``[i, j]`` of a matrix belongs to the pair in which row ``i`` should beat row ``j``.
``held`` is the scores that fix the ranks.
"""

from collections.abc import Callable

import numpy as np

PairLoss = Callable[[np.ndarray], np.ndarray]
ListMetric = Callable[[np.ndarray], float]


def logistic(z: np.ndarray, sigma: float = 1.0) -> np.ndarray:
    return np.logaddexp(0, -sigma * z)


def hinge(z: np.ndarray, margin: float = 1.0, power: int = 2) -> np.ndarray:
    return np.maximum(margin - z, 0) ** power


def gaps(values: np.ndarray) -> np.ndarray:
    return np.subtract.outer(values, values)


def pair_sum(
    y: np.ndarray, s: np.ndarray, loss: PairLoss, weights: np.ndarray | float = 1
) -> float:
    return np.sum((gaps(y) > 0) * weights * loss(gaps(s)))


def pair_count_factor(y: np.ndarray) -> float:
    """What ``normalize=True`` multiplies RankNet and RankSVM by."""
    pairs = np.sum(gaps(y) > 0)
    return np.log2(1 + pairs) / max(pairs, 1)


def ranknet(y: np.ndarray, s: np.ndarray, sigma: float = 1.0) -> float:
    return pair_sum(y, s, lambda z: logistic(z, sigma))


def ranksvm(y: np.ndarray, s: np.ndarray, margin: float = 1.0, power: int = 2) -> float:
    return pair_sum(y, s, lambda z: hinge(z, margin, power))


def ranks(held: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-held, kind="stable")) + 1


def discount(rank: np.ndarray) -> np.ndarray:
    return 1 / np.log2(1 + rank)


def top_k(held: np.ndarray, k: int | None) -> np.ndarray:
    chosen = ranks(held) <= (k or len(held))
    return np.logical_or.outer(chosen, chosen)


def lambda_ex(y: np.ndarray, held: np.ndarray, k: int) -> np.ndarray:
    belongs = np.argsort(np.lexsort((ranks(held), -y))) < k
    return top_k(held, k) | np.logical_or.outer(belongs, belongs)


def ndcg_weights(
    y: np.ndarray, held: np.ndarray, k: int | None = 30, mu: float = 0.0
) -> np.ndarray:
    """|ΔNDCG|; with ``mu``, the weight of NDCG-Loss2++."""
    gains, rank = 2**y - 1, ranks(held)
    ideal = np.sum((np.sort(gains)[::-1] * discount(np.arange(1, len(y) + 1)))[:k])
    distance = np.maximum(np.abs(gaps(rank)), 1)
    closeness = discount(distance) - discount(distance + 1)
    return np.abs(gaps(gains)) / (ideal or 1) * (np.abs(gaps(discount(rank))) + mu * closeness)


def lambdarank(
    y: np.ndarray, s: np.ndarray, held: np.ndarray, k: int | None = 30, sigma: float = 1.0
) -> float:
    return pair_sum(y, s, lambda z: logistic(z, sigma), ndcg_weights(y, held, k) * top_k(held, k))


def lambdaloss(
    y: np.ndarray, s: np.ndarray, held: np.ndarray, k: int | None = 30, mu: float = 5.0
) -> float:
    return pair_sum(y, s, logistic, ndcg_weights(y, held, k, mu) * top_k(held, k))


def lightgbm_gradients(
    y: np.ndarray, s: np.ndarray, k: int | None = 30, sigma: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """LambdaRank with LightGBM's two normalisations, which is the gradient of no loss."""
    weights = (gaps(y) > 0) * ndcg_weights(y, s, k) * top_k(s, k)
    if np.ptp(s) > 0:
        weights /= 0.01 + np.abs(gaps(s))
    upset = np.exp(-logistic(-gaps(s), sigma))
    pulls, curvatures = (
        sigma * upset * weights,
        sigma**2 * upset * np.exp(-logistic(gaps(s), sigma)) * weights,
    )
    total = 2 * pulls.sum()
    factor = np.log1p(total) / np.log(2) / total if total > 0 else 1
    return factor * (pulls.sum(0) - pulls.sum(1)), factor * (curvatures.sum(0) + curvatures.sum(1))


def swap_weights(y: np.ndarray, held: np.ndarray, metric: ListMetric) -> np.ndarray:
    """What each swap does to a metric of the labels in rank order."""
    places = ranks(held) - 1
    ranked, weights = y[np.argsort(places)], np.zeros((len(y), len(y)))
    for i, j in zip(*np.nonzero(gaps(y) > 0), strict=True):
        swapped = ranked.copy()
        swapped[places[i]], swapped[places[j]] = y[j], y[i]
        weights[i, j] = abs(metric(swapped) - metric(ranked))
    return weights


def average_precision(ranked: np.ndarray) -> float:
    hits = np.flatnonzero(ranked > 0) + 1
    return np.sum(np.arange(1, len(hits) + 1) / hits) / max(len(hits), 1)


def reciprocal_rank(ranked: np.ndarray) -> float:
    return np.max((ranked > 0) / np.arange(1, len(ranked) + 1))


def expected_reciprocal_rank(ranked: np.ndarray, max_grade: float = 4) -> float:
    stop = (2**ranked - 1) / 2**max_grade
    return np.sum(np.cumprod(np.append(1, 1 - stop[:-1])) * stop / np.arange(1, len(ranked) + 1))


def yetirank_weights(y: np.ndarray, noisy_scores: np.ndarray, decay: float = 0.85) -> np.ndarray:
    """Given one row of scores plus logistic noise per draw."""
    weights = np.zeros((len(y), len(y)))
    for order in np.argsort(-noisy_scores, axis=1):
        weights[order[:-1], order[1:]] += decay ** np.arange(len(y) - 1)
    return (weights + weights.T) * np.abs(gaps(y)) / len(noisy_scores)
