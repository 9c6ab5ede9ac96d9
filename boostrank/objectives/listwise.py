"""Objectives that judge a query's whole list at once, in linear time."""

from typing import Any, ClassVar

import numpy as np

from boostrank.core.gains import DEFAULT_GAIN, Gain, row_gains
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import part
from boostrank.core.runtime.noise import query_stream, uniform
from boostrank.core.runtime.query_loop import Scratch, for_each_query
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
from boostrank.core.simd.lanes import WIDTH
from boostrank.core.simd.ranking import extremes
from boostrank.objectives import list_formulas
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.cuda import rows as cuda_rows
from boostrank.objectives.cuda.plan import Plan

_CHANCES, _GRAD, _TERM = range(3)  # Rows of `Scratch.doubles`


class QueryMSE(Objective):
    """Squared error after removing each query's mean residual, for any labels.

    The Hessian, ``1 - 1 / n`` in a query of ``n`` rows, is the exact diagonal.

    Parameters
    ----------
    normalize : bool, default False
        Multiply each query by ``1 / sqrt(n)``.

    Examples
    --------
    >>> QueryMSE().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    normalize: bool = False

    scores_log_odds: ClassVar[bool] = False
    choices: ClassVar[dict[str, tuple[Any, ...]]] = {"normalize": (True, False)}

    def derive(self, request: Request) -> Terms:
        job = request.queries.labels, request.scores, self.normalize, request.blank_terms()
        for_each_query(_centred_errors, job, request.queries, request.threads)
        return job[-1]

    def add_to_plan(self, plan: Plan, share: float) -> None:
        cuda_rows.query_mse(plan, plan.adder(share), self.normalize)


def _centred_errors(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    all_labels, all_scores, normalize, out = job
    labels, scores, n = all_labels[start:stop], all_scores[start:stop], stop - start
    grad, hess = out.grad[start:stop], out.hess[start:stop]
    residuals = filled(0, scores)
    for at in range(0, n, WIDTH):
        residuals = residuals + (load_padded(scores, at, 0) - load_padded(labels, at, 0))
    mean = total(residuals) / n
    for at in range(0, n, WIDTH):
        error = load_padded(scores, at, 0) - load_padded(labels, at, 0) - mean
        value, slope, curvature = list_formulas.centred_error_terms(error, n, normalize)
        store_clipped(grad, at, convert(slope, grad))
        store_clipped(hess, at, curvature)
        if is_double(grad):
            store_clipped(out.values[start:stop], at, value)


class ListNet(Objective):
    """Cross-entropy between ``softmax(scores)`` and a query's shares of gain (Cao et al. 2007).

    Labels must be 0 or more, and a query with no gain is left out. The Hessian is the exact
    diagonal, or a hundredth of the gradient's size if that is larger.

    Parameters
    ----------
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        As in `LambdaRank`.

    Examples
    --------
    >>> ListNet().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    gain: Gain = DEFAULT_GAIN

    def derive(self, request: Request) -> Terms:
        job = request.queries.derived(row_gains, self.gain), request.scores, request.blank_terms()
        for_each_query(_listnet, job, request.queries, request.threads, doubles=2)
        return job[-1]

    def add_to_plan(self, plan: Plan, share: float) -> None:
        cuda_rows.listnet(plan, plan.adder(share), plan.queries.derived(row_gains, self.gain))


def _listnet(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    worth, scores, out = job
    if _cross_entropy(worth[start:stop], scores[start:stop], start, scratch, out):
        _write_softmax_terms(start, stop, scratch, out)


class XENDCG(Objective):
    """XE-NDCG (Bruch 2021), as in LightGBM's ``rank_xendcg``.

    `ListNet` against targets ``gain + 1 - u``, with ``u`` uniform and drawn afresh each round.
    A query whose gains are all below 1 has them scaled up until the highest is 1, or ``u`` would
    drown them. Labels must be 0 or more. The Hessian is that of `ListNet`.

    Parameters
    ----------
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        As in `LambdaRank`.
    newton : bool, default True
        Correct the gradient for the softmax's off-diagonal curvature. It is then the gradient of
        no loss.
    random_state : int, default 0
        Seed of the draws.

    Examples
    --------
    >>> XENDCG().gradients([1, 0], [0, 0], group=[2])[1].tolist()
    [0.25, 0.25]
    """

    gain: Gain = DEFAULT_GAIN
    newton: bool = True
    random_state: int = 0

    choices: ClassVar[dict[str, tuple[Any, ...]]] = {"newton": (True, False)}

    @property
    def follows_ranks(self) -> bool:
        return True

    def as_true_loss(self) -> Objective:
        return XENDCG(**{**self.options(), "newton": False})

    def derive(self, request: Request) -> Terms:
        draws = request.ranked_by, self.random_state
        worth = request.queries.derived(_gains_above_noise, self.gain)
        job = worth, request.scores, draws, self.newton, request.blank_terms()
        for_each_query(_xendcg, job, request.queries, request.threads, doubles=3)
        return job[-1]

    def add_to_plan(self, plan: Plan, share: float) -> None:
        gains = plan.queries.derived(_gains_above_noise, self.gain)
        cuda_rows.xendcg(plan, plan.adder(share), gains, self.random_state, self.newton)


def _gains_above_noise(queries: Queries, gain: Gain) -> np.ndarray:
    gains = row_gains(queries, gain)
    highest = queries.sums(gains, np.maximum)
    unit = np.where(highest > 0, np.minimum(highest, 1), 1)
    return gains / queries.spread(unit)


def _xendcg(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    worth, scores, (drawn_by, seed), newton, out = job
    n, stream = stop - start, query_stream(seed, query, drawn_by[start:stop])
    chances = scratch.doubles[_CHANCES]
    grad = scratch.doubles[_GRAD]
    term = scratch.doubles[_TERM]
    for row in range(n):
        term[row] = list_formulas.xendcg_target(worth[start + row], uniform(stream, row))
    _cross_entropy(term[:n], scores[start:stop], start, scratch, out)
    if newton and n > 1:
        for at in range(0, n, WIDTH):
            store(term, at, load(grad, at))
        for _ in range(list_formulas.NEWTON_TERMS):
            steps = filled(0, term)
            for at in range(0, n, WIDTH):
                step = list_formulas.newton_step(load(term, at), load(chances, at))
                store(term, at, step)
                steps = steps + step
            total_step = total(steps)
            for at in range(0, n, WIDTH):
                next_term = list_formulas.newton_term(load(term, at), total_step, load(chances, at))
                store(term, at, next_term)
                store(grad, at, load(grad, at) + next_term)
    _write_softmax_terms(start, stop, scratch, out)


@part
def _cross_entropy(
    targets: np.ndarray, scores: np.ndarray, start: int, scratch: Scratch, out: Terms
) -> bool:
    """Put the softmax and the gradient in scratch. With no target, write zeros and return False."""
    n = len(scores)
    _, best = extremes(scores)
    chances = scratch.doubles[_CHANCES]
    grad = scratch.doubles[_GRAD]
    exp_sums = target_sums = shortfalls = filled(0, scores)
    for at in range(0, n, WIDTH):
        exp_score = np.exp(load_padded(scores, at, -np.inf) - best)
        target = load_padded(targets, at, 0)
        store(chances, at, exp_score)
        exp_sums = exp_sums + exp_score
        target_sums = target_sums + target
        shortfalls = shortfalls + target * (best - load_padded(scores, at, best))
    total_exp = total(exp_sums)
    total_target = total(target_sums)
    if total_target == 0:
        out.grad[start : start + n] = 0
        out.hess[start : start + n] = 0
        return False
    for at in range(0, n, WIDTH):
        chance = load(chances, at) / total_exp
        target = load_padded(targets, at, 0)
        store(chances, at, chance)
        store(grad, at, list_formulas.softmax_slope(chance, target, total_target))
    if is_double(out.grad):
        out.values[start] = list_formulas.cross_entropy(total_exp, total(shortfalls), total_target)
    return True


@part
def _write_softmax_terms(start: int, stop: int, scratch: Scratch, out: Terms) -> None:
    for at in range(0, stop - start, WIDTH):
        grad = load(scratch.doubles[_GRAD], at)
        hess = list_formulas.bounded_curvature(load(scratch.doubles[_CHANCES], at), grad)
        store_clipped(out.grad[start:stop], at, convert(grad, out.grad))
        store_clipped(out.hess[start:stop], at, convert(hess, out.hess))
