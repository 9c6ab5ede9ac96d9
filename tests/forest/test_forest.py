"""The readers, held to the hosts' scores through a plain reading of the form's rules."""

import numpy as np
import pytest

from boostrank.forest import xgboost_json
from boostrank.forest.forest import NONE, ZERO, UnsupportedModelError, float32_thresholds
from tests.forest.boosters import KINDS, hard_rows, host_scores, model_of, trained, training_rows


def goes_left(forest, node, x):
    nodes = forest.nodes
    if np.isnan(x) or (nodes.zero_is_missing[node] and abs(x) <= ZERO):
        return nodes.missing_left[node]
    if nodes.category_set[node] == NONE:
        return x <= nodes.threshold[node]
    if x < 0 and not forest.truncates_negatives:
        return False
    return np.trunc(x) in forest.category_sets[nodes.category_set[node]]


def plain_scores(forest, X):
    nodes = forest.nodes
    scores = np.tile(forest.base_scores, (len(X), 1))
    for row, values in enumerate((X.astype(np.float32) if forest.reads_float32 else X).tolist()):
        for node, output in zip(forest.roots, forest.tree_outputs, strict=True):
            while nodes.left[node] != NONE:
                is_left = goes_left(forest, node, values[nodes.feature[node]])
                node = nodes.left[node] if is_left else nodes.right[node]
            scores[row, output] += nodes.value[node]
    return scores.squeeze()


@pytest.mark.parametrize(("backend", "kind"), KINDS)
def test_the_rules_give_the_hosts_scores(backend, kind):
    model = model_of(backend, kind)
    X = hard_rows(model.forest, 150, np.float64)
    np.testing.assert_array_equal(plain_scores(model.forest, X), host_scores(model, X))


@pytest.mark.parametrize(("backend", "kind"), KINDS)
def test_every_node_but_a_root_is_the_child_of_an_earlier_one_in_its_tree(backend, kind):
    forest = model_of(backend, kind).forest
    nodes = forest.nodes
    splits = np.flatnonzero(~nodes.is_leaf)
    assert (nodes.left[splits] > splits).all()
    assert (nodes.right[splits] == nodes.left[splits] + 1).all()
    assert (forest.tree_of_node[nodes.right[splits]] == forest.tree_of_node[splits]).all()
    reached = np.concatenate([forest.roots, nodes.left[splits], nodes.right[splits]])
    assert sorted(reached) == list(range(len(nodes.left)))


@pytest.mark.parametrize("kind", ["plain", "dart", "classes"])
def test_json_and_ubjson_give_the_same_forest(kind):
    model = model_of("xgboost", kind)
    document = xgboost_json.read_document(model.to_bytes("json"))
    forest = xgboost_json.read_forest(document, model.forest.base_scores)
    np.testing.assert_equal(forest.nodes, model.forest.nodes)
    np.testing.assert_equal(forest.category_sets, model.forest.category_sets)


VECTOR_LEAVES = {"objective": "multi:softprob", "num_class": 3}
VECTOR_LEAVES["multi_strategy"] = "multi_output_tree"


@pytest.mark.parametrize(
    ("backend", "params", "cause"),
    [("lightgbm", {"linear_tree": True}, "linear_tree"), ("xgboost", VECTOR_LEAVES, "vectors")],
)
def test_other_leaves_are_named_and_left_to_the_host(backend, params, cause):
    model = trained(backend, params, n_rounds=3)
    with pytest.raises(UnsupportedModelError, match=cause):
        _ = model.forest
    model.prepare()
    X, _ = training_rows()
    np.testing.assert_array_equal(model.predict(X, 1), host_scores(model, X))


def test_a_linear_booster_is_named():
    model = trained("xgboost", {"booster": "gblinear", "tree_method": "exact", "verbosity": 0})
    with pytest.raises(UnsupportedModelError, match="gblinear"):
        _ = model.forest


def test_thresholds_are_rounded_down():
    largest = np.finfo(np.float32).max
    rounded = float32_thresholds(np.array([0.1, 0.5, -0.1, 1e300, -1e300, np.inf]))
    below_a_tenth = np.nextafter(np.float32(0.1), np.float32(0))
    assert rounded.tolist() == [below_a_tenth, 0.5, np.float32(-0.1), largest, -np.inf, np.inf]
