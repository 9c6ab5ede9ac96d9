"""The hosts' own files and ONNX keep the features' names and categories."""

import json

import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost as xgb

import boostrank as br
from tests.engines.cases import GENRES, HOSTS, NUMERIC, fit, ranker_of, training_data

FRAME, GRADES, _ = training_data()
X = FRAME[NUMERIC]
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


def with_categories(shops):
    """Return a frame whose own codes are not the ranker's. ``shops`` are five categories."""
    shop = np.array(shops, object)[(GRADES + FRAME["price"].round().astype(int) % 2)]
    genre = pd.Categorical(FRAME["genre"], GENRES)
    return X.assign(genre=genre, shop=pd.Categorical(shop.tolist(), shops))


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize("encoding", ["categories", "statistics"])
@pytest.mark.parametrize("shops", [[30, 2, 10, 1, 20], ["30", "2", "10", "1", "20"]])
def test_the_host_scores_the_training_frame(backend, encoding, shops, tmp_path):
    if backend == "xgboost" and not hasattr(xgb.Booster, "get_categories"):
        pytest.skip("XGBoost stores categories from 3.1")
    frame = with_categories(shops)
    ranker = fit(frame, backend, n_estimators=10, text_encoding=encoding)
    path = tmp_path / "model.ubj"
    ranker.export(path, codes=True)
    if backend == "lightgbm":
        predict = lgb.Booster(model_file=path).predict
    else:
        predict = xgb.Booster(model_file=path).inplace_predict
    expected = ranker.predict(frame)
    np.testing.assert_allclose(predict(frame), expected, atol=1e-6)
    np.testing.assert_allclose(predict(ranker.encode(frame)), expected, atol=1e-6)
    np.testing.assert_allclose(br.Ranker.from_booster(path).predict(frame), expected, atol=1e-6)


def test_lightgbm_refuses_a_frame_whose_categories_could_not_be_stored(tmp_path):
    frame = with_categories([" e", " d", " c", " b", " a"])  # The ranker drops the spaces.
    ranker = fit(frame, n_estimators=3, text_encoding="categories")
    ranker.export(tmp_path / "model.txt", codes=True)
    booster = lgb.Booster(model_file=tmp_path / "model.txt")
    with pytest.raises(ValueError, match="categorical_feature do not match"):
        booster.predict(frame)
    np.testing.assert_allclose(booster.predict(ranker.encode(frame)), ranker.predict(frame))


def test_the_format_follows_a_suffix_that_can_mean_only_one_thing(tmp_path):
    ranker = ranker_of("lightgbm")
    ranker.export(tmp_path / "model.onnx")
    assert onnxruntime.InferenceSession(tmp_path / "model.onnx").get_inputs()[0].name == "features"
    with pytest.raises(ValueError, match=r"save\(\)"):
        ranker.export(tmp_path / "model.brk")
    ranker.export(tmp_path / "model.brk", "lightgbm")


def test_dart_goes_to_onnx(tmp_path):
    model = xgb.XGBRegressor(n_estimators=8, booster="dart", rate_drop=0.5, n_jobs=1).fit(X, GRADES)
    br.Ranker.from_booster(model).export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (scores,) = session.run(None, {"features": X.to_numpy(np.float32)})
    np.testing.assert_allclose(scores.ravel(), model.predict(X), atol=1e-5)


def test_zero_as_missing_is_refused_for_onnx_by_name(tmp_path):
    model = lgb.LGBMRegressor(n_estimators=3, zero_as_missing=True, verbose=-1, n_jobs=1)
    with pytest.raises(ValueError, match="zero_as_missing"):
        br.Ranker.from_booster(model.fit(X, GRADES)).export(tmp_path / "model.onnx")


def test_categories_of_a_feature_that_the_file_lacks_are_damage(tmp_path):
    path = tmp_path / "model.txt"
    ranker_of("lightgbm", with_text=True).export(path, codes=True)
    path.write_text(path.read_text().replace("categorical:[6, 7]", "categorical:[6, 8]"))
    with pytest.raises(ValueError, match="a feature that it lacks"):
        br.Ranker.from_booster(path)
