"""The formula for one pair, and a query's normalisation. Every driver shares them."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function, inlined
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import convert, filled
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.pairs.losses import Constants, Derivatives, Odds
from boostrank.objectives.pairs.ranked_rows import RankedRows

LARGEST_EXPONENT = 60.0  # exp(60), and weights divided by it, are normal float32 numbers.
_SMALLEST_GAP = 0.01  # LightGBM's


class PairOptions(NamedTuple):
    """What the formula needs besides the two rows."""

    loss: Constants
    weighting: Constants
    odds_scale: float
    exp_per_pair: bool  # Otherwise the odds are the rows' own exponentials.
    divides_by_gap: bool  # LightGBM's first normalisation: each pair, by its gap in score
    damps: bool  # Its second: each query, by the size of its gradients


class LabelledPair(NamedTuple):
    """A pair's terms. All are zero if its labels are equal."""

    loss: Lanes
    slope: Lanes  # By the margin, so it is the winner's gradient.
    upper_grad: Lanes  # The lower row's gradient is its negative.
    curvature: Lanes  # Each row's Hessian


@inlined
def with_switches(options: PairOptions, exp_per_pair: bool, divides_by_gap: bool) -> PairOptions:
    """Return changed options. numba cannot compile ``_replace``."""
    return PairOptions(
        loss=options.loss,
        weighting=options.weighting,
        odds_scale=options.odds_scale,
        exp_per_pair=exp_per_pair,
        divides_by_gap=divides_by_gap,
        damps=options.damps,
    )


def weighted_loss(loss: Function, weight: Function) -> Function:
    """Return the formula for a pair whose winner is known: the loss, weighted.

    Where ``is_pair`` is false the rows may hold any numbers, and the results are zero.
    """

    def pair_terms(
        options: PairOptions,
        upper: RankedRows,
        lower: RankedRows,
        adjacency: Lanes,
        upper_wins: Lanes,
        is_pair: Lanes,
    ) -> Derivatives:
        gap = (upper.score_head - lower.score_head) + (upper.score_tail - lower.score_tail)
        pair_weight = filled(weight(options.weighting, upper, lower, adjacency), gap)
        if options.divides_by_gap:
            pair_weight = pair_weight / (_SMALLEST_GAP + abs(gap))
        pair_weight = np.where(is_pair, pair_weight, 0)
        # Every loss is finite for a tie, where boosting starts. So a weight of 0 gives terms of 0.
        margin = np.where(is_pair, np.where(upper_wins, gap, -gap), 0)
        if options.exp_per_pair:
            exponent = np.maximum(options.odds_scale * margin, -LARGEST_EXPONENT)
            odds = Odds(np.exp(np.minimum(exponent, LARGEST_EXPONENT)), filled(1, gap))
        else:
            odds = Odds(
                winner=np.where(upper_wins, upper.exp_score, lower.exp_score),
                loser=np.where(upper_wins, lower.exp_score, upper.exp_score),
            )
        value, slope, curvature = loss(options.loss, margin, odds)
        return value * pair_weight, slope * pair_weight, curvature * pair_weight

    return pair_terms


def higher_label_wins(pair_terms: Function) -> Function:
    """Return the formula for any two rows. A row whose level is NaN is paired with none."""

    def labelled_pair(
        options: PairOptions, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> LabelledPair:
        upper_wins = upper.level > lower.level
        is_pair = upper_wins | (upper.level < lower.level)
        loss, slope, curvature = pair_terms(options, upper, lower, adjacency, upper_wins, is_pair)
        return LabelledPair(loss, slope, np.where(upper_wins, slope, -slope), curvature)

    return labelled_pair


@inlined
def normalisation(options: PairOptions, total_slope: Lanes, scores_differ: Lanes) -> Lanes:
    """Return the factor on a query's sums, given the sum of its pairs' slopes."""
    factor = filled(1, total_slope)
    if options.divides_by_gap:
        # LightGBM does not divide by the gap in a query whose scores all tie, so undo it there.
        factor = convert(np.where(scores_differ, 1.0, _SMALLEST_GAP), total_slope)
    if options.damps:
        # This is log2(1 + S) / S, where S is twice the size of the summed slopes.
        size = -2 * total_slope * factor
        factor = factor * np.where(size > 0, np.log1p(size) / (np.log(2.0) * size), 1)
    return factor
