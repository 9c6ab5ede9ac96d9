"""Kernels that list a query's pairs one by one, for selections that are more than the top ranks.

A list is only sure to have room for as many pairs as the query has rows. So
``pick(data, query, pairs, turn)`` is called with turns 0, 1, ... Each turn fills the list and
returns its length, or `FINISHED`.

A picker may list rows instead, to have all their pairs visited. It is then called once, as
``pick(data, query, places)``, and returns how many places in the ranking it has listed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boostrank.core.label_order import ideal_ranking
from boostrank.core.queries import Queries, RowPairs
from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.runtime.noise import add_logistic_noise, random_bits, uniform
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import Doubles, Floats, Integers
from boostrank.core.simd.ranking import SortScratch, rank_rows

_Row: TypeAlias = int | np.uint32

FINISHED = -1
_NEGLIGIBLE = 1e-8  # Below float32's resolution beside the first pair's weight.


class Picker(NamedTuple):
    """A kernel that lists pairs, and how to get its first argument for a dataset."""

    pick: Function
    data_for: Callable[[Queries], tuple[Any, ...]]
    is_random: bool = False
    lists_rows: bool = False


class PickedQuery(NamedTuple):
    """The query whose pairs are being listed. Rows are counted from its start."""

    number: int
    start: int
    scores: np.ndarray  # Those that it is ranked by
    levels: np.ndarray  # For each row, how many rows have a lower label
    order: np.ndarray  # Its rows, best first
    stream: np.uint64  # This round's random numbers


class PairList(NamedTuple):
    """One turn's pairs, and the buffers that pickers work in."""

    winners: Integers
    losers: Integers
    weights: Floats
    noisy_scores: Doubles
    sort: SortScratch


@inlined
def _room(pairs: PairList) -> int:
    """Return how many pairs fit in the list, which is padded with one more vector."""
    return len(pairs.winners) - WIDTH


@inlined
def _write_pair(
    pairs: PairList, slot: int, one: _Row, other: _Row, one_wins: bool, weight: float
) -> None:
    at = np.uint32(slot)  # An unsigned index spares numba its test for a negative one.
    pairs.winners[at] = one if one_wins else other
    pairs.losers[at] = other if one_wins else one
    pairs.weights[at] = weight


def missing_rows(k: int) -> Picker:
    """List the rows that belong in the ideal top ``k``, but are ranked below it."""
    return Picker(_pick_missing_rows, lambda queries: (k,), lists_rows=True)


def _pick_missing_rows(data: tuple[int], query: PickedQuery, places: np.ndarray) -> int:
    (k,) = data
    n_rows = len(query.levels)
    # A row is surely in the ideal top if fewer than k rows, itself included, reach its label.
    # Those of the next label down, the cut-off, compete for the places that are left.
    cutoff = 0
    n_places_left = k
    for level in query.levels:
        if level > n_rows - k:
            n_places_left -= 1
        else:
            cutoff = max(cutoff, level)
    n_missing = 0
    for place in range(n_rows):
        row = query.order[place]
        belongs_in_top = query.levels[row] > cutoff
        if query.levels[row] == cutoff and n_places_left > 0:
            belongs_in_top = True
            n_places_left -= 1
        if belongs_in_top and place >= k:
            places[n_missing] = place
            n_missing += 1
    return n_missing


def random_partners(per_row: int) -> Picker:
    """In each of ``per_row`` turns, pair every row with a random one of another label."""

    def data_for(queries: Queries) -> tuple[int, np.ndarray]:
        return per_row, queries.derived(ideal_ranking).rows

    return Picker(_pick_random_partners, data_for, is_random=True)


def _pick_random_partners(
    data: tuple[int, np.ndarray], query: PickedQuery, pairs: PairList, turn: int
) -> int:
    per_row, all_by_label = data
    if turn == per_row:
        return FINISHED
    n_rows = len(query.scores)
    by_label = all_by_label[query.start :]
    n_higher = 0
    while n_higher < n_rows:  # Each pass is over the rows of one label.
        n_lower = query.levels[by_label[n_higher] - query.start]
        n_candidates = n_higher + n_lower
        if n_candidates == 0:  # Only explicit pairs bring a query of one label here.
            return FINISHED
        n_equal = n_rows - n_candidates
        # Either row can draw the pair, so each draw stands for half of it.
        weight = n_candidates / (2 * per_row)
        for place in range(n_higher, n_higher + n_equal):
            draw = int(uniform(query.stream, turn * n_rows + place) * n_candidates)
            row_wins = draw >= n_higher
            other_place = draw + n_equal if row_wins else draw
            row = by_label[np.uint32(place)] - query.start
            other = by_label[np.uint32(other_place)] - query.start
            _write_pair(pairs, place, row, other, row_wins, weight)
        n_higher += n_equal
    return n_rows


def noisy_neighbours(draws: int, decay: float) -> Picker:
    """Pair the neighbours in each of ``draws`` noisy rankings."""
    return Picker(_pick_neighbours, lambda queries: (draws, decay, queries.labels), is_random=True)


def _pick_neighbours(
    data: tuple[int, float, np.ndarray], query: PickedQuery, pairs: PairList, turn: int
) -> int:
    draws, decay, all_labels = data
    n_rows = len(query.scores)
    # One ranking of a short query has too few pairs to fill a vector, so a turn takes several.
    draws_per_turn = _room(pairs) // n_rows
    first_draw = turn * draws_per_turn
    if first_draw >= draws:
        return FINISHED
    labels = all_labels[query.start :]
    order = pairs.sort.ranking.rows
    per_draw = 1 / draws
    n_pairs = 0
    for draw in range(first_draw, min(first_draw + draws_per_turn, draws)):
        add_logistic_noise(query.scores, 1.0, random_bits(query.stream, draw), pairs.noisy_scores)
        rank_rows(pairs.noisy_scores[:n_rows], pairs.sort)
        rank_weight = 1.0
        for place in range(n_rows - 1):
            upper = np.uint32(order[place])
            lower = np.uint32(order[place + 1])
            lead = labels[upper] - labels[lower]
            # Writing first and counting afterwards needs no branch, which would be mispredicted.
            _write_pair(pairs, n_pairs, upper, lower, lead > 0, rank_weight * abs(lead) * per_draw)
            n_pairs += 0 if lead == 0 else 1
            rank_weight *= decay
            if rank_weight < _NEGLIGIBLE:
                break
    return n_pairs


def pick_given(given: RowPairs, query: PickedQuery, pairs: PairList, turn: int) -> int:
    """List a query's explicit pairs, as many at a time as there is room for."""
    room = _room(pairs)
    first = given.offsets[query.number] + turn * room
    n_pairs = min(room, given.offsets[query.number + 1] - first)
    if n_pairs <= 0:
        return FINISHED
    winners = given.winners[first:]
    losers = given.losers[first:]
    weights = given.weights[first:]
    for pair in range(n_pairs):
        pairs.winners[pair] = winners[pair]
        pairs.losers[pair] = losers[pair]
        pairs.weights[pair] = weights[pair]
    return n_pairs
