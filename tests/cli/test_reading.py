"""Later commands read files as `train` did, and say so. All data is synthetic."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

import boostrank as br
from boostrank.cli.main import main

SMALL = "--n-estimators 5 --n-jobs 1"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def rows(data):
    frame = pd.DataFrame(data.X.astype(float).round(2), columns=list("abcdef"))
    return frame.assign(qid=data.qid, label=data.y)


def write_letor(name, rows, first_id=1):
    lines = []
    for *values, qid, label in rows.itertuples(index=False):
        features = (f"{at}:{value}" for at, value in enumerate(values, first_id) if value)
        lines.append(f"{label} qid:{qid} {' '.join(features)}\n")
    Path(name).write_text("".join(lines))


def scores(printed):
    return pd.read_csv(io.StringIO(printed.out))["score"].tolist()


def test_zero_based_is_remembered(run, rows):
    write_letor("a.txt", rows, first_id=0)
    write_letor("b.txt", rows.assign(a=0), first_id=0)
    error = run("train a.txt -o m", 1).err
    assert "pass --zero-based" in error
    run(f"train a.txt -o m --zero-based {SMALL}")
    printed = run("predict m b.txt")
    assert "as train was told: --zero-based" in printed.err
    assert printed.out == run("predict m b.txt --zero-based").out
    assert printed.out != run("predict m b.txt --no-zero-based").out
    run(f"train b.txt -o other {SMALL}")
    assert "--no-zero-based" in run("compare m other b.txt", 1).err


def test_a_refit_forgets_the_file(run, rows, data):
    write_letor("a.txt", rows, first_id=0)
    run(f"train a.txt -o m --zero-based {SMALL}")
    br.load("m").fit(data.X, data.y, data.qid).save("m")
    assert "pass --zero-based" in run("predict m a.txt", 1).err


def test_roles_are_remembered(run, data):
    log = br.simulate_clicks(data.y, data.X[:, 3], qid=data.qid)
    rows = log[["session", "position", "click"]].assign(a=data.X[log["row"], 0])
    rows["w"] = 1 + rows["session"] % 3
    rows["user"] = rows["session"] // 10
    rows.assign(grade=data.y[log["row"]]).to_csv("log.csv", index=False)
    told = "--qid session --label click --weight w --position position --groups user"
    run(f"train log.csv -o debiased {told} {SMALL}")
    run(f"train log.csv -o naive --qid session --label click --features a {SMALL}")
    for command in ("evaluate debiased log.csv", "compare naive debiased log.csv"):
        printed = run(command)
        assert f"as train was told: {told}" in printed.err
        assert printed.out == run(f"{command} {told}").out
        assert "propensities" in printed.out
        assert "propensities" not in run(f"{command} --exclude position").out
        assert "propensities" not in run(f"{command} --label grade").out
    rows.drop(columns="position").to_csv("judged.csv", index=False)
    assert "Not using --position" in run("evaluate debiased judged.csv").err
    rows.rename(columns={"click": "grade"}).to_csv("graded.csv", index=False)
    printed = run("evaluate debiased graded.csv")
    assert "so --label is grade" in printed.err
    assert "propensities" not in printed.out


def test_the_decimal_mark_and_units_are_remembered(run, rows):
    rows["a"] = (1000 + 500 * rows["a"].rank()).astype(int)
    written = rows.astype({"label": int}).assign(
        a=rows["a"].map("{:,}".format).str.replace(",", ".")
    )
    written[["qid", "label", "a"]].to_csv("a.tsv", sep="\t", index=False)
    run(f"train a.tsv -o m --decimal , {SMALL}")
    rows.to_csv("plain.csv")
    assert scores(run("predict m a.tsv")) == scores(run("predict m plain.csv"))
    for unit in ("kg", "g"):
        rows.assign(a=rows["a"].astype(str) + unit).to_csv(f"{unit}.csv")
    run(f"train kg.csv -o m {SMALL}")
    assert scores(run("predict m kg.csv")) == scores(run("predict m plain.csv"))
    assert "unit 'g', but had 'kg'" in run("predict m g.csv", 1).err


def write_cells(name, separator, **columns):
    frame = pd.DataFrame({"qid": 1} | columns)
    if separator == "parquet":
        frame.to_parquet(f"{name}.parquet")
        return f"{name}.parquet"
    frame.to_csv(f"{name}.csv", sep=separator, index=False)
    return f"{name}.csv"


def train_on_views(run, separator, options="", first="1.000,5"):
    """Train on cells from 1.001 up, of which only the first shows what the point means."""
    views = [first, *(f"{1 + n / 1000:.3f}" for n in range(1, 4000, 10))]
    grades = [int(cell[0]) - 1 for cell in views]
    qid = np.arange(len(views)) % 20
    path = write_cells("train", separator, qid=qid, label=grades, views=views)
    run(f"train {path} -o m --features views {options} {SMALL}")


@pytest.mark.parametrize("separator", [",", ";", "\t", "parquet"])
@pytest.mark.parametrize("options", ["", "--decimal ,"])
def test_a_remembered_decimal_comma_is_applied(run, separator, options):
    train_on_views(run, separator, options)
    expected = scores(run(f"predict m {write_cells('a', ',', views=[1235, 4500])}"))
    assert expected[0] < expected[1]
    printed = run(f"predict m {write_cells('b', separator, views=['1.235', '4.500'])}")
    assert scores(printed) == expected
    assert (options or "decimal mark ','") in printed.err

    # A point that the batch itself proves comes first, however late the proof is.
    views = ["1.235"] * 200 + ["4500.5"]
    printed = run(f"predict m {write_cells('c', separator, views=views)}")
    assert scores(printed) == [expected[0]] * 200 + [expected[1]]
    assert "decimal" not in printed.err

    late = write_cells("d", separator, views=["950"] * 200 + ["4.500"])
    assert scores(run(f"predict m {late}"))[-1] == expected[1]


@pytest.mark.parametrize("separator", [",", "parquet"])
@pytest.mark.parametrize("options", ["", "--decimal ,"])
def test_another_kind_of_file_may_have_another_mark(run, separator, options):
    train_on_views(run, ";", options)
    path = write_cells("b", separator, views=["1.235", "4.500"])
    assert "Pass --decimal" in run(f"predict m {path}", 1).err


def test_a_found_point_settles_only_points_in_the_same_kind_of_file(run):
    train_on_views(run, ";", first="1.5")
    points = write_cells("a", ";", views=["1.235", "4.500"])
    assert run(f"predict m {points}").out == run(f"predict m {points} --decimal .").out
    commas = write_cells("b", ";", views=["1,235", "4,500"])
    assert "Pass --decimal" in run(f"predict m {commas}", 1).err
    train_on_views(run, ",", first="1.5")
    assert "Pass --decimal" in run(f"predict m {points}", 1).err


def test_a_model_knows_its_header_of_numerals(run, rows):
    rows.set_axis([*"123456", "9", "0"], axis=1).to_csv("a.csv", index=False)
    run(f"train a.csv -o m --qid 9 --label 0 {SMALL}")
    assert len(scores(run("predict m a.csv"))) == len(rows)


def test_a_model_of_named_columns_asks_for_a_header(run, rows):
    rows.to_csv("a.csv", index=False)
    rows.to_csv("bare.csv", index=False, header=False)
    run(f"train a.csv -o m {SMALL}")
    error = run("predict m bare.csv", 1).err
    assert "give the file a header" in error
    assert "--label" not in error


def test_a_table_with_no_header(run, rows):
    rows.to_csv("named.csv", index=False)
    rows.to_csv("bare.csv", index=False, header=False)
    run(f"train named.csv -o named {SMALL}")
    run(f"train bare.csv -o bare --qid 6 --label 7 {SMALL}")
    assert run("predict bare bare.csv").out == run("predict named named.csv").out
    assert run("evaluate bare bare.csv").out == run("evaluate named named.csv").out
    rows.iloc[:, 1:].to_csv("short.csv", index=False, header=False)
    assert "training file had 8" in run("predict bare short.csv", 1).err


def test_a_pools_description_is_remembered(run, rows):
    for name in ("train", "test"):
        rows.to_csv(name, sep="\t", index=False, header=False)
    Path("train.cd").write_text("0\tNum\tfirst\n5\tAuxiliary\n6\tGroupId\n7\tLabel\n")
    assert run(f"train train -o m {SMALL}").out == "Features (5): first, 1, 2, 3, 4\n"
    assert run("evaluate m test").out == run("evaluate m train").out


def test_a_weight_file_is_trained_on(run, rows):
    write_letor("a.txt", rows)
    weights = 1 + 9 * (rows["qid"] % 2)
    np.savetxt("a.txt.weight", weights)
    assert "a.txt.weight" in run(f"train a.txt -o m {SMALL}").err
    data = br.read_letor("a.txt")
    expected = br.Ranker(n_estimators=5).fit(data.X, data.y, data.qid, sample_weight=weights)
    assert np.array_equal(br.load("m").predict(data.X), expected.predict(data.X))


def test_a_file_with_none_of_the_features_is_not_scored(run, rows):
    write_letor("a.txt", rows, first_id=11)
    run(f"train a.txt -o m {SMALL}")
    for first_id in (1, 21):
        write_letor("b.txt", rows, first_id)
        assert "none of the features" in run("predict m b.txt", 1).err
    Path("b.txt").write_text("1 qid:1\n0 qid:1\n")
    assert "none of the features" in run("evaluate m b.txt", 1).err


@pytest.mark.parametrize("suffix", ["csv", "txt"])
def test_a_validation_file(run, rows, suffix):
    train = rows[rows["qid"] < 50]
    valid = rows[rows["qid"] >= 50]
    for name, part in {"a": train, "b": valid}.items():
        part.to_csv(f"{name}.csv")
        write_letor(f"{name}.txt", part)
    printed = run(f"train a.{suffix} --validation b.{suffix} -o m {SMALL}")
    ranker = br.Ranker(n_estimators=5).fit(train.iloc[:, :6], train["label"], train["qid"])
    assert f"{ranker.score(valid, valid['label'], valid['qid']):.4f}" in printed.out
    error = run(f"train a.{suffix} --validation b.{suffix} -o m --backend linear", 1).err
    assert "no use for --validation" in error


def test_kept_columns_are_exact_and_formulas_are_escaped(run, rows):
    rows.to_csv("a.csv")
    run(f"train a.csv -o m {SMALL}")
    items = ["007", "a\r=1+1", "=2+2"]
    rows.head(3).assign(item=items, score=1).to_parquet("b.parquet")
    printed = run("predict m b.parquet --keep item,a,score")
    assert "Parquet keeps them exact" in printed.err
    header, *lines = csv.reader(io.StringIO(printed.out, newline=""))
    assert header == ["qid", "item", "a", "input_score", "score", "rank"]
    assert [line[1] for line in lines] == ["007", "a\r=1+1", "'=2+2"]
    run("predict m b.parquet --keep item -o out.parquet")
    assert pd.read_parquet("out.parquet")["item"].tolist() == items
    assert scores(run("predict m a.csv --keep a")) == scores(run("predict m a.csv"))


@pytest.mark.parametrize(
    ("options", "flag"),
    [("--n-estimators 0", "--n-estimators"), ("--propensities 1,0.5", "--position")],
)
def test_errors_name_the_flag(run, rows, options, flag):
    rows.to_csv("num_leaves.csv")
    assert flag in run(f"train num_leaves.csv -o m {options}", 1).err
    assert (
        "num_leaves.csv has no column 'n_jobs'"
        in run("train num_leaves.csv -o m --qid n_jobs", 1).err
    )


def test_trec_runs_agree_with_trec_eval(run, rng, python, tmp_path):
    def values(draw):
        return {f"q{q}": {f"d{d}": draw() for d in rng.choice(30, 15)} for q in range(12)}

    qrels = values(lambda: int(rng.integers(3)))
    lines = [f"{q} 0 {d} {label}\n" for q in qrels for d, label in qrels[q].items()]
    Path("qrels").write_text("".join(lines))
    expected = {}
    for name in ("one", "two"):
        found = values(rng.normal)
        lines = [f"{q} Q0 {d} 1 {score} x\n" for q in found for d, score in found[q].items()]
        Path(name).write_text("".join(lines))
        by_query = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(found)
        expected[name] = np.mean([result["ndcg_cut_10"] for result in by_query.values()])
    run("evaluate qrels one two --json each.json")
    run("compare qrels one two --json both.json")
    each, both = (json.loads(Path(f"{n}.json").read_text())["results"] for n in ("each", "both"))
    for name, mean in expected.items():
        assert each[name]["ndcg@10"]["mean"] == pytest.approx(mean)
        assert both[name]["mean"] == pytest.approx(mean)

    words = ["evaluate", str(tmp_path / "qrels"), str(tmp_path / "one")]
    loaded = python(
        f"import sys; from boostrank.cli.main import main; main({words}); print(*sys.modules)"
    ).split()
    assert "ndcg@10" in loaded
    assert not {"sklearn", "lightgbm", "xgboost"} & set(loaded)


def test_help_imports_nothing_heavy(python):
    loaded = python("import sys, boostrank.cli.main; print(*sys.modules)").split()
    assert not {"numpy", "numba", "pandas", "pyarrow"} & set(loaded)


def test_bench_says_once_that_its_gpu_is_missing(run):
    printed = run("bench --device cuda:99", 1)
    assert printed.err.count("\n") == 1
    assert "[1/" not in printed.err
