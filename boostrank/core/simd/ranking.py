"""Order a query's rows by descending score, with ties in row order.

Sorting 32-bit integers is several times faster than sorting float64 scores with their rows. So each
row gets a key whose high bits are its score, rounded to one of two million steps, and whose low
bits are its number. A bitonic network sorts the keys. An insertion sort by the true scores then
orders the few rows that rounding made equal, so the result is exact.

The low bits can number only 1,024 rows, so a longer query is sorted in runs, which are then merged.
A query that fits in one vector needs none of this.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import inlined, routine
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.scratch import Doubles, Integers
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.lane_moves import (
    convert,
    count_from,
    filled,
    largest,
    load_padded,
    repeat,
    store,
)
from boostrank.core.simd.sorting_network import sort_integers

_ROW_BITS = 10
_RUN_ROWS = 1 << _ROW_BITS
_ROW_MASK = _RUN_ROWS - 1
_LAST_STEP = (1 << (31 - _ROW_BITS)) - 1


class Ranking(NamedTuple):
    """Rows, best first in each query, and their scores."""

    rows: Integers
    scores: Doubles


class SortScratch(NamedTuple):
    """The buffers of `rank_rows`."""

    ranking: Ranking  # The result
    spare: Ranking  # Merging goes back and forth between the two.


def rank_queries(queries: Queries, scores: np.ndarray, threads: Threads) -> Ranking:
    """Rank all queries by finite float64 scores that are in query order."""
    ranking = Ranking(np.empty(queries.n_rows, np.int64), np.empty(queries.n_rows))
    for_each_query(_rank_query, (scores, ranking), queries, threads, SortScratch)
    return ranking


def _rank_query(
    job: tuple[np.ndarray, Ranking], query: int, start: int, stop: int, scratch: SortScratch
) -> None:
    scores, all_queries = job
    rank_rows(scores[start:stop], scratch)
    rows_out = all_queries.rows[start:stop]
    scores_out = all_queries.scores[start:stop]
    for place in range(stop - start):
        rows_out[place] = start + scratch.ranking.rows[place]
        scores_out[place] = scratch.ranking.scores[place]


@inlined
def extremes(values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest value."""
    lowest = highest = repeat(values, 0)
    for at in range(0, len(values), WIDTH):
        lanes = load_padded(values, at, values[0])
        lowest = np.minimum(lowest, lanes)
        highest = np.maximum(highest, lanes)
    return -largest(-lowest), largest(highest)


@routine
def rank_rows(scores: np.ndarray, scratch: SortScratch) -> None:
    """Put one query's rows, best first, in ``scratch.ranking``."""
    n_rows = len(scores)
    if n_rows <= WIDTH:
        _rank_by_counting(scores, scratch)
        return
    # Each pass of merging changes sides, and the last one must end in `scratch.ranking`.
    source = scratch.ranking
    target = scratch.spare
    run_rows = _RUN_ROWS
    while run_rows < n_rows:
        source, target = target, source
        run_rows *= 2

    for first in range(0, n_rows, _RUN_ROWS):
        run = scores[first : first + _RUN_ROWS]
        keys = source.rows[first:]
        _sort_keys(run, keys)
        if not _read_keys(run, first, keys, source.scores[first:]):
            _insertion_sort(keys, source.scores[first : first + len(run)])

    run_rows = _RUN_ROWS
    while run_rows < n_rows:
        _merge_runs(n_rows, run_rows, source, target)
        source, target = target, source
        run_rows *= 2


@inlined
def _rank_by_counting(scores: np.ndarray, scratch: SortScratch) -> None:
    """Rank one vector of rows. A row's place is the number of rows that rank ahead of it."""
    own_scores = load_padded(scores, 0, 0)
    own_rows = convert(count_from(0), scores)
    n_ahead = filled(0, scores)
    for row in range(len(scores)):
        wins_tie = (own_scores == scores[row]) & (own_rows > row)
        n_ahead += np.where((own_scores < scores[row]) | wins_tie, 1.0, 0.0)
    places = scratch.spare.rows
    store(places, 0, convert(n_ahead, places))
    for row in range(len(scores)):
        place = np.uint32(places[row])
        scratch.ranking.rows[place] = row
        scratch.ranking.scores[place] = scores[row]


@inlined
def _sort_keys(scores: np.ndarray, keys: np.ndarray) -> None:
    """Fill ``keys`` in ascending order. Padding has the lowest score, so it ends up last."""
    lowest, highest = extremes(scores)
    # Halving first keeps the spread of any two finite scores finite.
    steps_per_half = _LAST_STEP / max(0.5 * highest - 0.5 * lowest, 1e-300)
    for at in range(0, len(scores), WIDTH):
        steps_below_best = (0.5 * highest - 0.5 * load_padded(scores, at, lowest)) * steps_per_half
        store(keys, at, (convert(steps_below_best, keys) << _ROW_BITS) + count_from(at))
    sort_integers(keys, (len(scores) + WIDTH - 1) // WIDTH * WIDTH)


@inlined
def _read_keys(scores: np.ndarray, first_row: int, order: np.ndarray, ranked: np.ndarray) -> bool:
    """Replace the sorted keys in ``order`` by their rows. Return whether the order is exact."""
    is_exact = True
    previous = np.inf
    for place in range(len(scores)):
        row = np.uint32(order[place] & _ROW_MASK)
        score = scores[row]
        order[place] = first_row + row
        ranked[place] = score
        is_exact &= score <= previous
        previous = score
    return is_exact


@routine
def _insertion_sort(order: np.ndarray, ranked: np.ndarray) -> None:
    for place in range(len(ranked)):
        row = order[place]
        score = ranked[place]
        slot = place
        while slot > 0 and ranked[slot - 1] < score:
            order[slot] = order[slot - 1]
            ranked[slot] = ranked[slot - 1]
            slot -= 1
        order[slot] = row
        ranked[slot] = score


@inlined
def _merge_runs(n_rows: int, run_rows: int, source: Ranking, target: Ranking) -> None:
    """Merge each sorted run with the next. On a tie the earlier run goes first."""
    for first in range(0, n_rows, 2 * run_rows):
        middle = min(first + run_rows, n_rows)
        stop = min(first + 2 * run_rows, n_rows)
        left = first
        right = middle
        for place in range(first, stop):
            # `&` and `|` compile to no branch, which would be mispredicted half of the time.
            # Buffers are longer than the query, so `right` can be read even at its end.
            right_is_better = (right < stop) & (source.scores[right] > source.scores[left])
            takes_right = (left == middle) | right_is_better
            taken = right if takes_right else left
            target.rows[place] = source.rows[taken]
            target.scores[place] = source.scores[taken]
            left = left if takes_right else left + 1
            right = right + 1 if takes_right else right
