import json
import pickle
import struct
from hashlib import sha256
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
    flipped = []
    for at in places:
        content = bytearray(whole)
        content[at] ^= 1 << int(rng.integers(8))
        flipped.append(content)
    for content in [
        *flipped,
        *(whole[:at] for at in places),
        whole + b"x",
        whole.replace(b"model 2", b"model 1", 1),
        whole.replace(b"\n", b"\r\n"),
        pickle.dumps(ranker),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.brk"):
            br.load(path)
    path.write_bytes(whole.replace(b"model 2", b"model 3", 1))
    with pytest.raises(ValueError, match=r"newer.*Upgrade"):
        br.load(path)


def rewrite(path, change):
    """Change a saved header or model, as a host that reads it otherwise would, and sign it."""
    _, text, model = path.read_bytes().split(b"\n", 2)
    header = json.loads(text)
    model = change(header["stages"][0], model)
    header["stages"][0]["model_bytes"] = len(model)
    body = json.dumps(header).encode() + b"\n" + model
    path.write_bytes(f"boostrank-model 2 {sha256(body).hexdigest()}\n".encode() + body)


@pytest.mark.parametrize(("error", "refused"), [(0.5, True), (0.01, True), (1e-7, False)])
def test_a_host_that_gives_other_scores_is_refused(ranker, tmp_path, error, refused):
    def shift_scores(stage, model):
        stage["probe_scores"] = [score + error for score in stage["probe_scores"]]
        stage["host_version"] = "99.1"
        return model

    path = tmp_path / "model.brk"
    ranker.save(path)
    rewrite(path, shift_scores)
    if refused:
        with pytest.raises(ValueError, match=rf"other scores.*Install {ranker.backend_} 99\.1"):
            br.load(path)
    else:
        assert br.load(path).best_iteration_ == ranker.best_iteration_


def test_a_model_that_the_host_cannot_read_is_refused(ranker, tmp_path):
    path = tmp_path / "model.brk"
    ranker.save(path)
    rewrite(path, lambda stage, model: b"{}")
    with pytest.raises(ValueError, match=r"cannot read the model in .*model\.brk"):
        br.load(path)


def test_probes_are_few_varied_and_no_training_rows(data, small, tmp_path):
    br.Ranker(**small).fit(data.X, data.y, data.qid).save(tmp_path / "model.brk")
    (stage,) = json.loads((tmp_path / "model.brk").read_bytes().split(b"\n")[1])["stages"]
    probes = np.array(stage["probes"]["values"], np.float32)
    training = data.X[:, stage["probes"]["features"]]
    assert len(probes) == 16
    assert len(set(stage["probe_scores"])) > 8
    assert not (probes[:, None] == training).all(axis=2).any()


@pytest.mark.parametrize("objective", ["auto", "mse", "multiclass"])
def test_xgboost_models_spell_base_score_as_every_release_reads_it(data, objective, tmp_path):
    """XGBoost before 3.1 takes a list for 0.5, without a word."""
    ranker = br.Ranker(objective, backend="xgboost", n_estimators=2).fit(data.X, data.y, data.qid)
    expected = pytest.approx(data.y.mean() if objective == "mse" else 0)
    ranker.save(tmp_path / "model.brk")
    after_key = (tmp_path / "model.brk").read_bytes().partition(b"base_scoreSL")[2]
    (length,) = struct.unpack(">q", after_key[:8])
    assert float(after_key[8 : 8 + length]) == expected
    saved = json.loads(ranker.model_.to_bytes("json"))
    assert float(saved["learner"]["learner_model_param"]["base_score"]) == expected


@pytest.mark.parametrize(
    "options", [{"relative_features": True}, {"objective": "multiclass"}, {"n_estimators": 1}]
)
def test_other_shapes_of_model_pass_their_probes(data, host, options, tmp_path):
    ranker = br.Ranker(**{"backend": host, "n_estimators": 3, **options})
    ranker.fit(data.X, data.y, data.qid).save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert np.array_equal(loaded.predict(data.X, data.qid), ranker.predict(data.X, data.qid))


@pytest.mark.filterwarnings("ignore:The model has no split")
def test_a_model_with_no_split_is_saved(data, host, tmp_path):
    ranker = br.Ranker("mse", backend=host, n_estimators=2, min_child_weight=1e9)
    ranker.fit(data.X, data.y, data.qid).save(tmp_path / "model.brk")
    assert br.load(tmp_path / "model.brk").predict(data.X) == pytest.approx(data.y.mean())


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
        assert model.objective == br.Auto(k=10)
        assert len(model.propensities_) == 10
        assert model.evals_result_["valid"]


def test_format_1_opens_with_options_that_are_now_refused():
    """It was saved with gain="linear", noise=1 and k=5, which this objective ignored."""
    model = br.load(RELEASED / "format-1-idle-options.brk")
    assert model.objective == br.PairObjective(selection=br.AllPairs())
    np.testing.assert_allclose(model.predict([[0, 0], [3, 3]]), [-0.0505035636, 0.0664964681])


@pytest.mark.parametrize("objective", ["auto", "built-in"])
def test_native_exports_load_without_boostrank(data, host, objective, tmp_path):
    shap = pytest.importorskip("shap")
    treelite = pytest.importorskip("treelite")
    built_in = {"lightgbm": "lightgbm:lambdarank", "xgboost": "xgboost:rank:ndcg"}[host]
    ranker = br.Ranker(
        built_in if objective == "built-in" else objective, backend=host, n_estimators=10
    ).fit(data.X, data.y, data.qid)
    path = str(tmp_path / "model.json")
    ranker.export(path)
    if host == "lightgbm":
        booster = lgb.Booster(model_file=path)
        tree = treelite.frontend.load_lightgbm_model(path)
        plain = booster.predict(data.X)
    else:
        booster = xgb.Booster(model_file=path)
        tree = treelite.frontend.load_xgboost_model(path)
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
    is_of_another_host = ":" in objective and not objective.startswith(small["backend"])
    if is_of_another_host or (text and small["backend"] == "linear"):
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
