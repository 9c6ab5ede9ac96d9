"""Kernels that list a query's pairs one by one, for selections that are more than the top ranks.

A list has room for as many pairs as the query has rows. So ``pick(data, query, pairs, turn)`` is
called with turns 0, 1, ... Each turn fills the list and returns its length, or `FINISHED`.

A picker may list rows instead, to have all their pairs visited. It is then called once, as
``pick(data, query, places)``, and returns how many places in the ranking it has listed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boostrank.core.label_order import ideal_ranking
from boostrank.core.queries import Queries, RowPairs
from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.runtime.noise import add_logistic_noise, random_bits, uniform
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import Doubles, Floats, Integers
from boostrank.core.simd.ranking import SortScratch, rank_rows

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
def _append(
    pairs: PairList, n_pairs: int, levels: np.ndarray, one: int, other: int, weight: float
) -> int:
    """Append a pair unless its labels are equal, and return the new number of pairs."""
    lead = levels[one] - levels[other]
    # Writing first and counting afterwards needs no branch, which would often be mispredicted.
    pairs.winners[n_pairs] = one if lead > 0 else other
    pairs.losers[n_pairs] = other if lead > 0 else one
    pairs.weights[n_pairs] = weight
    return n_pairs if lead == 0 else n_pairs + 1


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
    n_pairs = 0
    n_higher = 0
    n_equal = 0
    for place in range(n_rows):
        row = by_label[place] - query.start
        if place == n_higher + n_equal:  # The first row of the next label
            n_higher = place
            n_equal = n_rows - place - query.levels[row]
        n_candidates = n_rows - n_equal
        if n_candidates == 0:  # Only explicit pairs bring a query of one label here.
            break
        draw = int(uniform(query.stream, turn * n_rows + place) * n_candidates)
        if draw >= n_higher:
            draw += n_equal
        other = by_label[draw] - query.start
        # Either row can draw the pair, so each draw stands for half of it.
        weight = n_candidates / (2 * per_row)
        n_pairs = _append(pairs, n_pairs, query.levels, row, other, weight)
    return n_pairs


def noisy_neighbours(draws: int, decay: float) -> Picker:
    """In each of ``draws`` turns, pair the neighbours in a new noisy ranking."""
    return Picker(_pick_neighbours, lambda queries: (draws, decay, queries.labels), is_random=True)


def _pick_neighbours(
    data: tuple[int, float, np.ndarray], query: PickedQuery, pairs: PairList, turn: int
) -> int:
    draws, decay, all_labels = data
    if turn == draws:
        return FINISHED
    n_rows = len(query.scores)
    labels = all_labels[query.start :]
    add_logistic_noise(query.scores, 1.0, random_bits(query.stream, turn), pairs.noisy_scores)
    rank_rows(pairs.noisy_scores[:n_rows], pairs.sort)
    order = pairs.sort.ranking.rows
    n_pairs = 0
    rank_weight = 1.0
    for place in range(n_rows - 1):
        upper = order[place]
        lower = order[place + 1]
        weight = rank_weight * abs(labels[upper] - labels[lower]) / draws
        n_pairs = _append(pairs, n_pairs, query.levels, upper, lower, weight)
        rank_weight *= decay
        if rank_weight < _NEGLIGIBLE:
            break
    return n_pairs


def pick_given(given: RowPairs, query: PickedQuery, pairs: PairList, turn: int) -> int:
    """List a query's explicit pairs, as many at a time as there is room for."""
    room = len(pairs.winners) - WIDTH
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
