"""Read the trees in an XGBoost model, saved as JSON or as UBJSON."""

import json
from typing import Any, TypeAlias

import numpy as np

from boostrank.forest import ubjson
from boostrank.forest.forest import (
    NONE,
    Forest,
    Nodes,
    UnsupportedModelError,
    arranged,
    starts_of,
)

JsonObject: TypeAlias = dict[str, Any]

_NO_CHILD = -1
_BY_CATEGORY = 1
_TREE_OF_ZERO = {
    "base_weights": [0.0],
    "categories": [],
    "categories_nodes": [],
    "categories_segments": [],
    "categories_sizes": [],
    "default_left": [0],
    "id": 0,
    "left_children": [_NO_CHILD],
    "loss_changes": [0.0],
    "parents": [2**31 - 1],
    "right_children": [_NO_CHILD],
    "split_conditions": [0.0],
    "split_indices": [0],
    "split_type": [0],
    "sum_hessian": [0.0],
    "tree_param": {"num_feature": "1", "num_nodes": "1", "size_leaf_vector": "1"},
}


def read_document(content: bytes) -> JsonObject:
    """Parse a model file of either format."""
    is_json = content[1:].lstrip().startswith(b'"')  # In UBJSON, a name starts with its length.
    return json.loads(content) if is_json else ubjson.loads(content)


def read_forest(document: JsonObject, base_scores: np.ndarray) -> Forest:
    """Return a model's trees, or raise `UnsupportedModelError`.

    ``base_scores`` are the raw scores before the first tree. The file has them only on the scale
    of its objective's predictions, so XGBoost is asked for those of `base_score_model`.
    """
    model = tree_model(document)
    trees = model["trees"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise UnsupportedModelError(
            'The model was trained with multi_strategy="multi_output_tree", so its leaves hold '
            "vectors and not numbers."
        )
    sizes = np.array([len(tree["left_children"]) for tree in trees], int)
    tree_outputs = np.array(model["tree_info"], int)
    base_scores = base_scores.astype(np.float32)
    nodes = _nodes(trees, sizes)

    weights = tree_weights(document)
    if len(weights) > 0:
        value = nodes.value
        if "gbtree" in document["learner"]["gradient_booster"]:
            # Releases with a separate dart booster score a tree with the base score, and then take
            # that off again, which rounds the leaf's value.
            base_score = np.repeat(base_scores[tree_outputs], sizes)
            value = (value + base_score) - base_score
        nodes = nodes._replace(value=value * np.repeat(weights, sizes))

    nodes, tree_starts = arranged(nodes, starts_of(sizes))
    return Forest(
        nodes=nodes,
        tree_starts=tree_starts,
        tree_outputs=tree_outputs,
        category_sets=[codes for tree in trees for codes in _category_sets(tree)],
        base_scores=base_scores,
        n_features=int(document["learner"]["learner_model_param"]["num_feature"]),
        reads_float32=True,
        truncates_negatives=False,
    )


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


def base_score_model(document: JsonObject) -> bytes:
    """Return the file of a model of one feature that predicts this model's base scores."""
    learner = document["learner"]
    # With no tree at all, XGBoost would leave the base score on the scale of its predictions.
    one_tree = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": "1"},
        "iteration_indptr": [0, 1],
        "tree_info": [0],
        "trees": [_TREE_OF_ZERO],
    }
    bare_learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": one_tree},
        "learner_model_param": learner["learner_model_param"] | {"num_feature": "1"},
        "objective": learner["objective"],
    }
    bare = {"learner": bare_learner, "version": document["version"]}
    return json.dumps(bare, default=np.ndarray.tolist).encode()


def _nodes(trees: list[JsonObject], sizes: np.ndarray) -> Nodes:
    def joined(field: str, dtype: type) -> np.ndarray:
        pieces = [tree[field] for tree in trees]
        return np.concatenate(pieces).astype(dtype) if pieces else np.zeros(0, dtype)

    root = np.repeat(starts_of(sizes)[:-1], sizes)
    yes = joined("left_children", int)
    no = joined("right_children", int)
    is_leaf = yes == _NO_CHILD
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
