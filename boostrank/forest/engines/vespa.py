"""Vespa's ``lightgbm("model.json")``, whichever host trained the trees.

Vespa turns the file into a ranking expression, and pastes names and categories into it as they are.
A row goes left if ``x < threshold``, in float64, whatever ``decision_type`` says.
"""

import json
import math
import re
from collections import defaultdict

import numpy as np

from boostrank.forest.engines.model import EngineModel, Missing, compact_json
from boostrank.forest.engines.numbers import LARGEST
from boostrank.forest.engines.plain_trees import Node, splits_of
from boostrank.forest.engines.reading import Rows, sum_of_trees
from boostrank.forest.typing import JsonObject

_BY_TEXT = "=="
_SEPARATOR = "||"
# A name, any arguments, and any outputs
_RANK_FEATURE = re.compile(
    r"(?!(?:true|false)$)[A-Za-z_][\w@$]*(?:\((?P<arguments>.*)\))?(?:\.\w+)*", re.ASCII
)
_UNQUOTED_CHARACTER = re.compile(r"[\w ,.@$:{}+\-]", re.ASCII)  # Among the arguments
# Vespa's Java and C++ parts agree on the spelling of printable ASCII without a backslash.
_SAFE_TEXT = re.compile(r"[ -\[\]-~]+")


def write(model: EngineModel) -> str:
    """Return the file for the ``models`` folder of an application."""
    _check_names(list(model.names.values()))
    listed: dict[int, set[int]] = defaultdict(set)
    for split in splits_of(model.trees):
        if split.codes:
            listed[split.feature].update(split.codes)

    # Vespa pairs the lists of categories with the features that have values, in order.
    infos = {}
    categories = []
    for feature, name in model.names.items():
        vocabulary = model.vocabularies[feature] if feature in listed else []
        infos[name] = {"values": list(range(len(vocabulary)))}
        if vocabulary:
            _check_text(name, [vocabulary[code] for code in listed[feature]])
            categories.append([text.replace('"', '\\"') for text in vocabulary])
    place_of = {feature: place for place, feature in enumerate(model.names)}
    document = {
        "objective": "regression",  # Vespa then takes the sum as it is.
        "feature_names": list(model.names.values()),
        "feature_infos": infos,
        "pandas_categorical": categories,
        "tree_info": [{"tree_structure": _node(root, place_of)} for root in model.trees],
    }
    return compact_json(document)


def scores(text: str, rows: Rows, missing: Missing) -> np.ndarray:
    """Score rows as Vespa would with this file. A text feature has strings, or None."""
    document = json.loads(text)
    names = document["feature_names"]
    text_names = [name for name in names if document["feature_infos"][name]["values"]]
    codes = {}
    for name, written in zip(text_names, document["pandas_categorical"], strict=True):
        code_of = {text.replace('\\"', '"'): code for code, text in enumerate(written)}
        codes[name] = np.array([code_of.get(value, -1) for value in rows[name]])

    def branch(split: JsonObject, reached: np.ndarray) -> tuple[np.ndarray, JsonObject, JsonObject]:
        name = names[split["split_feature"]]
        if split["decision_type"] == _BY_TEXT:
            listed = np.array(split["threshold"].split(_SEPARATOR), int)
            goes_left = np.isin(codes[name][reached], listed)
        elif split["default_left"]:
            goes_left = ~(rows[name][reached] >= np.float64(split["threshold"]))
        else:
            goes_left = rows[name][reached] < np.float64(split["threshold"])
        return goes_left, split["left_child"], split["right_child"]

    roots = [tree["tree_structure"] for tree in document["tree_info"]]
    return sum_of_trees(roots, lambda node: node.get("leaf_value"), branch, rows, np.float64)


def _node(node: Node, place_of: dict[int, int]) -> JsonObject:
    if isinstance(node, float):
        return {"leaf_value": node}
    written: JsonObject = {"split_feature": place_of[node.feature]}
    if node.codes:
        written["threshold"] = _SEPARATOR.join(map(str, node.codes))
        written["decision_type"] = _BY_TEXT
        written["default_left"] = False
    else:
        written["threshold"] = math.nextafter(min(node.threshold, LARGEST), math.inf)
        written["decision_type"] = "<="
        written["default_left"] = node.missing_left
    written["missing_type"] = "NaN"
    written["left_child"] = _node(node.left, place_of)
    written["right_child"] = _node(node.right, place_of)
    return written


def _check_names(names: list[str]) -> None:
    """Raise for a name such as ``price-usd``, which Vespa would take for arithmetic."""
    unusable = [name for name in names if not _is_rank_feature(name)]
    if unusable:
        raise ValueError(
            f"Vespa would not read each of {unusable} as one rank feature. Use names= to give "
            'them names such as "attribute(price)", "bm25(title)" or that of a function.'
        )


def _is_rank_feature(name: str) -> bool:
    parts = _RANK_FEATURE.fullmatch(name)
    return parts is not None and _are_arguments(parts["arguments"] or "")


def _are_arguments(text: str) -> bool:
    """Whether text stays within the parentheses around it, and closes all that it opens."""
    depth = 0
    is_quoted = False
    for character in text:
        if character == '"':
            is_quoted = not is_quoted
        elif is_quoted:
            if character in "\\\x00":
                return False
        elif character == "(":
            depth += 1
        elif character == ")" and depth > 0:
            depth -= 1
        elif not _UNQUOTED_CHARACTER.fullmatch(character):
            return False
    return depth == 0 and not is_quoted


def _check_text(name: str, categories: list[str]) -> None:
    unusable = sorted(text for text in categories if not _SAFE_TEXT.fullmatch(text))
    if unusable:
        raise ValueError(
            f"The feature {name!r} has the category {unusable[0]!r}. In a ranking expression, text "
            "must be printable ASCII without a backslash, and an empty one is missing. Pass "
            "codes=True for a model that takes each value's index in categories_."
        )
