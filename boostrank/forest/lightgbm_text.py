"""Read the trees in the text of a LightGBM model."""

import re

import numpy as np

from boostrank.forest.checks import are_within, check_forest, reading_fields, require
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
TREES_END = "\nend of trees"

# The bits of a split's ``decision_type``
_BY_CATEGORY = 1
DEFAULT_LEFT = 2
_ZERO_IS_MISSING = 4
NAN_IS_MISSING = 8

_FIELDS_OF_SPLITS = ("split_feature", "threshold", "decision_type", "left_child", "right_child")


def read_forest(text: str) -> Forest:
    """Return a model's trees, or raise `DamagedModelError` or else `UnsupportedModelError`."""
    _, trees = _sections(text)
    with reading_fields():
        _check_lengths(trees)
        nodes, tree_starts = _nodes(trees)
        n_outputs = int(header_field(text, "num_tree_per_iteration"))
        require(n_outputs > 0, "it has no outputs")
        forest = Forest(
            nodes=nodes,
            tree_starts=tree_starts,
            tree_outputs=np.arange(len(tree_starts) - 1) % n_outputs,
            category_sets=_category_sets(trees),
            base_scores=np.zeros(n_outputs),  # LightGBM keeps its start in the first tree's leaves.
            n_features=int(header_field(text, "max_feature_idx")) + 1,
            reads_float32=False,
            truncates_negatives=True,
        )
        check_forest(forest)
        if _numbers(trees, "is_linear", int).any():
            _check_formulas(trees, forest.n_features)
            raise UnsupportedModelError(
                "The model was trained with linear_tree, so its leaves hold formulas and not "
                "numbers."
            )
    return arranged(forest)


def header_field(text: str, field: str) -> str:
    """Return the value of a line above the trees, or "" if there is no such line."""
    header, _, _ = text.partition(TREE_START)
    values = _lines(header, field)
    require(len(values) <= 1, f"it gives {field} more than once")
    return values[0] if values else ""


def read_splits(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Return every split's feature and threshold as they are written, of linear trees too."""
    _, trees = _sections(text)
    return _numbers(trees, "split_feature", int), _numbers(trees, "threshold", float)


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return finite float32 thresholds that send every finite float32 as LightGBM's do."""
    return np.minimum(float32_thresholds(_clear_of_zero(thresholds)), np.finfo(np.float32).max)


def _sections(text: str) -> tuple[str, str]:
    """Return the header, and the text of all the trees."""
    before_end, _, _ = text.partition(TREES_END)
    header, _, trees = before_end.partition(TREE_START)
    return header, trees


def _lines(text: str, field: str) -> list[str]:
    return re.findall(f"\n{field}=(.*)", text)


def _numbers(text: str, field: str, dtype: type) -> np.ndarray:
    """Return the numbers on all the lines that read ``field=1 2 3``, end to end."""
    return np.array(" ".join(_lines(text, field)).split(), dtype)


def _lengths(text: str, field: str) -> list[int]:
    """Return how many numbers each of a field's lines has."""
    return [len(line.split()) for line in _lines(text, field)]


def _check_lengths(trees: str) -> None:
    """Raise unless each tree lists all its nodes. Otherwise it would be given another tree's."""
    n_leaves = _numbers(trees, "num_leaves", int)
    n_trees = trees.count(TREE_START) + 1 if trees else 0
    require(len(n_leaves) == n_trees, "not every tree gives num_leaves once")
    for field in (*_FIELDS_OF_SPLITS, "leaf_value"):
        expected = n_leaves if field == "leaf_value" else n_leaves - 1
        require(_lengths(trees, field) == expected.tolist(), f"a tree's {field} has the wrong size")
    n_sets = _numbers(trees, "num_cat", int)
    require(len(n_sets) == n_trees and (n_sets >= 0).all(), "not every tree gives num_cat once")
    n_boundaries = n_sets[n_sets > 0] + 1
    require(_lengths(trees, "cat_boundaries") == n_boundaries.tolist(), "a tree's sets are uneven")


def _check_formulas(trees: str, n_features: int) -> None:
    """Raise unless linear leaves read only the model's features, since LightGBM does not check."""
    features = _numbers(trees, "leaf_features", int)
    require(are_within(features, 0, n_features), "a leaf reads a feature that the model lacks")
    n_terms = [np.array(line.split(), int) for line in _lines(trees, "num_features")]
    totals = [of_tree.sum() for of_tree in n_terms]
    require(
        all((of_tree >= 0).all() for of_tree in n_terms)
        and _lengths(trees, "leaf_features") == _lengths(trees, "leaf_coeff") == totals,
        "a leaf's formula has the wrong size",
    )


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
        is_in_tree = are_within(child, -n_leaves[tree_of_split], n_splits[tree_of_split])
        require(is_in_tree, "a split leads out of its tree")
        return np.where(child < 0, first_leaf + ~child, root + child)

    written = _numbers(trees, "threshold", float)
    kind = _numbers(trees, "decision_type", int)
    by_category = (kind & _BY_CATEGORY) != 0
    threshold = np.where(by_category, 0.0, _clear_of_zero(written))
    # A split that has learned no way for missing values treats them as 0.
    has_default = (kind & (_ZERO_IS_MISSING | NAN_IS_MISSING)) != 0
    missing_left = np.where(has_default, (kind & DEFAULT_LEFT) != 0, threshold >= 0)
    zero_is_missing = (kind & _ZERO_IS_MISSING) != 0
    # A split by category has the number of its set, within its tree, in place of a threshold.
    n_sets = _numbers(trees, "num_cat", int)
    has_own_set = are_within(written[by_category], 0, n_sets[tree_of_split[by_category]])
    require(has_own_set, "a split lacks its set of categories")
    first_set = starts_of(n_sets)[tree_of_split]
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
        is_in_order = first_bits[0] == 0 and (np.diff(first_bits) >= 0).all()
        require(is_in_order and first_bits[-1] == len(bits), "a tree's sets are uneven")
        sets += map(np.flatnonzero, np.split(bits, first_bits[1:-1]))
    return sets
