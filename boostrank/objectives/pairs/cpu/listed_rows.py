"""Visit all the remaining pairs of the rows that a picker lists, a vector of them at a time."""

from typing import Any

import numpy as np

from boostrank.core.runtime.jit import Function
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import (
    choose,
    count_from,
    filled,
    gather,
    is_double,
    load,
    repeat,
    store,
    total,
)
from boostrank.objectives.pairs.cpu.listed_pairs import ListScratch
from boostrank.objectives.pairs.cpu.top_pairs import PairedQuery
from boostrank.objectives.pairs.pickers import PickedQuery


def listed_rows(labelled_pair: Function, pick_places: Function) -> Function:
    """Return a kernel that adds the pairs to the sums, and returns their total loss and slope.

    A row whose pairs have all been visited has a level of NaN, as `top_pairs` leaves the top rows.
    So no pair is visited twice.
    """

    def visit(
        query: PairedQuery, data: Any, picked: PickedQuery, scratch: ListScratch
    ) -> tuple[float, float]:
        rows, grad, hess = query.columns
        losses = filled(0, grad)
        slopes = filled(0, grad)
        n_listed = pick_places(data, picked, scratch.places)
        for place in scratch.places[:n_listed]:
            own = repeat(rows, place)
            rows.level[place] = np.nan
            own_grad = filled(0, grad)
            own_hess = filled(0, grad)
            for at in range(0, len(query.scores), WIDTH):
                others = load(rows, at)
                other_places = count_from(at)
                own_is_upper = other_places > place
                upper = choose(own_is_upper, own, others)
                lower = choose(own_is_upper, others, own)
                distance = np.maximum(other_places - place, place - other_places)
                adjacency = gather(query.adjacencies, distance + WIDTH)
                pair = labelled_pair(query.options, upper, lower, adjacency)
                own_share = np.where(own_is_upper, pair.upper_grad, -pair.upper_grad)
                store(grad, at, load(grad, at) - own_share)
                store(hess, at, load(hess, at) + pair.curvature)
                own_grad += own_share
                own_hess += pair.curvature
                slopes += pair.slope
                if is_double(grad):
                    losses += pair.loss
            grad[place] += total(own_grad)
            hess[place] += total(own_hess)
        return total(losses), total(slopes)

    return visit
