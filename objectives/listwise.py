"""Losses that judge a whole list. README.md derives them."""

import numpy as np


def query_mse(y: np.ndarray, s: np.ndarray, normalize: bool = False) -> float:
    loss = len(y) * np.var(s - y) / 2
    return loss / np.sqrt(len(y)) if normalize else loss


def cross_entropy(targets: np.ndarray, s: np.ndarray) -> float:
    if not targets.any():
        return 0.0
    return np.logaddexp.reduce(s) - targets @ s / targets.sum()


def listnet(y: np.ndarray, s: np.ndarray) -> float:
    return cross_entropy(2**y - 1, s)


def xendcg(y: np.ndarray, s: np.ndarray, uniforms: np.ndarray) -> float:
    gains = 2**y - 1
    if 0 < gains.max() < 1:  # The noise would drown them.
        gains = gains / gains.max()
    return cross_entropy(gains + 1 - uniforms, s)


def newton_corrected(grad: np.ndarray, s: np.ndarray) -> np.ndarray:
    """XE-NDCG's gradient, from the gradient of its loss."""
    p = np.exp(s - np.logaddexp.reduce(s))
    coupling = np.outer(p, 1 / np.maximum(1 - p, 0.01)) * (1 - np.eye(len(s)))
    return grad + coupling @ grad + coupling @ coupling @ grad
