"""XGBoost's own file for other programs to read."""

import json
import re
from collections.abc import Mapping, Sequence

from boostrank.forest.xgboost_json import tree_weights
from boostrank.hosts.forks import avoiding_lost_workers
from boostrank.hosts.xgboost import files
from boostrank.hosts.xgboost.model import Model

# XGBoost refuses the first three, and cannot read back a control character.
NOT_IN_NAMES = re.compile(r"[\[\]<\x00-\x1f]")


@avoiding_lost_workers("xgboost")
def model_file(
    model: Model,
    names: list[str] | None,
    categories: Mapping[int, Sequence[str | int] | None],
    as_ranker: bool,
    raw_format: str,
) -> bytes:
    """Return a model's file, as "ubj" or "json", with its features' names and categories.

    None stands for a list of categories that is not known. XGBoost stores all the lists or none.
    """
    content = model.to_bytes("json")
    lists = {
        feature: values
        for feature, values in categories.items()
        # XGBoost misreads a frame's words from the first that is not ASCII.
        if values is not None and "".join(map(str, values)).isascii()
    }
    if lists and len(lists) == len(categories):
        content = files.with_categories(content, lists)
    exported = Model.from_bytes(content)
    booster = exported.booster
    booster.feature_names = names
    booster.set_attr(saw_missing_values=None)  # Further training would not keep our note true.
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if as_ranker and objective == "reg:squarederror":
        # That is what XGBoost records for a custom objective. A ranking objective leaves the scores
        # as they are too, and eland accepts an XGBRanker with no other.
        booster.set_param("objective", "rank:ndcg")
    return exported.to_bytes(raw_format)


def without_dart(model: Model) -> Model:
    """Return the model as a plain sum of trees, which is all that the converter to ONNX reads."""
    content = model.to_bytes("json")
    if len(tree_weights(json.loads(content))) == 0:
        return model
    return Model.from_bytes(files.with_weights_in_leaves(content))
