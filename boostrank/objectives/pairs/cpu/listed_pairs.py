"""Visit the pairs that a picker lists, a vector of them at a time."""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import Floats, Integers
from boostrank.core.simd.lane_moves import filled, gather, is_double, load, store, total
from boostrank.objectives.pairs.cpu.job import RankedColumns
from boostrank.objectives.pairs.cpu.top_pairs import PairedQuery
from boostrank.objectives.pairs.pickers import FINISHED, PairList, PickedQuery


class ListScratch(NamedTuple):
    """The buffers of `listed_pairs` and `listed_rows`."""

    pairs: PairList
    places: Integers  # Of the listed rows
    place_of_row: Integers
    slopes: Floats
    curvatures: Floats


def listed_pairs(pair_terms: Function, pick: Function) -> Function:
    """Return a kernel that adds the pairs to the sums, and returns their total loss and slope."""

    def visit(
        query: PairedQuery, data: Any, picked: PickedQuery, scratch: ListScratch
    ) -> tuple[float, float]:
        rows = query.columns.rows
        pairs = scratch.pairs
        for place in range(len(picked.order)):
            scratch.place_of_row[picked.order[place]] = place
        losses = filled(0, pairs.weights)
        slopes = filled(0, pairs.weights)
        turn = 0
        while True:
            n_pairs = pick(data, picked, pairs, turn)
            if n_pairs == FINISHED:
                return total(losses), total(slopes)
            turn += 1
            # The last vector is filled up with pairs that weigh nothing.
            store(pairs.winners, n_pairs, 0)
            store(pairs.losers, n_pairs, 0)
            store(pairs.weights, n_pairs, 0)
            for at in range(0, n_pairs, WIDTH):
                winner = gather(scratch.place_of_row, load(pairs.winners, at))
                loser = gather(scratch.place_of_row, load(pairs.losers, at))
                store(pairs.winners, at, winner)  # From here on, the list holds places.
                store(pairs.losers, at, loser)
                upper_place = np.minimum(winner, loser)
                lower_place = np.maximum(winner, loser)
                upper = gather(rows, upper_place)
                lower = gather(rows, lower_place)
                adjacency = gather(query.adjacencies, lower_place - upper_place + WIDTH)
                weight = load(pairs.weights, at)
                loss, slope, curvature = pair_terms(
                    query.options, upper, lower, adjacency, winner < loser, weight > 0
                )
                store(scratch.slopes, at, slope * weight)
                store(scratch.curvatures, at, curvature * weight)
                slopes += slope * weight
                if is_double(slopes):
                    losses += loss * weight
            _add_to_rows(scratch, n_pairs, query.columns)

    return visit


@inlined
def _add_to_rows(scratch: ListScratch, n_pairs: int, columns: RankedColumns) -> None:
    """Go one pair at a time, since two pairs of a vector may share a row."""
    for pair in range(n_pairs):
        winner = np.uint32(scratch.pairs.winners[pair])
        loser = np.uint32(scratch.pairs.losers[pair])
        slope = scratch.slopes[pair]
        curvature = scratch.curvatures[pair]
        columns.grad[winner] += slope
        columns.hess[winner] += curvature
        columns.grad[loser] -= slope
        columns.hess[loser] += curvature


def no_listed_pairs(
    query: PairedQuery, data: Any, picked: PickedQuery, scratch: ListScratch
) -> tuple[float, float]:
    """Stand in for `listed_pairs` where there is no picker."""
    return 0.0, 0.0
