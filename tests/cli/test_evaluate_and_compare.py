"""`evaluate` and `compare` use the models' own metric, and by groups. Synthetic data."""

import json

import pandas as pd
import pytest

import boostrank as br
from boostrank.cli.main import main


@pytest.fixture
def rows(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(data.X.astype(float), columns=list("abcdef"))
    return frame.assign(user=data.qid // 8, qid=data.qid, label=data.y)


def saved(rows, name, **options):
    rows.to_parquet("rows.parquet")
    ranker = br.Ranker(qid_column="qid", n_jobs=1, **options).fit(rows, rows["label"])
    ranker.save(name)
    return ranker


def results(command, tmp_path):
    assert main([*command.split(), "--json", "out.json"]) == 0
    return json.loads((tmp_path / "out.json").read_text())["results"]


def test_evaluate_defaults_to_the_models_metric(rows, tmp_path):
    ranker = saved(rows, "m", n_estimators=3, eval_metric=br.metric("ndcg@3", gain="linear"))
    value = results("evaluate m rows.parquet", tmp_path)["ndcg@3"]["mean"]
    assert value == pytest.approx(ranker.score(rows, rows["label"]))
    value = results("evaluate m rows.parquet --gain exp", tmp_path)["ndcg@3"]["mean"]
    expected = br.evaluate(rows["label"], ranker.predict(rows), qid=rows["qid"], metrics="ndcg@3")
    assert value == pytest.approx(expected["ndcg@3"])


def test_any_metric_works_on_prices(rows, tmp_path):
    rows["label"] *= 250.5
    scores = saved(rows, "m", n_estimators=3, eval_metric="mrr").predict(rows)
    value = results("evaluate m rows.parquet --metric ndcg@10", tmp_path)["ndcg@10"]["mean"]
    expected = br.evaluate(rows["label"], scores, qid=rows["qid"], gain="linear")
    assert value == pytest.approx(expected["ndcg@10"])


def test_compare_resamples_groups_even_if_they_are_a_feature(rows, tmp_path):
    systems = {
        "old": saved(rows, "old", n_estimators=1).predict(rows),
        "new": saved(rows, "new", n_estimators=5).predict(rows),
    }
    expected = br.compare(systems, rows["label"], qid=rows["qid"], groups=rows["user"]).table
    grouped = results("compare old new rows.parquet --groups user", tmp_path)["new"]
    plain = results("compare old new rows.parquet", tmp_path)["new"]
    for column in ("low", "high", "p_value"):
        assert grouped[column] == pytest.approx(expected.at["new", column])
        assert grouped[column] != plain[column]


def test_one_large_label_does_not_change_the_models_gain(rows, capsys):
    saved(rows, "m", n_estimators=3)
    rows.loc[0, "label"] = 99
    rows.to_parquet("rows.parquet")
    assert main(["evaluate", "m", "rows.parquet"]) == 1
    assert "Pass --gain linear" in capsys.readouterr().err


def test_a_fault_in_a_run_does_not_blame_the_judgments(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qrels").write_text("1 0 d1 1\n")
    (tmp_path / "run").write_text("1 Q0 d1 1 high tag\n")
    assert main(["evaluate", "qrels", "run"]) == 1
    assert "qrels" not in capsys.readouterr().err


@pytest.mark.parametrize("content", ["", "some words\n", "\0\1binary"], ids=repr)
def test_unreadable_judgments_may_have_been_meant_as_a_model(content, tmp_path, capsys):
    (tmp_path / "first").write_text(content)
    (tmp_path / "run").write_text("1 Q0 d1 1 2.5 tag\n")
    assert main(["evaluate", str(tmp_path / "first"), str(tmp_path / "run")]) == 1
    assert "is not a boostrank model" in capsys.readouterr().err


def test_judgments_given_again_as_the_run_are_blamed_as_a_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qrels").write_text("1 0 d1 1\n")
    assert main(["evaluate", "qrels", "qrels"]) == 1
    message = capsys.readouterr().err
    assert "has only 4 of the 6 fields" in message
    assert "not a boostrank model" not in message
