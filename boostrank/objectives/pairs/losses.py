"""Pair losses: what a pair costs, as a function of its margin."""

from typing import ClassVar, NamedTuple

import numpy as np

from boostrank.core.checks import number
from boostrank.core.runtime.jit import Function
from boostrank.core.simd.lane_math import softplus
from boostrank.core.simd.lanes import Lanes
from boostrank.core.value import Value

Constants = tuple[float, ...]  # A part's options, in the form that a kernel can take
Derivatives = tuple[Lanes, Lanes, Lanes]  # The loss, its slope and its curvature


class Odds(NamedTuple):
    """Two positive numbers whose ratio is ``exp(odds_scale * margin)``, capped near overflow.

    The CPU gets them from one exponential per row, which is much cheaper than one per pair.
    """

    winner: Lanes
    loser: Lanes


class PairLoss(Value):
    """A loss is its options, which are numbers, and one formula.

    The formula is ``terms(constants, margin, odds)``, and returns `Derivatives` by the margin.
    """

    terms: ClassVar[Function]
    # Whether the loss is zero from a margin of ``constants[0]``, and at most quadratic below it.
    is_hinge: ClassVar[bool] = False

    @property
    def constants(self) -> Constants:
        return tuple(self.options().values())

    @property
    def odds_scale(self) -> float:
        """The factor on the margin in ``odds``. It is 0 for a loss that does not read them."""
        return 0.0

    def cpu_formula(self) -> Function:
        return type(self).terms

    def gpu_formula(self) -> Function:
        return type(self).terms


class LogisticLoss(PairLoss):
    """``log(1 + exp(-sigma * margin))``."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("sigma", number)

    @property
    def odds_scale(self) -> float:
        return self.sigma

    @staticmethod
    def terms(constants: Constants, margin: Lanes, odds: Odds) -> Derivatives:
        (sigma,) = constants
        ratio = odds.winner / odds.loser
        loss = softplus(-sigma * margin, np.minimum(ratio, 1 / ratio))
        # Times this, either number becomes -sigma times that row's chance to win.
        per_odds = -sigma / (odds.winner + odds.loser)
        slope = odds.loser * per_odds
        curvature = slope * (odds.winner * per_odds)
        return loss, slope, curvature


class _Hinge(PairLoss):
    margin: float = 1.0

    is_hinge: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("margin", number)


class SquaredHingeLoss(_Hinge):
    """``max(0, wanted - margin)**2``, where ``wanted`` is the option ``margin``."""

    @staticmethod
    def terms(constants: Constants, margin: Lanes, odds: Odds) -> Derivatives:
        (wanted,) = constants
        shortfall = np.maximum(wanted - margin, 0)
        return shortfall * shortfall, -2 * shortfall, np.where(shortfall > 0, 2.0, 0.0)


class HingeLoss(_Hinge):
    """``max(0, wanted - margin)``, where ``wanted`` is the option ``margin``.

    A hinge has no curvature. Pairs that fall short report ``1 / wanted``, so that no Newton step
    is longer than the wanted margin.
    """

    @staticmethod
    def terms(constants: Constants, margin: Lanes, odds: Odds) -> Derivatives:
        (wanted,) = constants
        shortfall = np.maximum(wanted - margin, 0)
        falls_short = shortfall > 0
        return shortfall, np.where(falls_short, -1.0, 0.0), np.where(falls_short, 1 / wanted, 0.0)


LOSSES = {"logistic": LogisticLoss, "squared_hinge": SquaredHingeLoss, "hinge": HingeLoss}
