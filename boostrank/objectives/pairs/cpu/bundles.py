"""The pair kernel for many short queries: a bundle of one length at a time, one in each lane.

A query of six rows fills too few lanes to repay its own sort and sums. Side by side, queries need
no sums across lanes at all. A column holds place ``p`` of the query in lane ``i`` in its cell
``p * WIDTH + i``, so one vector is one place of every query.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.ids import offsets_of
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import Schedule
from boostrank.core.runtime.scratch import Doubles, Integers
from boostrank.core.simd.lane_moves import (
    convert,
    filled,
    gather,
    largest,
    load,
    repeat,
    store,
    will_read,
    will_write,
)
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.pairs.cpu.job import PairJob, RankedColumns, start_columns, write_results
from boostrank.objectives.pairs.formula import normalisation
from boostrank.objectives.pairs.ranked_rows import take

SHORT_QUERY = 32
_QUERIES_WORTH_COMPILING = 2000
_BUNDLES_AHEAD = 2
_NEIGHBOURHOOD = 2048  # Queries are bundled with those nearby, whose rows share the cache.


class Bundles(NamedTuple):
    """The queries in each bundle's lanes, and their first rows. A bundle's run is its cells."""

    queries: np.ndarray
    first_rows: np.ndarray
    schedule: Schedule


class BundleJob(NamedTuple):
    """What `pair_bundle` reads and writes."""

    pairs: PairJob
    queries: np.ndarray
    first_rows: np.ndarray
    depth: int


class BundleScratch(NamedTuple):
    """The buffers of `pair_bundle`, each with a value for every cell."""

    columns: RankedColumns
    order: Integers  # Rows in rank order
    ranked_scores: Doubles
    # In row order
    rows: Integers
    ranked_by: Doubles
    places: Integers


def bundle_short_queries(queries: Queries) -> Bundles | None:
    """Bundle every short query, if there are many."""
    short = np.flatnonzero(queries.sizes <= SHORT_QUERY)
    if len(short) < _QUERIES_WORTH_COMPILING or queries.n_rows >= 2**31:
        return None
    # Queries of one neighbourhood and one length make a group, which is cut into bundles.
    neighbourhoods = np.arange(len(short)) // _NEIGHBOURHOOD
    groups = neighbourhoods * (SHORT_QUERY + 1) + queries.sizes[short]
    by_group = np.argsort(groups, kind="stable")
    short = short[by_group]
    groups = groups[by_group]
    place_in_group = np.arange(len(groups)) - np.searchsorted(groups, groups)
    firsts = np.flatnonzero(place_in_group % WIDTH == 0)
    lasts = np.append(firsts[1:], len(short)) - 1
    # A bundle with lanes to spare repeats its last query, and so writes those results twice.
    members = short[np.minimum(firsts[:, None] + np.arange(WIDTH), lasts[:, None])].ravel()
    n_cells = queries.sizes[short[firsts]] * WIDTH
    # A thread takes a whole neighbourhood. Two would keep writing to the same cache lines.
    _, block_starts = np.unique(neighbourhoods[firsts], return_index=True)
    return Bundles(
        queries=members.astype(np.int32),
        first_rows=queries.offsets[members].astype(np.int32),
        schedule=Schedule(offsets_of(n_cells), block_starts),
    )


def pair_bundle(fill_columns: Function, labelled_pair: Function) -> Function:
    """Return the kernel for one bundle. ``fill_columns`` must treat each row alone."""

    def one_bundle(
        bundles: BundleJob, bundle: int, start: int, stop: int, scratch: BundleScratch
    ) -> None:
        job = bundles.pairs
        n_cells = stop - start
        _prefetch(job, bundles.first_rows[(bundle + _BUNDLES_AHEAD) * WIDTH :][:WIDTH])
        _rank_by_counting(job.ranked_by, load(bundles.first_rows, bundle * WIDTH), n_cells, scratch)
        order = scratch.order[:n_cells]
        scores = scratch.ranked_scores[:n_cells]
        take(job.scores, order, scores)
        worst = best = load(scores, 0)
        for at in range(WIDTH, n_cells, WIDTH):
            worst = np.minimum(worst, load(scores, at))
            best = np.maximum(best, load(scores, at))

        rows, grad, hess = scratch.columns
        options = start_columns(job.options, scores, best, largest(best - worst), scratch.columns)
        for place in range(n_cells // WIDTH):
            store(rows.rank, place * WIDTH, place + 1)
            store(rows.discount, place * WIDTH, repeat(job.discounts, place))
        take(job.levels, order, rows.level)
        fill_columns(rows, order, job.gains, job.labels)

        total_slope = filled(0, grad)
        for above in range(0, min(n_cells - WIDTH, bundles.depth * WIDTH), WIDTH):
            upper = load(rows, above)
            upper_grad = load(grad, above)
            upper_hess = load(hess, above)
            for below in range(above + WIDTH, n_cells, WIDTH):
                adjacency = repeat(job.adjacencies, (below - above) // WIDTH + WIDTH)
                pair = labelled_pair(options, upper, load(rows, below), adjacency)
                store(grad, below, load(grad, below) - pair.upper_grad)
                store(hess, below, load(hess, below) + pair.curvature)
                total_slope += pair.slope
                upper_grad += pair.upper_grad
                upper_hess += pair.curvature
            store(grad, above, upper_grad)
            store(hess, above, upper_hess)

        scale = convert(gather(job.scales, load(bundles.queries, bundle * WIDTH)), grad)
        scale *= normalisation(options, total_slope, best > worst)
        if not write_results(scratch.columns, scale, order, job.out.grad, job.out.hess):
            job.found_fault[0] = True

    return one_bundle


@inlined
def _prefetch(job: PairJob, first_rows: np.ndarray) -> None:
    """Fetch a later bundle's rows, which are too scattered for the processor to foresee."""
    for row in first_rows:
        will_read(job.ranked_by, row)
        will_read(job.ranked_by, row + 7)  # These are float64, so they often take two lines.
        will_read(job.levels, row)
        will_read(job.gains, row)
        will_write(job.out.grad, row)
        will_write(job.out.hess, row)


@inlined
def _rank_by_counting(
    ranked_by: np.ndarray, first_rows: Lanes, n_cells: int, scratch: BundleScratch
) -> None:
    """Fill ``scratch.order``. A row's place is the number of rows that rank ahead of it."""
    scores = scratch.ranked_by
    for at in range(0, n_cells, WIDTH):
        store(scratch.rows, at, first_rows + at // WIDTH)
    take(ranked_by, scratch.rows[:n_cells], scores)
    for at in range(0, n_cells, WIDTH):
        score = load(scores, at)
        n_ahead = filled(0, scores)
        for earlier in range(0, at, WIDTH):  # An earlier row wins a tie.
            n_ahead += np.where(load(scores, earlier) >= score, 1.0, 0.0)
        for later in range(at + WIDTH, n_cells, WIDTH):
            n_ahead += np.where(load(scores, later) > score, 1.0, 0.0)
        store(scratch.places, at, convert(n_ahead, scratch.places))
    for cell in range(n_cells):
        ranked_cell = scratch.places[cell] * WIDTH + cell % WIDTH
        scratch.order[np.uint32(ranked_cell)] = scratch.rows[cell]
