"""A model of format 1 scores the files that it was trained on. All data is synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import boostrank as br
from boostrank.cli.main import main

N = 300


@pytest.fixture
def rows(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    label = rng.integers(3, size=N)
    return pd.DataFrame({"qid": np.arange(N) // 10, "label": label, "x": rng.integers(9, size=N)})


@pytest.fixture
def signal(rows, rng):
    return 10 * rows["label"].to_numpy() + rng.integers(11, 40, size=N)


def save_model(rows, name, values, is_format_1=True):
    """Save a model whose feature was read as these values, and return its scores."""
    X = rows[["qid", "x"]].assign(**{name: values})
    ranker = br.Ranker(qid_column="qid", n_estimators=5, n_jobs=1).fit(X, rows["label"])
    scores = ranker.predict(X)
    assert not np.array_equal(scores, ranker.predict(X.assign(**{name: 0})))
    if is_format_1:
        ranker.schema_ = replace(ranker.schema_, input_names=None, matches_spellings=False)
    ranker.save("model")
    return scores


def predicted(path):
    assert main(["predict", "model", path, "-o", "scores.parquet"]) == 0
    return pd.read_parquet("scores.parquet")["score"].to_numpy()


def test_a_hidden_index(rows, signal, capsys):
    expected = save_model(rows, "__index_level_0__", signal)
    rows.set_index(signal).to_parquet("rows.parquet")
    np.testing.assert_array_equal(predicted("rows.parquet"), expected)
    assert "it is pandas' index" in capsys.readouterr().err
    rows.to_parquet("rows.parquet")
    assert main(["predict", "model", "rows.parquet"]) == 1
    assert "Train it again" in capsys.readouterr().err


def test_an_index_that_was_read_back(rows, signal):
    expected = save_model(rows, "Unnamed: 0", signal)
    rows.assign(**{"Unnamed: 0": signal}).to_csv("rows.csv")
    np.testing.assert_array_equal(predicted("rows.csv"), expected)


@pytest.mark.parametrize(("stored", "learned"), [("", "C3"), ("X", "X_1")])
def test_columns_that_were_renamed(rows, signal, stored, learned):
    expected = save_model(rows, learned, signal)
    rows.assign(**{stored: signal}).to_parquet("rows.parquet")
    np.testing.assert_array_equal(predicted("rows.parquet"), expected)


def test_a_duration_counts_ticks(rows, signal):
    expected = save_model(rows, "age", signal * 1000)
    rows.assign(age=pd.to_timedelta(signal, unit="s").as_unit("ms")).to_parquet("rows.parquet")
    np.testing.assert_array_equal(predicted("rows.parquet"), expected)


@pytest.mark.parametrize("misreading", ["underscores", "points"])
def test_only_format_1_keeps_a_doubtful_reading(rows, signal, capsys, misreading):
    if misreading == "underscores":
        cells = [f"1_{number // 10}_{number % 10}" for number in signal]
        values = 100 + signal
    else:
        cells = [f"{number}.250" for number in signal]
        values = signal + 0.25
    rows.assign(code=cells).to_csv("rows.csv", sep=";", index=False)
    expected = save_model(rows, "code", values)
    np.testing.assert_array_equal(predicted("rows.csv"), expected)
    if misreading == "underscores":
        assert "Train the model again" in capsys.readouterr().err
    save_model(rows, "code", values, is_format_1=False)
    assert main(["predict", "model", "rows.csv"]) == 1


def test_an_id_column_keeps_a_name_that_is_a_numeral(rows, capsys):
    rows.set_axis(["1", "0", "x"], axis=1).to_csv("rows.csv", index=False)
    options = ["--qid", "1", "--label", "0", "--header", "--n-estimators", "3", "--n-jobs", "1"]
    assert main(["train", "rows.csv", "-o", "model", *options]) == 0
    capsys.readouterr()
    assert main(["predict", "model", "rows.csv"]) == 0
    assert capsys.readouterr().out.startswith("1,score,rank\n")
