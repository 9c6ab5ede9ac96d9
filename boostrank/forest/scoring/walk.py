"""Find leaves by walking down from the root, for a few rows or for a very large tree.

One walk would wait for memory at every split, and mispredict most branches. So hundreds of walks,
each of one row through one tree, take their steps in turn, and no branch depends on the data.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import routine
from boostrank.core.runtime.scratch import Integers
from boostrank.forest.forest import Forest
from boostrank.forest.scoring.bins import Tests
from boostrank.forest.scoring.vectors import BLOCK_ROWS

MAX_WALKS = 256

# Indices are unsigned, which spares numba a test for negative ones.
_NODE = np.dtype(
    [
        ("column_start", "u4"),
        ("left", "u4"),  # The right child is the next node. A leaf is its own left child.
        ("mask", "i1"),
        ("limit", "i1"),
    ],
    align=True,
)


class Walks(NamedTuple):
    """The trees, laid out for `walk`."""

    roots: np.ndarray
    nodes: np.ndarray  # Of `_NODE`
    values: np.ndarray


class WalkScratch(NamedTuple):
    """The state of up to `MAX_WALKS` walks."""

    node: Integers
    row: Integers
    unfinished: Integers


def plan_walks(forest: Forest, tests: Tests) -> Walks:
    """Lay out every tree."""
    n_nodes = len(forest.nodes.left)
    nodes = np.zeros(n_nodes, _NODE)
    nodes["column_start"] = tests.column * BLOCK_ROWS
    nodes["left"] = np.where(forest.nodes.is_leaf, np.arange(n_nodes), forest.nodes.left)
    nodes["mask"] = tests.mask
    nodes["limit"] = tests.limit
    return Walks(forest.roots, nodes, forest.nodes.value)


@routine
def walk(
    plan: Walks,
    first_tree: int,
    sum_starts: np.ndarray,
    columns: np.ndarray,
    n_rows: int,
    walks: WalkScratch,
    sums: np.ndarray,
) -> None:
    """Add some trees' values to the rows' sums, which for each tree are at its ``sum_starts``."""
    n_trees = len(sum_starts)
    n_unfinished = 0
    for row in range(n_rows):
        for tree in range(n_trees):
            walks.node[n_unfinished] = plan.roots[np.uint32(first_tree + tree)]
            walks.row[n_unfinished] = row
            walks.unfinished[n_unfinished] = n_unfinished
            n_unfinished += 1

    while n_unfinished > 0:
        n_moved = 0
        for turn in range(n_unfinished):
            number = np.uint32(walks.unfinished[turn])
            here = np.uint32(walks.node[number])
            node = plan.nodes[here]
            byte = columns[node["column_start"] + np.uint32(walks.row[number])]
            goes_right = (byte & node["mask"]) > node["limit"]
            walks.node[number] = node["left"] + np.uint32(goes_right)
            # A walk that has ended is written too, and then overwritten by the next.
            walks.unfinished[np.uint32(n_moved)] = number
            n_moved += 0 if node["left"] == here else 1
        n_unfinished = n_moved

    for row in range(n_rows):
        leaves = walks.node[row * n_trees :]
        for tree in range(n_trees):
            sums[np.uint32(sum_starts[tree] + row)] += plan.values[np.uint32(leaves[tree])]
