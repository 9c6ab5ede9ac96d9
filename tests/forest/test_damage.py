"""A damaged model is refused before any compiled code follows its indices."""

import json
import re
import struct
from dataclasses import replace

import pytest

import boostrank as br
from boostrank.forest import lightgbm_text, ubjson, xgboost_json
from boostrank.forest.checks import DamagedModelError, check_forest
from tests.forest.boosters import model_of, trained

FAR = 900_000_000


def assert_refused(content, tmp_path):
    path = tmp_path / "model"
    path.write_text(content)
    with pytest.raises(ValueError, match="model is cut short or damaged"):
        br.Ranker.from_booster(path)


def with_first_number(text, field, number):
    edited = re.sub(f"\n{field}= *[^ \n]+", f"\n{field}={number}", text, count=1)
    assert edited != text
    return edited


@pytest.mark.parametrize(
    ("field", "number"),
    [
        *[("split_feature", feature) for feature in (7, -1, FAR, 10**30, "x")],
        *[("left_child", child) for child in (0, 30, -32, -31, FAR, "", "1 2")],
        *[("num_leaves", n_leaves) for n_leaves in (0, -3, 30, FAR)],
        *[("num_cat", n_sets) for n_sets in (0, -1, FAR)],
        ("threshold", "nan"),
        ("leaf_value", ""),
        ("cat_boundaries", FAR),
        ("cat_threshold", ""),
        ("max_feature_idx", 1),
        ("num_tree_per_iteration", 0),
    ],
)
def test_lightgbm(field, number, tmp_path):
    text = with_first_number(model_of("lightgbm", "plain").to_bytes().decode(), field, number)
    with pytest.raises(DamagedModelError):
        lightgbm_text.read_forest(text)
    assert_refused(text, tmp_path)


@pytest.mark.parametrize(
    ("field", "number"),
    [("leaf_features", 7), ("num_features", FAR), ("left_child", 0), ("split_feature", 7)],
)
def test_linear_trees_although_lightgbm_scores_them(field, number, tmp_path):
    text = trained("lightgbm", {"linear_tree": True}, n_rounds=2).to_bytes().decode()
    assert_refused(with_first_number(text, field, number), tmp_path)


def xgboost_document():
    return json.loads(model_of("xgboost", "plain").to_bytes("json"))


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [
        *[("split_indices", 0, feature) for feature in (7, -1, FAR, 10**30, "x")],
        *[("left_children", 0, child) for child in (0, 2, -1, -2, FAR)],
        *[("right_children", 0, child) for child in (0, -1, FAR)],
        ("left_children", 1, 1),
        ("parents", 1, FAR),
        *[("categories", 0, code) for code in (-1, FAR)],
        ("categories_nodes", 0, FAR),
        ("categories_segments", 0, FAR),
        ("categories_sizes", 0, FAR),
        ("default_left", slice(0, 1), []),
    ],
)
def test_an_xgboost_tree(field, index, value, tmp_path):
    document = xgboost_document()
    xgboost_json.tree_model(document)["trees"][0][field][index] = value
    with pytest.raises(DamagedModelError):
        xgboost_json.read_forest(document, model_of("xgboost", "plain").forest.base_scores)
    assert_refused(json.dumps(document), tmp_path)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        ('"tree_info": [0', '"tree_info": [1'),
        ('"tree_info": [0, ', '"tree_info": ['),
        ('"iteration_indptr": [0, 1,', '"iteration_indptr": [0, 99,'),
        ('"id": 1,', '"id": 0,'),
        ('"num_trees": "12"', '"num_trees": "13"'),
        ('"num_class": "0"', '"num_class": null'),
        ('"feature_names": []', '"feature_names": ["a"]'),
        ('"attributes": {}', '"attributes": {"scikit_learn": "{}", "best_iteration": "-1"}'),
        ('"split_type"', '"other"'),
    ],
)
def test_the_rest_of_an_xgboost_model(sound, damaged, tmp_path):
    text = json.dumps(xgboost_document())
    assert sound in text
    assert_refused(text.replace(sound, damaged), tmp_path)


def test_a_claim_of_endless_features_takes_no_memory(tmp_path):
    text = model_of("xgboost", "pruned").to_bytes("json").decode()
    (tmp_path / "model").write_text(text.replace('"num_feature":"7"', f'"num_feature":"{FAR}"'))
    with pytest.raises(ValueError, match="900,000,000 features"):
        br.Ranker.from_booster(tmp_path / "model")


def test_a_leaf_with_a_set_of_categories():
    forest = model_of("xgboost", "plain").forest
    check_forest(forest)
    category_set = forest.nodes.category_set.copy()
    category_set[-1] = 0
    with pytest.raises(DamagedModelError):
        check_forest(replace(forest, nodes=forest.nodes._replace(category_set=category_set)))


@pytest.mark.parametrize("length", [-10, -1, FAR])
@pytest.mark.parametrize("start", [b"[S", b"[[$U#", b"[[#", b"[{"])
def test_ubjson_with_an_impossible_length(start, length):
    with pytest.raises(ValueError, match="length"):
        ubjson.loads(start + b"L" + struct.pack(">q", length) + b"]")
