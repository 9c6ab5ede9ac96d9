"""Describe any split of a host as stretches of a feature's values, each with the child it takes."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from boostrank.forest.engines.numbers import LARGEST
from boostrank.forest.forest import NONE, ZERO, Forest

Span = tuple[float, float]  # The values from the first to the second, both included
# Given a feature and the trees' thresholds for it, it returns those that an engine needs.
Translation = Callable[[int, np.ndarray], np.ndarray]


class Stretch(NamedTuple):
    """The values above ``low`` and up to ``high``, which a host's split sends to one child."""

    low: float
    high: float
    child: int


class _End(NamedTuple):
    """The upper end of a stretch. It is empty if an earlier one reaches as far."""

    high: float
    child: int


def stretches_of_splits(
    forest: Forest, translate: Translation, like_missing: Mapping[int, list[Span]]
) -> dict[int, list[Stretch]]:
    """Return how each split divides its feature's values in an engine, from the lowest up.

    ``like_missing`` has, by feature, the values that are to go wherever a missing one does.
    """
    nodes = forest.nodes
    missing_child = missing_children(forest)
    ends_by_feature: dict[int, dict[int, list[_End]]] = defaultdict(dict)
    for split in np.flatnonzero(~nodes.is_leaf).tolist():
        feature = int(nodes.feature[split])
        ends = _ends(forest, split)
        if nodes.zero_is_missing[split]:
            ends = _with_span(ends, (-ZERO, ZERO), missing_child[split])
        for span in like_missing.get(feature, ()):
            ends = _with_span(ends, span, missing_child[split])
        ends_by_feature[feature][split] = ends

    stretches = {}
    for feature, ends_by_split in ends_by_feature.items():
        highs = np.unique([end.high for ends in ends_by_split.values() for end in ends])
        is_reached = highs < LARGEST
        translated = np.full(len(highs), math.inf)
        translated[is_reached] = translate(feature, highs[is_reached])
        in_engine = dict(zip(highs.tolist(), translated.tolist(), strict=True))
        for split, ends in ends_by_split.items():
            stretches[split] = _joined([_End(in_engine[high], child) for high, child in ends])
    return stretches


def missing_children(forest: Forest) -> list[int]:
    """Return the child that a missing value takes at each node."""
    nodes = forest.nodes
    return np.where(nodes.missing_left, nodes.left, nodes.right).tolist()


def child_of_zero(stretches: list[Stretch]) -> int:
    """Return the child that a split sends 0 to."""
    return next(part.child for part in stretches if part.low < 0 <= part.high)


def _ends(forest: Forest, split: int) -> list[_End]:
    nodes = forest.nodes
    left = int(nodes.left[split])
    right = int(nodes.right[split])
    if nodes.category_set[split] == NONE:
        return [_End(float(nodes.threshold[split]), left), _End(math.inf, right)]
    ends = []
    # The hosts drop a code's fraction, so its stretch goes on until just below the next code.
    for code in forest.category_sets[nodes.category_set[split]].tolist():
        takes_negatives = code == 0 and forest.truncates_negatives
        below = -1.0 if takes_negatives else _just_below(code)
        ends += [_End(below, right), _End(_just_below(code + 1), left)]
    return [*ends, _End(math.inf, right)]


def _with_span(ends: list[_End], span: Span, child: int) -> list[_End]:
    """Return the ends with the values of a span sent to another child."""
    first, last = span
    below = [_End(min(end.high, _just_below(first)), end.child) for end in ends]
    above = [end for end in ends if end.high > last]
    return [*below, _End(last, child), *above]


def _just_below(value: float) -> float:
    return math.nextafter(value, -math.inf)


def _joined(ends: list[_End]) -> list[Stretch]:
    """Turn upper ends into stretches. Drop the empty ones, and join neighbours with one child."""
    stretches: list[Stretch] = []
    low = -math.inf
    for high, child in ends:
        if high <= low:
            continue
        if stretches and stretches[-1].child == child:
            low = stretches.pop().low
        stretches.append(Stretch(low, high, child))
        low = high
    return stretches
