"""A mean over queries, with its standard error and its confidence interval."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from boostrank.metrics.definitions import Range

NEGLIGIBLE = 1e-12  # Values this close differ only by rounding.

# Student's interval assumes a symmetric error, which a bound within this many standard errors of
# the mean rules out. For a hit rate, that is about 16 misses or fewer.
_NEAR_A_BOUND = 4


class Estimate(NamedTuple):
    """A weighted mean of independent units: queries, or groups of them.

    ``error`` is the standard error of the mean. ``n_effective`` is Kish's effective number of
    units, which is their count if they weigh the same. The estimate is then the usual Student one.
    """

    mean: float
    error: float
    n_effective: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Estimate from one value, weight and group number per query."""
        totals, unit_weights = unit_sums(values, weights, groups)
        n_units = len(totals)
        if n_units == 0:
            return cls(np.nan, np.nan, np.nan)
        total_weight = unit_weights.sum()
        mean = float(totals.sum() / total_weight)
        n_effective = float(1 / ((unit_weights / total_weight) ** 2).sum())
        if n_effective <= 1:
            return cls(mean, np.nan, np.nan)
        # The jackknife: how far the mean moves when each unit is left out. Plain residuals would
        # understate the error where a few units are large, since those pull the mean to themselves.
        shifts = (totals - mean * unit_weights) / (total_weight - unit_weights)
        variance = (shifts**2).sum() * (n_units - 1) / n_units
        return cls(mean, math.sqrt(variance), n_effective)

    def is_near_a_bound(self, allowed: Range) -> bool:
        """Whether Student's interval would cover too seldom: near a bound, or with no spread."""
        room = min(self.mean - allowed.lowest, allowed.highest - self.mean)
        return room < _NEAR_A_BOUND * self.error or self.error <= NEGLIGIBLE

    def interval(self, confidence: float, allowed: Range) -> tuple[float, float]:
        """Return Student's interval within a range, widened where the mean is near its ends."""
        if math.isnan(self.error):
            return np.nan, np.nan
        tail = (1 - confidence) / 2
        half_width = float(special.stdtrit(self.n_effective - 1, 1 - tail)) * self.error
        low = self.mean - half_width
        high = self.mean + half_width
        if self.is_near_a_bound(allowed) and math.isfinite(allowed.width):
            # On a scale from 0 to 1, the upper limit is the lower limit of one minus the values.
            mean = (self.mean - allowed.lowest) / allowed.width
            error = self.error / allowed.width
            above_lowest = _lower_limit(mean, error, self.n_effective, tail)
            below_highest = _lower_limit(1 - mean, error, self.n_effective, tail)
            low = min(low, allowed.lowest + allowed.width * above_lowest)
            high = max(high, allowed.highest - allowed.width * below_highest)
        return max(low, allowed.lowest), min(high, allowed.highest)


class UnitSums(NamedTuple):
    """Each independent unit's weighted sum of values, and its weight."""

    totals: np.ndarray
    weights: np.ndarray


def unit_sums(values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> UnitSums:
    """Add up the queries of each unit that has any weight. Without groups, a query is a unit."""
    scored = weights > 0
    weights = weights[scored]
    totals = values[scored] * weights
    if groups is None:
        return UnitSums(totals, weights)
    _, units = np.unique(groups[scored], return_inverse=True)
    return UnitSums(np.bincount(units, totals), np.bincount(units, weights))


def count_groups(groups: np.ndarray | None) -> int | None:
    """Return how many groups there are, or None if the queries are not grouped."""
    return None if groups is None else len(np.unique(groups))


def describe_intervals(confidence: float, n_groups: int | None) -> str:
    """Say what level intervals have, and what they rest on."""
    level = f"{100 * confidence:g}% intervals"
    return level if n_groups is None else f"{level} over {n_groups:,} groups"


def _lower_limit(mean: float, error: float, n_units: float, tail: float) -> float:
    """Return a lower confidence limit for the mean of values from 0 to 1.

    A sample may have missed rare low values, so one more unit is added at 0. The limit is a
    quantile of the beta distribution with the mean and variance that the Bayesian bootstrap gives
    this larger sample. For values that are all 0 or 1, that is Clopper and Pearson's exact limit.
    """
    if mean <= NEGLIGIBLE:
        return 0.0
    # The mean square of values from 0 to 1 cannot exceed their mean, but its estimate can.
    mean_square = min(mean**2 + (n_units - 1) * error**2, mean)
    observed_share = n_units / (n_units + 1)
    centre = observed_share * mean
    variance = (observed_share * mean_square - centre**2) / (n_units + 2)
    concentration = centre * (1 - centre) / variance - 1
    return float(special.betaincinv(centre * concentration, (1 - centre) * concentration, tail))
