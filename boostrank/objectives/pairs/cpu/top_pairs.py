"""Visit the pairs that touch the top ranks: each top row meets a vector of lower rows at a time."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import Doubles, Floats
from boostrank.core.simd.lane_moves import (
    count_from,
    filled,
    is_double,
    load,
    repeat,
    store,
    total,
    totals,
)
from boostrank.objectives.pairs.cpu.job import RankedColumns
from boostrank.objectives.pairs.formula import PairOptions, with_switches


class PairedQuery(NamedTuple):
    """One query, ready for its pairs to be visited."""

    scores: np.ndarray  # In rank order
    columns: RankedColumns
    options: PairOptions
    adjacencies: np.ndarray


class TopScratch(NamedTuple):
    """The buffers of `top_pairs`, and of the sweep that can take its place."""

    # A vector of partial sums for each of WIDTH upper rows
    upper_grads: Floats
    upper_hessians: Floats
    # Fenwick trees over label levels
    counts: Doubles
    score_sums: Doubles
    square_sums: Doubles


def top_pairs(labelled_pair: Function) -> Function:
    """Return a kernel that adds the pairs to the sums, and returns their total loss and slope.

    It leaves NaN in the top rows' levels, which says that all their pairs have been visited.
    """

    def visit(
        query: PairedQuery, options: PairOptions, depth: int, scratch: TopScratch
    ) -> tuple[float, float]:
        rows, grad, hess = query.columns
        n_rows = len(query.scores)
        losses = filled(0, grad)
        slopes = filled(0, grad)
        for first in range(0, depth, WIDTH):
            levels = load(rows.level, first)
            for place in range(first, min(first + WIDTH, depth)):
                upper = repeat(rows, place)
                # Vectors stay aligned, so the first one also holds this row and some above it.
                store(rows.level, first, np.where(count_from(first) > place, levels, np.nan))
                upper_slope = filled(0, grad)
                upper_grad = filled(0, grad)
                upper_hess = filled(0, grad)
                at = (place + 1) // WIDTH * WIDTH
                while at < n_rows:  # LLVM makes slower code of a `for` here.
                    adjacency = load(query.adjacencies, at - place + WIDTH)
                    pair = labelled_pair(options, upper, load(rows, at), adjacency)
                    store(grad, at, load(grad, at) - pair.upper_grad)
                    store(hess, at, load(hess, at) + pair.curvature)
                    upper_slope += pair.slope
                    upper_grad += pair.upper_grad
                    upper_hess += pair.curvature
                    if is_double(grad):
                        losses += pair.loss
                    at += WIDTH
                store(scratch.upper_grads, (place - first) * WIDTH, upper_grad)
                store(scratch.upper_hessians, (place - first) * WIDTH, upper_hess)
                slopes += upper_slope
            # Adding up the lanes of WIDTH rows at once is three times as fast as a row at a time.
            is_top = count_from(first) < depth
            store(grad, first, load(grad, first) + np.where(is_top, totals(scratch.upper_grads), 0))
            upper_hessians = np.where(is_top, totals(scratch.upper_hessians), 0)
            store(hess, first, load(hess, first) + upper_hessians)
        return total(losses), total(slopes)

    return visit


def specialised(visit: Function) -> Function:
    """Give the usual settings of the formula's switches each its own copy of the loop.

    Where a switch is a constant, the compiler drops its other branch. That frees the registers that
    a pair's values need.
    """

    def visit_by_switches(
        query: PairedQuery, depth: int, scratch: TopScratch
    ) -> tuple[float, float]:
        options = query.options
        if options.exp_per_pair or is_double(query.columns.grad):
            return visit(query, options, depth, scratch)
        if options.divides_by_gap:
            return visit(query, with_switches(options, False, True), depth, scratch)
        return visit(query, with_switches(options, False, False), depth, scratch)

    return visit_by_switches
