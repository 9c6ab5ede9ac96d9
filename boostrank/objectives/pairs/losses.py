"""Pair losses: what a pair costs, as a function of its margin."""

from typing import ClassVar

import numpy as np

from boostrank.core.runtime.jit import Function
from boostrank.core.simd.lane_math import softplus
from boostrank.core.simd.lanes import Lanes
from boostrank.core.value import Value

Settings = tuple[float, ...]
Derivatives = tuple[Lanes, Lanes, Lanes]


class PairLoss(Value):
    """A loss is its options, which are numbers, and one formula.

    ``terms(settings, margin, odds)`` returns the loss, its slope and its curvature. ``settings``
    holds the options in order. ``odds`` is ``exp(sigma * margin)``, which the pair loop gets from
    one exponential per row, and which is capped where it would overflow.
    """

    terms: ClassVar[Function]


class LogisticLoss(PairLoss):
    """``log(1 + exp(-sigma * margin))``."""

    sigma: float = 1.0

    @staticmethod
    def terms(settings: Settings, margin: Lanes, odds: Lanes) -> Derivatives:
        (sigma,) = settings
        slope = -sigma / (1 + odds)
        value = softplus(-sigma * margin, np.minimum(odds, 1 / odds))
        return value, slope, (slope * odds) * slope


class SquaredHingeLoss(PairLoss):
    """``max(0, wanted - margin)**2``, where ``wanted`` is the option ``margin``."""

    margin: float = 1.0

    @staticmethod
    def terms(settings: Settings, margin: Lanes, odds: Lanes) -> Derivatives:
        shortfall = np.maximum(settings[0] - margin, 0)
        return shortfall * shortfall, -2 * shortfall, np.where(shortfall > 0, 2.0, 0.0)


class HingeLoss(PairLoss):
    """``max(0, wanted - margin)``, where ``wanted`` is the option ``margin``.

    A hinge has no curvature. Pairs that fall short report ``1 / wanted``, so that no Newton step
    is longer than the wanted margin.
    """

    margin: float = 1.0

    @staticmethod
    def terms(settings: Settings, margin: Lanes, odds: Lanes) -> Derivatives:
        shortfall = np.maximum(settings[0] - margin, 0)
        active = np.where(shortfall > 0, 1.0, 0.0)
        return shortfall, -active, active * (1 / settings[0])


LOSSES = {"logistic": LogisticLoss, "squared_hinge": SquaredHingeLoss, "hinge": HingeLoss}
