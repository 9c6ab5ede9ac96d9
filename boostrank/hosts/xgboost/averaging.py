"""Join several XGBoost models into one, by writing their trees into one model's JSON."""

import json
from collections.abc import Sequence
from typing import cast

import numpy as np

from boostrank.forest.typing import JsonObject
from boostrank.forest.xgboost_json import tree_model
from boostrank.hosts.averaging import NO_NODE, Member, StepFunction
from boostrank.hosts.contract import TrainingSettings, TreeModel
from boostrank.hosts.xgboost.model import Model
from boostrank.hosts.xgboost.params import is_dart, parameters

_NO_PARENT = 2**31 - 1


def why_not_averaged(settings: TrainingSettings) -> str | None:
    """Name the setting, if any, under which a model is not the plain sum of its trees' leaves."""
    params = parameters(settings)
    if params.get("multi_strategy") == "multi_output_tree":
        return "multi_output_tree"
    return "dart" if is_dart(params) else None


def averaged(members: Sequence[Member]) -> Model:
    """Return one model whose score is the weighted sum of the members' scaled scores.

    It has the first member's ``base_score``. If the others' differ, all scores move by a constant.
    """
    models = [_json_of(member.model) for member in members]
    trees: list[JsonObject] = []
    outputs = []
    round_starts = []
    for member, model in zip(members, models, strict=True):
        forest = tree_model(model)
        round_starts += [len(trees) + start for start in forest["iteration_indptr"][:-1]]
        outputs += forest["tree_info"]
        gain_factor = member.gain_factor()
        for tree in forest["trees"]:
            trees.append(_scaled(tree, member.weight * member.scale, gain_factor))
    return _with_trees(models[0], trees, outputs, round_starts)


def model_of_steps(functions: Sequence[StepFunction], like: TreeModel) -> Model:
    """Return a model with a tree for each function, and another's features and ``base_score``."""
    model = _json_of(like)
    shared = tree_model(model)["trees"][0]["tree_param"]
    trees = [_tree_of(function, shared) for function in functions]
    return _with_trees(model, trees, outputs=[0] * len(trees), round_starts=list(range(len(trees))))


def _json_of(model: TreeModel) -> JsonObject:
    return json.loads(cast(Model, model).to_bytes("json"))


def _with_trees(
    model: JsonObject, trees: list[JsonObject], outputs: list[int], round_starts: list[int]
) -> Model:
    forest = tree_model(model)
    forest["trees"] = [{**tree, "id": number} for number, tree in enumerate(trees)]
    forest["tree_info"] = outputs
    forest["iteration_indptr"] = [*round_starts, len(trees)]
    forest["gbtree_model_param"]["num_trees"] = str(len(trees))
    return Model.from_bytes(json.dumps(model).encode())


def _scaled(tree: JsonObject, score_factor: float, gain_factor: float) -> JsonObject:
    # A leaf keeps its value where a split keeps its threshold.
    conditions = np.array(tree["split_conditions"], float)
    conditions[np.equal(tree["left_children"], NO_NODE)] *= score_factor
    return tree | {
        "split_conditions": conditions.tolist(),
        "base_weights": np.multiply(tree["base_weights"], score_factor).tolist(),
        "loss_changes": np.multiply(tree["loss_changes"], gain_factor).tolist(),
    }


def _tree_of(function: StepFunction, shared_params: JsonObject) -> JsonObject:
    nodes = function.nodes()
    parents = [_NO_PARENT] * len(nodes)
    for index, node in enumerate(nodes):
        if not node.is_leaf:
            parents[node.left] = index
            parents[node.right] = index
    return {
        "tree_param": {**shared_params, "num_nodes": str(len(nodes)), "num_deleted": "0"},
        "parents": parents,
        "left_children": [node.left for node in nodes],
        "right_children": [node.right for node in nodes],
        "split_indices": [0 if node.is_leaf else function.feature for node in nodes],
        "split_conditions": [node.value if node.is_leaf else node.threshold for node in nodes],
        "split_type": [0] * len(nodes),
        "default_left": [int(node.missing_goes_left) for node in nodes],
        "base_weights": [node.value for node in nodes],
        "loss_changes": [node.gain for node in nodes],
        "sum_hessian": [float(node.n_rows) for node in nodes],
        "categories": [],
        "categories_nodes": [],
        "categories_segments": [],
        "categories_sizes": [],
    }
