"""Losses that take each row alone. README.md derives them."""

import numpy as np
from scipy.special import logsumexp


def mse(y: np.ndarray, s: np.ndarray) -> float:
    return np.sum((s - y) ** 2) / 2


def logistic(y: np.ndarray, s: np.ndarray, threshold: float | None = None) -> float:
    target = np.minimum(y, 1) if threshold is None else np.where(y >= threshold, 1, 0)
    return np.sum(np.logaddexp(0, s) - target * s)


def multiclass(y: np.ndarray, s: np.ndarray) -> float:
    """Softmax cross-entropy, where ``s`` has one column for each grade."""
    own_grade_scores = s[np.arange(len(y)), y.astype(int)]
    return np.sum(logsumexp(s, axis=1) - own_grade_scores)
