"""What labels and ranks count for, in the metrics and in the objectives alike."""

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


def clean_gain(name: str, gain: object) -> Gain:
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
    return highest <= _HIGHEST_FRACTIONAL_GRADE or _are_whole(labels)


def _are_whole(labels: np.ndarray) -> bool:
    return not (labels % 1).any()


def row_gains(queries: Queries, gain: Gain) -> np.ndarray:
    """Return the gain of each row. ``"shifted"`` is its label minus the lowest in its query."""
    labels = queries.labels
    if gain == "shifted":
        return labels - queries.spread(queries.minima(labels))
    return gains(labels, gain)


def gains(labels: np.ndarray, gain: Gain) -> np.ndarray:
    """Return each label's gain, for a gain that does not depend on the query."""
    lowest = labels.min()
    if lowest < 0:
        raise ValueError(
            f"Gains, as in NDCG, need labels of 0 or more, but one is {lowest:g}. Pass "
            'gain="shifted" to count from the lowest label of each query, or use RankNet and '
            "pair_accuracy, which need only the labels' order. If these are scores, swap the "
            "arguments: labels come first."
        )
    if gain == "linear":
        return labels
    if not isinstance(gain, str):
        return _gains_from_table(labels, gain)
    if gain == DEFAULT_GAIN and not can_be_grades(labels):
        raise ValueError(
            f"Labels up to {labels.max():g} cannot be represented as grades, which are whole "
            f"numbers up to {_HIGHEST_WHOLE_GRADE} or any numbers up to "
            f'{_HIGHEST_FRACTIONAL_GRADE}. Pass gain="linear" for amounts such as prices and '
            'times, or gain="exp" for 2**label - 1.'
        )
    return _exponential_gains(labels)


def _exponential_gains(labels: np.ndarray) -> np.ndarray:
    highest = labels.max()
    if highest > _LARGEST_EXPONENT:
        raise ValueError(
            f'The exponential gain of label {highest:g} cannot be represented. Use gain="linear".'
        )
    if highest < 1:  # Subtracting 1 would cancel the digits of tiny labels.
        return np.expm1(labels * np.log(2))
    powers = np.exp2(labels)
    powers -= 1
    return powers


def _gains_from_table(labels: np.ndarray, table: tuple[float, ...]) -> np.ndarray:
    if labels.max() >= len(table) or not _are_whole(labels):
        raise ValueError(
            f"The gain table covers whole labels from 0 to {len(table) - 1} only. "
            'Extend it, or use gain="exp" or "linear".'
        )
    return np.array(table)[labels.astype(np.intp)]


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
    is_relevant = labels > 0 if threshold is None else labels >= threshold
    return is_relevant.astype(np.float64)


def mean_grades(weights: np.ndarray) -> np.ndarray:
    """Return each row's mean grade, where column ``g`` weighs grade ``g``. It works on a GPU too.

    The weights need not add up to 1, and one-against-all probabilities do not.
    """
    grades = np.arange(weights.shape[1], like=weights)
    return (weights * grades).sum(axis=1) / weights.sum(axis=1, dtype=np.float64)


def expected_grades(logits: np.ndarray) -> np.ndarray:
    """Turn a multiclass model's scores, with one column for each grade, into one score a row."""
    below_best = logits - logits.max(axis=1, keepdims=True)  # So that nothing overflows.
    return mean_grades(np.exp(below_best, dtype=np.float64))
