"""Read and edit XGBoost's saved models, for what its API does not offer."""

import json
import re
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from boostrank.forest.typing import JsonObject
from boostrank.forest.xgboost_json import NO_CHILD, tree_model, tree_weights

_NUMERIC_SPLIT = 0
_INT64 = 15  # The type of a stored list of categories
# The same number, once or repeated, in brackets
_EQUAL_VALUES = rb"\[(?P<number>[-+.\deE]+)(?:,(?P=number))*\]"
_JSON_BASE_SCORE = re.compile(rb'"base_score":"' + _EQUAL_VALUES)
# In UBJSON, a string starts with "SL" and its length in eight bytes.
_UBJSON_BASE_SCORE = re.compile(rb"base_scoreSL.{8}" + _EQUAL_VALUES, re.DOTALL)


def with_plain_base_score(content: bytes) -> bytes:
    """Spell ``base_score`` as one number, which every release reads.

    From 3.1 XGBoost writes a list. Earlier releases fail to parse it, and silently use 0.5.
    """

    def in_ubjson(match: re.Match[bytes]) -> bytes:
        number = match["number"]
        return b"base_scoreSL" + struct.pack(">q", len(number)) + number

    content = _JSON_BASE_SCORE.sub(rb'"base_score":"\g<number>', content)
    return _UBJSON_BASE_SCORE.sub(in_ubjson, content)


def numeric_splits(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the feature and the threshold of each numeric split in a JSON model."""
    features: list[int] = []
    thresholds: list[float] = []
    for tree in tree_model(json.loads(content))["trees"]:
        for node, child in enumerate(tree["left_children"]):
            if child != NO_CHILD and tree["split_type"][node] == _NUMERIC_SPLIT:
                features.append(tree["split_indices"][node])
                thresholds.append(tree["split_conditions"][node])
    return np.array(features, int), np.array(thresholds, float)


def with_shifted_leaves(content: bytes, shifts: np.ndarray) -> bytes:
    """Return a JSON model with a constant added to each output, in that output's first tree."""
    model = json.loads(content)
    forest = tree_model(model)
    first_tree = forest["trees"][0]
    if int(first_tree["tree_param"]["size_leaf_vector"]) > 1:  # One tree scores every output.
        _shift_vector_leaves(first_tree, shifts / _tree_weight(model, 0))
    else:
        for output, shift in enumerate(shifts):
            index = forest["tree_info"].index(output)
            _shift_leaves(forest["trees"][index], shift / _tree_weight(model, index))
    return json.dumps(model).encode()


def with_weights_in_leaves(content: bytes) -> bytes:
    """Return a JSON model of dart as one of plain trees with the same scores."""
    model = json.loads(content)
    forest = tree_model(model)
    for tree, weight in zip(forest["trees"], tree_weights(model), strict=True):
        values = np.array(tree["split_conditions"], np.float32)
        values[np.array(tree["left_children"]) == NO_CHILD] *= weight
        tree["split_conditions"] = values.tolist()
    forest.pop("weight_drop", None)
    model["learner"]["gradient_booster"] = {"name": "gbtree", "model": forest}
    return json.dumps(model).encode()


def with_categories(content: bytes, lists: Mapping[int, Sequence[str | int]]) -> bytes:
    """Return a JSON model that stores its features' categories, as XGBoost does from 3.1."""
    model = json.loads(content)
    encodings = []
    segments = [0]
    orders = []
    for feature in range(int(model["learner"]["learner_model_param"]["num_feature"])):
        categories = lists.get(feature, [])
        encodings.append(_stored_list(categories))
        segments.append(segments[-1] + len(categories))
        orders += sorted(range(len(categories)), key=categories.__getitem__)
    tree_model(model)["cats"] = {
        "enc": encodings,
        "feature_segments": segments,
        "sorted_idx": orders,
    }
    return json.dumps(model).encode()


def _stored_list(categories: Sequence[str | int]) -> JsonObject:
    if not categories:
        return {"offsets": [], "values": []}
    if isinstance(categories[0], int):
        return {"type": _INT64, "values": list(categories)}
    words = [str(word).encode() for word in categories]
    return {"offsets": [0, *accumulate(map(len, words))], "values": list(b"".join(words))}


def _shift_leaves(tree: JsonObject, shift: float) -> None:
    # A leaf keeps its value where a split keeps its threshold.
    values = np.array(tree["split_conditions"], float)
    is_leaf = np.array(tree["left_children"]) == NO_CHILD
    values[is_leaf] += shift
    tree["split_conditions"] = values.tolist()


def _shift_vector_leaves(tree: JsonObject, shifts: np.ndarray) -> None:
    for name in tree.keys() & {"base_weights", "leaf_weights"}:  # The second is from 3.2.
        values = np.reshape(tree[name], (-1, len(shifts))) + shifts
        tree[name] = values.ravel().tolist()


def _tree_weight(model: JsonObject, index: int) -> float:
    """Return the factor on a tree's values, which is 1 except under dart."""
    dart_weights = tree_weights(model)
    return float(dart_weights[index]) if len(dart_weights) else 1.0
