"""The pair kernel: a loss, a weighting and a selection compiled into one SIMD loop.

A query's rows are ranked and copied into columns. Each of the top rows then meets those below it,
sixteen at a time. Pairs that a selection lists one by one go through the same formula.
"""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function, part
from boostrank.core.runtime.noise import query_stream
from boostrank.core.runtime.query_loop import Scratch
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import (
    convert,
    filled,
    gather,
    is_double,
    lane,
    load,
    repeat,
    store,
    total,
    totals,
    will_read,
    will_write,
)
from boostrank.core.simd.lanes import WIDTH
from boostrank.core.simd.ranking import extremes, rank_rows
from boostrank.objectives.base import Terms
from boostrank.objectives.pairs.formula import LARGEST_EXPONENT, PairOptions, damping
from boostrank.objectives.pairs.losses import Settings
from boostrank.objectives.pairs.selections import FINISHED, Listing
from boostrank.objectives.pairs.weightings import Rows, take

SCRATCH = {"integers": 7, "doubles": 5, "columns": 16}
_LOOKAHEAD = 128


class PairJob(NamedTuple):
    """Everything the kernel reads, and the `Terms` it writes."""

    scores: np.ndarray
    ranked_by: np.ndarray
    reranks: bool  # Whether ranks follow anything but the scores themselves.
    labels: np.ndarray
    levels: np.ndarray
    gains: np.ndarray
    by_place: np.ndarray  # Rows of ranks, discounts, and adjacencies that start at -WIDTH.
    depths: np.ndarray
    scales: np.ndarray  # Zero for a query with no pair.
    loss: Settings
    sigma: float
    weighting: Settings
    selected: tuple[Any, ...]
    given: tuple[Any, ...]
    is_random: bool
    seed: int
    shortest: int  # Shorter queries are left to `pair_bundle`.
    divides_by_gap: bool
    damps: bool
    out: Terms


class Work(NamedTuple):
    """One ranked query and its running sums."""

    n: int
    rows: Rows
    options: PairOptions
    grad: np.ndarray
    hess: np.ndarray


def top_pairs(judge: Function) -> Function:
    """Visit the pairs that touch the top ranks. Return their total loss and slope."""

    def visit(job: PairJob, work: Work, depth: int, scratch: Scratch) -> tuple[float, float]:
        rows, adjacencies = work.rows, job.by_place[2]
        own_grads, own_hessians = scratch.columns[11], scratch.columns[12]
        losses = slopes = zero = filled(0, work.grad)
        for first in range(0, depth, WIDTH):
            for place in range(first, first + WIDTH):
                own_slopes = own_grad = own_hess = zero
                upper, at = repeat(rows, place), (place + 1) & -WIDTH
                while at < work.n and place < depth:
                    adjacency = load(adjacencies, at - place + WIDTH)
                    value, slope, push, curvature = judge(
                        work.options, upper, load(rows, at), adjacency
                    )
                    store(work.grad, at, load(work.grad, at) - push)
                    store(work.hess, at, load(work.hess, at) + curvature)
                    own_slopes, own_grad = own_slopes + slope, own_grad + push
                    own_hess, at = own_hess + curvature, at + WIDTH
                    if is_double(work.grad):
                        losses = losses + value
                store(own_grads, (place - first) * WIDTH, own_grad)
                store(own_hessians, (place - first) * WIDTH, own_hess)
                slopes = slopes + own_slopes
            store(work.grad, first, load(work.grad, first) + totals(own_grads))
            store(work.hess, first, load(work.hess, first) + totals(own_hessians))
        return total(losses), total(slopes)

    return visit


def listed_pairs(formula: Function, pick: Function) -> Function:
    """Visit the pairs that ``pick`` lists. Return their total loss and slope."""

    def visit(
        job: PairJob, work: Work, data: Any, listing: Listing, scratch: Scratch
    ) -> tuple[float, float]:
        winners, losers, weights = listing.winners, listing.losers, listing.weights
        place_of, pushes, curvatures = scratch.integers[6], scratch.columns[14], scratch.columns[15]
        for place in range(work.n):
            place_of[listing.order[place]] = place
        losses = slopes = filled(0, work.grad)
        turn = 0
        while True:
            count = pick(data, listing, turn)
            if count == FINISHED:
                return total(losses), total(slopes)
            turn += 1
            store(winners, count, 0)
            store(losers, count, 0)
            store(weights, count, 0)
            for at in range(0, count, WIDTH):
                winner = gather(place_of, load(winners, at))
                loser = gather(place_of, load(losers, at))
                store(winners, at, winner)
                store(losers, at, loser)
                above, below = np.minimum(winner, loser), np.maximum(winner, loser)
                upper, lower = gather(work.rows, above), gather(work.rows, below)
                adjacency = gather(job.by_place[2], below - above + WIDTH)
                value, slope, curvature = formula(
                    work.options, upper, lower, adjacency, winner < loser
                )
                weight = load(weights, at)
                push = np.where(weight > 0, slope * weight, 0)
                store(pushes, at, push)
                store(curvatures, at, curvature * weight)
                slopes = slopes + push
                if is_double(work.grad):
                    losses = losses + np.where(weight > 0, value * weight, 0)
            for pair in range(count):
                won, lost = np.uint32(winners[pair]), np.uint32(losers[pair])
                work.grad[won] += pushes[pair]
                work.hess[won] += curvatures[pair]
                work.grad[lost] -= pushes[pair]
                work.hess[lost] += curvatures[pair]

    return visit


def no_listed_pairs(
    job: PairJob, work: Work, data: Any, listing: Listing, scratch: Scratch
) -> tuple[float, float]:
    """Stand in for `listed_pairs` where there is no list."""
    return 0.0, 0.0


def pair_query(describe: Function, top: Function, selected: Function, given: Function) -> Function:
    """Do one query: rank it, visit its pairs, normalise, and write the results."""

    def one_query(job: PairJob, query: int, start: int, stop: int, scratch: Scratch) -> None:
        n, scale = stop - start, job.scales[query]
        if n < job.shortest:
            return
        grad, hess = job.out.grad[start:stop], job.out.hess[start:stop]
        if scale == 0:
            grad[:] = 0
            hess[:] = 0
            return
        _prefetch(job, start, stop)
        integers, doubles = scratch.integers, scratch.doubles
        order, ranked = integers[0, :n], doubles[0]
        keys, levels = job.ranked_by[start:stop], job.levels[start:stop]
        rank_rows(keys, integers, doubles)
        worst, best = ranked[n - 1], ranked[0]
        if job.reranks:
            take(job.scores[start:stop], order, ranked)
            worst, best = extremes(ranked[:n])
        work = start_work(job, n, best, best - worst, job.by_place, scratch)
        store(work.rows.level, (n - 1) & -WIDTH, np.nan)  # Lanes past the end compare with nothing.
        take(levels, order, work.rows.level)
        describe(work.rows, order, job.gains[start:stop], job.labels[start:stop])
        stream = query_stream(job.seed, query, keys) if job.is_random else np.uint64(0)
        room = integers[4], integers[5], scratch.columns[13], integers[2:4], doubles[2:5]
        listing = Listing(query, start, keys, levels, order, stream, *room)

        top_loss, top_slope = top(job, work, job.depths[query], scratch)
        selected_loss, selected_slope = selected(job, work, job.selected, listing, scratch)
        given_loss, given_slope = given(job, work, job.given, listing, scratch)

        if job.damps:
            scale *= lane(damping(filled(top_slope + selected_slope + given_slope, grad)), 0)
        if is_double(grad):
            job.out.values[start] = scale * (top_loss + selected_loss + given_loss)
        write_results(work, scale, order, grad, hess)

    return one_query


@part
def start_work(
    job: PairJob, n: int, best: Any, spread: float, by_place: np.ndarray, scratch: Scratch
) -> Work:
    """Fill the score columns from the ranked scores in ``doubles[0]``, and zero the sums."""
    ranked, c = scratch.doubles[0], scratch.columns
    rows = Rows(c[0], c[1], by_place[0], by_place[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8])
    # With widely spread scores, one exponential per row would overflow.
    exp_per_pair = job.sigma * spread > LARGEST_EXPONENT
    divides_by_gap = job.divides_by_gap and spread > 0
    options = PairOptions(job.loss, job.weighting, job.sigma, exp_per_pair, divides_by_gap)
    work = Work(n, rows, options, c[9], c[10])
    for at in range(0, n, WIDTH):
        score = load(ranked, at) - best
        head = convert(score, c)
        growth = np.exp(np.maximum(job.sigma * head, -LARGEST_EXPONENT))
        store(rows.score_head, at, head)
        store(rows.score_tail, at, convert(score - convert(head, ranked), c))
        store(rows.growth, at, growth)
        store(rows.shrinkage, at, 1 / growth)
        store(work.grad, at, 0)
        store(work.hess, at, 0)
    return work


@part
def _prefetch(job: PairJob, start: int, stop: int) -> None:
    """Rows are visited in rank order, which the processor cannot foresee."""
    for row in range(start + _LOOKAHEAD, stop + _LOOKAHEAD, WIDTH):
        will_read(job.ranked_by, row)
        will_read(job.ranked_by, row + WIDTH // 2)
        will_read(job.levels, row)
        will_read(job.gains, row)
        will_write(job.out.grad, row)
        will_write(job.out.hess, row)


@part
def write_results(
    work: Work, scale: Any, order: np.ndarray, grad: np.ndarray, hess: np.ndarray
) -> None:
    """Scale the sums, and put them back in row order."""
    for at in range(0, work.n, WIDTH):
        store(work.grad, at, load(work.grad, at) * scale)
        store(work.hess, at, load(work.hess, at) * scale)
    for place in range(work.n):
        row = np.uint32(order[place])
        grad[row], hess[row] = work.grad[place], work.hess[place]
