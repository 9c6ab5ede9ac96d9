"""The formula for one pair, and a query's normalisation. The CPU and GPU drivers share them."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import Function, part
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import convert, filled
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.pairs.losses import Derivatives, Settings
from boostrank.objectives.pairs.weightings import Rows

LARGEST_EXPONENT = 60.0  # exp(60), and weights divided by it, are normal float32 numbers.
_SMALLEST_GAP = 0.01  # LightGBM's


class PairOptions(NamedTuple):
    """What the formula needs besides the two rows."""

    loss: Settings
    weighting: Settings
    sigma: float
    exp_per_pair: bool  # Otherwise the odds are a product of the rows' own exponentials.
    divides_by_gap: bool


def weighted_loss(loss: Function, weight: Function) -> Function:
    """Weigh a loss and its derivatives by the margin."""

    def formula(
        options: PairOptions, upper: Rows, lower: Rows, adjacency: Lanes, upper_wins: Lanes
    ) -> Derivatives:
        gap = (upper.score_head - lower.score_head) + (upper.score_tail - lower.score_tail)
        margin = np.where(upper_wins, gap, -gap)
        odds = np.where(upper_wins, upper.growth * lower.shrinkage, upper.shrinkage * lower.growth)
        if options.exp_per_pair:
            exponent = np.maximum(options.sigma * margin, -LARGEST_EXPONENT)
            odds = np.exp(np.minimum(exponent, LARGEST_EXPONENT))
        value, slope, curvature = loss(options.loss, margin, odds)
        importance = filled(weight(options.weighting, upper, lower, adjacency), gap)
        if options.divides_by_gap:
            importance = importance / (_SMALLEST_GAP + abs(gap))
        return value * importance, slope * importance, curvature * importance

    return formula


def by_label(formula: Function) -> Function:
    """Let the higher label win. Return the loss, slope, upper row's gradient, and curvature."""

    def judge(
        options: PairOptions, upper: Rows, lower: Rows, adjacency: Lanes
    ) -> tuple[Lanes, ...]:
        upper_wins = upper.level > lower.level
        live = (upper_wins | (upper.level < lower.level)) & (upper.rank < lower.rank)
        value, slope, curvature = formula(options, upper, lower, adjacency, upper_wins)
        slope = np.where(live, slope, 0)
        upper_gradient = np.where(upper_wins, slope, -slope)
        return np.where(live, value, 0), slope, upper_gradient, np.where(live, curvature, 0)

    return judge


@part
def damping(slopes: Lanes) -> Lanes:
    """Return log2(1 + S) / S, LightGBM's ``lambdarank_norm``.

    ``slopes`` is the sum of a query's pairs' slopes, and S is minus twice that.
    """
    size = -2 * slopes
    return np.where(size > 0, np.log1p(size) / (np.log(2.0) * size), 1)


@part
def normalisation(slopes: Lanes, scores_differ: Lanes, divided_by_gap: bool, damps: bool) -> Lanes:
    """Return each query's factor, for a driver that treats all queries' pairs alike.

    LightGBM does not divide by the gap in a query whose scores all tie, so there it is undone.
    """
    factor = filled(1, slopes)
    if divided_by_gap:
        factor = convert(np.where(scores_differ, 1.0, _SMALLEST_GAP), slopes)
    if damps:
        factor = factor * damping(slopes * factor)
    return factor
