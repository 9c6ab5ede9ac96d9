"""XGBoost keeps ``base_score`` on the scale of its objective's predictions, not as a raw score."""

from boostrank.forest.xgboost_json import read_document
from boostrank.hosts.contract import TreeModel
from boostrank.hosts.typing import Params
from boostrank.hosts.xgboost.model import Model

_VALID_ON_EVERY_SCALE = 0.5


def predicts_raw_scores(objective: str) -> bool:
    """Whether an objective is known to leave raw scores as they are."""
    return objective.startswith("rank:") or objective == "reg:squarederror"


def for_objective_of(params: Params, model: TreeModel) -> TreeModel:
    """Return a model that keeps its raw scores when it is trained on with these parameters.

    Under another objective, XGBoost would read the same ``base_score`` as another raw score.
    """
    content = model.to_bytes()
    old = read_document(content)["learner"]["objective"]["name"]
    new = params.get("objective", old)
    is_same_scale = new == old or (predicts_raw_scores(new) and predicts_raw_scores(old))
    if is_same_scale or "num_class" in params:
        return model
    copy = Model.from_bytes(content)
    old_base_scores = copy.forest.base_scores
    copy.booster.set_param({**params, "device": "cpu", "base_score": _VALID_ON_EVERY_SCALE})
    return copy.shifted(old_base_scores - copy.forest.base_scores)
