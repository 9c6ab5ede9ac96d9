"""Score dense rows with a forest, to the same bits as LightGBM, several times faster.

LightGBM walks one row at a time, and mispredicts a branch at most nodes. Here a block of rows
goes down each tree together, a level at a time, with no branch on the data.
"""

import math
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined, kernel
from boostrank.core.runtime.threads import map_on_threads

_ROWS_PER_BLOCK = 128
_VISITS_WORTH_THREADS = 500_000  # Rows times trees
_SHARES_PER_THREAD = 4
_BITS_PER_WORD = 32
_NO_CATEGORY = 2.0**31  # A code beyond every set of categories

# Indices are unsigned, which spares numba a test for negative ones.
NODE = np.dtype(
    [
        ("threshold", "f4"),  # Greater values go right.
        ("feature", "u4"),
        ("children", "u4", 2),  # Left and right. A leaf is both of its own children.
        ("missing_goes_right", "u4"),
        ("first_word", "u4"),  # Where a split's set starts in `Forest.category_words`
        ("n_words", "u4"),  # 0 for a numeric split
        ("padding", "u4"),  # Makes a node 32 bytes.
    ]
)
TREE = np.dtype([("root", "i8"), ("depth", "i8"), ("has_categories", "i8")])


class Forest(NamedTuple):
    """A model's trees, as flat arrays. With several outputs, the trees serve them in turn."""

    trees: np.ndarray  # Of `TREE`
    nodes: np.ndarray  # Of `NODE`: each tree's splits, then its leaves
    values: np.ndarray  # Each node's score, which is 0 for a split
    category_words: np.ndarray  # Bit sets of the categories that go left. Word 0 is an empty set.
    n_features: int
    n_outputs: int


def walk(forest: Forest, X: np.ndarray, n_threads: int) -> np.ndarray:
    """Return raw scores for a matrix, read as float32."""
    if X.ndim != 2 or X.shape[1] != forest.n_features:  # The kernel would read past a row's end.
        raise ValueError(
            f"The model takes a matrix with {forest.n_features} columns, but this one has shape "
            f"{X.shape}."
        )
    X = np.require(X, np.float32, "C")
    scores = np.zeros((len(X), forest.n_outputs))

    def score_rows(rows: slice) -> None:
        node_of_row = np.empty(_ROWS_PER_BLOCK, np.uint32)
        _add_leaf_values(
            forest.trees,
            forest.nodes,
            forest.values,
            forest.category_words,
            X[rows],
            scores[rows],
            node_of_row,
        )

    if n_threads == 1 or len(X) * len(forest.trees) < _VISITS_WORTH_THREADS:
        score_rows(slice(None))
    else:
        size = math.ceil(len(X) / (_SHARES_PER_THREAD * n_threads))
        shares = [slice(first, first + size) for first in range(0, len(X), size)]
        map_on_threads(score_rows, shares, n_threads)
    return scores[:, 0] if forest.n_outputs == 1 else scores


@kernel
def _add_leaf_values(
    trees: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    category_words: np.ndarray,
    X: np.ndarray,
    scores: np.ndarray,
    node_of_row: np.ndarray,
) -> None:
    """Add to each row's scores the value of its leaf in every tree."""
    n_outputs = scores.shape[1]
    for first in range(0, len(X), _ROWS_PER_BLOCK):
        block = X[first : first + _ROWS_PER_BLOCK]
        block_scores = scores[first : first + _ROWS_PER_BLOCK]
        for index in range(len(trees)):
            tree = trees[index]
            node_of_row[:] = tree["root"]
            for _ in range(tree["depth"]):
                # With a constant flag, the loop for numeric trees compiles without the categories.
                if tree["has_categories"]:
                    _descend(nodes, category_words, block, node_of_row, True)
                else:
                    _descend(nodes, category_words, block, node_of_row, False)
            output = index % n_outputs
            for row in range(len(block)):
                block_scores[row, output] += values[node_of_row[row]]


@inlined
def _descend(
    nodes: np.ndarray,
    category_words: np.ndarray,
    block: np.ndarray,
    node_of_row: np.ndarray,
    has_categories: bool,
) -> None:
    """Move each row down one level. ``&`` and ``|`` do not branch, as ``and`` and ``or`` would."""
    for row in range(len(block)):
        node = nodes[node_of_row[row]]
        value = block[row, node["feature"]]
        is_above = np.uint64(value > node["threshold"])
        is_missing = np.uint64(np.isnan(value))
        goes_right = is_above | (is_missing & node["missing_goes_right"])
        if has_categories:
            is_outside_set = np.uint64(1) - _category_bit(node, category_words, value)
            goes_right = is_outside_set if node["n_words"] > 0 else goes_right
        node_of_row[row] = node["children"][goes_right]


@inlined
def _category_bit(node: np.void, category_words: np.ndarray, value: float) -> np.uint64:
    """Return 1 if a value is in a node's set of categories. A missing or negative one is not."""
    code = min(value, _NO_CATEGORY) if value > -1 else _NO_CATEGORY
    category = np.uint64(np.int64(code))
    word = category // np.uint64(_BITS_PER_WORD)
    bit = category % np.uint64(_BITS_PER_WORD)
    empty_set = np.uint64(0)  # The first word has no bit set.
    index = node["first_word"] + word if word < node["n_words"] else empty_set
    bits = category_words[index]
    return (bits >> bit) & np.uint64(1)
