"""Score dense rows with a LightGBM model, to the same bits, several times faster.

LightGBM walks one row at a time, and mispredicts a branch at most nodes. Here a block of rows
goes down each tree together, a level at a time, with no branch on the data.
"""

import re
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import kernel, part
from boostrank.core.runtime.threads import thread_pool

_BLOCK = 128
_VISITS_WORTH_THREADS = 500_000
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything up to this size as 0.
_BY_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_NODE = np.dtype(
    [
        ("threshold", "f4"),
        ("feature", "u4"),
        ("children", "u4", 2),
        ("missing_goes_right", "u4"),
        ("first_word", "u4"),  # A category split's bit set, in `Forest.words`.
        ("n_words", "u4"),
        ("unused", "u4"),  # Makes a node 32 bytes.
    ]
)


class Forest(NamedTuple):
    """Each tree's splits, then its leaves, which lead to themselves."""

    nodes: np.ndarray
    values: np.ndarray
    words: np.ndarray
    trees: np.ndarray  # Each one's root, depth, and whether it splits on categories.
    n_features: int
    n_outputs: int


def tree_fields(model: str) -> list[dict[str, np.ndarray]]:
    """Return the numbers in each tree of a model's text."""
    blocks = model.partition("end of trees")[0].split("\nTree=")[1:]
    wanted = "^(split_feature|threshold|decision_type|.*_child|leaf_value|cat_.*|is_linear)=(.*)"
    return [
        {name: np.array(text.split(), float) for name, text in re.findall(wanted, block, re.M)}
        for block in blocks
    ]


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return float32 thresholds that send every float32 the same way."""
    exact = np.minimum(
        np.where(thresholds == -_ZERO, -_ZERO * (1 + 1e-9), thresholds), np.finfo("f4").max
    )
    nearest = exact.astype(np.float32)
    return np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def read_forest(model: str) -> Forest | None:
    """Return a model's trees, or None if they are of a kind that is left to LightGBM."""
    nodes, values, words, trees = [], [], [0.0], []
    root = 0
    for tree in tree_fields(model):
        kinds, leaves = tree["decision_type"].astype(int), tree["leaf_value"]
        if tree["is_linear"].any() or (kinds & _ZERO_IS_MISSING).any():
            return None
        children = np.column_stack([tree["left_child"], tree["right_child"]]).astype(int)
        children = np.where(children < 0, len(kinds) + ~children, children)
        depths = np.zeros(len(kinds) + len(leaves), int)
        for node, (left, right) in enumerate(children.tolist()):
            depths[left] = depths[right] = depths[node] + 1
        table = np.zeros(len(depths), _NODE)
        table["children"] = root + np.arange(len(table))[:, None]
        splits, by_category = table[: len(kinds)], (kinds & _BY_CATEGORY) > 0
        splits["children"], splits["feature"] = root + children, tree["split_feature"]
        splits["threshold"] = round_down(tree["threshold"])
        learned = (kinds & _NAN_IS_MISSING) > 0  # Otherwise a missing value counts as 0.
        splits["missing_goes_right"] = np.where(
            learned, ~kinds & _DEFAULT_LEFT > 0, splits["threshold"] < 0
        )
        if by_category.any():
            sets, bounds = tree["threshold"][by_category].astype(int), tree["cat_boundaries"]
            splits["first_word"][by_category] = len(words) + bounds[sets]
            splits["n_words"][by_category] = np.diff(bounds)[sets]
            words += tree["cat_threshold"].tolist()
        nodes.append(table)
        values += [0.0] * len(kinds) + leaves.tolist()
        trees.append((root, depths.max(), by_category.any()))
        root += len(table)
    if not trees or "\naverage_output" in model:
        return None
    return Forest(
        nodes=np.concatenate(nodes),
        values=np.array(values),
        words=np.array(words).astype("u4"),
        trees=np.array(trees),
        n_features=header_number(model, "max_feature_idx") + 1,
        n_outputs=header_number(model, "num_tree_per_iteration"),
    )


def header_number(model: str, name: str) -> int:
    """Return a whole number from the top of a model's text."""
    return int(model.partition(f"\n{name}=")[2].partition("\n")[0])


def walk(forest: Forest, X: np.ndarray, n_threads: int) -> np.ndarray:
    """Return raw scores for a matrix, read as float32."""
    if X.ndim != 2 or X.shape[1] != forest.n_features:  # The kernel would read past a row's end.
        raise ValueError(
            f"The model takes a matrix with {forest.n_features} columns, but this one has shape "
            f"{X.shape}."
        )
    X = np.require(X, np.float32, "C")
    scores = np.zeros((len(X), forest.n_outputs))

    def score_rows(rows: np.ndarray, out: np.ndarray) -> None:
        places = np.empty(_BLOCK, "u4")
        _walk(forest.nodes, forest.values, forest.words, forest.trees, rows, out, places)

    if n_threads == 1 or len(X) * len(forest.trees) < _VISITS_WORTH_THREADS:
        score_rows(X, scores)
    else:
        n_shares = 4 * n_threads
        with thread_pool(n_threads) as pool:
            shares = np.array_split(X, n_shares), np.array_split(scores, n_shares)
            list(pool.map(score_rows, *shares))
    return scores[:, 0] if forest.n_outputs == 1 else scores


@kernel
def _walk(
    nodes: np.ndarray,
    values: np.ndarray,
    words: np.ndarray,
    trees: np.ndarray,
    X: np.ndarray,
    scores: np.ndarray,
    places: np.ndarray,
) -> None:
    for first in range(0, len(X), _BLOCK):
        rows, sums = X[first : first + _BLOCK], scores[first : first + _BLOCK]
        for tree in range(len(trees)):
            places[:] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                if trees[tree, 2]:
                    _descend(nodes, words, rows, places, True)
                else:
                    _descend(nodes, words, rows, places, False)
            output = tree % scores.shape[1]
            for row in range(len(rows)):
                sums[row, output] += values[places[row]]


@part
def _descend(
    nodes: np.ndarray, words: np.ndarray, rows: np.ndarray, places: np.ndarray, categories: bool
) -> None:
    for row in range(len(rows)):
        node = nodes[places[row]]
        value = rows[row, node["feature"]]
        right = np.uint64(value > node["threshold"]) | (
            np.uint64(np.isnan(value)) & node["missing_goes_right"]
        )
        if categories:
            code = np.uint64(np.int64(min(value, 2.0**31) if value > -1 else 2.0**31))
            inside = np.uint64(code >> np.uint64(5) < node["n_words"])
            word = words[(node["first_word"] + (code >> np.uint64(5))) * inside]
            outside_set = ~(word >> (code & np.uint64(31))) & np.uint64(1)
            is_set = np.uint64(node["n_words"] > 0)
            right = (outside_set & is_set) | (right & ~is_set)
        places[row] = node["children"][right]
