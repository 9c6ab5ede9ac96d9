"""Order each query's rows by descending score on a GPU, with ties in row order.

A row finds its place by counting the rows ahead of it. That takes quadratic time, so a long query
is counted in runs, and the runs are then merged.
"""

from collections.abc import Callable

import numpy as np

from boostrank.core.cuda.segments import Segments
from boostrank.core.cuda.tracing import Buffer, Number, Symbol, cast, fold, sum_over, variable

_RUN = 512  # A power of two, so that bit masks can stand for division, which is slow on a GPU


def rank_rows(rows: Segments, scores: Buffer) -> Buffer:
    """Add steps that list each query's rows, best first, in the query's own part of a buffer."""
    order = rows.program.buffer(rows.n_items, np.int32)

    @rows.program.for_each(rows.n_items)
    def place_in_run(row: Symbol) -> None:
        start, stop = rows.bounds(rows.owner[row])
        run_start = start + ((row - start) & -_RUN)  # The mask rounds down to a multiple of _RUN.
        run_stop = np.minimum(run_start + _RUN, stop)
        score = scores[row]
        # The rows ahead are the earlier ones that score as much, and the later that score more.
        (earlier,) = sum_over(run_start, row, lambda other: [scores[other] >= score], np.int32)
        (later,) = sum_over(row + 1, run_stop, lambda other: [scores[other] > score], np.int32)
        order[run_start + earlier + later] = row

    longest = rows.sizes.max()
    if longest <= _RUN:
        return order
    merged = rows.program.buffer(rows.n_items, np.int32)
    run = _RUN
    while run < longest:
        _merge_runs(rows, scores, order, merged, run)
        run *= 2
    return order


def first_failing(
    first: Symbol, stop: Symbol, holds: Callable[[Symbol], Symbol], most: int
) -> Symbol:
    """Find where a test stops holding, by bisection over a range of at most ``most`` items.

    The test must hold for the start of the range only. If it always does, the result is ``stop``.
    An empty range is probed at the item before it, which must exist.
    """

    def halve(_: Symbol, low: Symbol, high: Symbol) -> list[Number]:
        middle = low + ((high - low) >> 1)
        goes_right = (low < high) & holds(np.minimum(middle, stop - 1))
        return [np.where(goes_right, middle + 1, low), np.where(goes_right, high, middle)]

    n_halvings = variable(int(most).bit_length(), np.int32)
    low, _ = fold(0, n_halvings, [cast(first, np.int32), cast(stop, np.int32)], halve)
    return low


def _merge_runs(rows: Segments, scores: Buffer, order: Buffer, merged: Buffer, run: int) -> None:
    """Merge neighbouring runs of ``order``, in the queries that are longer than one run."""
    program = rows.program
    is_long = rows.sizes > run
    long_queries = program.constant(np.flatnonzero(is_long), np.int32)
    long_rows = Segments(program, rows.sizes[is_long])

    def locate(item: Symbol) -> tuple[Symbol, Symbol, Symbol]:
        """Return an item's index in ``order``, and its query's bounds."""
        segment = long_rows.owner[item]
        start, stop = rows.bounds(long_queries[segment])
        return start + (item - long_rows.offsets[segment]), start, stop

    @program.for_each(long_rows.n_items)
    def place_in_two_runs(item: Symbol) -> None:
        """A row's new place is its place in its run, plus the other run's rows ahead of it."""
        index, start, stop = locate(item)
        length = variable(run, np.int32)
        place_in_run = (index - start) & (length - 1)  # The remainder by length
        is_left = ((index - start) & length) == 0  # Whether its run is the first of the two
        left_start = index - place_in_run - np.where(is_left, 0, length)
        right_start = left_start + np.minimum(length, stop - left_start)
        other_start = np.where(is_left, right_start, left_start)
        other_stop = other_start + np.minimum(length, stop - other_start)
        row = order[index]
        score = scores[row]

        def is_ahead(other: Symbol) -> Symbol:
            other_score = scores[order[other]]
            # In a tie, the left run's row comes first.
            return (other_score > score) | ((other_score == score) & ~is_left)

        n_ahead = first_failing(other_start, other_stop, is_ahead, run) - other_start
        merged[left_start + place_in_run + n_ahead] = row

    @program.for_each(long_rows.n_items)
    def keep_merged(item: Symbol) -> None:
        index, _, _ = locate(item)
        order[index] = merged[index]
