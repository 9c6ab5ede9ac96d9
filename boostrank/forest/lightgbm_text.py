"""Read the trees in the text of a LightGBM model."""

import re
from typing import NamedTuple

import numpy as np

from boostrank.forest.tree_walk import NODE, TREE, Forest

TREE_START = "\nTree="

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything up to this size as 0.

# The bits of a split's ``decision_type``
_BY_CATEGORY = 1
_DEFAULT_LEFT = 2
_ZERO_IS_MISSING = 4
_NAN_IS_MISSING = 8


class Tree(NamedTuple):
    """One tree, under LightGBM's own names. Splits are numbered from 0, and so are leaves."""

    split_feature: np.ndarray
    threshold: np.ndarray  # For a split by category, the number of its set
    decision_type: np.ndarray
    left_child: np.ndarray  # A split's number, or ``~leaf`` for a leaf
    right_child: np.ndarray
    leaf_value: np.ndarray
    cat_boundaries: np.ndarray  # Where each set starts in ``cat_threshold``, and the last one ends
    cat_threshold: np.ndarray  # The sets of categories, as words of 32 bits
    is_linear: bool

    @property
    def n_splits(self) -> int:
        return len(self.split_feature)

    def splits_with(self, bit: int) -> np.ndarray:
        """Return whether each split has a bit of ``decision_type`` set."""
        return (self.decision_type & bit) != 0


def read_trees(text: str) -> list[Tree]:
    """Return a model's trees as LightGBM wrote them."""
    before_end, _, _ = text.partition("end of trees")
    _header, *sections = before_end.split(TREE_START)
    return [_read_tree(section) for section in sections]


def read_forest(text: str) -> Forest | None:
    """Return a model's trees ready to walk, or None if only LightGBM can score them."""
    trees = read_trees(text)
    is_random_forest = "\naverage_output" in text
    if not trees or is_random_forest or not all(map(_can_be_walked, trees)):
        return None
    summaries = []
    nodes = []
    values = []
    category_words = [0]
    root = 0
    for tree in trees:
        children = _children(tree)
        summaries.append((root, _depth(children), tree.splits_with(_BY_CATEGORY).any()))
        nodes.append(_nodes(tree, children, root, first_word=len(category_words)))
        values += [np.zeros(tree.n_splits), tree.leaf_value]
        category_words += tree.cat_threshold.tolist()
        root += tree.n_splits + len(tree.leaf_value)
    return Forest(
        trees=np.array(summaries, TREE),
        nodes=np.concatenate(nodes),
        values=np.concatenate(values),
        category_words=np.array(category_words, np.uint32),
        n_features=_header_number(text, "max_feature_idx") + 1,
        n_outputs=_header_number(text, "num_tree_per_iteration"),
    )


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return float32 thresholds that send every float32 the same way as LightGBM's do."""
    # LightGBM reads a value of -_ZERO as 0, which lies above a threshold of -_ZERO.
    exact = np.where(thresholds == -_ZERO, np.nextafter(-_ZERO, -np.inf), thresholds)
    exact = np.minimum(exact, np.finfo(np.float32).max)
    nearest = exact.astype(np.float32)
    next_lower = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest > exact, next_lower, nearest)


def _read_tree(section: str) -> Tree:
    fields = dict(re.findall(r"^(\w+)=(.*)", section, re.MULTILINE))

    def numbers(name: str, dtype: type) -> np.ndarray:
        return np.array(fields.get(name, "").split(), dtype)

    return Tree(
        split_feature=numbers("split_feature", np.int64),
        threshold=numbers("threshold", np.float64),
        decision_type=numbers("decision_type", np.int64),
        left_child=numbers("left_child", np.int64),
        right_child=numbers("right_child", np.int64),
        leaf_value=numbers("leaf_value", np.float64),
        cat_boundaries=numbers("cat_boundaries", np.int64),
        cat_threshold=numbers("cat_threshold", np.int64),
        is_linear=fields["is_linear"] == "1",
    )


def _header_number(text: str, name: str) -> int:
    _, _, after_name = text.partition(f"\n{name}=")
    number, _, _ = after_name.partition("\n")
    return int(number)


def _can_be_walked(tree: Tree) -> bool:
    return not tree.is_linear and not tree.splits_with(_ZERO_IS_MISSING).any()


def _children(tree: Tree) -> np.ndarray:
    """Return each split's two children, with the leaves numbered after the splits."""
    children = np.column_stack([tree.left_child, tree.right_child])
    return np.where(children < 0, tree.n_splits + ~children, children)


def _depth(children: np.ndarray) -> int:
    """Return the most splits on the way to a leaf. A split always comes before its children."""
    depths = {0: 0}
    for split, (left, right) in enumerate(children.tolist()):
        depths[left] = depths[right] = depths[split] + 1
    return max(depths.values())


def _nodes(tree: Tree, children: np.ndarray, root: int, first_word: int) -> np.ndarray:
    """Return a tree's nodes, given where they and its sets of categories start in the forest."""
    n_nodes = tree.n_splits + len(tree.leaf_value)
    nodes = np.zeros(n_nodes, NODE)

    leaves = nodes[tree.n_splits :]
    leaves["children"] = root + np.arange(tree.n_splits, n_nodes)[:, None]

    splits = nodes[: tree.n_splits]
    splits["children"] = root + children
    splits["feature"] = tree.split_feature
    splits["threshold"] = round_down(tree.threshold)
    # A split that has learned no way for missing values treats them as 0.
    default_is_right = ~tree.splits_with(_DEFAULT_LEFT)
    zero_goes_right = splits["threshold"] < 0
    splits["missing_goes_right"] = np.where(
        tree.splits_with(_NAN_IS_MISSING), default_is_right, zero_goes_right
    )

    by_category = tree.splits_with(_BY_CATEGORY)
    if by_category.any():
        sets = tree.threshold[by_category].astype(int)
        splits["first_word"][by_category] = first_word + tree.cat_boundaries[sets]
        splits["n_words"][by_category] = np.diff(tree.cat_boundaries)[sets]
    return nodes
