"""Objectives that judge each row alone."""

from typing import Any, ClassVar

import numpy as np

from boostrank.core.gains import relevance
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.query_loop import Scratch, for_each_query
from boostrank.core.simd.lane_math import softplus
from boostrank.core.simd.lane_moves import convert, is_double, load_padded, store_clipped
from boostrank.core.simd.lanes import WIDTH, Lanes
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda import rows as cuda_rows
from boostrank.objectives.cuda.plan import Plan
from boostrank.objectives.list_formulas import softmax_curvature
from boostrank.objectives.start_score import LEAST_PROBABILITY, Parts


def _row_loop(formula: Function) -> Function:
    def one_query(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
        targets, scores, shift, (grad, hess, values) = job
        for at in range(start, stop, WIDTH):
            value, slope, curvature = formula(
                load_padded(targets, at, 0), load_padded(scores, at, 0) + shift, grad
            )
            store_clipped(grad[:stop], at, slope)
            store_clipped(hess[:stop], at, curvature)
            if is_double(grad):
                store_clipped(values[:stop], at, convert(value, values))

    return one_query


class Pointwise(Objective):
    """A target for each row, and a formula for its loss, slope and curvature."""

    by_query: ClassVar[bool] = False
    formula: ClassVar[Function]

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.labels

    def shift(self, queries: Queries) -> float:
        """Return what is added to every score."""
        return 0.0

    def derive(self, request: Request) -> Terms:
        terms = request.blank_terms()
        job = self.targets(request.queries), request.scores, self.shift(request.queries), terms
        one_query = compose(_row_loop, type(self).formula)
        for_each_query(one_query, job, request.queries, request.threads)
        return terms

    def add_to_plan(self, plan: Plan, share: float) -> None:
        targets = self.targets(plan.queries)
        shift = self.shift(plan.queries)
        cuda_rows.pointwise(plan, plan.adder(share), type(self).formula, targets, shift)


class MSE(Pointwise):
    """Squared error, ``(score - label)**2 / 2``, for any labels. The Hessian is exact.

    Boosting starts from the mean label.

    Examples
    --------
    >>> MSE().gradients([1, 0], [0, 0])[0].tolist()
    [-1.0, 0.0]
    """

    scores_log_odds: ClassVar[bool] = False

    def calibrated_parts(self) -> Parts:
        return [(self, 1.0)]

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        return self.targets(queries)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @staticmethod
    def formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        residual = convert(score - target, precision)
        return 0.5 * residual * residual, residual, 1.0


class Logistic(Pointwise):
    """Cross-entropy of ``sigmoid(score)`` against ``min(label, 1)``. The Hessian is exact.

    Boosting starts from the log-odds of the mean target.

    Parameters
    ----------
    threshold : float, optional
        If given, the target is ``label >= threshold``. If not, labels must be 0 or more.

    Examples
    --------
    >>> Logistic().gradients([1, 0], [0, 0])[0].tolist()
    [-0.5, 0.5]
    """

    threshold: float | None = None

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_probabilities, self.threshold)

    def calibrated_parts(self) -> Parts:
        return [(self, 1.0)]

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        return np.clip(self.targets(queries), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -scores))  # The sigmoid, in a form that cannot overflow.

    @staticmethod
    def formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        target, score = convert(target, precision), convert(score, precision)
        decay = np.exp(-abs(score))
        likely = 1 / (1 + decay)
        unlikely = decay * likely
        slope = np.where(score > 0, (1 - target) - unlikely, unlikely - target)
        return softplus(score, decay) - target * score, slope, likely * unlikely


def _probabilities(queries: Queries, threshold: float | None) -> np.ndarray:
    if threshold is not None:
        return relevance(queries.labels, threshold)
    rule = "0 or more for Logistic, unless it has a threshold"
    queries.check_labels(queries.labels >= 0, rule)
    return np.minimum(queries.labels, 1)


class Multiclass(Objective):
    """Softmax cross-entropy over grades 0, 1, ..., with one column of scores per grade.

    `Ranker` ranks by the expected grade (McRank; Li et al. 2007). With a host's own API, set
    ``num_class``. The Hessian is the exact diagonal. Boosting starts from the grades' shares.

    Examples
    --------
    >>> Multiclass().gradients([1], [[0, 0]])[0].tolist()
    [[0.5, -0.5]]
    """

    by_query: ClassVar[bool] = False
    score_dimensions: ClassVar[int] = 2
    scores_log_odds: ClassVar[bool] = False

    def calibrated_parts(self) -> Parts:
        return [(self, 1.0)]

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        is_own_grade = _grades(queries, n_outputs)[:, None] == np.arange(n_outputs)
        return np.where(is_own_grade, 1.0, LEAST_PROBABILITY)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        exp_scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        return exp_scores / exp_scores.sum(axis=1, keepdims=True)

    def derive(self, request: Request) -> Terms:
        grades = _grades(request.queries, request.scores.shape[1])
        truth = grades, np.arange(len(grades))
        # One row per grade: NumPy reduces across long rows much faster than along short ones.
        scores = np.ascontiguousarray(request.scores.T)
        shifted = (scores - scores.max(axis=0)).astype(request.dtype)
        grad = np.exp(shifted)
        totals = grad.sum(axis=0)
        grad /= totals
        hess = softmax_curvature(grad)
        grad[truth] -= 1
        values = np.log(totals) - shifted[truth] if request.precise else np.zeros(0)
        return Terms(grad.T, hess.T, values)

    def add_to_plan(self, plan: Plan, share: float) -> None:
        cuda_rows.multiclass(plan, plan.adder(share), _grades(plan.queries, plan.shape[1]))


def _grades(queries: Queries, n_grades: int) -> np.ndarray:
    labels = queries.labels
    valid = (labels >= 0) & (labels < n_grades) & (labels == np.floor(labels))
    queries.check_labels(valid, f"whole grades below num_class={n_grades}")
    return labels.astype(np.intp)
