"""Gain and discount, shared by the metrics and the pair weightings."""

from typing import Any

import numpy as np

from boostrank.core.checks import choice, finite_array
from boostrank.core.queries import Queries

Gain = str | tuple[float, ...]

# The same as "exp", but only for labels that can be grades. Nobody means 2**price by default.
DEFAULT_GAIN: Gain = "grades"
GAIN_NAMES = ("grades", "exp", "linear", "shifted")

# The highest max_grade. Not far above it, float64 rounds ERR's chance of stopping to 1.
MAX_GRADE_LIMIT = 50

_HIGHEST_WHOLE_GRADE = 31  # The hosts' own exponential gains end here.
_HIGHEST_FRACTIONAL_GRADE = 10  # Averaged judgments and ratings go no higher.
_LARGEST_EXPONENT = 1000  # Leaves float64 room to add up a long query's gains.


def clean_gain(name: str, gain: Any) -> Gain:
    """Return one of `GAIN_NAMES`, or a table with the gain of each grade from 0."""
    if isinstance(gain, str):
        return choice(name, gain, GAIN_NAMES)
    table = finite_array("A gain table", gain)
    if not len(table) or (np.diff(table, prepend=0) < 0).any():
        raise ValueError(f"A gain table must not be negative or fall from grade to grade: {gain!r}")
    return tuple(table.tolist())


def can_be_grades(labels: np.ndarray) -> bool:
    """Whether the labels are whole numbers from 0 to 31, or any numbers from 0 to 10."""
    highest = labels.max()
    if labels.min() < 0 or highest > _HIGHEST_WHOLE_GRADE:
        return False
    return highest <= _HIGHEST_FRACTIONAL_GRADE or not (labels % 1).any()


def row_gains(queries: Queries, gain: Gain) -> np.ndarray:
    """Return the gain of each row. ``"shifted"`` is its label minus the lowest in its query."""
    labels = queries.labels
    if gain == "shifted":
        return labels - queries.spread(queries.sums(labels, np.minimum))
    return gains(labels, gain)


def gains(labels: np.ndarray, gain: Gain) -> np.ndarray:
    """Return each label's gain, for a gain that does not depend on the query."""
    lowest = labels.min()
    highest = labels.max()
    if lowest < 0:
        raise ValueError(
            f"Gains, as in NDCG, need labels of 0 or more, but one is {lowest:g}. Pass "
            'gain="shifted" to count from the lowest label of each query, or use RankNet and '
            "pair_accuracy, which need only the labels' order."
        )
    if gain == "linear":
        return labels
    if gain == DEFAULT_GAIN and not can_be_grades(labels):
        raise ValueError(
            f"Labels up to {highest:g} cannot be represented as grades, which are whole numbers up "
            f"to {_HIGHEST_WHOLE_GRADE} or any numbers up to {_HIGHEST_FRACTIONAL_GRADE}. Pass "
            'gain="linear" for amounts such as prices and times, or gain="exp" for 2**label - 1.'
        )
    if gain in (DEFAULT_GAIN, "exp"):
        if highest > _LARGEST_EXPONENT:
            raise ValueError(
                f"The exponential gain of label {highest:g} cannot be represented. "
                'Use gain="linear".'
            )
        if highest < 1:  # Subtracting 1 would cancel the digits of tiny labels.
            return np.expm1(labels * np.log(2))
        powers = np.exp2(labels)
        return np.subtract(powers, 1, out=powers)
    if highest >= len(gain) or (labels % 1).any():
        raise ValueError(
            f"The gain table covers whole labels from 0 to {len(gain) - 1} only. "
            'Extend it, or use gain="exp" or "linear".'
        )
    return np.array(gain)[labels.astype(np.intp)]


def discounts(ranks: np.ndarray) -> np.ndarray:
    """Return the discount of ranks counted from 1."""
    return 1 / np.log2(1 + ranks)


def stop_chances(labels: np.ndarray, max_grade: float) -> np.ndarray:
    """Return ERR's chance that a reader is satisfied by each row."""
    if labels.max() > max_grade:
        raise ValueError(
            f"ERR is set for grades up to {max_grade:g}, but a label is {labels.max():g}. "
            "Pass max_grade= with the top of your scale."
        )
    return gains(labels, "exp") / 2.0**max_grade


def relevance(labels: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return 1.0 for labels that reach the threshold, or with none given, for those above 0."""
    return (labels > 0 if threshold is None else labels >= threshold).astype(np.float64)


def expected_grades(logits: np.ndarray) -> np.ndarray:
    """Turn one column of scores per grade into a single score."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return (powers * np.arange(logits.shape[1], like=logits)).sum(axis=1) / powers.sum(axis=1)
