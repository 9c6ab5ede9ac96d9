"""Solr's ``MultipleAdditiveTreesModel``.

Solr adds 1e-6 to each threshold as it reads it, and a row goes left if ``x <= that sum``, all in
float32. So the file holds the number whose sum is our threshold.

Some thresholds are no such sum: most of those below 4e-6 in size, and some beside -0.5, -1, -2 and
so on. Their feature gets a normalizer that multiplies it by a power of two, which is exact, and
beside which 1e-6 rounds to nothing.
"""

import json
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from boostrank.forest.engines.model import EngineModel, Missing, compact_json
from boostrank.forest.engines.numbers import AS_GOOD_AS_ZERO, LARGEST, float32_text
from boostrank.forest.engines.plain_trees import Node, splits_of
from boostrank.forest.engines.reading import Rows, as_engine_reads, sum_of_trees
from boostrank.forest.typing import JsonObject

_SLACK = np.float32(1e-6)
_UNMOVED_BY_SLACK = 64.0  # Every float32 of at least this size


class _Thresholds(NamedTuple):
    """How to write one feature's thresholds."""

    scale: float
    texts: dict[float, str]


def write(model: EngineModel) -> str:
    """Return the body of the request ``PUT schema/model-store``."""
    found = defaultdict(set)
    for split in splits_of(model.trees):
        found[split.feature].add(split.threshold)
    thresholds = {
        feature: _exact_thresholds(np.array(sorted(values)), model.names[feature])
        for feature, values in found.items()
    }
    trees = [{"weight": "1", "root": _node(model, root, thresholds)} for root in model.trees]
    params: JsonObject = {"trees": trees}
    if model.missing is Missing.FOLLOWS_FILE:
        params["isNullSameAsZero"] = False
    document = {
        "class": "org.apache.solr.ltr.model.MultipleAdditiveTreesModel",
        "name": model.model_name,
        "features": [
            _feature(name, thresholds.get(feature)) for feature, name in model.names.items()
        ],
        "params": params,
    }
    if model.store is not None:
        document["store"] = model.store
    return compact_json(document)


def scores(text: str, rows: Rows, missing: Missing) -> np.ndarray:
    """Score rows as Solr would with this file."""
    document = json.loads(text)
    features = as_engine_reads(rows, missing)
    for feature in document["features"]:
        if "norm" in feature:
            with np.errstate(over="ignore"):
                divisor = np.float32(feature["norm"]["params"]["std"])
                features[feature["name"]] = features[feature["name"]] / divisor
    follows_missing = not document["params"].get("isNullSameAsZero", True)

    def leaf_value(node: JsonObject) -> float | None:
        return None if "feature" in node else float(node["value"])

    def branch(split: JsonObject, reached: np.ndarray) -> tuple[np.ndarray, JsonObject, JsonObject]:
        values = features[split["feature"]][reached]
        threshold = np.float32(split["threshold"]) + _SLACK
        if follows_missing and split["missing"] == "left":
            goes_left = ~(values > threshold)
        else:
            goes_left = values <= threshold
        return goes_left, split["left"], split["right"]

    roots = [tree["root"] for tree in document["params"]["trees"]]
    return sum_of_trees(roots, leaf_value, branch, rows, np.float32)


def _feature(name: str, thresholds: _Thresholds | None) -> JsonObject:
    if thresholds is None or thresholds.scale == 1:
        return {"name": name}
    norm = {
        "class": "org.apache.solr.ltr.norm.StandardNormalizer",
        "params": {"avg": "0", "std": repr(1 / thresholds.scale)},
    }
    return {"name": name, "norm": norm}


def _node(model: EngineModel, node: Node, thresholds: dict[int, _Thresholds]) -> JsonObject:
    if isinstance(node, float):
        return {"value": float32_text(node)}
    written: JsonObject = {
        "feature": model.names[node.feature],
        "threshold": thresholds[node.feature].texts[node.threshold],
    }
    if model.missing is Missing.FOLLOWS_FILE:
        written["missing"] = "left" if node.missing_left else "right"
    written["left"] = _node(model, node.left, thresholds)
    written["right"] = _node(model, node.right, thresholds)
    return written


def _exact_thresholds(thresholds: np.ndarray, name: str) -> _Thresholds:
    """Return the texts that Solr reads as these thresholds, scaling the feature if it must."""
    # No scale can reach the thresholds beside 0.
    must_match = np.isfinite(thresholds) & (np.abs(thresholds) > AS_GOOD_AS_ZERO)
    scale = 1.0
    written = _without_slack(thresholds)
    if ((written + _SLACK) != thresholds)[must_match].any():
        sizes = np.abs(thresholds[must_match])
        scale = 2.0 ** math.ceil(math.log2(_UNMOVED_BY_SLACK / sizes.min()))
        if sizes.max() * scale > LARGEST:
            raise ValueError(
                f"Solr adds 1e-6 to every threshold, and those of {name!r} range from "
                f"{sizes.min():.3g} to {sizes.max():.3g}, too widely to scale. Fit on its "
                "logarithm."
            )
        written = _without_slack(thresholds * scale)
    texts = dict(zip(thresholds.tolist(), map(float32_text, written), strict=True))
    return _Thresholds(scale, texts)


def _without_slack(thresholds: np.ndarray) -> np.ndarray:
    """Return the float32 numbers whose sums with the slack come closest to these from below."""
    nearest = (thresholds - float(_SLACK)).astype(np.float32)
    next_lower = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest + _SLACK > thresholds, next_lower, nearest)
