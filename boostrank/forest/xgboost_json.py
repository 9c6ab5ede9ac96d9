"""Read the trees in an XGBoost model, saved as JSON or as UBJSON."""

import json

import numpy as np

from boostrank.forest import ubjson
from boostrank.forest.checks import are_within, check_forest, reading_fields, require
from boostrank.forest.forest import (
    NONE,
    Forest,
    Nodes,
    UnsupportedModelError,
    arranged,
    starts_of,
)
from boostrank.forest.typing import JsonObject

NO_CHILD = -1
_BY_CATEGORY = 1
_N_CODES = 2**24  # XGBoost takes no higher category, since float32 could not tell it from the next.
_FIELDS_OF_NODES = (
    "default_left",
    "left_children",
    "parents",
    "right_children",
    "split_conditions",
    "split_indices",
    "split_type",
)


def read_document(content: bytes) -> JsonObject:
    """Parse a model file of either format."""
    is_json = content[1:].lstrip().startswith(b'"')  # In UBJSON, a name starts with its length.
    return json.loads(content) if is_json else ubjson.loads(content)


@reading_fields()
def read_forest(document: JsonObject, base_scores: np.ndarray) -> Forest:
    """Return a model's trees, or raise `UnsupportedModelError` or `DamagedModelError`.

    ``base_scores`` are the raw scores before the first tree, which the file does not give.
    """
    model = tree_model(document)
    trees = model["trees"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise UnsupportedModelError(
            'The model was trained with multi_strategy="multi_output_tree", so its leaves hold '
            "vectors and not numbers."
        )
    for number, tree in enumerate(trees):
        _check_tree(tree, number)
    sizes = np.array([len(tree["left_children"]) for tree in trees], int)
    tree_outputs = np.array(model["tree_info"], int)
    base_scores = base_scores.astype(np.float32)
    nodes = _nodes(trees, sizes)

    weights = tree_weights(document)
    if len(weights) > 0:
        require(len(weights) == len(trees), "not every tree has one weight")
        value = nodes.value
        if "gbtree" in document["learner"]["gradient_booster"]:
            # Releases with a separate dart booster score a tree with the base score, and then take
            # that off again, which rounds the leaf's value.
            base_score = np.repeat(base_scores[tree_outputs], sizes)
            value = (value + base_score) - base_score
        nodes = nodes._replace(value=value * np.repeat(weights, sizes))

    forest = Forest(
        nodes=nodes,
        tree_starts=starts_of(sizes),
        tree_outputs=tree_outputs,
        category_sets=[codes for tree in trees for codes in _category_sets(tree)],
        base_scores=base_scores,
        n_features=int(document["learner"]["learner_model_param"]["num_feature"]),
        reads_float32=True,
        truncates_negatives=False,
    )
    check_forest(forest)
    return arranged(forest)


def tree_model(document: JsonObject) -> JsonObject:
    """Return the part of a model that has ``trees``, and their outputs in ``tree_info``."""
    booster = document["learner"]["gradient_booster"]
    if booster["name"] == "gblinear":
        raise UnsupportedModelError('The model was trained with booster="gblinear", not as trees.')
    return booster.get("gbtree", booster)["model"]  # Dart wraps a plain booster.


def tree_weights(document: JsonObject) -> np.ndarray:
    """Return the factor on each tree's values under dart. Other models have none."""
    booster = document["learner"]["gradient_booster"]
    weights = booster.get("weight_drop", tree_model(document).get("weight_drop", []))
    return np.array(weights, np.float32)


def _check_tree(tree: JsonObject, number: int) -> None:
    """Raise unless a tree's lists agree. XGBoost itself follows the id and the parents blindly."""
    require(tree["id"] == number, "its trees are not numbered in order")
    n_nodes = int(tree["tree_param"]["num_nodes"])
    for field in _FIELDS_OF_NODES:
        require(len(tree[field]) == n_nodes, f"a tree's {field} has the wrong size")
    require(are_within(np.asarray(tree["parents"][1:]), 0, n_nodes), "a node has no parent")
    is_leaf = np.asarray(tree["left_children"]) == NO_CHILD
    require((np.asarray(tree["right_children"])[is_leaf] <= 0).all(), "a split has only one child")

    with_set = np.flatnonzero(np.asarray(tree["split_type"]) == _BY_CATEGORY)
    if len(with_set) == 0 and len(tree["categories_segments"]) == 0:
        return
    sizes = np.asarray(tree["categories_sizes"], int)
    starts = np.append(tree["categories_segments"], len(tree["categories"]))
    require(
        np.array_equal(tree["categories_nodes"], with_set)
        and len(sizes) == len(with_set)
        and (sizes >= 0).all()
        and np.array_equal(starts, starts_of(sizes)),
        "a tree's sets are uneven",
    )
    require(are_within(np.asarray(tree["categories"]), 0, _N_CODES), "a category is out of range")


def _nodes(trees: list[JsonObject], sizes: np.ndarray) -> Nodes:
    def joined(field: str, dtype: type) -> np.ndarray:
        pieces = [tree[field] for tree in trees]
        return np.concatenate(pieces).astype(dtype) if pieces else np.zeros(0, dtype)

    root = np.repeat(starts_of(sizes)[:-1], sizes)
    yes = joined("left_children", int)
    no = joined("right_children", int)
    is_leaf = yes == NO_CHILD
    condition = joined("split_conditions", np.float32)  # A split's threshold, or a leaf's value

    # XGBoost sends a row left if x < condition, which for float32 is x <= the number before it.
    with np.errstate(over="ignore"):
        threshold = np.nextafter(condition, np.float32(-np.inf)).astype(np.float64)
    # No number comes before -inf, and XGBoost sends a set's categories right. Such splits are
    # mirrored.
    is_never_met = condition == -np.inf
    threshold[is_never_met] = np.inf
    has_set = joined("split_type", int) == _BY_CATEGORY
    is_mirrored = is_never_met | has_set
    missing_left = joined("default_left", bool) != is_mirrored
    return Nodes(
        left=np.where(is_leaf, NONE, root + np.where(is_mirrored, no, yes)),
        right=np.where(is_leaf, NONE, root + np.where(is_mirrored, yes, no)),
        feature=np.where(is_leaf, NONE, joined("split_indices", int)),
        threshold=np.where(is_leaf | has_set, 0.0, threshold),
        missing_left=missing_left & ~is_leaf,
        zero_is_missing=np.zeros(len(is_leaf), bool),
        category_set=np.where(has_set & ~is_leaf, np.cumsum(has_set) - 1, NONE),
        value=np.where(is_leaf, condition, np.float32(0)),
    )


def _category_sets(tree: JsonObject) -> list[np.ndarray]:
    """Return a tree's sets of categories, in the order of their nodes."""
    segments = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    return [np.array(tree["categories"][start : start + size], int) for start, size in segments]
