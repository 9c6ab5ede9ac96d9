"""What both hosts need to make one forest of several models, a linear one among them."""

from collections import deque
from typing import NamedTuple

import numpy as np

from boostrank.hosts.contract import TreeModel

NO_NODE = -1


class Member(NamedTuple):
    """One model of an average."""

    model: TreeModel
    weight: float  # Its share of the average, and so of the total gain of the splits
    scale: float = 1.0  # The factor that brings its scores to the scale of the others

    def gain_factor(self) -> float:
        """Return what makes its gains add up to its weight. Each loss has gains in its own unit."""
        total_gain = float(self.model.importances().sum())
        return self.weight / total_gain if total_gain else 0.0


class Node(NamedTuple):
    """A node of a tree. Rows below ``threshold`` go left."""

    value: float  # The mean over its training rows
    n_rows: int
    left: int = NO_NODE
    right: int = NO_NODE
    threshold: float = 0.0
    missing_goes_left: bool = False
    gain: float = 0.0

    @property
    def is_leaf(self) -> bool:
        """Whether it has no children."""
        return self.left == NO_NODE


class StepFunction(NamedTuple):
    """A function of one feature that is constant between thresholds, as a tree's is."""

    feature: int
    thresholds: np.ndarray  # Float32. Each is the lowest value of the step after it.
    values: np.ndarray  # Of each step
    n_rows: np.ndarray  # The training rows on each step, at least one
    missing_step: int | None  # None if no training row lacked the feature. NaN then counts as 0.

    def nodes(self) -> list[Node]:
        """Return a balanced tree, level by level, so that two siblings are always neighbours."""
        missing_step = self.missing_step
        if missing_step is None:
            missing_step = int(np.searchsorted(self.thresholds, 0, "right"))
        nodes: list[Node] = []
        waiting = deque([(0, len(self.values))])
        while waiting:
            first, stop = waiting.popleft()
            node = self._leaf_of(first, stop)
            if stop - first > 1:
                middle = (first + stop) // 2
                left_index = len(nodes) + len(waiting) + 1
                waiting += [(first, middle), (middle, stop)]
                children = [self._leaf_of(first, middle), self._leaf_of(middle, stop)]
                node = node._replace(
                    left=left_index,
                    right=left_index + 1,
                    threshold=float(self.thresholds[middle - 1]),
                    missing_goes_left=missing_step < middle,
                    gain=sum(child.n_rows * (child.value - node.value) ** 2 for child in children),
                )
            nodes.append(node)
        return nodes

    def _leaf_of(self, first: int, stop: int) -> Node:
        n_rows = self.n_rows[first:stop]
        return Node(float(np.average(self.values[first:stop], weights=n_rows)), int(n_rows.sum()))
