import json
import pickle
from pathlib import Path

import joblib
import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.base import clone

import boostrank as br

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def ranker(table, small):
    objective = br.Blend(
        {br.LambdaRank(gain=[0, 1, 2, 4, 9], selection=br.LambdaEx(k=5)): 1, br.MSE(): 0.1}
    )
    ranker = br.Ranker(
        objective, qid_column="query", eval_metric=br.metric("map", empty="one"), **small
    )
    return ranker.fit(table.rename(columns={"a": "a,\n[é]"}), table["label"])


def test_a_saved_model_comes_back_whole(ranker, table, tmp_path):
    table = table.rename(columns={"a": "a,\n[é]"})
    ranker.save(tmp_path / "model.brk")
    joblib.dump(ranker, tmp_path / "model.joblib")
    for twin in (
        br.load(tmp_path / "model.brk"),
        pickle.loads(pickle.dumps(ranker)),
        joblib.load(tmp_path / "model.joblib"),
    ):
        assert np.array_equal(twin.predict(table), ranker.predict(table))
        assert np.array_equal(twin.feature_importances_, ranker.feature_importances_)
        assert twin.get_params() == ranker.get_params()
        for name in ("settings_", "objective_", "categories_", "feature_names_", "best_iteration_"):
            assert getattr(twin, name) == getattr(ranker, name)
        assert np.array_equal(
            clone(twin).fit(table, table["label"]).predict(table), ranker.predict(table)
        )


def test_damaged_files_are_refused(ranker, tmp_path, rng):
    path = tmp_path / "model.brk"
    ranker.save(path)
    whole = path.read_bytes()
    places = [*range(100), *rng.integers(len(whole), size=200)]
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :] for at in places
    ]
    for content in [
        *flipped,
        *(whole[:at] for at in places),
        whole + b"x",
        whole.replace(b"\n", b"\r\n"),
        pickle.dumps(ranker),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.brk"):
            br.load(path)
    path.write_bytes(whole.replace(b"model 1", b"model 2", 1))
    with pytest.raises(ValueError, match=r"newer.*Upgrade"):
        br.load(path)


def test_a_users_function_is_not_saved_but_its_model_is(data, tmp_path):
    ranker = br.Ranker(
        br.PairObjective(weighting=lambda upper, lower: upper.discount), n_estimators=3
    )
    ranker.fit(data.X, data.y, data.qid).save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert np.array_equal(loaded.predict(data.X), ranker.predict(data.X))
    with pytest.raises(ValueError, match="Set it again"):
        loaded.fit(data.X, data.y, data.qid)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "linear", "cascade"])
def test_models_of_format_1_keep_opening(name):
    """These files are never regenerated. They were fitted on synthetic data."""
    expected = json.loads((RELEASED / "format-1.json").read_text())
    model = br.load(RELEASED / f"format-1-{name}.brk")
    np.testing.assert_allclose(
        model.predict(pd.DataFrame(expected["rows"])), expected[name], rtol=1e-6
    )
    if name == "lightgbm":
        assert (
            model.objective == br.Auto(k=10)
            and len(model.propensities_) == 10
            and model.evals_result_["valid"]
        )


@pytest.mark.parametrize("objective", ["auto", "built-in"])
def test_native_exports_load_without_boostrank(data, host, objective, tmp_path):
    shap, treelite = pytest.importorskip("shap"), pytest.importorskip("treelite")
    built_in = {"lightgbm": "lightgbm:lambdarank", "xgboost": "xgboost:rank:ndcg"}[host]
    ranker = br.Ranker(
        built_in if objective == "built-in" else objective, backend=host, n_estimators=10
    ).fit(data.X, data.y, data.qid)
    path = str(tmp_path / "model.json")
    ranker.export(path)
    if host == "lightgbm":
        booster, tree = lgb.Booster(model_file=path), treelite.frontend.load_lightgbm_model(path)
        plain = booster.predict(data.X)
    else:
        booster, tree = xgb.Booster(model_file=path), treelite.frontend.load_xgboost_model(path)
        plain = booster.inplace_predict(data.X)
    explainer = shap.TreeExplainer(booster)
    for scores in (
        plain,
        treelite.gtil.predict(tree, data.X).ravel(),
        explainer.shap_values(data.X).sum(axis=1) + explainer.expected_value,
    ):
        np.testing.assert_allclose(scores, ranker.predict(data.X), atol=1e-5)


@pytest.mark.parametrize(
    "objective", ["auto", "logistic", "lightgbm:lambdarank", "xgboost:rank:ndcg"]
)
@pytest.mark.parametrize("text", [False, True])
def test_onnx_agrees_row_by_row(table, small, objective, text, tmp_path):
    if (":" in objective and not objective.startswith(small["backend"])) or (
        text and small["backend"] == "linear"
    ):
        pytest.skip("no such model")
    X = table if text else table.drop(columns="kind")
    ranker = br.Ranker(objective, **small).fit(X, table["label"], table["query"])
    ranker.export(tmp_path / "model.onnx", "onnx", codes=text)
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    (scores,) = session.run(None, {"features": ranker.encode(X).astype(np.float32)})
    np.testing.assert_allclose(scores.ravel(), ranker.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "to", "message"),
    [
        ({}, "xgboost", "backend='lightgbm'"),
        ({"relative_features": True}, "onnx", "relative_features"),
        ({"objective": "multiclass"}, "lightgbm", "multiclass"),
        ({"objective": "lightgbm:binary"}, "lightgbm", "lightgbm:binary"),
        ({"params": {"linear_tree": True}}, "onnx", "linear_tree"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(data, options, to, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        br.Ranker(n_estimators=5, **options).fit(data.X, data.y, data.qid).export(
            tmp_path / "model", to
        )
    assert not list(tmp_path.iterdir())


def test_text_columns_are_exported_only_as_codes(ranker, tmp_path):
    with pytest.raises(ValueError, match=r"\['kind'\].*codes=True"):
        ranker.export(tmp_path / "model", "onnx")
