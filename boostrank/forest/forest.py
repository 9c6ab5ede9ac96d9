"""One form for the trees of either host, which the scorer and every exporter read.

A row starts at a tree's root. At each split, its value ``x`` of the split's feature decides:

1. If ``x`` is NaN, it goes left if ``missing_left``, and else right. So does a zero, at a split
   with ``zero_is_missing``. Anything up to `ZERO` in size is a zero.
2. At a split by category, it goes left if ``x`` without its fraction is in the split's set. Unseen,
   infinite and negative values go right, but see `Forest.truncates_negatives`.
3. At any other split, it goes left if ``x <= threshold``.

An output's raw score is its base score plus the values of the row's leaves. The hosts add them
tree by tree, in the type of `Nodes.value`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

NONE = -1  # In place of a node, a feature or a set of categories
ZERO = float(np.float32(1e-35))


class UnsupportedModelError(ValueError):
    """The model is not a sum of trees with one number in each leaf."""


class Nodes(NamedTuple):
    """The splits and leaves of all the trees. Each field has one element for each node."""

    left: np.ndarray  # A node's number, or `NONE` for a leaf
    right: np.ndarray
    feature: np.ndarray  # A column's number, or `NONE` for a leaf
    threshold: np.ndarray  # float64. It is infinite where only missing values go right.
    missing_left: np.ndarray
    zero_is_missing: np.ndarray
    category_set: np.ndarray  # An index into `Forest.category_sets`, or `NONE`
    value: np.ndarray  # A leaf's score with the tree's weight applied, and 0 for a split

    @property
    def is_leaf(self) -> np.ndarray:
        """Whether each node is a leaf."""
        return self.left == NONE

    @property
    def is_categorical(self) -> np.ndarray:
        """Whether each node is a split by category."""
        return self.category_set != NONE

    @property
    def is_numeric(self) -> np.ndarray:
        """Whether each node is a split by threshold."""
        return ~self.is_leaf & ~self.is_categorical


@dataclass(frozen=True, eq=False)
class Forest:
    """A model's trees, as flat arrays.

    A tree's nodes lie together, level by level from its root. So a split comes before its children,
    and ``right`` is ``left + 1``.
    """

    nodes: Nodes
    tree_starts: np.ndarray  # Each tree's root, and then the number of nodes
    tree_outputs: np.ndarray  # The output that each tree adds to
    category_sets: list[np.ndarray]  # The codes that go left, in rising order
    base_scores: np.ndarray  # One for each output
    n_features: int
    reads_float32: bool  # XGBoost rounds its input to float32. LightGBM takes it as it is.
    truncates_negatives: bool  # LightGBM takes a value between -1 and 0 for category 0.

    @property
    def n_trees(self) -> int:
        """The number of trees, over all outputs."""
        return len(self.tree_outputs)

    @property
    def n_outputs(self) -> int:
        """The number of scores for each row."""
        return len(self.base_scores)

    @property
    def roots(self) -> np.ndarray:
        """The first node of each tree."""
        return self.tree_starts[:-1]

    @property
    def tree_of_node(self) -> np.ndarray:
        """The tree that each node belongs to."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.tree_starts))


def float32_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """Round thresholds down, so that ``x <= threshold`` stays as it was for every float32."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        next_lower = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest > thresholds, next_lower, nearest)


def levels(nodes: Nodes, roots: np.ndarray) -> list[np.ndarray]:
    """Return the nodes at each depth, from the roots down. Siblings are neighbours."""
    found = [roots]
    while True:
        level = found[-1]
        splits = level[nodes.left[level] != NONE]
        if len(splits) == 0:
            return found
        found.append(np.column_stack([nodes.left[splits], nodes.right[splits]]).ravel())


def arranged(forest: Forest) -> Forest:
    """Put the nodes in order, without any that were pruned. `check_forest` must have passed."""
    nodes = forest.nodes
    tree_starts = forest.tree_starts
    reached = np.concatenate(levels(nodes, forest.roots))
    tree = np.searchsorted(tree_starts, reached, side="right") - 1
    order = reached[np.argsort(tree, kind="stable")]
    new_number = np.full(len(nodes.left), NONE)
    new_number[order] = np.arange(len(order))

    kept = Nodes(*(field[order] for field in nodes))
    renumbered = kept._replace(
        left=np.where(kept.is_leaf, NONE, new_number[kept.left]),
        right=np.where(kept.is_leaf, NONE, new_number[kept.right]),
    )
    return replace(forest, nodes=renumbered, tree_starts=starts_of(np.bincount(tree)))


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Return where pieces of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
