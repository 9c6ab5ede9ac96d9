"""Objectives that judge a query's whole list at once, in linear time."""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from boostrank.core.checks import flag, whole_number
from boostrank.core.gains import DEFAULT_GAIN, Gain, clean_gain, row_gains
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.noise import query_stream, uniform
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.scratch import Doubles
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import (
    convert,
    filled,
    is_double,
    load,
    load_padded,
    store,
    store_clipped,
    total,
)
from boostrank.core.simd.ranking import extremes
from boostrank.objectives import list_formulas
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda import rows as cuda_rows
from boostrank.objectives.cuda.plan import DevicePlan


class QueryMSE(Objective):
    """Squared error after removing each query's mean residual.

    With ``r = score - label``, each row costs::

        (r - mean of r in its query)**2 / 2

    Any labels will do. The Hessian, ``1 - 1 / n`` in a query of ``n`` rows, is the exact diagonal.

    Parameters
    ----------
    normalize : bool, default False
        Multiply the loss of a query of ``n`` rows by ``1 / sqrt(n)``.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> QueryMSE().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    normalize: bool = False

    scores_log_odds: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("normalize", flag)

    def derive(self, request: Request) -> Terms:
        terms = request.blank_terms()
        job = _ErrorJob(request.queries.labels, request.scores, self.normalize, terms)
        for_each_query(_centred_errors, job, request.queries, request.threads)
        return terms

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        cuda_rows.query_mse(plan, plan.adder(share), self.normalize)


class _ErrorJob(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    normalize: bool
    out: Terms


def _centred_errors(job: _ErrorJob, query: int, start: int, stop: int, scratch: None) -> None:
    n_rows = stop - start
    labels = job.labels[start:stop]
    scores = job.scores[start:stop]
    grad = job.out.grad[start:stop]
    residuals = filled(0, scores)
    for at in range(0, n_rows, WIDTH):
        residuals += load_padded(scores, at, 0) - load_padded(labels, at, 0)
    mean_residual = total(residuals) / n_rows
    for at in range(0, n_rows, WIDTH):
        error = load_padded(scores, at, 0) - load_padded(labels, at, 0) - mean_residual
        loss, slope, curvature = list_formulas.centred_error_terms(error, n_rows, job.normalize)
        store_clipped(grad, at, convert(slope, grad))
        store_clipped(job.out.hess[start:stop], at, curvature)
        if is_double(grad):
            store_clipped(job.out.values[start:stop], at, loss)


class _SoftmaxScratch(NamedTuple):
    chances: Doubles  # The softmax of the scores
    grad: Doubles
    targets: Doubles  # XE-NDCG's
    newton_term: Doubles


class ListNet(Objective):
    """Cross-entropy between the softmax of a query's scores and its gains (Cao et al. 2007).

    A query costs::

        -sum(gain / sum(gain) * log(softmax(scores)))

    Labels must be 0 or more, and a query with no gain is left out. The Hessian is the exact
    diagonal, or a hundredth of the gradient's size if that is larger.

    Parameters
    ----------
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label is worth. ``"grades"`` is ``2**label - 1``, for labels that can be grades, and
        ``"exp"`` is the same for any label. ``"linear"`` is the label itself, and ``"shifted"`` is
        the label minus its query's lowest. A sequence gives the gain of grades 0, 1, ...
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> ListNet().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    gain: Gain = DEFAULT_GAIN

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("gain", clean_gain)

    def derive(self, request: Request) -> Terms:
        terms = request.blank_terms()
        job = _ListNetJob(request.queries.derived(row_gains, self.gain), request.scores, terms)
        for_each_query(_listnet, job, request.queries, request.threads, _SoftmaxScratch)
        return terms

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        cuda_rows.listnet(plan, plan.adder(share), plan.queries.derived(row_gains, self.gain))


class _ListNetJob(NamedTuple):
    gains: np.ndarray
    scores: np.ndarray
    out: Terms


def _listnet(job: _ListNetJob, query: int, start: int, stop: int, scratch: _SoftmaxScratch) -> None:
    if _cross_entropy(job.gains[start:stop], job.scores[start:stop], start, scratch, job.out):
        _write_softmax_terms(start, stop, scratch, job.out)


class XENDCG(Objective):
    """XE-NDCG (Bruch 2021), as in LightGBM's ``rank_xendcg``.

    With ``target = gain + 1 - u``, where ``u`` is uniform and drawn each round, a query costs::

        -sum(target / sum(target) * log(softmax(scores)))

    A query whose gains are all below 1 has them scaled up until the highest is 1, or ``u`` would
    drown them. Labels must be 0 or more. The Hessian is the exact diagonal, or a hundredth of the
    gradient's size if that is larger.

    Parameters
    ----------
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label is worth. ``"grades"`` is ``2**label - 1``, for labels that can be grades, and
        ``"exp"`` is the same for any label. ``"linear"`` is the label itself, and ``"shifted"`` is
        the label minus its query's lowest. A sequence gives the gain of grades 0, 1, ...
    newton : bool, default True
        Correct the gradient for the softmax's off-diagonal curvature. It is then the gradient of
        no loss.
    random_state : int, default 0
        The seed of the draws.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> XENDCG().gradients([1, 0], [0, 0], group=[2])[1].tolist()
    [0.25, 0.25]
    """

    gain: Gain = DEFAULT_GAIN
    newton: bool = True
    random_state: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("gain", clean_gain)
        self._check_option("newton", flag)
        self._check_option("random_state", whole_number, least=0)

    @property
    def follows_ranks(self) -> bool:
        return True

    def as_true_loss(self) -> Objective:
        return replace(self, newton=False)

    def derive(self, request: Request) -> Terms:
        job = _XENDCGJob(
            gains=request.queries.derived(_gains_above_noise, self.gain),
            scores=request.scores,
            drawn_by=request.ranked_by,
            seed=self.random_state,
            newton=self.newton,
            out=request.blank_terms(),
        )
        for_each_query(_xendcg, job, request.queries, request.threads, _SoftmaxScratch)
        return job.out

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        gains = plan.queries.derived(_gains_above_noise, self.gain)
        cuda_rows.xendcg(plan, plan.adder(share), gains, self.random_state, self.newton)


def _gains_above_noise(queries: Queries, gain: Gain) -> np.ndarray:
    gains = row_gains(queries, gain)
    highest = queries.maxima(gains)
    unit = np.where(highest > 0, np.minimum(highest, 1), 1)
    return gains / queries.spread(unit)


class _XENDCGJob(NamedTuple):
    gains: np.ndarray
    scores: np.ndarray
    drawn_by: np.ndarray  # The scores that decide the random draws
    seed: int
    newton: bool
    out: Terms


def _xendcg(job: _XENDCGJob, query: int, start: int, stop: int, scratch: _SoftmaxScratch) -> None:
    n_rows = stop - start
    stream = query_stream(job.seed, query, job.drawn_by[start:stop])
    gains = job.gains[start:stop]
    targets = scratch.targets[:n_rows]
    for row in range(n_rows):
        targets[row] = list_formulas.xendcg_target(gains[row], uniform(stream, row))
    _cross_entropy(targets, job.scores[start:stop], start, scratch, job.out)
    if job.newton and n_rows > 1:
        _add_newton_terms(n_rows, scratch)
    _write_softmax_terms(start, stop, scratch, job.out)


@inlined
def _add_newton_terms(n_rows: int, scratch: _SoftmaxScratch) -> None:
    """Add to the gradient the next terms of the series for the inverse Hessian times it."""
    term = scratch.newton_term
    for at in range(0, n_rows, WIDTH):
        store(term, at, load(scratch.grad, at))
    for _ in range(list_formulas.NEWTON_TERMS):
        steps = filled(0, term)
        for at in range(0, n_rows, WIDTH):
            step = list_formulas.newton_step(load(term, at), load(scratch.chances, at))
            store(term, at, step)
            steps += step
        total_step = total(steps)
        for at in range(0, n_rows, WIDTH):
            chance = load(scratch.chances, at)
            next_term = list_formulas.newton_term(load(term, at), total_step, chance)
            store(term, at, next_term)
            store(scratch.grad, at, load(scratch.grad, at) + next_term)


@inlined
def _cross_entropy(
    targets: np.ndarray, scores: np.ndarray, start: int, scratch: _SoftmaxScratch, out: Terms
) -> bool:
    """Put the softmax and the gradient in scratch. With no target, write zeros and return False."""
    n_rows = len(scores)
    _, best = extremes(scores)
    chances = scratch.chances
    grad = scratch.grad
    exp_sums = filled(0, scores)
    target_sums = filled(0, scores)
    shortfalls = filled(0, scores)
    for at in range(0, n_rows, WIDTH):
        exp_score = np.exp(load_padded(scores, at, -np.inf) - best)
        target = load_padded(targets, at, 0)
        store(chances, at, exp_score)
        exp_sums += exp_score
        target_sums += target
        shortfalls += target * (best - load_padded(scores, at, best))
    total_exp = total(exp_sums)
    total_target = total(target_sums)
    if total_target == 0:
        out.grad[start : start + n_rows] = 0
        out.hess[start : start + n_rows] = 0
        return False
    for at in range(0, n_rows, WIDTH):
        chance = load(chances, at) / total_exp
        target = load_padded(targets, at, 0)
        store(chances, at, chance)
        store(grad, at, list_formulas.softmax_slope(chance, target, total_target))
    if is_double(out.grad):
        out.values[start] = list_formulas.cross_entropy(total_exp, total(shortfalls), total_target)
    return True


@inlined
def _write_softmax_terms(start: int, stop: int, scratch: _SoftmaxScratch, out: Terms) -> None:
    for at in range(0, stop - start, WIDTH):
        grad = load(scratch.grad, at)
        hess = list_formulas.bounded_curvature(load(scratch.chances, at), grad)
        store_clipped(out.grad[start:stop], at, convert(grad, out.grad))
        store_clipped(out.hess[start:stop], at, convert(hess, out.hess))
