"""Objectives that judge a query's whole list at once, in linear time."""

from typing import Any, ClassVar

import numpy as np

from boostrank.core import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.gains import DEFAULT_GAIN, Gain, gains
from boostrank.core.jit import part
from boostrank.core.lane_moves import (
    convert,
    filled,
    is_double,
    load,
    load_padded,
    store,
    store_clipped,
    total,
)
from boostrank.core.lanes import WIDTH
from boostrank.core.noise import query_stream, uniform
from boostrank.core.queries import Queries
from boostrank.core.query_loop import Scratch, for_each_query
from boostrank.core.ranking import extremes
from boostrank.objectives.base import Objective, Request, Terms

# A softmax row that is all but ruled out keeps its gradient and loses its curvature, so a plain
# Newton step on it has no bound. Hessians are raised to keep steps below this.
_LONGEST_STEP = 100.0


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


def _centred_errors(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    all_labels, all_scores, normalize, out = job
    labels, scores, n = all_labels[start:stop], all_scores[start:stop], stop - start
    grad, hess = out.grad[start:stop], out.hess[start:stop]
    residuals = filled(0, scores)
    for at in range(0, n, WIDTH):
        residuals = residuals + (load_padded(scores, at, 0) - load_padded(labels, at, 0))
    mean, scale = total(residuals) / n, 1 / np.sqrt(n) if normalize else 1.0
    for at in range(0, n, WIDTH):
        error = load_padded(scores, at, 0) - load_padded(labels, at, 0) - mean
        store_clipped(grad, at, convert(scale * error, grad))
        store_clipped(hess, at, scale * (1 - 1 / n))
        if is_double(grad):
            store_clipped(out.values[start:stop], at, 0.5 * scale * error * error)


class ListNet(Objective):
    """Cross-entropy between ``softmax(scores)`` and a query's shares of gain (Cao et al. 2007).

    Labels must be 0 or more, and a query with no gain is left out. The Hessian is the exact
    diagonal, or a hundredth of the gradient's size if that is larger.

    Parameters
    ----------
    gain : {"exp", "linear"} or sequence, default "exp"
        As in `LambdaRank`.

    Examples
    --------
    >>> ListNet().gradients([1, 0], [0, 0], group=[2])[0].tolist()
    [-0.5, 0.5]
    """

    gain: Gain = DEFAULT_GAIN

    def derive(self, request: Request) -> Terms:
        job = request.queries.derived(_gains, self.gain), request.scores, request.blank_terms()
        for_each_query(_listnet, job, request.queries, request.threads, doubles=3)
        return job[-1]


def _gains(queries: Queries, gain: Gain) -> np.ndarray:
    return gains(queries.labels, gain)


def _listnet(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    worth, scores, out = job
    if _cross_entropy(worth[start:stop], scores[start:stop], start, scratch, out):
        _write_softmax_terms(start, stop, scratch, out)


class XENDCG(Objective):
    """XE-NDCG (Bruch 2021), as in LightGBM's ``rank_xendcg``.

    `ListNet` against targets ``gain + 1 - u``, with ``u`` uniform and drawn afresh each round.
    Labels must be 0 or more. The Hessian is that of `ListNet`.

    Parameters
    ----------
    gain : {"exp", "linear"} or sequence, default "exp"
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
        worth = request.queries.derived(_gains, self.gain)
        job = worth, request.scores, draws, self.newton, request.blank_terms()
        for_each_query(_xendcg, job, request.queries, request.threads, doubles=4)
        return job[-1]


def _xendcg(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    worth, scores, (drawn_by, seed), newton, out = job
    n, stream = stop - start, query_stream(seed, query, drawn_by[start:stop])
    chances, others, grad, term = (
        scratch.doubles[0],
        scratch.doubles[1],
        scratch.doubles[2],
        scratch.doubles[3],
    )
    for row in range(n):
        term[row] = worth[start + row] + 1 - uniform(stream, row)
    _cross_entropy(term[:n], scores[start:stop], start, scratch, out)
    if newton and n > 1:
        for at in range(0, n, WIDTH):
            store(term, at, load(grad, at))
        for _ in range(2):
            steps = filled(0, term)
            for at in range(0, n, WIDTH):
                # The floor bounds the correction when one row holds nearly all the probability.
                step = load(term, at) / np.maximum(load(others, at), 1 / _LONGEST_STEP)
                store(term, at, step)
                steps = steps + step
            all_steps = total(steps)
            for at in range(0, n, WIDTH):
                correction = load(chances, at) * (all_steps - load(term, at))
                store(term, at, correction)
                store(grad, at, load(grad, at) + correction)
    _write_softmax_terms(start, stop, scratch, out)


@part
def _cross_entropy(
    targets: np.ndarray, scores: np.ndarray, start: int, scratch: Scratch, out: Terms
) -> bool:
    """Put p, 1 - p and the gradient in scratch. With no target, write zeros and return False."""
    n, (_, best) = len(scores), extremes(scores)
    chances, others, grad = scratch.doubles[0], scratch.doubles[1], scratch.doubles[2]
    powers = shares = surprises = filled(0, scores)
    for at in range(0, n, WIDTH):
        power, target = np.exp(load_padded(scores, at, -np.inf) - best), load_padded(targets, at, 0)
        store(chances, at, power)
        powers, shares = powers + power, shares + target
        surprises = surprises + target * (best - load_padded(scores, at, best))
    all_powers, all_shares = total(powers), total(shares)
    if all_shares == 0:
        out.grad[start : start + n] = 0
        out.hess[start : start + n] = 0
        return False
    for at in range(0, n, WIDTH):
        chance = load(chances, at) / all_powers
        store(chances, at, chance)
        store(others, at, 1 - chance)
        store(grad, at, chance - load_padded(targets, at, 0) / all_shares)
    if is_double(out.grad):
        out.values[start] = np.log(all_powers) + total(surprises) / all_shares
    return True


@part
def _write_softmax_terms(start: int, stop: int, scratch: Scratch, out: Terms) -> None:
    for at in range(0, stop - start, WIDTH):
        grad = load(scratch.doubles[2], at)
        hess = load(scratch.doubles[0], at) * load(scratch.doubles[1], at)
        hess = np.maximum(hess, abs(grad) * (1 / _LONGEST_STEP))
        store_clipped(out.grad[start:stop], at, convert(grad, out.grad))
        store_clipped(out.hess[start:stop], at, convert(hess, out.hess))
