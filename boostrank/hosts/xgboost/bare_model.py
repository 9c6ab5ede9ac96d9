"""Have XGBoost tell a model's base scores as raw scores, by running it without its trees."""

import json

import numpy as np

from boostrank.forest.typing import JsonObject
from boostrank.forest.xgboost_json import NO_CHILD
from boostrank.hosts.xgboost.library import xgb

_TREE_OF_ZERO = {
    "base_weights": [0.0],
    "categories": [],
    "categories_nodes": [],
    "categories_segments": [],
    "categories_sizes": [],
    "default_left": [0],
    "id": 0,
    "left_children": [NO_CHILD],
    "loss_changes": [0.0],
    "parents": [2**31 - 1],
    "right_children": [NO_CHILD],
    "split_conditions": [0.0],
    "split_indices": [0],
    "split_type": [0],
    "sum_hessian": [0.0],
    "tree_param": {"num_feature": "1", "num_nodes": "1", "size_leaf_vector": "1"},
}


def raw_base_scores(document: JsonObject) -> np.ndarray:
    """Return the scores before the first tree. The file has them on its objective's own scale."""
    bare = xgb.Booster(model_file=bytearray(_bare_model(document)))
    return bare.inplace_predict(np.zeros((1, 1)), predict_type="margin").ravel()


def _bare_model(document: JsonObject) -> bytes:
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
