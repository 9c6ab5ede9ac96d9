"""Objectives that judge each row alone."""

from typing import ClassVar, NamedTuple

import numpy as np

from boostrank.core.checks import number, optional
from boostrank.core.gains import relevance
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compose
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import for_each_stripe
from boostrank.core.runtime.scratch import Doubles
from boostrank.core.simd.lane_math import softplus
from boostrank.core.simd.lane_moves import convert, filled, is_double, load_padded, store_clipped
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives import list_formulas
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda import rows as cuda_rows
from boostrank.objectives.cuda.plan import DevicePlan
from boostrank.objectives.start_score import LEAST_PROBABILITY, Parts


class Pointwise(Objective):
    """A target for each row, and a formula for its loss, slope and curvature.

    The formula is ``_formula(target, score, precision)``. It converts its numbers to the element
    type of the array ``precision``.
    """

    by_query: ClassVar[bool] = False
    _formula: ClassVar[Function]

    def derive(self, request: Request) -> Terms:
        queries = request.queries
        terms = request.blank_terms()
        job = _RowJob(self._targets(queries), request.scores, self._shift(queries), terms)
        one_stripe = compose(_apply_to_rows, type(self)._formula)
        for_each_stripe(one_stripe, job, queries.n_rows, request.threads)
        return terms

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        targets = self._targets(plan.queries)
        shift = self._shift(plan.queries)
        cuda_rows.pointwise(plan, plan.adder(share), type(self)._formula, targets, shift)

    def _targets(self, queries: Queries) -> np.ndarray:
        return queries.labels

    def _shift(self, queries: Queries) -> float:
        """Return what is added to every score."""
        return 0.0


class _RowJob(NamedTuple):
    targets: np.ndarray
    scores: np.ndarray
    shift: float
    out: Terms


def _apply_to_rows(formula: Function) -> Function:
    def one_stripe(job: _RowJob, stripe: int, start: int, stop: int, scratch: None) -> None:
        out = job.out
        for at in range(start, stop, WIDTH):
            target = load_padded(job.targets, at, 0)
            score = load_padded(job.scores, at, 0) + job.shift
            loss, slope, curvature = formula(target, score, out.grad)
            store_clipped(out.grad, at, slope)
            store_clipped(out.hess, at, curvature)
            if is_double(out.grad):
                store_clipped(out.values, at, convert(loss, out.values))

    return one_stripe


class _HasLevel(Objective):
    """An objective whose scores stand for values or probabilities, and not only for an order."""

    def calibrated_parts(self) -> Parts:
        return [(self, 1.0)]

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        """Return the targets whose mean the start score must predict.

        Parameters
        ----------
        queries : Queries
            The training set.
        n_outputs : int
            The number of scores that a row has.

        Returns
        -------
        ndarray
            Each row's target, kept within the values that `predictions` can reach.
        """
        raise NotImplementedError

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return what scores stand for.

        Parameters
        ----------
        scores : ndarray
            A model's raw scores.

        Returns
        -------
        ndarray
            Values or probabilities, of the same shape.
        """
        raise NotImplementedError


class MSE(Pointwise, _HasLevel):
    """Squared error, for scores that predict the label itself.

    Each row costs::

        (score - label)**2 / 2

    Any labels will do, and no queries are needed. The Hessian is exact. Boosting starts from the
    mean label.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> MSE().gradients([1, 0], [0, 0])[0].tolist()
    [-1.0, 0.0]
    """

    scores_log_odds: ClassVar[bool] = False

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        return self._targets(queries)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @staticmethod
    def _formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        residual = convert(score - target, precision)
        return 0.5 * residual * residual, residual, 1.0


class Logistic(Pointwise, _HasLevel):
    """Cross-entropy, for scores that are the log-odds that a row is relevant.

    With ``p = sigmoid(score)`` and the target ``t = min(label, 1)``, each row costs::

        -t * log(p) - (1 - t) * log(1 - p)

    No queries are needed. The Hessian is exact. Boosting starts from the log-odds of the mean
    target.

    Parameters
    ----------
    threshold : float, optional
        If given, the target is 1 for a label that reaches it, and otherwise 0. If not, labels must
        be 0 or more.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> Logistic().gradients([1, 0], [0, 0])[0].tolist()
    [-0.5, 0.5]
    """

    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("threshold", optional(number))

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        return np.clip(self._targets(queries), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -scores))  # The sigmoid, in a form that cannot overflow.

    def _targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_probabilities, self.threshold)

    @staticmethod
    def _formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        target = convert(target, precision)
        score = convert(score, precision)
        exp_minus_abs = np.exp(-abs(score))
        # The chances of the likelier outcome and of the other. Neither is found by subtracting
        # from 1, which would lose a small one.
        likely = 1 / (1 + exp_minus_abs)
        unlikely = exp_minus_abs * likely
        slope = np.where(score > 0, (1 - target) - unlikely, unlikely - target)
        return softplus(score, exp_minus_abs) - target * score, slope, likely * unlikely


def _probabilities(queries: Queries, threshold: float | None) -> np.ndarray:
    if threshold is not None:
        return relevance(queries.labels, threshold)
    rule = "0 or more for Logistic, unless it has a threshold"
    queries.check_labels(queries.labels >= 0, rule)
    return np.minimum(queries.labels, 1)


class Multiclass(_HasLevel):
    """Softmax cross-entropy over the grades, with one column of scores for each grade.

    Each row costs::

        -log(softmax(scores)[label])

    Labels must be the whole numbers 0, 1, ... A `Ranker` ranks by the expected grade (McRank; Li et
    al. 2007). With a host's own API, set ``num_class``. The Hessian is the exact diagonal. Boosting
    starts from the grades' shares.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> Multiclass().gradients([1], [[0, 0]])[0].tolist()
    [[0.5, -0.5]]
    """

    by_query: ClassVar[bool] = False
    score_dimensions: ClassVar[int] = 2
    scores_log_odds: ClassVar[bool] = False

    def start_targets(self, queries: Queries, n_outputs: int) -> np.ndarray:
        is_own_grade = _grades(queries, n_outputs)[:, None] == np.arange(n_outputs)
        return np.where(is_own_grade, 1.0, LEAST_PROBABILITY)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        from scipy.special import softmax  # It is slow to import, and only this needs it.

        return softmax(scores, axis=1)

    def derive(self, request: Request) -> Terms:
        queries = request.queries
        terms = request.blank_terms()
        job = _GradesJob(
            grades=queries.derived(_grades, request.scores.shape[1]),
            scores=request.scores.T,
            grad=terms.grad.T,
            hess=terms.hess.T,
            losses=terms.values,
        )
        for_each_stripe(_multiclass_stripe, job, queries.n_rows, request.threads, _GradesScratch)
        return terms

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        cuda_rows.multiclass(plan, plan.adder(share), _grades(plan.queries, plan.shape[1]))


def _grades(queries: Queries, n_grades: int) -> np.ndarray:
    labels = queries.labels
    valid = (labels >= 0) & (labels < n_grades) & (labels == np.floor(labels))
    queries.check_labels(valid, f"whole grades below num_class={n_grades}")
    return labels


class _GradesJob(NamedTuple):
    grades: np.ndarray
    scores: np.ndarray  # These three have a row for each grade. Scores may be in either order.
    grad: np.ndarray
    hess: np.ndarray
    losses: np.ndarray


class _GradesScratch(NamedTuple):
    best: Doubles  # Each row's highest score


def _multiclass_stripe(
    job: _GradesJob, stripe: int, start: int, stop: int, scratch: _GradesScratch
) -> None:
    """Take the softmax of a vector of rows at a time."""
    n_rows = stop - start
    n_grades = len(job.scores)
    best = scratch.best[:n_rows]
    best[:] = -np.inf
    for grade in range(n_grades):
        scores = job.scores[grade][start:stop]
        for row in range(n_rows):
            best[row] = max(best[row], scores[row])
    # `grad` holds each score less its row's best, and then the exponential of that.
    for grade in range(n_grades):
        scores = job.scores[grade][start:stop]
        below_best = job.grad[grade][start:stop]
        for row in range(n_rows):
            below_best[row] = scores[row] - best[row]

    for at in range(start, stop, WIDTH):
        label = convert(load_padded(job.grades, at, 0), job.grad)
        total_exp = filled(0, job.grad)
        shortfall = filled(0, job.grad)
        for grade in range(n_grades):
            score = load_padded(job.grad[grade], at, 0)
            exp_score = np.exp(score)
            store_clipped(job.grad[grade], at, exp_score)
            total_exp += exp_score
            shortfall = np.where(label == grade, -score, shortfall)
        for grade in range(n_grades):
            chance = load_padded(job.grad[grade], at, 0) / total_exp
            target = np.where(label == grade, 1, 0)
            store_clipped(job.grad[grade], at, list_formulas.softmax_slope(chance, target, 1))
            store_clipped(job.hess[grade], at, list_formulas.softmax_curvature(chance))
        if is_double(job.grad):
            loss = list_formulas.cross_entropy(total_exp, shortfall, 1)
            store_clipped(job.losses, at, convert(loss, job.losses))
