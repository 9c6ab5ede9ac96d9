"""The GPU driver of the pair objectives.

Every pair is computed twice, once for each of its rows, so that no two threads add to one sum. Each
row meets the top rows above it in a thread of its own. A top row has a whole query below it, so it
gets one thread for each stretch of that query. Threads are dealt by row, not by query, so a short
query leaves none idle.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.cuda.noise import noisy_scores, query_streams
from boostrank.core.cuda.ranking import rank_rows
from boostrank.core.cuda.segments import Segments
from boostrank.core.cuda.tracing import Buffer, Symbol, cast, sum_over
from boostrank.core.runtime.jit import Function
from boostrank.objectives.cuda.plan import AddTerms, DevicePlan
from boostrank.objectives.pairs.formula import LabelledPair, PairOptions, normalisation
from boostrank.objectives.pairs.ranked_rows import RankedRows

_SHORTEST_STRETCH = 64
_LONGEST_FLOAT32_SUM = 1024  # Beyond so many terms, rounding errors would add up.


class PairTask(NamedTuple):
    """A pair objective on one dataset. The arrays are those that the CPU's kernel reads."""

    labelled_pair: Function
    options: PairOptions
    follows_ranks: bool
    noise: float
    seed: int
    levels: np.ndarray
    gains: np.ndarray
    labels: np.ndarray | None  # Only a user's weighting reads them.
    discounts: np.ndarray  # by place
    adjacencies: np.ndarray  # by distance
    depths: np.ndarray
    scales: np.ndarray


def pairs(plan: DevicePlan, add: AddTerms, task: PairTask) -> None:
    """Apply a pair objective whose selection is all pairs that touch the top ranks."""
    ranked = _RankedBuffers(plan, task)
    top = _TopRows(plan, task, ranked)
    scales = _query_scales(plan, task, top)
    rows = plan.rows

    @plan.program.for_each(rows.n_items)
    def meet_rows_above(index: Symbol) -> None:
        query = rows.owner[index]
        start = rows.offsets[query]
        place = index - start
        lower = ranked.at(start, place)

        def terms(upper_place: Symbol) -> list[Symbol]:
            upper = ranked.at(start, upper_place)
            pair = ranked.pair(upper, lower, place - upper_place)
            return [pair.loss, -pair.upper_grad, pair.curvature]

        n_above = np.minimum(place, top.depths[query])
        loss, grad, hess = sum_over(0, n_above, terms, *top.sum_dtypes)
        grad_as_upper, hess_as_upper = top.sums_of(query, place)
        scale = scales[query]
        grad = grad + grad_as_upper
        hess = hess + hess_as_upper
        add(ranked.row(index), scale * loss, scale * grad, scale * hess)


class _RankedBuffers:
    """Steps that rank each query, and copy what the formula reads into that order."""

    def __init__(self, plan: DevicePlan, task: PairTask) -> None:
        program = plan.program
        rows = plan.rows
        self._task = task
        self._dtype = plan.dtype
        self._discounts = program.constant(task.discounts, plan.dtype)
        self._adjacencies = program.constant(task.adjacencies, plan.dtype)
        self._order = None
        if task.follows_ranks:
            keys = plan.scores
            if task.noise:
                streams = query_streams(rows, keys, task.seed, plan.draw_numbers)
                keys = noisy_scores(rows, keys, task.noise, streams)
            self._order = rank_rows(rows, keys)

        known = {"level": task.levels, "gain": task.gains, "label": task.labels}
        by_row = {
            name: program.constant(values, plan.dtype)
            for name, values in known.items()
            if values is not None
        }
        # Scores with more digits than the pairs' arithmetic are held in two parts, as on the CPU.
        has_tail = plan.scores.dtype.itemsize > np.dtype(plan.dtype).itemsize
        names = [*by_row, "score_head"]
        if has_tail:
            names.append("score_tail")
        self._columns = {name: program.buffer(rows.n_items, plan.dtype) for name in names}

        @program.for_each(rows.n_items)
        def copy_in_rank_order(index: Symbol) -> None:
            row = self.row(index)
            for name, values in by_row.items():
                self._columns[name][index] = values[row]
            score = plan.scores[row]
            if has_tail:
                score -= plan.scores[self.row(rows.offsets[rows.owner[index]])]
                self._columns["score_tail"][index] = score - cast(score, plan.dtype)
            self._columns["score_head"][index] = score

    def row(self, index: Symbol) -> Symbol:
        """Return the row at an index in rank order."""
        return index if self._order is None else self._order[index]

    def at(self, start: Symbol, place: Symbol) -> RankedRows:
        """Read the row at a place of the query that begins at ``start``."""
        unused = RankedRows(*[0.0] * len(RankedRows._fields))
        return unused._replace(
            rank=cast(place + 1, self._dtype),
            discount=self._discounts[place],
            **{name: column[start + place] for name, column in self._columns.items()},
        )

    def pair(self, upper: RankedRows, lower: RankedRows, distance: Symbol) -> LabelledPair:
        """Return the terms of two rows that are so many ranks apart."""
        task = self._task
        return task.labelled_pair(task.options, upper, lower, self._adjacencies[distance])


class _TopRows:
    """A step in which each top row meets the rows below it, a stretch of them to a thread."""

    def __init__(self, plan: DevicePlan, task: PairTask, ranked: _RankedBuffers) -> None:
        program = plan.program
        # A stretch is longer than the depth, so a query has at most two threads for each row.
        lengths = np.maximum(task.depths + 1, _SHORTEST_STRETCH)
        n_stretches = (plan.queries.sizes + lengths - 1) // lengths
        self._n_stretches = program.constant(n_stretches, np.int32)
        self.depths = program.constant(task.depths, np.int32)
        sum_dtype = plan.dtype if lengths.max() <= _LONGEST_FLOAT32_SUM else np.float64
        self.sum_dtypes = (sum_dtype, sum_dtype, sum_dtype)  # Each step has three sums.
        self.threads = threads = Segments(program, task.depths * n_stretches)
        self.slopes = program.buffer(threads.n_items, plan.dtype)
        self._grad = program.buffer(threads.n_items, plan.dtype)
        self._hess = program.buffer(threads.n_items, plan.dtype)

        @program.for_each(threads.n_items)
        def meet_rows_below(thread: Symbol) -> None:
            query = threads.owner[thread]
            start, stop = plan.rows.bounds(query)
            depth = self.depths[query]
            number = thread - threads.offsets[query]
            stretch = number // depth
            place = number - stretch * depth
            upper = ranked.at(start, place)

            def terms(lower_place: Symbol) -> list[Symbol]:
                pair = ranked.pair(upper, ranked.at(start, lower_place), lower_place - place)
                return [pair.slope, pair.upper_grad, pair.curvature]

            length = (stop - start - 1) // self._n_stretches[query] + 1
            first = np.maximum(stretch * length, place + 1)
            last = np.minimum((stretch + 1) * length, stop - start)
            slope, grad, hess = sum_over(first, last, terms, *self.sum_dtypes)
            self.slopes[thread] = slope
            self._grad[thread] = grad
            self._hess[thread] = hess

    def sums_of(self, query: Symbol, place: Symbol) -> list[Symbol]:
        """Return the gradient and Hessian that a row got from the rows below it."""
        depth = self.depths[query]
        first_thread = self.threads.offsets[query] + place

        def terms(stretch: Symbol) -> list[Symbol]:
            thread = first_thread + stretch * depth
            return [self._grad[thread], self._hess[thread]]

        n_stretches = np.where(place < depth, self._n_stretches[query], 0)
        return sum_over(0, n_stretches, terms, np.float64, np.float64)


def _query_scales(plan: DevicePlan, task: PairTask, top: _TopRows) -> Buffer:
    """Add the steps that find the factor on each query's sums."""
    rows = plan.rows
    fixed_scales = plan.program.constant(task.scales, np.float64)
    if not task.options.damps:
        return fixed_scales
    divides_by_gap = task.options.divides_by_gap
    slopes = top.threads.sums(lambda thread, _: top.slopes[thread])
    if divides_by_gap:
        n_unlike_first = rows.sums(
            lambda row, query: plan.scores[row] != plan.scores[rows.offsets[query]], np.int32
        )
    scales = plan.program.buffer(len(rows), np.float64)

    @plan.program.for_each(len(rows))
    def normalise(query: Symbol) -> None:
        scores_differ = divides_by_gap and n_unlike_first[query] > 0
        factor = normalisation(task.options, slopes[query], scores_differ)
        scales[query] = fixed_scales[query] * factor

    return scales
