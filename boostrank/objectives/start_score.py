"""The constant that boosting should start from, for objectives whose scores have a level.

From a start of 0, labels near 100 give every row nearly the same large gradient. An L2 penalty then
makes any split look worse than none, and the host learns nothing. The right start is the constant
at which the mean prediction equals the mean target, since there the gradients add up to zero.
"""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np

from boostrank.core.queries import Queries

LEAST_PROBABILITY = 1e-9  # Gives a class with no rows a finite start.
_MAX_STEPS = 200
_CLOSE_ENOUGH = 1e-6
_TINY = 1e-300


class Calibrated(Protocol):
    """An objective whose gradient is a row's prediction minus its target."""

    score_dimensions: ClassVar[int]

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        """Return each row's target, kept within the values that `predictions` can reach."""

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return the values or the probabilities that scores stand for."""


Parts = Sequence[tuple[Calibrated, float]]  # Each with its weight in a blend.


def target_sums(parts: Parts, queries: Queries, n_outputs: int) -> np.ndarray:
    """Return the total weight, then each output's weighted sum of targets.

    These add up across the machines that hold a training set.
    """
    weights = np.ones(queries.n_rows) if queries.weights is None else queries.weights
    return np.append(weights.sum(), weights @ _targets(parts, queries, n_outputs))


def best_constant(parts: Parts, sums: np.ndarray) -> np.ndarray:
    """Return the start score for `target_sums`: a scalar, or one value for each class."""
    total_weight = sums[0]
    mean_targets = np.squeeze(sums[1:] / total_weight)
    one_row_of_zeros = np.zeros((1, *mean_targets.shape))
    return _balancing_shift(parts, mean_targets, one_row_of_zeros, None)


def best_shift(parts: Parts, queries: Queries, scores: np.ndarray) -> np.ndarray:
    """Return the constant that gives these scores the right level."""
    return _balancing_shift(parts, _mean_targets(parts, queries, scores), scores, queries.weights)


def is_far_off(parts: Parts, queries: Queries, scores: np.ndarray) -> bool:
    """Whether the mean prediction misses the mean target by more than the targets' own spread.

    Trees make up a smaller gap by themselves. Constant targets, such as a batch with no click, say
    too little to move a whole model.
    """
    targets = _targets(parts, queries, _n_outputs(scores))
    gaps = np.average(_predictions(parts, scores) - targets, axis=0, weights=queries.weights)
    varies = np.ptp(targets, axis=0) > 0
    return bool(np.any(varies & (np.abs(gaps) > targets.std(axis=0))))


def misses_mean(parts: Parts, queries: Queries, scores: np.ndarray, tolerance: float) -> bool:
    """Whether the mean prediction, or expected grade, is off by more than this share."""
    targets = _mean_targets(parts, queries, scores)
    predicted = _mean_predictions(parts, scores, queries.weights)
    if scores.ndim == 2:
        grades = np.arange(scores.shape[1])
        targets = targets @ grades
        predicted = predicted @ grades
    return bool(abs(predicted - targets) > tolerance * abs(targets))


def _n_outputs(scores: np.ndarray) -> int:
    return 1 if scores.ndim == 1 else scores.shape[1]


def _targets(parts: Parts, queries: Queries, n_outputs: int) -> np.ndarray:
    each = [weight * part.start_targets(queries, n_outputs) for part, weight in parts]
    return np.sum(each, axis=0)


def _predictions(parts: Parts, scores: np.ndarray) -> np.ndarray:
    return np.sum([weight * part.predictions(scores) for part, weight in parts], axis=0)


def _mean_targets(parts: Parts, queries: Queries, scores: np.ndarray) -> np.ndarray:
    targets = _targets(parts, queries, _n_outputs(scores))
    return np.average(targets, axis=0, weights=queries.weights)


def _mean_predictions(parts: Parts, scores: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return np.average(_predictions(parts, scores), axis=0, weights=weights)


def _balancing_shift(
    parts: Parts, mean_targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return what must be added to the scores for the mean prediction to equal the mean target."""
    if scores.ndim == 2:
        return _shift_of_each_class(parts, mean_targets, scores, weights)

    from scipy import optimize  # It is slow to import, and ranking objectives never need it.

    def excess(shift: float) -> float:
        return float(_mean_predictions(parts, scores + shift, weights) - mean_targets)

    # Predictions rise with the scores, so a wide enough interval holds the root.
    bound = 1.0
    while excess(-bound) > 0 or excess(bound) < 0:
        bound *= 2
    # Labels can be of any size, so only the relative tolerance may end the search.
    root = optimize.brentq(excess, -bound, bound, xtol=_TINY, maxiter=_MAX_STEPS, disp=False)
    return np.asarray(root)


def _shift_of_each_class(
    parts: Parts, mean_targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Scale the classes' probabilities iteratively. From equal scores, one step is exact."""
    shifts = np.zeros(scores.shape[1])
    for _ in range(_MAX_STEPS):
        predicted = _mean_predictions(parts, scores + shifts, weights)
        step = np.log(mean_targets / np.maximum(predicted, _TINY))
        shifts += step
        if np.ptp(step) < _CLOSE_ENOUGH:  # A step that all classes share changes no probability.
            break
    return shifts
