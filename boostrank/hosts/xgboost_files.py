"""Read and edit XGBoost's saved models, for what its API does not offer."""

import json
import re
import struct
from typing import Any

import numpy as np

_NO_CHILD = -1
_NUMERIC_SPLIT = 0
# The same number, once or repeated, in brackets.
_EQUAL_VALUES = rb"\[([-+.\deE]+)(?:,\1)*\]"
_JSON_BASE_SCORE = re.compile(rb'"base_score":"' + _EQUAL_VALUES)
_UBJSON_BASE_SCORE = re.compile(rb"base_scoreSL.{8}" + _EQUAL_VALUES, re.DOTALL)


def with_plain_base_score(content: bytes) -> bytes:
    """Spell ``base_score`` as one number, which every release reads.

    From 3.1 XGBoost writes a list. Earlier releases fail to parse it, and silently use 0.5.
    """

    def in_ubjson(match: re.Match[bytes]) -> bytes:
        return b"base_scoreSL" + struct.pack(">q", len(match[1])) + match[1]

    content = _JSON_BASE_SCORE.sub(rb'"base_score":"\1', content)
    return _UBJSON_BASE_SCORE.sub(in_ubjson, content)


def numeric_splits(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the feature and the threshold of each numeric split in a JSON model."""
    features: list[int] = []
    thresholds: list[float] = []
    for tree in _forest(json.loads(content))["trees"]:
        for node, child in enumerate(tree["left_children"]):
            if child != _NO_CHILD and tree["split_type"][node] == _NUMERIC_SPLIT:
                features.append(tree["split_indices"][node])
                thresholds.append(tree["split_conditions"][node])
    return np.array(features, int), np.array(thresholds, float)


def with_shifted_leaves(content: bytes, shifts: np.ndarray) -> bytes:
    """Return a JSON model with a constant added to each output, in that output's first tree."""
    model = json.loads(content)
    forest = _forest(model)
    booster = model["learner"]["gradient_booster"]
    dart_weights = booster.get("weight_drop") or forest.get("weight_drop")
    has_vector_leaves = int(forest["trees"][0]["tree_param"]["size_leaf_vector"]) > 1
    for output in range(1 if has_vector_leaves else len(shifts)):
        index = forest["tree_info"].index(output)
        tree = forest["trees"][index]
        added = shifts / dart_weights[index] if dart_weights else shifts
        if has_vector_leaves:
            for name in tree.keys() & {"base_weights", "leaf_weights"}:  # The second is from 3.2.
                tree[name] = (np.reshape(tree[name], (-1, len(shifts))) + added).ravel().tolist()
        else:
            # A leaf keeps its value where a split keeps its threshold.
            values = np.array(tree["split_conditions"], float)
            values[np.array(tree["left_children"]) == _NO_CHILD] += added[output]
            tree["split_conditions"] = values.tolist()
    return json.dumps(model).encode()


def _forest(model: dict[str, Any]) -> dict[str, Any]:
    booster = model["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # Dart wraps a plain booster.
