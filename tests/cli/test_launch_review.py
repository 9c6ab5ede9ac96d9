"""`compare` with metrics, segments, other baselines and a report. Synthetic data."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import boostrank as br
from tests.pages import Page

FEATURES = list("abcdef")


@pytest.fixture
def rows(data, rng, tmp_path, monkeypatch):
    """The live system is random, except in NZ, where it is perfect."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(data.X.round(3), columns=FEATURES).assign(qid=data.qid, label=data.y)
    frame["Country"] = np.where(data.qid < 20, "NZ", np.where(data.qid < 70, "DE", ""))
    frame["live"] = np.where(data.qid < 20, 1.5 * data.y, rng.normal(size=len(frame)))
    frame["title"] = [f"<b>item {row}" for row in range(len(frame))]
    ranker = br.Ranker(n_estimators=3, n_jobs=1).fit(frame[FEATURES], data.y, qid=data.qid)
    ranker.save("new.brk")
    frame["new"] = ranker.predict(frame)
    frame.to_csv("rows.csv", index=False)
    return frame


def results():
    return json.loads(Path("out.json").read_text())


@pytest.mark.parametrize("candidate", ["new.brk", "new"])
def test_the_figures_are_those_of_the_function(rows, run, candidate):
    run(f"compare live {candidate} rows.csv --metric ndcg@5,mrr --segments country --json out.json")
    expected = br.compare(
        {"live": rows["live"], candidate: rows["new"]},
        rows["label"],
        qid=rows["qid"],
        metric=["ndcg@5", "mrr"],
        segments=rows[["Country"]].replace("", None),
    )
    found = results()
    assert found["verdict"] == "mixed"
    p_value = found["results"]["mrr"][candidate]["p_holm"]
    assert p_value == pytest.approx(expected.table.at[("mrr", candidate), "p_holm"])
    assert [row["mean"] for row in found["segments"]] == pytest.approx(expected.by_segment["mean"])
    assert [row["segment"] for row in found["segments"][::4]] == ["DE", "NZ", None]


def test_a_losing_segment_fails_the_check_and_the_page_is_still_written(rows, run):
    run("compare live new.brk rows.csv --fail-if-worse")
    options = "--segments Country --report page.html --items title --query-text Country"
    printed = run(f"compare live new.brk rows.csv --fail-if-worse {options}", status=3)
    assert "but worse in the segment Country = NZ" in printed.out
    page = Page(Path("page.html").read_text(encoding="utf-8"))
    assert "What put ↑ <b>item" in page.text
    assert "b" not in page.tags


def test_the_baseline_may_be_a_hosts_own_model(rows, run, host):
    X = rows[FEATURES]
    if host == "lightgbm":
        model = lgb.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, rows["label"])
        model.booster_.save_model("old.json")
    else:
        model = xgb.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, rows["label"])
        model.save_model("old.json")
    run("compare old.json new.brk rows.csv --json out.json --report page.html")
    expected = br.evaluate(rows["label"], model.predict(X), qid=rows["qid"])["ndcg@10"]
    assert results()["results"]["old.json"]["mean"] == pytest.approx(expected)
    assert "Lead of ↑ in old.json" in Page(Path("page.html").read_text(encoding="utf-8")).text


@pytest.mark.parametrize("name", ["shown", "livePosition"])
def test_ranks_are_not_read_backwards(rows, run, name):
    ranks = rows.groupby("qid")["new"].rank(method="first", ascending=False)
    rows.assign(shown=ranks - 1, livePosition=10 * ranks).to_csv("rows.csv", index=False)
    assert "--ranks" in run(f"compare {name} new.brk rows.csv", status=1).err
    run(f"compare {name} new.brk rows.csv --ranks {name} --ties order --json out.json")
    assert results()["results"]["new.brk"]["difference"] == 0
    run(f"compare {name} new.brk rows.csv --scores {name} --json out.json")
    assert results()["verdict"] == "better"


def test_of_two_columns_only_the_one_named_as_ranks_is_turned_round(rows, run):
    rows.assign(odds=np.exp(-rows["live"])).to_csv("rows.csv", index=False)
    run("compare odds live rows.csv --ranks odds --json out.json")
    assert results()["results"]["live"]["difference"] == 0


def test_counts_and_features_are_fair_baselines(rows, run, rng):
    rows.assign(sales=rng.poisson(5, len(rows)), points=rng.permutation(len(rows))).to_csv(
        "rows.csv"
    )
    run("compare sales points rows.csv")
    assert "'a' is also a feature of new.brk" in run("compare a new.brk rows.csv").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old.brk new.brk rows.csv", "There is no file old.brk"),
        ("label new.brk rows.csv", "holds the labels"),
        ("title new.brk rows.csv", "column 'title'"),
        ("gappy new.brk rows.csv", "'gappy' is empty in data row 1"),
        ("live new.brk rows.csv --segments a", "must be the same for all rows of a query"),
        ("live new.brk rows.csv --segments region", "no column 'region'"),
        ("live new.brk rows.csv --items title", "Pass --report"),
        ("live new.brk rows.csv --report rows.csv", "already uses"),
        ("live new.brk rows.csv --ranks new.brk", "which 'new.brk' is not"),
        ("live new.brk rows.csv --ranks live --scores live", "Name 'live' once"),
    ],
)
def test_a_mistake_is_named(rows, run, arguments, message):
    rows.assign(gappy=rows["live"].shift()).to_csv("rows.csv", index=False)
    assert message in run(f"compare {arguments}", status=1).err


def test_runs_get_a_report_with_their_documents(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("qrels").write_text("1 0 wanted 1\n")
    Path("old").write_text("1 Q0 wanted 1 2 tag\n")
    Path("new").write_text("1 Q0 stray 1 2 tag\n")
    run("compare qrels old new --metric map,mrr --report page.html")
    assert "↑ stray" in Page(Path("page.html").read_text(encoding="utf-8")).text
    assert "not for TREC runs" in run("compare qrels old new --segments a", status=1).err


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_ids_may_span_columns(rows, run, name):
    table = rows[[*FEATURES, "label"]].assign(user=rows["qid"] // 8, week=rows["qid"] % 8)
    table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
    printed = run(f"train {name} -o m.brk --qid user,week --n-estimators 3 --n-jobs 1")
    assert "Features (6)" in printed.out
    ranker = br.load("m.brk")
    run(f"evaluate m.brk {name} --json out.json")
    expected = br.evaluate(rows["label"], ranker.predict(table), qid=rows["qid"])["ndcg@10"]
    assert results()["results"]["ndcg@10"]["mean"] == pytest.approx(expected)
    run(f"predict m.brk {name} -o out.csv")
    ranked = pd.read_csv("out.csv")
    assert ranked[["user", "week"]].equals(table[["user", "week"]].astype("int64"))
    assert ranked["rank"].tolist() == ranker.rank(table).tolist()


def test_several_goals_train_as_in_python_and_are_measured_one_by_one(rows, run):
    table = rows[[*FEATURES, "qid"]].assign(click=rows["label"] > 0, spent=rows["label"] * 49.5)
    table.to_parquet("rows.parquet")
    train = "train rows.parquet -o m.brk --goals click=1,spent=3 --n-estimators 3 --n-jobs 1"
    assert "Remove --label" in run(f"{train} --label click", status=1).err
    assert "spent on rows.parquet" in run(f"{train} --validation rows.parquet").out
    run(train)
    ranker = br.Ranker(goals={"click": 1, "spent": 3}, n_estimators=3, n_jobs=1, random_state=0)
    scores = ranker.fit(table[FEATURES], table, qid=table["qid"]).predict(table)
    np.testing.assert_allclose(br.load("m.brk").predict(table), scores)

    assert "--label click" in run("evaluate m.brk rows.parquet", status=1).err
    run("compare new.brk m.brk rows.parquet --label spent --gain linear --json out.json")
    run("evaluate m.brk rows.parquet --label spent --json out.json")
    expected = br.evaluate(table["spent"], scores, qid=table["qid"], gain="linear")["ndcg@10"]
    assert results()["results"]["ndcg@10"]["mean"] == pytest.approx(expected)


def test_every_goal_is_measured_with_the_positions_of_training(rows, run):
    clicks = {"click": rows["label"] > 0, "sale": rows["label"] > 1}
    table = rows[[*FEATURES, "qid"]].assign(**clicks, shown=rows.groupby("qid").cumcount() % 2 + 1)
    table.to_parquet("rows.parquet")
    train = "train rows.parquet -o m.brk --n-estimators 3 --n-jobs 1 --goals click=1 --goals sale=2"
    run(f"{train} --position shown --propensities 1,0.5")
    ranker = br.load("m.brk")
    assert ranker.goals == {"click": 1, "sale": 2}
    weighting = {"qid": table["qid"], "position": table["shown"], "propensities": [1, 0.5]}
    for goal in clicks:
        run(f"evaluate m.brk rows.parquet --label {goal} --json out.json")
        expected = br.evaluate(table[goal], ranker.predict(table), **weighting)["ndcg@10"]
        assert results()["results"]["ndcg@10"]["mean"] == pytest.approx(expected)

    assert "twice" in run(f"{train} --goals click=3", status=1).err
    assert "'sale' is a goal" in run(f"{train} --features a,sale", status=1).err
    assert "--places is for --label" in run(f"{train} --places", status=1).err
