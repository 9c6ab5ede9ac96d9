"""Read the trees in the text of a LightGBM model."""

import re

import numpy as np

from boostrank.forest.forest import (
    NONE,
    ZERO,
    Forest,
    Nodes,
    UnsupportedModelError,
    arranged,
    float32_thresholds,
    starts_of,
)

TREE_START = "\nTree="

# The bits of a split's ``decision_type``
_BY_CATEGORY = 1
_DEFAULT_LEFT = 2
_ZERO_IS_MISSING = 4
_NAN_IS_MISSING = 8


def read_forest(text: str) -> Forest:
    """Return a model's trees, or raise `UnsupportedModelError`."""
    header, trees = _sections(text)
    if _numbers(trees, "is_linear", int).any():
        raise UnsupportedModelError(
            "The model was trained with linear_tree, so its leaves hold formulas and not numbers."
        )
    nodes, tree_starts = arranged(*_nodes(trees))
    n_trees = len(tree_starts) - 1
    (n_outputs,) = _numbers(header, "num_tree_per_iteration", int).tolist()
    (last_feature,) = _numbers(header, "max_feature_idx", int).tolist()
    is_random_forest = "average_output" in header.splitlines()
    return Forest(
        nodes=nodes,
        tree_starts=tree_starts,
        tree_outputs=np.arange(n_trees) % n_outputs,
        category_sets=_category_sets(trees),
        base_scores=np.zeros(n_outputs),  # LightGBM keeps its start in the first tree's leaves.
        n_features=last_feature + 1,
        reads_float32=False,
        truncates_negatives=True,
        averaged_over=max(n_trees // n_outputs, 1) if is_random_forest else 1,
    )


def read_splits(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Return every split's feature and threshold as they are written, of linear trees too."""
    _, trees = _sections(text)
    return _numbers(trees, "split_feature", int), _numbers(trees, "threshold", float)


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return finite float32 thresholds that send every finite float32 as LightGBM's do."""
    return np.minimum(float32_thresholds(_clear_of_zero(thresholds)), np.finfo(np.float32).max)


def _sections(text: str) -> tuple[str, str]:
    """Return the header, and the text of all the trees."""
    before_end, _, _ = text.partition("end of trees")
    header, _, trees = before_end.partition(TREE_START)
    return header, trees


def _lines(text: str, field: str) -> list[str]:
    return re.findall(f"\n{field}=(.*)", text)


def _numbers(text: str, field: str, dtype: type) -> np.ndarray:
    """Return the numbers on all the lines that read ``field=1 2 3``, end to end."""
    return np.array(" ".join(_lines(text, field)).split(), dtype)


def _nodes(trees: str) -> tuple[Nodes, np.ndarray]:
    """Return each tree's splits and then its leaves, and where each tree starts."""
    n_leaves = _numbers(trees, "num_leaves", int)
    n_splits = n_leaves - 1
    tree_starts = starts_of(n_splits + n_leaves)
    tree_of_split = np.repeat(np.arange(len(n_splits)), n_splits)
    root = tree_starts[tree_of_split]
    first_leaf = root + n_splits[tree_of_split]
    is_split = np.repeat(
        np.tile([True, False], len(n_leaves)), np.column_stack([n_splits, n_leaves]).ravel()
    )

    def spread(of_splits: np.ndarray, of_leaves: float) -> np.ndarray:
        field = np.full(len(is_split), of_leaves, of_splits.dtype)
        field[is_split] = of_splits
        return field

    def children(field: str) -> np.ndarray:
        child = _numbers(trees, field, int)  # A split's number, or ``~leaf`` for a leaf
        return np.where(child < 0, first_leaf + ~child, root + child)

    written = _numbers(trees, "threshold", float)
    kind = _numbers(trees, "decision_type", int)
    by_category = (kind & _BY_CATEGORY) != 0
    threshold = np.where(by_category, 0.0, _clear_of_zero(written))
    # A split that has learned no way for missing values treats them as 0.
    has_default = (kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING)) != 0
    missing_left = np.where(has_default, (kind & _DEFAULT_LEFT) != 0, threshold >= 0)
    zero_is_missing = (kind & _ZERO_IS_MISSING) != 0
    # A split by category has the number of its set, within its tree, in place of a threshold.
    first_set = starts_of(_numbers(trees, "num_cat", int))[tree_of_split]
    category_set = np.where(by_category, first_set + written, NONE).astype(int)
    value = np.zeros(len(is_split))
    value[~is_split] = _numbers(trees, "leaf_value", float)
    nodes = Nodes(
        left=spread(children("left_child"), NONE),
        right=spread(children("right_child"), NONE),
        feature=spread(_numbers(trees, "split_feature", int), NONE),
        threshold=spread(threshold, 0.0),
        missing_left=spread(missing_left & ~by_category, False),
        zero_is_missing=spread(zero_is_missing & ~by_category, False),
        category_set=spread(category_set, NONE),
        value=value,
    )
    return nodes, tree_starts


def _clear_of_zero(thresholds: np.ndarray) -> np.ndarray:
    """Move thresholds out from among the values that LightGBM reads as 0."""
    is_among_zeros = np.abs(thresholds) <= ZERO
    moved = np.where(thresholds < 0, np.nextafter(-ZERO, -np.inf), ZERO)
    return np.where(is_among_zeros, moved, thresholds)


def _category_sets(trees: str) -> list[np.ndarray]:
    """Return the codes in each set. LightGBM writes a set as words of 32 bits."""
    sets: list[np.ndarray] = []
    lines = zip(_lines(trees, "cat_boundaries"), _lines(trees, "cat_threshold"), strict=True)
    for boundaries, words in lines:
        packed = np.array(words.split(), "<u4").view(np.uint8)
        bits = np.unpackbits(packed, bitorder="little")
        first_bits = 32 * np.array(boundaries.split(), int)
        sets += map(np.flatnonzero, np.split(bits, first_bits[1:-1]))
    return sets
