"""What the CPU's pair kernels read and write, and the steps with which each begins and ends."""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import Floats
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import convert, filled, load, store, total
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.base import Terms
from boostrank.objectives.finishing import is_valid
from boostrank.objectives.pairs.formula import LARGEST_EXPONENT, PairOptions, with_switches
from boostrank.objectives.pairs.ranked_rows import RankedRows


class PairJob(NamedTuple):
    """One evaluation of a pair objective on a dataset."""

    options: PairOptions
    out: Terms
    found_fault: np.ndarray  # Becomes True if a gradient or a Hessian is not valid.
    # For each row
    scores: np.ndarray
    ranked_by: np.ndarray  # The scores, unless they have noise added or are held fixed
    labels: np.ndarray
    levels: np.ndarray
    gains: np.ndarray
    # For each query
    depths: np.ndarray  # How many top rows are paired with every row below them
    scales: np.ndarray  # A fixed factor, which is zero for a query with no pair
    # For each place or distance, with a whole vector to spare
    discounts: np.ndarray
    adjacencies: np.ndarray  # Distance d is at d + WIDTH, so a vector can start before d = 0.
    # What the pickers need
    selection_data: tuple[Any, ...]
    given_pairs: tuple[Any, ...]
    is_random: bool
    seed: int

    is_ranked_by_scores: bool
    min_rows: int  # Shorter queries are left to the kernel for bundles.


class RankedColumns(NamedTuple):
    """Rows in rank order, and the sums of their pairs' terms."""

    rows: RankedRows
    grad: Floats
    hess: Floats


@inlined
def start_columns(
    options: PairOptions,
    ranked_scores: np.ndarray,
    best: Lanes,
    spread: float,
    columns: RankedColumns,
) -> PairOptions:
    """Fill the columns that follow from the scores, and zero the sums.

    Returns the options for scores that are up to ``spread`` below ``best``. ``ranked_scores`` is
    padded to whole vectors.
    """
    rows = columns.rows
    for at in range(0, len(ranked_scores), WIDTH):
        score = load(ranked_scores, at) - best
        head = convert(score, rows.score_head)
        tail = convert(score - convert(head, score), rows.score_tail)
        exp_score = np.exp(np.maximum(options.odds_scale * head, -LARGEST_EXPONENT))
        store(rows.score_head, at, head)
        store(rows.score_tail, at, tail)
        store(rows.exp_score, at, exp_score)
        store(columns.grad, at, 0)
        store(columns.hess, at, 0)
    # With widely spread scores, one exponential per row would overflow.
    exp_per_pair = options.odds_scale * spread > LARGEST_EXPONENT
    return with_switches(options, exp_per_pair, options.divides_by_gap)


@inlined
def write_results(
    columns: RankedColumns, scale: Lanes, order: np.ndarray, grad: np.ndarray, hess: np.ndarray
) -> bool:
    """Scale the sums, and put them back in row order. Return whether all are valid."""
    n_faults = filled(0, columns.grad)
    for at in range(0, len(order), WIDTH):
        scaled_grad = load(columns.grad, at) * scale
        scaled_hess = load(columns.hess, at) * scale
        n_faults += np.where(is_valid(scaled_grad, scaled_hess), 0, 1)
        store(columns.grad, at, scaled_grad)
        store(columns.hess, at, scaled_hess)
    for place in range(len(order)):
        row = np.uint32(order[place])
        grad[row] = columns.grad[place]
        hess[row] = columns.hess[place]
    return total(n_faults) == 0
