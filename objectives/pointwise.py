"""Losses that judge each row alone. README.md derives them."""

import numpy as np


def mse(y: np.ndarray, s: np.ndarray) -> float:
    return np.sum((s - y) ** 2) / 2


def logistic(y: np.ndarray, s: np.ndarray, threshold: float | None = None) -> float:
    target = np.minimum(y, 1) if threshold is None else y >= threshold
    return np.sum(np.logaddexp(0, s) - target * s)


def multiclass(y: np.ndarray, s: np.ndarray) -> float:
    return np.sum(np.logaddexp.reduce(s, axis=1) - s[np.arange(len(y)), y.astype(int)])
