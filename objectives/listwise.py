"""Losses that take a query's whole list. README.md derives them."""

import numpy as np
from scipy.special import log_softmax, softmax


def query_mse(y: np.ndarray, s: np.ndarray, normalize: bool = False) -> float:
    residuals = s - y
    loss = np.sum((residuals - residuals.mean()) ** 2) / 2
    return loss / np.sqrt(len(y)) if normalize else loss


def cross_entropy(targets: np.ndarray, s: np.ndarray) -> float:
    """The cross-entropy between the rows' shares of the targets and the softmax of the scores."""
    if not targets.any():
        return 0.0
    shares = targets / targets.sum()
    return -np.sum(shares * log_softmax(s))


def listnet(y: np.ndarray, s: np.ndarray) -> float:
    return cross_entropy(2**y - 1, s)


def xendcg(y: np.ndarray, s: np.ndarray, uniforms: np.ndarray) -> float:
    """XE-NDCG's loss, given one uniform draw from 0 to 1 for each row."""
    gains = 2**y - 1
    if 0 < gains.max() < 1:  # The noise would drown them.
        gains = gains / gains.max()
    return cross_entropy(gains + 1 - uniforms, s)


def newton_corrected(grad: np.ndarray, s: np.ndarray) -> np.ndarray:
    """XE-NDCG's gradient, from the gradient of its loss."""
    p = softmax(s)
    coupling = np.outer(p, 1 / np.maximum(1 - p, 0.01))
    np.fill_diagonal(coupling, 0)
    return grad + coupling @ grad + coupling @ coupling @ grad
