"""The Learning to Rank plugin of OpenSearch and Elasticsearch: ``model/xgboost+json``.

A row takes the "yes" branch if ``x < split_condition``, in float32.

In OpenSearch 3.2 to 3.7, a missing value always takes the "no" branch. A split that must send it
with the *low* values is therefore written on the feature's negation, which swaps the branches. The
plugin computes that from a derived feature, and refuses the model until its feature set has one.
"""

import itertools
import json
import re
from collections.abc import Iterator

import numpy as np

from boostrank.forest.engines.model import EngineModel, Missing, compact_json
from boostrank.forest.engines.numbers import float32_text, next_float32
from boostrank.forest.engines.plain_trees import Node, Split, splits_of
from boostrank.forest.engines.reading import Rows, as_engine_reads, sum_of_trees
from boostrank.forest.typing import JsonObject

_NEGATED = "_negated"
# It leaves the scores as they are. Both plugins learned it in the release in which they stopped
# reading a missing feature as 0, so the earlier ones refuse it.
_NEWER_OBJECTIVE = "rank:ndcg"
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")  # In one of Lucene's expressions


def write(model: EngineModel) -> str:
    """Return the body of the request ``POST _ltr/_featureset/SET/_createmodel``."""
    trees = [_node(model, root, itertools.count(), depth=0) for root in model.trees]
    ensemble: list[JsonObject] | JsonObject = trees
    if model.bars_old_releases:
        ensemble = {"objective": _NEWER_OBJECTIVE, "splits": trees}
    # Every release takes the definition as text, and stores it as it is.
    definition = {"type": "model/xgboost+json", "definition": compact_json(ensemble)}
    return compact_json({"model": {"name": model.model_name, "model": definition}})


def derived_features(model: EngineModel) -> list[JsonObject]:
    """Return the features to add to the feature set before the model is uploaded."""
    features = {split.feature for split in splits_of(model.trees) if _is_negated(model, split)}
    names = [model.names[feature] for feature in sorted(features)]
    taken = set(model.names.values())
    unusable = [name for name in names if not _VARIABLE.fullmatch(name) or name + _NEGATED in taken]
    if unusable:
        raise ValueError(
            f"OpenSearch 3.2 to 3.7 need a derived feature NAME{_NEGATED} for each of "
            f"{unusable}. So those names may hold only letters, digits and underscores, and no "
            "other feature may have the derived name. Rename them with names=, or state a "
            "later release with version=."
        )
    return [
        {"name": name + _NEGATED, "template_language": "derived_expression", "template": f"-{name}"}
        for name in names
    ]


def scores(text: str, rows: Rows, missing: Missing) -> np.ndarray:
    """Score rows as the plugin would with this file."""
    features = as_engine_reads(rows, missing)
    negations = {name + _NEGATED: -values for name, values in features.items()}
    features = negations | features

    def branch(split: JsonObject, reached: np.ndarray) -> tuple[np.ndarray, JsonObject, JsonObject]:
        values = features[split["split"]][reached]
        limit = np.float32(split["split_condition"])
        if missing is Missing.FOLLOWS_FILE and split["missing"] == split["yes"]:
            goes_left = ~(values >= limit)
        else:
            goes_left = values < limit
        yes, no = split["children"]
        return goes_left, yes, no

    ensemble = json.loads(json.loads(text)["model"]["model"]["definition"])
    trees = ensemble["splits"] if isinstance(ensemble, dict) else ensemble
    return sum_of_trees(trees, lambda node: node.get("leaf"), branch, rows, np.float32)


def _is_negated(model: EngineModel, split: Split) -> bool:
    return model.missing is Missing.GOES_RIGHT and split.missing_left


def _node(model: EngineModel, node: Node, ids: Iterator[int], depth: int) -> JsonObject:
    node_id = next(ids)
    if isinstance(node, float):
        return {"nodeid": node_id, "leaf": float(float32_text(node))}
    name = model.names[node.feature]
    left = _node(model, node.left, ids, depth + 1)
    right = _node(model, node.right, ids, depth + 1)
    if _is_negated(model, node):
        name += _NEGATED
        limit = -node.threshold
        yes, no = right, left
    else:
        limit = next_float32(node.threshold)
        yes, no = left, right
    missing = left if node.missing_left else right
    return {
        "nodeid": node_id,
        "depth": depth,
        "split": name,
        "split_condition": limit,  # In full, so that it is the same number in float64.
        "yes": yes["nodeid"],
        "no": no["nodeid"],
        "missing": missing["nodeid"],
        "children": [yes, no],
    }
