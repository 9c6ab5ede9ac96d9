"""The correction for position, around `auto`. README.md derives it."""

import numpy as np
from scipy.optimize import minimize_scalar

from objectives.auto import ranking_gradients
from objectives.pairwise import Derivatives


def scarcity(y: np.ndarray) -> float:
    return 20_000 / (20_000 + np.sum(y > 0))


def relevance_slope(y: np.ndarray, position: np.ndarray, propensity: np.ndarray) -> float:
    """The likeliest b, to two places, if clicks fall in proportion to propensity * position**-b."""

    def surprise(b: float) -> float:
        rates = propensity * position**-b
        return -np.log(rates / rates.sum())[y > 0].sum()

    return round(minimize_scalar(surprise, bounds=(0, 2)).x, 2)


def offsets(y: np.ndarray, position: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """The log of each row's propensity, with the lean toward the logged order."""
    b = relevance_slope(y, position, propensity)
    exponent = max(25 * b * np.var(b * np.log(position)), np.clip(4 * (b - 0.07), 0, 0.28))
    lean = scarcity(y) * exponent * np.log(position / position.min())
    lean = np.minimum(lean, -1.5 * np.log(propensity / propensity.max()))
    leaning = propensity * np.exp(lean)
    return np.log(leaning * propensity.mean() / leaning.mean())


def auto_gradients(
    y: np.ndarray,
    s: np.ndarray,
    noisy: np.ndarray,
    qid: np.ndarray,
    position: np.ndarray,
    propensity: np.ndarray,
) -> Derivatives:
    """What the trees are given where each row was examined with a known propensity."""
    shifted = s + offsets(y, position, propensity)
    grad, hess = ranking_gradients(y, shifted, noisy, qid, k=30, amounts=False)

    rate = np.exp(shifted) * y.mean() / propensity.mean()
    poisson_weight = 0.4 * (1 - propensity.mean())
    grad = grad + poisson_weight * (rate - y)
    hess = hess + poisson_weight * (rate + y) / 2

    step = max(propensity.mean() ** 1.25, 0.2) ** scarcity(y)
    weight = propensity ** (0.4 * scarcity(y))
    return step * weight * grad, weight * hess
