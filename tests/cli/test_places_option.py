"""Finishing places as a file's labels. Synthetic data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boostrank as br

TREES = "--n-estimators 5 --n-jobs 1"


@pytest.fixture
def runs(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(rng.normal(size=(600, 2)).round(3), columns=["form", "draw"])
    frame["qid"] = np.arange(600) // 6
    speed = frame["form"] + rng.normal(size=600)
    frame["label"] = speed.groupby(frame["qid"]).rank(ascending=False)
    frame.to_csv("runs.csv", index=False)
    lines = [
        f"{row.label:g} qid:{row.qid} 1:{row.form} 2:{row.draw}\n" for row in frame.itertuples()
    ]
    Path("runs.txt").write_text("".join(lines))
    return frame


def result(name):
    return json.loads(Path("out.json").read_text())["results"][name]


@pytest.mark.parametrize(
    "command",
    [
        "train runs.csv -o m.brk",
        "train runs.txt -o m.brk",
        "compare draw form runs.csv",
        "bench runs.csv --no-cache",
        "bench parts --no-cache",
    ],
)
def test_places_are_refused_with_the_option_named(runs, run, command):
    Path("parts").mkdir()
    for name in ("train.txt", "test.txt"):
        Path("parts", name).write_text(Path("runs.txt").read_text())
    assert "pass --places" in run(command, status=1).err


@pytest.mark.parametrize("name", ["runs.csv", "runs.txt"])
def test_a_model_puts_the_winner_first_and_remembers_the_option(runs, run, name):
    run(f"train {name} -o m.brk --places --validation {name} {TREES}")
    assert "--places" in run(f"evaluate m.brk {name} --metric spearman --json out.json").err
    run(f"predict m.brk {name} -o out.csv")
    scores = pd.read_csv("out.csv")["score"]
    expected = scores.groupby(runs["qid"]).corr(-runs["label"], method="spearman").mean()
    assert expected > 0.5
    assert result("spearman")["mean"] == pytest.approx(expected)


def test_an_empty_cell_did_not_finish_and_other_labels_are_not_places(runs, run):
    runs["stars"] = 1 + (runs["label"] < 3)
    runs["label"] = runs["label"].mask(runs.index % 17 == 0)
    runs.to_csv("runs.csv", index=False)
    train = f"train runs.csv -o m.brk --features form,draw {TREES}"
    assert "pass --places" in run(train, status=1).err
    run(f"{train} --places")
    scores = br.load("m.brk").predict(runs)
    grades = br.grades_from_places(runs["label"], qid=runs["qid"])
    for column, labels in {"label": grades, "stars": runs["stars"]}.items():
        run(f"evaluate m.brk runs.csv --label {column} --gain exp --json out.json")
        expected = br.evaluate(labels, scores, qid=runs["qid"])["ndcg@10"]
        assert result("ndcg@10")["mean"] == pytest.approx(expected)


def test_the_option_decides_the_verdict(runs, run):
    run("compare draw form runs.csv --places --fail-if-worse")
    printed = run("compare draw form runs.csv --no-places --fail-if-worse", status=3)
    assert "warning" not in printed.err


def test_predict_ignores_the_labels(runs, run):
    ranker = br.Ranker(n_estimators=2, n_jobs=1).fit(
        runs[["form"]], runs["label"] == 1, qid=runs["qid"]
    )
    ranker.save("winners.brk")
    Path("runs.csv.cd").write_text("2\tGroupId\n3\tLabel\n")
    run("predict winners.brk runs.csv")
