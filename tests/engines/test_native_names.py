"""The hosts' own files and ONNX keep the features' names."""

import json

import lightgbm as lgb
import numpy as np
import onnxruntime
import pytest
import xgboost as xgb

from tests.engines.cases import HOSTS, NUMERIC, fit, ranker_of, training_data

X = training_data()[0][NUMERIC]
NAMES = {"bm25": "closeness(field,embedding)", "age": "Column_1"}
RENAMED = ["closeness(field,embedding)", *NUMERIC[1:-1], "Column_1"]


def test_lightgbm(tmp_path):
    ranker = ranker_of("lightgbm")
    ranker.export(tmp_path / "model.txt", names=NAMES)
    booster = lgb.Booster(model_file=tmp_path / "model.txt")
    dump = booster.dump_model()
    assert dump["feature_names"] == RENAMED
    assert dump["objective"] == "regression"
    assert (
        f"\nColumn_1={booster.feature_importance()[-1]}\n" in (tmp_path / "model.txt").read_text()
    )
    np.testing.assert_allclose(booster.predict(ranker.encode(X)), ranker.predict(X))


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_xgboost(name, tmp_path):
    ranker = ranker_of("xgboost")
    ranker.export(tmp_path / name, names=NAMES)
    model = xgb.XGBRanker()
    model.load_model(tmp_path / name)
    assert model.get_booster().feature_names == RENAMED
    assert model.objective == "rank:ndcg"  # eland accepts no XGBRanker with XGBoost's default.
    np.testing.assert_allclose(model.predict(X.rename(columns=NAMES)), ranker.predict(X), atol=1e-6)
    assert ranker.booster_.feature_names is None


@pytest.mark.parametrize("backend", HOSTS)
def test_onnx(backend, tmp_path):
    ranker_of(backend).export(tmp_path / "model.onnx", "onnx", names=NAMES)
    metadata = onnxruntime.InferenceSession(str(tmp_path / "model.onnx")).get_modelmeta()
    assert json.loads(metadata.custom_metadata_map["feature_names"]) == RENAMED


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("lightgbm", ["a_b_", "a_b", "x[0]<1", "_é_", "a=b", "line_break"]),
        ("xgboost", ["a b", "a_b", "x_0__1", '"é"', "a=b", "line_break"]),
    ],
)
def test_characters_that_a_host_forbids_become_underscores(backend, expected, tmp_path):
    columns = ["a b", "a_b", "x[0]<1", '"é"', "a=b", "line\nbreak"]
    path = tmp_path / "model.json"
    exported = fit(X.set_axis(columns, axis=1), backend, n_estimators=3).export(path)
    assert exported.names == dict(zip(columns, expected, strict=True))
    if backend == "lightgbm":
        assert lgb.Booster(model_file=path).dump_model()["feature_names"] == expected
    else:
        assert xgb.Booster(model_file=path).feature_names == expected


def test_a_model_of_an_array_still_takes_an_unnamed_matrix(tmp_path):
    matrix = X.to_numpy()
    ranker = fit(matrix, "xgboost", n_estimators=3)
    ranker.export(tmp_path / "model.json")
    scores = xgb.Booster(model_file=tmp_path / "model.json").predict(xgb.DMatrix(matrix))
    np.testing.assert_allclose(scores, ranker.predict(matrix), atol=1e-6)
