"""XGBoost's own file for other programs to read."""

import json
import re

from boostrank.hosts.forks import avoiding_lost_workers
from boostrank.hosts.xgboost.model import Model

# XGBoost refuses the first three, and cannot read back a control character.
NOT_IN_NAMES = re.compile(r"[\[\]<\x00-\x1f]")


@avoiding_lost_workers("xgboost")
def model_file(model: Model, names: list[str] | None, as_ranker: bool, raw_format: str) -> bytes:
    """Return a model's file, as "ubj" or "json", with its features' names."""
    exported = Model.from_bytes(model.to_bytes())
    booster = exported.booster
    booster.feature_names = names
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if as_ranker and objective == "reg:squarederror":
        # That is what XGBoost records for a custom objective. A ranking objective leaves the scores
        # as they are too, and eland accepts an XGBRanker with no other.
        booster.set_param("objective", "rank:ndcg")
    return exported.to_bytes(raw_format)
