"""Find leaves by walking down from the root, for a few rows or for a very large tree.

One walk alone would wait for memory at every split, and mispredict most branches. So several walks,
each of one row through one tree, take their steps in turn until all have reached a leaf.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined, routine
from boostrank.core.runtime.scratch import Integers
from boostrank.forest.forest import Forest
from boostrank.forest.scoring.bins import Tests
from boostrank.forest.scoring.vectors import BLOCK_ROWS

_WALKS_TOGETHER = 8  # As many as the registers hold
MAX_WALKS = 32 * _WALKS_TOGETHER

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
    n_walks = 0
    for row in range(n_rows):
        for tree in range(len(sum_starts)):
            walks.node[np.uint32(n_walks)] = plan.roots[np.uint32(first_tree + tree)]
            walks.row[np.uint32(n_walks)] = row
            n_walks += 1
    while n_walks % _WALKS_TOGETHER != 0:  # Copies of the first walk fill up the last group.
        walks.node[n_walks] = walks.node[0]
        walks.row[n_walks] = 0
        n_walks += 1

    for first in range(0, n_walks, _WALKS_TOGETHER):
        _walk_to_leaves(plan.nodes, columns, walks.node[first:], walks.row[first:])

    for row in range(n_rows):
        leaves = walks.node[row * len(sum_starts) :]
        for tree in range(len(sum_starts)):
            sums[np.uint32(sum_starts[tree] + row)] += plan.values[np.uint32(leaves[tree])]


@inlined
def _walk_to_leaves(
    nodes: np.ndarray, columns: np.ndarray, node_of_walk: np.ndarray, row_of_walk: np.ndarray
) -> None:
    # A child's number is higher than its parent's, so the total rises until no walk moves.
    total = 0
    earlier_total = -1
    while total != earlier_total:
        earlier_total = total
        total = 0
        for turn in range(_WALKS_TOGETHER):
            node = nodes[np.uint32(node_of_walk[turn])]
            byte = columns[np.uint32(node["column_start"] + np.uint32(row_of_walk[turn]))]
            goes_right = np.int8(byte & node["mask"]) > node["limit"]
            child = np.uint32(node["left"] + np.uint32(goes_right))
            node_of_walk[turn] = child
            total += int(child)
