"""The commands take a plain model file of LightGBM or XGBoost. The data is synthetic."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

import boostrank as br
from boostrank.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def train(host, X, y):
    """Save a model as model.json, whatever its format, and return its estimator."""
    if host == "lightgbm":
        model = lgb.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1).fit(X, y)
        model.booster_.save_model("model.json")
    else:
        model = xgb.XGBRegressor(n_estimators=10, n_jobs=1, enable_categorical=True).fit(X, y)
        model.save_model("model.json")
    return model


def write_letor(X, first_id=1, omit_zeros=False):
    lines = []
    for row in X.tolist():
        cells = [
            f"{first_id + i}:{value}" for i, value in enumerate(row) if value or not omit_zeros
        ]
        lines.append(f"0 qid:1 {' '.join(cells)}\n")
    Path("rows.txt").write_text("".join(lines))


def predicted(run, arguments):
    run(f"predict {arguments} -o scores.parquet")
    return pd.read_parquet("scores.parquet")["score"]


def test_every_command_takes_a_hosts_file(run, table, host):
    if host == "xgboost" and not hasattr(xgb.Booster, "get_categories"):
        pytest.skip("XGBoost stores categories from 3.1")
    table = table.astype({"kind": "category"}).rename(columns={"a": "unit price"})
    table["unit price"] = table["unit price"].astype(float).round(1)
    features = table.columns.drop(["query", "label"])
    model = train(host, table[features], table["label"])
    table["unit price"] = (table["unit price"] + 0.05).round(2)  # These lie on thresholds.
    table[list("bcdef")] = table[list("bcdef")].astype(float).round(3)
    table.iloc[:, ::-1].to_csv("rows.csv", index=False)
    expected = model.predict(table[features])

    np.testing.assert_array_equal(predicted(run, "model.json rows.csv"), expected)
    ndcg = br.evaluate(table["label"], expected, qid=table["query"])["ndcg@10"]
    assert f"{ndcg:.4f}" in run("evaluate model.json rows.csv --qid query").out
    br.Ranker.from_booster("model.json").save("model.brk")
    assert run("compare model.brk model.json rows.csv --qid query").out.count(f"{ndcg:.4f}") == 2
    printed = json.loads(run("export model.json -o model.onnx --to onnx --codes").out)
    assert printed["categories"] == {"kind": ["good", "x", "y"]}


def test_letor_text_keeps_its_decimals_for_lightgbm(run, rng):
    X = rng.integers(0, 30, (500, 2)) / 10
    model = train("lightgbm", X, X.sum(axis=1))
    on_thresholds = (X + 0.05).round(2)
    expected = model.booster_.predict(on_thresholds)
    assert (expected != model.booster_.predict(on_thresholds.astype(np.float32))).any()
    write_letor(on_thresholds)
    np.testing.assert_array_equal(predicted(run, "model.json rows.txt"), expected)


def test_feature_ids_that_could_count_either_way_need_an_option(run, host, rng):
    X = rng.integers(1, 9, (200, 2)).astype(float)
    as_the_host_reads = np.column_stack([np.zeros(len(X)), X])
    model = train(host, as_the_host_reads, X.sum(axis=1))
    expected = model.predict(as_the_host_reads)
    write_letor(X)
    assert "--zero-based" in run("predict model.json rows.txt", status=1).err
    np.testing.assert_array_equal(predicted(run, "model.json rows.txt --zero-based"), expected)
    write_letor(as_the_host_reads)  # The last id shows that these count from 1.
    np.testing.assert_array_equal(predicted(run, "model.json rows.txt"), expected)


@pytest.mark.parametrize(("container", "missing"), [(sparse.csr_matrix, 0), (np.array, np.nan)])
def test_xgboost_must_be_told_what_an_omitted_feature_means(run, rng, container, missing):
    X = rng.integers(-2, 3, (200, 2)).astype(float)
    model = train("xgboost", container(X), (X == 0).sum(axis=1))
    write_letor(X, omit_zeros=True)
    assert "missing=0" in run("predict model.json rows.txt", status=1).err
    br.Ranker.from_booster("model.json", missing=missing).save("model.brk")
    np.testing.assert_array_equal(predicted(run, "model.brk rows.txt"), model.predict(container(X)))


@pytest.mark.parametrize("last_line", ["0 qid:1 2:1", "0 qid:1 1:1\n"])
def test_an_omission_is_noticed_in_the_last_line_of_a_long_file(run, rng, last_line):
    X = rng.integers(1, 9, (200, 2)).astype(float)
    model = train("xgboost", X, X.sum(axis=1))
    write_letor(X)
    complete = Path("rows.txt").read_text() * 600  # It is parsed in several pieces.
    Path("rows.txt").write_text(complete)
    expected = np.tile(model.predict(X), 600)
    np.testing.assert_array_equal(predicted(run, "model.json rows.txt"), expected)
    Path("rows.txt").write_text(complete + last_line)
    assert "omits some features" in run("predict model.json rows.txt", status=1).err


def test_a_feature_that_no_tree_uses_may_be_omitted(run, rng):
    X = rng.integers(1, 9, (200, 3)) * [1.0, 0.0, 1.0]
    model = train("xgboost", X, X.sum(axis=1))
    write_letor(X, omit_zeros=True)
    np.testing.assert_array_equal(predicted(run, "model.json rows.txt"), model.predict(X))


def test_written_zeros_are_not_to_be_made_missing(run, rng):
    X = rng.integers(0, 3, (200, 2)).astype(float)
    train("xgboost", X, X.sum(axis=1))
    Path("rows.txt").write_text("0 qid:1 1:0 2:1\n0 qid:1 2:1\n")
    message = run("predict model.json rows.txt", status=1).err
    assert "with the value nan" in message
    assert "missing=0" not in message


def test_a_model_without_names_takes_a_table_once_it_has_them(run, host, rng):
    table = pd.DataFrame(rng.integers(0, 9, (200, 2)), columns=["a", "b"])
    model = train(host, table.to_numpy(), table.sum(axis=1) + rng.normal(size=200))
    table.to_csv("rows.csv", index=False)
    assert "names=[...]" in run("predict model.json rows.csv", status=1).err
    br.Ranker.from_booster("model.json", names=["a", "b"]).save("model.brk")
    expected = model.predict(table.to_numpy())
    np.testing.assert_array_equal(predicted(run, "model.brk rows.csv"), expected)


def test_a_damaged_model_is_not_taken_for_judgments(run, data):
    train("lightgbm", data.X, data.y)
    write_letor(data.X[:5])
    Path("model.json").write_text(Path("model.json").read_text()[:2000])
    assert "cut short" in run("evaluate model.json rows.txt", status=1).err


def test_a_model_that_lightgbm_trained_from_a_real_file(run, real):
    folder = real / "lightgbm-example"
    settings = {"objective": "lambdarank", "verbose": -1, "num_threads": 1}
    booster = lgb.train(settings, lgb.Dataset(folder / "rank.train"), 20)
    booster.save_model("model.txt")
    scores = predicted(run, f"model.txt {folder / 'rank.test'} --zero-based")
    np.testing.assert_array_equal(scores, booster.predict(folder / "rank.test"))
