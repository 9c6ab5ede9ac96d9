"""An engine is given the user's own values, however the ranker reads them."""

import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.datasets import dump_svmlight_file

import boostrank as br
from boostrank.cli.main import main
from tests.engines.cases import (
    HOSTS,
    NUMERIC,
    Case,
    engine_inputs,
    export_case,
    fit,
    ranker_of,
    ranker_with_missing_number,
    read_back,
    training_data,
)

X, GRADES, QID = training_data()
LIGHTGBM = {"verbose": -1, "num_threads": 1}
SECONDS = 1.7e9 + X["age"].fillna(0) + 50 * GRADES
WITH_TIME = X[["genre"]].astype("category").assign(time=SECONDS)


def engine_scores(ranker, rows, path, to, **options):
    """Export a ranker, and return the engine's scores for some rows, less the shift."""
    exported = ranker.export(path, to, **options)
    case = Case(exported, engine_inputs(rows, exported), expected=None)
    return read_back(case, path, to, options.get("version")) - exported.shift


@pytest.mark.parametrize("backend", [*HOSTS, "imported"])
def test_codes_do_not_let_a_timestamp_be_rounded(backend, tmp_path):
    if backend == "imported":
        ranker = br.Ranker.from_booster(lgb.train(LIGHTGBM, lgb.Dataset(WITH_TIME, GRADES), 10))
    else:
        ranker = fit(WITH_TIME, backend, n_estimators=10, text_encoding="categories")
    path = tmp_path / "model.json"
    for to in ("solr", "opensearch"):
        with pytest.raises(ValueError, match=r"\['time'\].*float32"):
            ranker.export(path, to, codes=True)
    with pytest.raises(ValueError, match=r"\['time'\].*float32"):
        ranker.to_eland(list(WITH_TIME), codes=True)
    if backend == "imported":
        with pytest.raises(ValueError, match=r"\['time'\].*float32"):
            ranker.export(path, "onnx", codes=True)
    else:
        assert ranker.export(path, codes=True).needs_encode == ["time"]

    rows = pd.concat([WITH_TIME, WITH_TIME.assign(time=SECONDS + 0.5)]).astype({"genre": object})
    for codes in (False, True):
        scores = engine_scores(ranker, rows, path, "vespa", codes=codes)
        np.testing.assert_allclose(scores, ranker.predict(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("number", "to"),
    [(0, "ranklib"), (0, "solr"), (0, "opensearch"), (-999, "solr"), (-999, "vespa")],
)
def test_a_number_for_a_missing_value_takes_the_missing_branch(number, to, tmp_path):
    model = xgb.XGBRegressor(
        n_estimators=5, max_depth=3, missing=number, enable_categorical=True, n_jobs=1
    )
    rows = X[NUMERIC].fillna(number).assign(genre=X["genre"].astype("category"))
    model.fit(rows, GRADES)
    ranker = br.Ranker.from_booster(model, categories={"genre": rows["genre"].cat.categories})
    scores = engine_scores(ranker, rows.astype({"genre": object}), tmp_path / "m", to, codes=True)
    np.testing.assert_allclose(scores, model.predict(rows), atol=1e-5)


@pytest.mark.parametrize("number", [0, -999])
def test_missing_as_zero_gives_the_score_of_zero_whatever_is_missing(number, tmp_path):
    path = tmp_path / "model.json"
    case = export_case(ranker_with_missing_number(number), path, "solr", missing_as_zero=True)
    case.check(read_back(case, path, "solr"))


@pytest.mark.parametrize("to", ["solr", "elasticsearch", "opensearch"])
def test_a_missing_text_is_not_the_first_category(to, tmp_path):
    path = tmp_path / "model.json"
    ranker = ranker_of("lightgbm", with_text=True)
    case = export_case(ranker, path, to, codes=True, missing_as_zero=True)
    assert case.inputs["genre"].isna().any()
    case.check(read_back(case, path, to))


def test_a_fraction_of_a_category_is_dropped(tmp_path):
    kinds = pd.DataFrame({"kind": X["genre"].factorize()[0] + 1.0})
    booster = lgb.train(LIGHTGBM, lgb.Dataset(kinds, GRADES, categorical_feature=["kind"]), 5)
    rows = pd.DataFrame({"kind": np.arange(-20, 80) / 10})
    for to in ("solr", "vespa"):
        scores = engine_scores(br.Ranker.from_booster(booster), rows, tmp_path / "model", to)
        np.testing.assert_allclose(scores, booster.predict(rows), atol=1e-5)


@pytest.mark.parametrize("to", ["solr", "elasticsearch", "ranklib", "onnx"])
def test_a_value_on_an_imported_threshold_keeps_its_side(to, tmp_path):
    """One column has decimals, one float32 of decimals, and one numbers of many digits."""
    tenths = X["age"].fillna(0) % 60 / 10
    rounded = (X["price"].round() / 10).astype(np.float32)
    frame = pd.DataFrame({"tenths": tenths, "rounded": rounded, "fine": X["pagerank"] * 1e9})
    booster = lgb.train(LIGHTGBM, lgb.Dataset(frame, GRADES), 10)
    ranker = br.Ranker.from_booster(booster)
    features, thresholds = ranker.model_.split_points()
    rows = frame.assign(
        tenths=(tenths + 0.05).round(2),
        rounded=(rounded.astype(float) + 0.05).round(2).astype(np.float32),
        fine=np.resize(thresholds[features == 2], len(frame)).astype(np.float32),
    )
    assert not np.allclose(booster.predict(rows), booster.predict(rows.astype(np.float32)))
    path = tmp_path / "model"
    if to == "onnx":
        ranker.export(path, to)
        session = onnxruntime.InferenceSession(path)
        scores = session.run(None, {"features": rows.to_numpy(np.float32)})[0].ravel()
    else:
        scores = engine_scores(ranker, rows, path, to)
    np.testing.assert_allclose(scores, booster.predict(rows), atol=1e-5)


def test_names_take_a_columns_own_spelling_after_an_import(tmp_path):
    frame = X[["price"]].rename(columns={"price": "unit price"})
    ranker = br.Ranker.from_booster(lgb.train(LIGHTGBM, lgb.Dataset(frame, GRADES), 2))
    exported = ranker.export(tmp_path / "model", "solr", names={"unit price": "p"})
    assert exported.names == {"unit_price": "p"}


def test_further_training_of_an_export_may_have_seen_missing_values(tmp_path):
    fit(X[NUMERIC].fillna(0), "xgboost", n_estimators=2).export(tmp_path / "model.json")
    booster = xgb.Booster(model_file=tmp_path / "model.json")
    assert booster.attributes() == {}
    later = xgb.train({"nthread": 1}, xgb.DMatrix(X[NUMERIC], GRADES), 2, xgb_model=booster)
    with pytest.raises(ValueError, match=r"missing_as_zero=True.*sparse rows.*missing=0"):
        br.Ranker.from_booster(later).export(tmp_path / "model.txt", "ranklib")


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Write log.txt, a LETOR file whose ids count from 1, and return its features by id."""
    monkeypatch.chdir(tmp_path)
    features = X[["price", "change", "stars"]].fillna(1) + 100
    dump_svmlight_file(features.to_numpy(), GRADES, "log.txt", zero_based=False, query_id=QID)
    return features.set_axis(["1", "2", "3"], axis=1)


def test_ranklib_reads_the_log_that_a_host_learned_from(log, tmp_path, capsys):
    with_id_0 = np.column_stack([np.zeros(len(log)), log])  # As a host reads that file
    booster = lgb.train(LIGHTGBM, lgb.Dataset(with_id_0, GRADES), 5)
    booster.save_model("host.txt")
    command = ["export", "host.txt", "--to", "ranklib", "-o", "model.txt"]
    assert main(command) == 1
    error = capsys.readouterr().err
    assert "Pass --zero-based if lightgbm" in error
    assert "otherwise --no-zero-based." in error
    assert main([*command, "--zero-based"]) == 0
    written = (tmp_path / "model.txt").read_text()

    ranker = br.Ranker.from_booster(booster)
    exported = ranker.export("again.txt", "ranklib", zero_based=True)
    assert (tmp_path / "again.txt").read_text() == written
    case = Case(exported, log, booster.predict(with_id_0) + exported.shift)
    case.check(read_back(case, tmp_path / "model.txt", "ranklib"))
    assert ranker.export("again.txt", "ranklib", zero_based=False).names["x1"] == "2"
    numbers = {"x1": 7, "x2": 8, "x3": 9}
    assert ranker.export("again.txt", "ranklib", names=numbers).names["x1"] == "7"


def test_ranklib_counts_from_1_if_the_first_column_is_used(log):
    ranker = br.Ranker.from_booster(lgb.train(LIGHTGBM, lgb.Dataset(log.to_numpy(), GRADES), 5))
    assert list(ranker.export("model.txt", "ranklib").names.values()) == ["1", "2", "3"]
    with pytest.raises(ValueError, match="'x0', whose id is 0"):
        ranker.export("model.txt", "ranklib", zero_based=True)


@pytest.mark.parametrize("options", [[], ["--zero-based"]])
def test_ranklib_reads_the_log_that_our_command_learned_from(log, options):
    assert main(["train", "log.txt", "-o", "model.brk", "--set", "n_estimators=3", *options]) == 0
    exported = br.load("model.brk").export("model.txt", "ranklib")
    assert list(exported.names.values()) == ["1", "2", "3"]
