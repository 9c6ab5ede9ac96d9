"""Find the leaves of a whole block of rows, by testing every split of a tree on all of them.

Picture the tree growing one split at a time, with its leaves numbered from the left. Each row
carries the number of its leaf. When leaf ``k`` is split, the rows in later leaves move up by one,
and so do those in leaf ``k`` that go right. That takes four instructions for a vector of rows, and
no branch depends on the data.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import load, store
from boostrank.forest.forest import Forest, levels, starts_of
from boostrank.forest.scoring.bins import Tests
from boostrank.forest.scoring.vectors import (
    BLOCK_ROWS,
    Bytes,
    load_bytes,
    look_up,
    repeated_byte,
    store_bytes,
)

MAX_LEAVES = 256
# Bytes are compared as signed, and there must be room for the number before the first leaf's. The
# 256th leaf's number wraps around, but only after the last comparison.
_FIRST_LEAF = -127

_STEP = np.dtype(
    [("column_start", "u4"), ("mask", "i1"), ("limit", "i1"), ("leaf", "i1")], align=True
)
_TREE = np.dtype(
    [("first_step", "u4"), ("first_leaf", "u4"), ("n_leaves", "u4"), ("has_categories", "u4")]
)


class Sweeps(NamedTuple):
    """The trees, laid out for `sweep`."""

    trees: np.ndarray  # Of `_TREE`
    steps: np.ndarray  # Of `_STEP`: a split, then all those on its left, then those on its right
    leaf_values: np.ndarray  # From left to right


def plan_sweeps(forest: Forest, tests: Tests) -> Sweeps:
    """Lay out every tree. Only those with up to `MAX_LEAVES` leaves can be swept."""
    nodes = forest.nodes
    n_leaves = (np.diff(forest.tree_starts) + 1) // 2
    trees = np.zeros(forest.n_trees, _TREE)
    trees["first_step"] = starts_of(n_leaves - 1)[:-1]
    trees["first_leaf"] = starts_of(n_leaves)[:-1]
    trees["n_leaves"] = n_leaves
    tree_of_node = forest.tree_of_node
    trees["has_categories"][tree_of_node[nodes.is_categorical]] = True

    leaf_in_tree = _leaves_on_the_left(forest)
    leaf_in_forest = trees["first_leaf"][tree_of_node] + leaf_in_tree
    leaf_values = np.zeros(n_leaves.sum(), nodes.value.dtype)
    leaf_values[leaf_in_forest[nodes.is_leaf]] = nodes.value[nodes.is_leaf]

    splits = np.flatnonzero(~nodes.is_leaf)
    splits = splits[np.argsort(leaf_in_forest[splits], kind="stable")]
    steps = np.zeros(len(splits), _STEP)
    steps["column_start"] = tests.column[splits] * BLOCK_ROWS
    steps["mask"] = tests.mask[splits]
    steps["limit"] = tests.limit[splits]
    steps["leaf"] = _FIRST_LEAF + leaf_in_tree[splits]
    return Sweeps(trees, steps, leaf_values)


def _leaves_on_the_left(forest: Forest) -> np.ndarray:
    """Return how many of its tree's leaves lie to the left of each node."""
    nodes = forest.nodes
    is_split = ~nodes.is_leaf
    splits_by_depth = [level[is_split[level]] for level in levels(nodes, forest.roots)]
    below = np.ones(len(is_split), np.int64)
    for splits in reversed(splits_by_depth):
        below[splits] = below[nodes.left[splits]] + below[nodes.right[splits]]
    on_the_left = np.zeros(len(is_split), np.int64)
    for splits in splits_by_depth:
        on_the_left[nodes.left[splits]] = on_the_left[splits]
        on_the_left[nodes.right[splits]] = on_the_left[splits] + below[nodes.left[splits]]
    return on_the_left


@inlined
def sweep(
    plan: Sweeps,
    number: int,
    columns: np.ndarray,
    n_rows: int,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one tree's values to the rows' sums."""
    tree = plan.trees[number]
    steps = plan.steps[tree["first_step"] :][: tree["n_leaves"] - 1]
    # With a constant flag, the loop for numeric trees compiles without the masks.
    if tree["has_categories"]:
        store_bytes(leaves, 0, _find_leaves(steps, columns, True))
    else:
        store_bytes(leaves, 0, _find_leaves(steps, columns, False))
    values = plan.leaf_values[tree["first_leaf"] :]
    for row in range(0, n_rows, WIDTH):
        store(sums, row, load(sums, row) + look_up(values, leaves, row))


@inlined
def _find_leaves(steps: np.ndarray, columns: np.ndarray, has_categories: bool) -> Bytes:
    leaf = repeated_byte(_FIRST_LEAF)
    for index in range(len(steps)):
        step = steps[index]
        column = load_bytes(columns, step["column_start"])
        if has_categories:
            column = column & step["mask"]
        goes_right = column > step["limit"]
        # For the split of leaf k, this is leaf > k in a row that goes left, and leaf >= k in one
        # that goes right. Counting a true comparison as 1 spares an instruction and any branch.
        moves_up = leaf > step["leaf"] - goes_right
        leaf = leaf + moves_up
    return leaf - _FIRST_LEAF
