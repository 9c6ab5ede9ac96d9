"""The pair kernel for one query: rank it, visit its pairs, normalise, and write the results."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.runtime.noise import query_stream
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import (
    convert,
    count_from,
    filled,
    is_double,
    lane,
    load,
    store,
    will_read,
    will_write,
)
from boostrank.core.simd.ranking import SortScratch, extremes, rank_rows
from boostrank.objectives.pairs.cpu.job import PairJob, RankedColumns, start_columns, write_results
from boostrank.objectives.pairs.cpu.listed_pairs import ListScratch
from boostrank.objectives.pairs.cpu.top_pairs import PairedQuery, TopScratch
from boostrank.objectives.pairs.formula import normalisation
from boostrank.objectives.pairs.pickers import PickedQuery
from boostrank.objectives.pairs.ranked_rows import take

_ROWS_AHEAD = 128
_FLOATS_PER_CACHE_LINE = 16


class QueryScratch(NamedTuple):
    """The buffers of `pair_query`."""

    sort: SortScratch
    columns: RankedColumns
    top: TopScratch
    listed: ListScratch


def pair_query(
    fill_columns: Function, top_pairs: Function, selected_pairs: Function, given_pairs: Function
) -> Function:
    """Return the kernel for a weighting's columns and three ways to visit pairs."""

    def one_query(job: PairJob, query: int, start: int, stop: int, scratch: QueryScratch) -> None:
        n_rows = stop - start
        if n_rows < job.min_rows:
            return
        grad = job.out.grad[start:stop]
        hess = job.out.hess[start:stop]
        if job.scales[query] == 0:
            grad[:] = 0
            hess[:] = 0
            return
        _prefetch(job, start, stop)

        ranked_by = job.ranked_by[start:stop]
        rank_rows(ranked_by, scratch.sort)
        order = scratch.sort.ranking.rows[:n_rows]
        scores = scratch.sort.ranking.scores[:n_rows]
        if job.is_ranked_by_scores:
            worst, best = scores[n_rows - 1], scores[0]
        else:
            take(job.scores[start:stop], order, scores)
            worst, best = extremes(scores)

        columns = scratch.columns
        n_padded = (n_rows + WIDTH - 1) // WIDTH * WIDTH
        padded_scores = scratch.sort.ranking.scores[:n_padded]
        options = start_columns(job.options, padded_scores, best, best - worst, columns)
        for at in range(0, n_padded, WIDTH):
            store(columns.rows.rank, at, convert(count_from(at + 1), grad))
            store(columns.rows.discount, at, load(job.discounts, at))
        levels = job.levels[start:stop]
        store(columns.rows.level, n_padded - WIDTH, np.nan)  # Padding is paired with no row.
        take(levels, order, columns.rows.level)
        fill_columns(columns.rows, order, job.gains[start:stop], job.labels[start:stop])

        ranked = PairedQuery(scores, columns, options, job.adjacencies)
        stream = query_stream(job.seed, query, ranked_by) if job.is_random else np.uint64(0)
        picked = PickedQuery(query, start, ranked_by, levels, order, stream)
        top_loss, top_slope = top_pairs(ranked, job.depths[query], scratch.top)
        selected_loss, selected_slope = selected_pairs(
            ranked, job.selection_data, picked, scratch.listed
        )
        given_loss, given_slope = given_pairs(ranked, job.given_pairs, picked, scratch.listed)

        total_slope = filled(top_slope + selected_slope + given_slope, grad)
        scores_differ = filled(best, scores) > worst
        scale = job.scales[query] * normalisation(options, total_slope, scores_differ)
        if is_double(grad):
            job.out.values[start] = lane(scale, 0) * (top_loss + selected_loss + given_loss)
        if not write_results(columns, scale, order, grad, hess):
            job.found_fault[0] = True

    return one_query


@inlined
def _prefetch(job: PairJob, start: int, stop: int) -> None:
    """Fetch the next rows. They will be visited in rank order, which no processor can foresee."""
    for row in range(start + _ROWS_AHEAD, stop + _ROWS_AHEAD, _FLOATS_PER_CACHE_LINE):
        will_read(job.ranked_by, row)
        will_read(job.ranked_by, row + _FLOATS_PER_CACHE_LINE // 2)  # These are float64.
        will_read(job.levels, row)
        will_read(job.gains, row)
        will_write(job.out.grad, row)
        will_write(job.out.hess, row)
