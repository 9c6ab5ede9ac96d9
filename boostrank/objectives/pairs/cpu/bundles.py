"""The pair kernel for many short queries: sixteen of one length at a time, one in each lane.

A query of six rows fills too few lanes to repay its own sort and sums. Side by side, queries need
no sums across lanes at all. Columns hold place ``p`` of every query at ``p * WIDTH``.
"""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, part
from boostrank.core.runtime.query_loop import Scratch
from boostrank.core.simd.lane_moves import convert, filled, gather, largest, load, repeat, store
from boostrank.core.simd.lanes import WIDTH
from boostrank.objectives.pairs.cpu import loop as pair_loop
from boostrank.objectives.pairs.formula import normalisation
from boostrank.objectives.pairs.weightings import take

SHORT_QUERY = 32
_WORTH_COMPILING = 2000  # queries
_NEIGHBOURS = 2048  # Queries are bundled with those nearby, whose rows share the cache.


class Bundles(NamedTuple):
    """``members`` lists each bundle's queries. ``units`` presents bundles to the query loop."""

    members: np.ndarray
    starts: np.ndarray
    units: Queries


def bundle_short_queries(queries: Queries) -> Bundles | None:
    """Bundle every short query, if there are many. A last bundle repeats a member to fill up."""
    short = np.flatnonzero(queries.sizes <= SHORT_QUERY)
    if len(short) < _WORTH_COMPILING or queries.n_rows >= 2**31:
        return None
    kinds = np.arange(len(short)) // _NEIGHBOURS * (SHORT_QUERY + 1) + queries.sizes[short]
    order = np.argsort(kinds, kind="stable")
    short, kinds = short[order], kinds[order]
    firsts = np.flatnonzero((np.arange(len(kinds)) - np.searchsorted(kinds, kinds)) % WIDTH == 0)
    lasts = np.append(firsts[1:], len(short)) - 1
    members = short[np.minimum(firsts[:, None] + np.arange(WIDTH), lasts[:, None])].ravel()
    cells = queries.sizes[short[firsts]] * WIDTH
    units = Queries(np.append(0, cells.cumsum()), None, firsts, np.broadcast_to(0.0, cells.sum()))
    return Bundles(members.astype(np.int32), queries.offsets[members].astype(np.int32), units)


def pair_bundle(describe: Function, judge: Function) -> Function:
    """Do one bundle. ``describe`` must treat each row alone."""

    def one_bundle(task: Any, bundle: int, start: int, stop: int, scratch: Scratch) -> None:
        job, members, starts, by_cell, depth = task
        cells, ranked = stop - start, scratch.doubles[0]
        order = scratch.integers[0, :cells]
        _rank_by_counting(job.ranked_by, load(starts, bundle * WIDTH), order, scratch)
        take(job.scores, order, ranked)
        worst = best = load(ranked, 0)
        for at in range(WIDTH, cells, WIDTH):
            worst, best = np.minimum(worst, load(ranked, at)), np.maximum(best, load(ranked, at))
        work = pair_loop.start_work(job, cells, best, largest(best - worst), by_cell, scratch)
        rows = work.rows
        take(job.levels, order, rows.level)
        describe(rows, order, job.gains, job.labels)

        slopes = filled(0, work.grad)
        for above in range(0, min(cells - WIDTH, depth * WIDTH), WIDTH):
            upper = load(rows, above)
            own_grad, own_hess = load(work.grad, above), load(work.hess, above)
            for at in range(above + WIDTH, cells, WIDTH):
                lower = load(rows, at)
                adjacency = repeat(job.by_place[2], (at - above) // WIDTH + WIDTH)
                _, slope, push, curvature = judge(work.options, upper, lower, adjacency)
                store(work.grad, at, load(work.grad, at) - push)
                store(work.hess, at, load(work.hess, at) + curvature)
                slopes, own_grad, own_hess = slopes + slope, own_grad + push, own_hess + curvature
            store(work.grad, above, own_grad)
            store(work.hess, above, own_hess)

        scale = convert(gather(job.scales, load(members, bundle * WIDTH)), slopes)
        scale *= normalisation(slopes, best > worst, work.options.divides_by_gap, job.damps)
        pair_loop.write_results(work, scale, order, job.out.grad, job.out.hess)

    return one_bundle


@part
def _rank_by_counting(keys: np.ndarray, starts: Any, order: np.ndarray, scratch: Scratch) -> None:
    values, slots, rows = scratch.doubles[1], scratch.integers[1], scratch.integers[2]
    for at in range(0, len(order), WIDTH):
        store(rows, at, starts + at // WIDTH)
    take(keys, rows[: len(order)], values)
    for at in range(0, len(order), WIDTH):
        own, ahead = load(values, at), filled(0, values)
        for other in range(0, at, WIDTH):
            ahead = ahead + (load(values, other) >= own)
        for other in range(at + WIDTH, len(order), WIDTH):
            ahead = ahead + (load(values, other) > own)
        store(slots, at, convert(ahead, slots) * WIDTH)
    for cell in range(len(order)):
        order[np.uint32(slots[cell] + (cell & WIDTH - 1))] = rows[cell]
