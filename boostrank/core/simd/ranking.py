"""Order a query's rows by descending score, with ties in row order.

Scores are squeezed into the high bits of 32-bit keys whose low bits hold the row, and a bitonic
network sorts the keys sixteen at a time. A pass over the true scores then mends what the squeeze
could not tell apart, so the order is exact. Long queries are sorted in runs and merged.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import part, routine
from boostrank.core.runtime.query_loop import Scratch, for_each_query
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.lane_moves import (
    convert,
    count_from,
    largest,
    load,
    load_padded,
    repeat,
    store,
)
from boostrank.core.simd.lanes import WIDTH, Emit, Emitter, Lanes, native

_ROW_BITS = 10
_RUN = 1 << _ROW_BITS
_LAST_BUCKET = (1 << 31 - _ROW_BITS) - 1


class Ranking(NamedTuple):
    """Every query's rows, best first."""

    rows: np.ndarray
    scores: np.ndarray


def rank_queries(queries: Queries, scores: np.ndarray, threads: Threads) -> Ranking:
    """Rank all queries by finite float64 scores that are in query order."""
    ranking = Ranking(np.empty(queries.n_rows, np.int64), np.empty(queries.n_rows))
    for_each_query(_rank_query, (scores, ranking), queries, threads, integers=2, doubles=2)
    return ranking


def _rank_query(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    scores, ranking = job
    rank_rows(scores[start:stop], scratch.integers, scratch.doubles)
    order, ranked = scratch.integers[0], scratch.doubles[0]
    rows_out, scores_out = ranking.rows[start:stop], ranking.scores[start:stop]
    for place in range(stop - start):
        rows_out[place] = start + order[place]
        scores_out[place] = ranked[place]


@part
def extremes(values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest value."""
    low = high = repeat(values, 0)
    for at in range(0, len(values), WIDTH):
        lanes = load_padded(values, at, values[0])
        low, high = np.minimum(low, lanes), np.maximum(high, lanes)
    return -largest(-low), largest(high)


@routine
def rank_rows(scores: np.ndarray, integers: np.ndarray, doubles: np.ndarray) -> None:
    """Put the rows, best first, in ``integers[0]`` and their scores in ``doubles[0]``."""
    n = len(scores)
    side, run = 0, _RUN
    while run < n:  # Start on whichever side makes the last merge land in row 0.
        side, run = 1 - side, 2 * run
    for first in range(0, n, _RUN):
        _rank_run(
            scores[first : first + _RUN], first, integers[side, first:], doubles[side, first:]
        )
    run = _RUN
    while run < n:
        _merge_runs(n, run, integers[side], doubles[side], integers[1 - side], doubles[1 - side])
        side, run = 1 - side, 2 * run


@part
def _rank_run(scores: np.ndarray, first: int, order: np.ndarray, ranked: np.ndarray) -> None:
    n = len(scores)
    low, high = extremes(scores)
    # Halving first keeps the spread of any two finite scores finite.
    scale = _LAST_BUCKET / max(0.5 * high - 0.5 * low, 1e-300)
    for at in range(0, n, WIDTH):
        depth = (0.5 * high - 0.5 * load_padded(scores, at, low)) * scale
        store(order, at, _sort_lanes((convert(depth, order) << _ROW_BITS) + count_from(at)))
    _merge_sorted_lanes(order, (n + WIDTH - 1) // WIDTH * WIDTH)
    lowest = np.inf
    for place in range(n):
        row = order[place] & _RUN - 1
        score, slot = scores[row], place
        if score > lowest:
            while slot > 0 and ranked[slot - 1] < score:
                order[slot], ranked[slot] = order[slot - 1], ranked[slot - 1]
                slot -= 1
        else:
            lowest = score
        order[slot], ranked[slot] = first + row, score


@part
def _merge_sorted_lanes(keys: np.ndarray, n: int) -> None:
    # Every exchange puts the smaller key first, so partners past the end can simply be skipped.
    run = WIDTH
    while run < n:
        for right in range(run, n, WIDTH):
            if right & run:
                left = right ^ (2 * run - WIDTH)
                a, b = load(keys, left), _reverse_lanes(load(keys, right))
                store(keys, left, np.minimum(a, b))
                store(keys, right, _reverse_lanes(np.maximum(a, b)))
        step = run // 2
        while step >= WIDTH:
            for right in range(step, n, WIDTH):
                if right & step:
                    a, b = load(keys, right - step), load(keys, right)
                    store(keys, right - step, np.minimum(a, b))
                    store(keys, right, np.maximum(a, b))
            step //= 2
        for at in range(0, n, WIDTH):
            store(keys, at, _sort_bitonic_lanes(load(keys, at)))
        run *= 2


@part
def _merge_runs(
    n: int,
    run: int,
    order: np.ndarray,
    ranked: np.ndarray,
    new_order: np.ndarray,
    new_ranked: np.ndarray,
) -> None:
    for first in range(0, n, 2 * run):
        middle, last = min(first + run, n), min(first + 2 * run, n)
        left, right = first, middle
        for place in range(first, last):
            from_right = (left == middle) | ((right < last) & (ranked[right] > ranked[left]))
            source = right if from_right else left
            new_order[place], new_ranked[place] = order[source], ranked[source]
            left, right = left + 1 - from_right, right + from_right


def _network(*stages: int) -> Emit:
    """In each stage, lanes ``i`` and ``i ^ stage`` put their smaller key first."""

    def emit(code: Emitter) -> Any:
        keys, select = code.values[0], code.builder.select
        for stage in stages:
            partners = code.shuffle(keys, [i ^ stage for i in range(WIDTH)])
            smaller = code.intrinsic("smin.{}", keys.type, keys, partners)
            larger = code.intrinsic("smax.{}", keys.type, keys, partners)
            comes_first = [int(i < i ^ stage) for i in range(WIDTH)]
            keys = select(ir.VectorType(ir.IntType(1), WIDTH)(comes_first), smaller, larger)
        return keys

    return emit


@native(lambda keys: keys, _network(1, 3, 1, 7, 2, 1, 15, 4, 2, 1))
def _sort_lanes(keys: Lanes) -> Lanes:
    return np.sort(keys)


@native(lambda keys: keys, _network(8, 4, 2, 1))
def _sort_bitonic_lanes(keys: Lanes) -> Lanes:
    return np.sort(keys)


@native(lambda keys: keys, lambda code: code.shuffle(code.values[0], range(WIDTH)[::-1]))
def _reverse_lanes(keys: Lanes) -> Lanes:
    return keys[::-1]
