"""The arithmetic of exports: thresholds in another type, and the shift of the scores."""

import math
from functools import lru_cache

import numpy as np

from boostrank.forest.forest import Forest, float32_thresholds

LARGEST = float(np.finfo(np.float32).max)
# The hosts part 0 from the other values by a threshold below this size.
AS_GOOD_AS_ZERO = 1e-30

_MIDPOINT_ERROR = 1e-12  # Relative. The mean of two decimals is off by less in float64.


def positive_shift(forest: Forest) -> float:
    """Return a round number that makes every possible score positive, or 0 if they all are."""
    nodes = forest.nodes
    smallest_leaves = np.minimum.reduceat(
        np.where(nodes.is_leaf, nodes.value, np.inf), forest.roots
    )
    largest_leaves = np.maximum.reduceat(
        np.where(nodes.is_leaf, nodes.value, -np.inf), forest.roots
    )
    lowest = float(forest.base_scores[0] + smallest_leaves.sum(dtype=np.float64))
    spread = float((largest_leaves - smallest_leaves).sum(dtype=np.float64))
    # A needlessly large shift would cost the scores their last digits.
    return _round_up_to_two_digits(-lowest, size=max(spread, -lowest) or 1.0)


def _round_up_to_two_digits(needed: float, size: float) -> float:
    """Round up to the second digit of ``size``, but not to less than 0.

    One more unit of that digit is added, to spare for the rounding of an engine's sum.
    """
    n_decimals = 1 - math.floor(math.log10(size))
    unit = 10.0**-n_decimals
    n_units = max(math.ceil(needed / unit) + 1, 0)
    return round(n_units * unit, n_decimals)


def float32_text(value: float) -> str:
    """Spell a number in the fewest digits that Java reads back as the nearest float32."""
    return str(np.float32(value)).replace("inf", "Infinity")


@lru_cache(maxsize=1 << 16)
def next_float32(threshold: float) -> float:
    """Return the limit for which ``x < limit`` is ``x <= threshold``, among finite float32."""
    if threshold >= LARGEST:
        return LARGEST
    return float(np.nextafter(np.float32(threshold), np.float32(np.inf)))


def thresholds_before_rounding(thresholds: np.ndarray) -> np.ndarray:
    """Return thresholds that part float64 values as these part their nearest float32.

    A ranker rounds its features to float32. An engine that does not must have its thresholds
    halfway between two float32, or a price of 9.99 would go one way here and the other way there.
    """
    below = float32_thresholds(thresholds)
    with np.errstate(over="ignore"):
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(np.float64) + above) / 2
        rounds_up = halfway.astype(np.float32) > below
    return np.where(rounds_up & np.isfinite(halfway), np.nextafter(halfway, -np.inf), halfway)


def short_decimals(thresholds: np.ndarray) -> np.ndarray:
    """Return the decimal of few digits that each threshold stands for, or NaN if there is none.

    Between prices of 3.1 and 3.2, LightGBM splits at 3.1500000000000004, which stands for 3.15.
    """
    with np.errstate(over="ignore"):
        decimals = thresholds.astype(np.float32).astype(str).astype(np.float64)
    is_close = np.isclose(decimals, thresholds, rtol=_MIDPOINT_ERROR, atol=0)
    return np.where(is_close & np.isfinite(decimals), decimals, np.nan)


def thresholds_for_decimals(thresholds: np.ndarray) -> np.ndarray:
    """Move float64 thresholds so that a decimal on one keeps its side when it becomes a float32.

    A threshold that is a short decimal was learned from decimals, so the float32 beside it will
    have been that decimal. Any other threshold stays, which is right for values that are float32.
    """
    decimals = short_decimals(thresholds)
    rounded = decimals.astype(np.float32)
    moved = np.where(decimals <= thresholds, rounded, np.nextafter(rounded, np.float32(-np.inf)))
    return np.where(np.isnan(decimals), thresholds, moved)
