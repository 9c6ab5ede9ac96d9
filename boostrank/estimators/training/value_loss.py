"""Stop models of values and probabilities by their loss.

Such a model has its order right long before it has its values right, so the best round by a
ranking metric comes too early for it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.hosts.contract import Training, TreeModel
from boostrank.objectives.base import Objective, Request, clean_scores
from boostrank.objectives.start_score import best_shift, misses_mean

_TOLERATED_GAP = 0.02  # As a share of the mean label.
# The hosts' built-in objectives, under all their aliases.
_PREDICTS_MEAN = re.compile(
    "regression|regression_l2|l2|l2_root|r?mse|(root_)?mean_squared_error|poisson|gamma|tweedie"
    "|binary|cross_entropy|xentropy|count:poisson|binary:logistic"
    "|reg:(squarederror|squaredlogerror|logistic|gamma|tweedie)"
)
_PREDICTS_MEDIAN = re.compile(
    "regression_l1|l1|mae|mean_absolute_error|huber|fair|reg:(absolute|pseudohuber)error"
)


def promises_values(objective: Objective | str) -> bool:
    """Whether an objective, or a host's built-in, predicts more than an order."""
    if isinstance(objective, Objective):
        return not objective.by_query
    return bool(_PREDICTS_MEAN.fullmatch(objective) or _PREDICTS_MEDIAN.fullmatch(objective))


@dataclass(frozen=True)
class ValueLoss:
    """How far predictions are from the labels, with the methods of a `Metric`.

    For our objectives it is their own loss. For a built-in it is the squared or the absolute error
    of the predictions. In training, the host turns its scores into predictions itself. Set
    ``raw_scores`` for scores that still need that step.
    """

    objective: Objective | str
    n_jobs: int | None = None
    raw_scores: bool = False

    def mean(self, queries: Queries, scores: np.ndarray, host: str | None = None) -> float:
        """Return the mean over rows, for scores in query order."""
        return self.divide(*self.sums(queries, scores, host))

    def sums(
        self, queries: Queries, scores: np.ndarray, host: str | None = None
    ) -> tuple[float, float]:
        """Return the weighted sum of the rows' losses, and the sum of their weights."""
        weight = queries.n_rows if queries.weights is None else queries.weights.sum()
        if isinstance(self.objective, str):
            predictions = _transformed(self.objective, scores) if self.raw_scores else scores
            losses = _errors(self.objective, queries.labels, predictions)
            return np.average(losses, weights=queries.weights) * weight, weight
        threads = Threads(self.n_jobs, host)
        scores = clean_scores(self.objective, scores, queries, threads)
        if scores.ndim == 2:
            n_grades = scores.shape[1]
            queries = queries.derived(_with_known_grades, n_grades)
        request = Request(queries, scores, threads, precise=True)
        return float(self.objective.terms(request).values.sum()), weight

    def divide(self, total: float, weight: float) -> float:
        """Turn `sums` into a mean."""
        return total / weight


def _transformed(built_in: str, scores: np.ndarray) -> np.ndarray:
    """Turn a built-in's raw scores into its predictions."""
    if built_in.endswith(("binary", "entropy", "logistic")):
        return special.expit(scores)
    if built_in.endswith(("poisson", "gamma", "tweedie")):
        return np.exp(scores)
    return scores


def _errors(built_in: str, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    if built_in == "binary":  # LightGBM takes every label above 0 for a positive.
        labels = np.greater(labels, 0).astype(np.float64)
    errors = np.abs(predictions - labels)
    return errors if _PREDICTS_MEDIAN.fullmatch(built_in) else np.square(errors)


def _with_known_grades(queries: Queries, n_grades: int) -> Queries:
    """Count a validation label as the nearest grade that the model has."""
    return replace(queries, labels=np.clip(queries.labels.round(), 0, n_grades - 1))


def with_true_mean(model: TreeModel, training: Training) -> TreeModel:
    """Return the model, shifted if it promises values and misses their mean.

    Where positives are rare the first Newton steps overshoot, and where labels have a long tail
    the penalties hold back the highest leaves. A model that stops early never undoes either.
    """
    settings = training.settings
    parts = settings.calibrated_parts
    if not parts or not promises_values(settings.objective):
        return model
    queries = training.queries
    scores = training.scores_of(model)
    if not misses_mean(parts, queries, scores, _TOLERATED_GAP):
        return model
    return model.shifted(best_shift(parts, queries, scores))
