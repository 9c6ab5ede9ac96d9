"""Rewrite a forest with only the splits that every engine has: one threshold, and a way for NaN.

A host's split may send several stretches of a feature's values to the same child, as a set of
categories does. It becomes one plain split for each boundary between those stretches, and the child
is repeated under them. Each copy keeps only the splits that its own rows can still go both ways at.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from boostrank.forest.engines.stretches import Stretch, child_of_zero, missing_children
from boostrank.forest.forest import NONE, Forest

_MOST_ADDED_NODES = 1_000_000
_MOST_LISTED_VALUES = 2_000_000
_MOST_LEVELS = 128  # Engines parse by recursion, and Solr's stack overflows before 180.


class Split(NamedTuple):
    """A row goes left if its value is at most the threshold.

    Only for an engine that compares text, a split may list ``codes`` instead. A row then goes left
    if its text is one of those categories.
    """

    feature: int
    threshold: float  # It is infinite where only missing values go right.
    missing_left: bool
    left: Node
    right: Node
    codes: Sequence[int] = ()


Node: TypeAlias = Split | float  # A leaf is its score.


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


class TooDeepError(ValueError):
    """A plain tree would have more levels than engines can parse."""


class PlainTrees:
    """Builds a forest's plain trees, once.

    ``text_sizes`` has the number of categories of each feature that the engine compares as text.
    For the features in ``zero_filled``, NaN is to go wherever 0 does. With ``missing_goes_right``,
    every split sends NaN right, and a further split leads it to a copy of its child if need be.
    """

    def __init__(
        self,
        forest: Forest,
        stretches: Mapping[int, list[Stretch]],
        text_sizes: Mapping[int, int],
        zero_filled: Collection[int],
        missing_goes_right: bool = False,
        most_nodes: int | None = None,
    ) -> None:
        self._roots: list[int] = forest.roots.tolist()
        self._stretches = stretches
        self._text_sizes = text_sizes
        self._missing_goes_right = missing_goes_right
        # Python reads single elements from lists much faster than from arrays.
        self._feature: list[int] = forest.nodes.feature.tolist()
        self._value: list[float] = forest.nodes.value.tolist()
        self._missing_child = missing_children(forest)
        for split, parts in stretches.items():
            if self._feature[split] in zero_filled:
                self._missing_child[split] = child_of_zero(parts)
        # Where NaN can stay with 0 at every split, it needs no branch of its own.
        self._stays_with_zero = () if missing_goes_right else zero_filled
        self._size_left = most_nodes or len(self._feature) + _MOST_ADDED_NODES
        self._values_left = _MOST_LISTED_VALUES

    def build(self) -> list[Node]:
        """Return the root of each tree."""
        return [self._plain(root, {}, depth=0) for root in self._roots]

    def _plain(self, node: int, known: dict[int, _Possible], depth: int) -> Node:
        """Rewrite a host's node for the rows that fit what is ``known`` of their features."""
        feature = self._feature[node]
        if feature == NONE:
            self._count_node()
            return self._value[node]
        if depth >= _MOST_LEVELS:
            raise TooDeepError(
                f"A tree is more than {_MOST_LEVELS} levels deep, which engines cannot parse. "
                "Fit with a lower max_depth."
            )
        if feature in self._text_sizes:
            return self._by_text(node, known, depth)

        possible = known.get(feature) or _Possible(missing=feature not in self._stays_with_zero)
        stretches = [
            part
            for part in self._stretches[node]
            if max(part.low, possible.low) < min(part.high, possible.high)
        ]
        missing_child = self._missing_child[node]
        open_to_missing = stretches[-1:] if self._missing_goes_right else stretches
        if possible.missing and all(part.child != missing_child for part in open_to_missing):
            stretches.append(Stretch(math.inf, math.inf, missing_child))  # It holds only NaN.
        return self._divided(node, stretches, possible, known, depth)

    def _divided(
        self,
        node: int,
        stretches: list[Stretch],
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
        if self._missing_goes_right:
            missing_left = False
        elif feature in self._stays_with_zero:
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
        return Split(feature, math.nan, False, listed, unlisted, codes)

    def _count_node(self) -> None:
        self._size_left -= 1
        if self._size_left < 0:
            causes = {
                self._feature[split]
                for split, stretches in self._stretches.items()
                if len(stretches) > 2
            }
            raise TooManySplitsError(sorted(causes))


def splits_of(trees: Sequence[Node]) -> Iterator[Split]:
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
