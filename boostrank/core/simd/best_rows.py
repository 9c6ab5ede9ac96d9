"""Find each query's best rows, in the order of `rank_queries`, without sorting a long query.

Rows that beat the worst of the best so far are gathered, and whenever there are enough of them
they are sorted and cut back. Few rows pass once the first have been seen.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.ids import offsets_of
from boostrank.core.runtime.jit import routine
from boostrank.core.runtime.query_loop import Schedule
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import Ranking, SortScratch, rank_rows

_LEAST_GATHERED = 256


class _Scratch(NamedTuple):
    gathered: Ranking  # Rows with equal scores are always in row order.
    sort: SortScratch


def best_rows(
    offsets: np.ndarray, order: np.ndarray, scores: np.ndarray, k: int, threads: Threads
) -> tuple[Ranking, np.ndarray]:
    """Return up to ``k`` rows of each query, and their offsets.

    ``order`` lists the rows by query, and is empty if they are in that order already.
    """
    k = min(k, len(scores))
    best_offsets = offsets_of(np.minimum(np.diff(offsets), k))
    best = Ranking(np.empty(best_offsets[-1], np.int64), np.empty(best_offsets[-1]))
    job = (order, scores, k, best_offsets, best)
    Schedule(offsets).run(_best_of_query, job, threads, _Scratch)
    return best, best_offsets


def _best_of_query(
    job: tuple[np.ndarray, np.ndarray, int, np.ndarray, Ranking],
    query: int,
    start: int,
    stop: int,
    scratch: _Scratch,
) -> None:
    order, scores, k, best_offsets, best = job
    gathered = scratch.gathered
    most_gathered = max(2 * k, _LEAST_GATHERED)
    n_gathered = 0
    score_to_beat = -np.inf
    for slot in range(start, stop):
        row = np.int64(order[slot]) if len(order) else slot
        score = scores[row]
        if score > score_to_beat:
            gathered.rows[n_gathered] = row
            gathered.scores[n_gathered] = score
            n_gathered += 1
            if n_gathered == most_gathered:
                n_gathered = _keep_best(n_gathered, k, scratch)
                score_to_beat = gathered.scores[k - 1]
    first = best_offsets[query]
    for place in range(_keep_best(n_gathered, k, scratch)):
        best.rows[first + place] = gathered.rows[place]
        best.scores[first + place] = gathered.scores[place]


@routine
def _keep_best(n_gathered: int, k: int, scratch: _Scratch) -> int:
    """Sort the gathered rows, cut them back to ``k``, and return how many are left."""
    gathered = scratch.gathered
    ranking = scratch.sort.ranking
    rank_rows(gathered.scores[:n_gathered], scratch.sort)
    n_kept = min(k, n_gathered)
    for place in range(n_kept):
        ranking.rows[place] = gathered.rows[ranking.rows[place]]
    for place in range(n_kept):
        gathered.rows[place] = ranking.rows[place]
        gathered.scores[place] = ranking.scores[place]
    return n_kept
