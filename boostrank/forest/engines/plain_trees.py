"""Rewrite a forest with only the splits that every engine has: one threshold, and a way for NaN.

A host's split may send several stretches of a feature's values to the same child, as a set of
categories does. It becomes one plain split for each boundary between those stretches, and the child
is repeated under them. Each copy keeps only the splits that its own rows can still go both ways at.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from boostrank.forest.forest import NONE, ZERO, Forest

LARGEST = float(np.finfo(np.float32).max)

_MOST_ADDED_NODES = 1_000_000
_MOST_LISTED_VALUES = 2_000_000
_MOST_LEVELS = 200  # The parsers of JSON allow only so much nesting.
_BELOW_ZERO = float(np.nextafter(np.float32(-ZERO), np.float32(-np.inf)))


class Split(NamedTuple):
    """A row goes left if its value is at most the threshold."""

    feature: int
    threshold: float  # It is infinite where only missing values go right.
    missing_left: bool
    left: Node
    right: Node


class TextSplit(NamedTuple):
    """A row goes left if its text is one of those listed. Unknown and missing values go right."""

    feature: int
    codes: list[int]
    left: Node
    right: Node


Node: TypeAlias = Split | TextSplit | float  # A leaf is its score.


class _Stretch(NamedTuple):
    """The values above ``low`` and up to ``high``, which a host's split sends to one child."""

    low: float
    high: float
    child: int


class _Possible(NamedTuple):
    """The values that a feature can still have in some part of a tree."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True


class TooManySplitsError(ValueError):
    """Plain splits would make the model too large. ``features`` are the cause."""

    def __init__(self, features: list[int]) -> None:
        super().__init__(features)
        self.features = features


class PlainTrees:
    """Builds a forest's plain trees.

    ``thresholds`` replace the forest's own, to suit the type in which the engine compares.
    ``text_sizes`` has the number of categories of each feature that it compares as text.
    """

    def __init__(
        self, forest: Forest, thresholds: np.ndarray, text_sizes: Mapping[int, int]
    ) -> None:
        nodes = forest.nodes
        self._forest = forest
        self._text_sizes = text_sizes
        # Python reads single elements from lists much faster than from arrays.
        self._feature: list[int] = nodes.feature.tolist()
        self._value: list[float] = nodes.value.tolist()
        self._missing_child: list[int] = np.where(
            nodes.missing_left, nodes.left, nodes.right
        ).tolist()
        self._stretches = _stretches_of_splits(forest, thresholds)
        self._missing_as_zero = False
        self._size_left = 0
        self._values_left = 0

    def features_where_missing_is_not_zero(self) -> list[int]:
        """Return the features at which some split sends a missing value another way than 0."""
        features = set()
        for split, stretches in self._stretches.items():
            zero_child = next(part.child for part in stretches if part.low < 0 <= part.high)
            if zero_child != self._missing_child[split]:
                features.add(self._feature[split])
        return sorted(features)

    def build(self, missing_as_zero: bool) -> list[Node]:
        """Return the root of each tree. With ``missing_as_zero``, NaN goes wherever 0 does."""
        self._missing_as_zero = missing_as_zero
        self._size_left = len(self._feature) + _MOST_ADDED_NODES
        self._values_left = _MOST_LISTED_VALUES
        return [self._plain(root, {}, depth=0) for root in self._forest.roots.tolist()]

    def _plain(self, node: int, known: dict[int, _Possible], depth: int) -> Node:
        """Rewrite a host's node for the rows that fit what is ``known`` of their features."""
        feature = self._feature[node]
        if feature == NONE:
            self._count_node()
            return self._value[node]
        if depth >= _MOST_LEVELS:
            raise ValueError(
                f"A tree is more than {_MOST_LEVELS} levels deep, which engines cannot parse. "
                "Fit with a lower max_depth."
            )
        if feature in self._text_sizes:
            return self._by_text(node, known, depth)

        possible = known.get(feature) or _Possible(missing=not self._missing_as_zero)
        stretches = [
            part
            for part in self._stretches[node]
            if max(part.low, possible.low) < min(part.high, possible.high)
        ]
        missing_child = self._missing_child[node]
        if possible.missing and all(part.child != missing_child for part in stretches):
            stretches.append(_Stretch(math.inf, math.inf, missing_child))  # It holds only NaN.
        return self._divided(node, stretches, possible, known, depth)

    def _divided(
        self,
        node: int,
        stretches: list[_Stretch],
        possible: _Possible,
        known: dict[int, _Possible],
        depth: int,
    ) -> Node:
        """Halve the stretches until one is left, and go on to its child."""
        feature = self._feature[node]
        if len(stretches) == 1:
            return self._plain(stretches[0].child, {**known, feature: possible}, depth)
        self._count_node()
        middle = len(stretches) // 2
        lower = stretches[:middle]
        upper = stretches[middle:]
        threshold = lower[-1].high
        if self._missing_as_zero:
            missing_left = threshold >= 0
        else:
            missing_left = any(part.child == self._missing_child[node] for part in lower)

        on_left = _Possible(
            possible.low, min(possible.high, threshold), possible.missing and missing_left
        )
        on_right = _Possible(
            max(possible.low, threshold), possible.high, possible.missing and not missing_left
        )
        left = self._divided(node, lower, on_left, known, depth + 1)
        right = self._divided(node, upper, on_right, known, depth + 1)
        return Split(feature, threshold, missing_left, left, right)

    def _by_text(self, node: int, known: dict[int, _Possible], depth: int) -> Node:
        """List the categories that do not go the way of a missing value."""
        feature = self._feature[node]
        _, highs, children = zip(*self._stretches[node], strict=True)
        stretch_of_code = np.searchsorted(highs, np.arange(self._text_sizes[feature]))
        child_of_code = np.array(children)[stretch_of_code]
        missing_child = self._missing_child[node]
        codes = np.flatnonzero(child_of_code != missing_child).tolist()
        unlisted = self._plain(missing_child, known, depth + 1)
        if not codes:
            return unlisted
        self._values_left -= len(codes)
        if self._values_left < 0:
            raise TooManySplitsError([feature])
        listed = self._plain(int(child_of_code[codes[0]]), known, depth + 1)
        return TextSplit(feature, codes, listed, unlisted)

    def _count_node(self) -> None:
        self._size_left -= 1
        if self._size_left < 0:
            causes = {
                self._feature[split]
                for split, stretches in self._stretches.items()
                if len(stretches) > 2
            }
            raise TooManySplitsError(sorted(causes))


def splits_of(trees: Sequence[Node]) -> Iterator[Split | TextSplit]:
    """Yield every split of some plain trees."""
    waiting = list(trees)
    while waiting:
        node = waiting.pop()
        if not isinstance(node, float):
            yield node
            waiting += [node.left, node.right]


def with_constant(node: Node, constant: float) -> Node:
    """Return a plain tree with a number added to each leaf."""
    if isinstance(node, float):
        return node + constant
    left = with_constant(node.left, constant)
    right = with_constant(node.right, constant)
    return node._replace(left=left, right=right)


def _stretches_of_splits(forest: Forest, thresholds: np.ndarray) -> dict[int, list[_Stretch]]:
    """Return how each split of a forest divides its feature's values, from the lowest up."""
    nodes = forest.nodes
    thresholds = np.where(thresholds >= LARGEST, math.inf, thresholds)
    stretches = {}
    for split in np.flatnonzero(~nodes.is_leaf).tolist():
        left = int(nodes.left[split])
        right = int(nodes.right[split])
        threshold = float(thresholds[split])
        if nodes.category_set[split] != NONE:
            codes = forest.category_sets[nodes.category_set[split]].tolist()
            ends = _category_ends(codes, left, right)
        elif nodes.zero_is_missing[split]:
            zero_child = left if nodes.missing_left[split] else right
            ends = [(min(threshold, _BELOW_ZERO), left), (_BELOW_ZERO, right), (ZERO, zero_child)]
            ends.append((threshold, left))
        else:
            ends = [(threshold, left)]
        stretches[split] = _joined([*ends, (math.inf, right)])
    return stretches


def _category_ends(codes: list[int], left: int, right: int) -> list[tuple[float, int]]:
    """Return the upper end and the child of the stretches below and around each code."""
    ends = []
    for code in codes:
        ends += [(code - 0.5, right), (code + 0.5, left)]
    return ends


def _joined(ends: list[tuple[float, int]]) -> list[_Stretch]:
    """Turn upper ends into stretches. Drop the empty ones, and join neighbours with one child."""
    stretches: list[_Stretch] = []
    low = -math.inf
    for high, child in ends:
        if high <= low:
            continue
        if stretches and stretches[-1].child == child:
            low = stretches.pop().low
        stretches.append(_Stretch(low, high, child))
        low = high
    return stretches
