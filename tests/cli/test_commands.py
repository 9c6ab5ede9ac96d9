import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import boostrank as br
from boostrank.bench import harness
from boostrank.bench.contenders import Contender
from boostrank.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    table.to_csv("rows.csv", index=False)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


TRAIN = "train rows.csv --qid query --n-estimators 10 -o model.brk"


@pytest.mark.parametrize("relative", [False, True])
def test_train_and_predict_equal_the_ranker(run, table, relative):
    command = TRAIN + " --set objective__k=5"
    if relative:
        command += " --relative-features"
    assert run(command).out == "Features (7): a, b, c, d, e, f, kind (text)\n"
    ranker = br.Ranker(
        br.Auto(k=5), n_estimators=10, qid_column="query", relative_features=relative
    ).fit(table, table["label"])
    table.iloc[:, ::-1].rename(columns=str.upper).to_csv(
        "other.csv", sep=";", decimal=",", index=False
    )
    table.to_parquet("other.parquet")
    for name in ("rows.csv", "other.csv", "other.parquet"):
        printed = pd.read_csv(
            io.StringIO(run(f"predict model.brk {name}").out),
            converters={0: str},
            float_precision="round_trip",
        )
        assert printed.iloc[:, 0].tolist() == table["query"].tolist()
        assert np.array_equal(printed["score"], ranker.predict(table))
        assert np.array_equal(printed["rank"], ranker.rank(table))


def test_train_takes_an_effort(run, tmp_path):
    run(TRAIN + " --effort fast")
    assert br.load(tmp_path / "model.brk").settings_["learning_rate"] == 0.15


def test_letor_files_of_any_width(run, tmp_path):
    (tmp_path / "train.txt").write_text(
        "".join(f"{row % 2} qid:{row // 4} 1:{row % 2} 3:{row % 3}\n" for row in range(40))
    )
    run("train train.txt -o model.brk --backend linear")
    outputs = set()
    for extra in ("", "3:0", "9:5"):
        (tmp_path / "test.txt").write_text(f"0 qid:1 1:1 {extra}\n0 qid:1 1:0\n")
        outputs.add(run("predict model.brk test.txt").out)
    assert len(outputs) == 1


def test_evaluate_compare_and_export(run, table, tmp_path):
    run(TRAIN)
    run(TRAIN + " --features e -o weak.brk")
    assert (
        "ties=worst"
        in run("evaluate model.brk rows.csv --metric map,mrr --ties worst --json out.json").out
    )
    expected = br.scorer("map", ties="worst")(br.load("model.brk"), table, table["label"])
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert results["map"]["mean"] == pytest.approx(expected)
    run("compare weak.brk model.brk rows.csv --fail-if-worse")
    run("compare model.brk model.brk rows.csv --fail-if-worse")
    run("compare model.brk weak.brk rows.csv")
    assert (
        "significantly worse" in run("compare model.brk weak.brk rows.csv --fail-if-worse", 3).err
    )
    assert json.loads(run("export weak.brk --to onnx -o weak.onnx").out)["features"] == ["e"]
    assert "--codes" in run("export model.brk --to lightgbm -o model.txt", 1).err


CLICK_COLUMNS = "--qid session --label click --position position"


def write_click_log(name, data, **options):
    log = br.simulate_clicks(data.y, data.X[:, 3], qid=data.qid, **options)
    log = log[["session", "position", "click"]].assign(a=data.X[log["row"], 0])
    log.to_csv(name, index=False)
    return log


def test_evaluate_agrees_with_score_on_longer_lists_and_under_a_low_clip(run, data, tmp_path):
    write_click_log("short.csv", data, shown=3)
    log = write_click_log("long.csv", data, shown=10)
    curve = "--propensities 1,0.1,0.005 --set propensity_clip=0.001"
    run(f"train short.csv -o m.brk {CLICK_COLUMNS} {curve} --n-estimators 2")
    run("evaluate m.brk long.csv --json out.json")
    expected = br.load("m.brk").score(
        log[["a"]], log["click"], qid=log["session"], position=log["position"]
    )
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert results["ndcg@10"]["mean"] == pytest.approx(expected)


def test_a_model_without_a_curve_names_the_ways_on(run, data):
    write_click_log("fixed.csv", data, ranking_noise=0)
    assert "NOT corrected" in run(f"train fixed.csv -o m.brk {CLICK_COLUMNS} --n-estimators 2").err
    assert "--exclude" in run("evaluate m.brk fixed.csv", 1).err
    run("evaluate m.brk fixed.csv --exclude position")


def test_training_on_clicks(run, data):
    log = br.simulate_clicks(data.y, data.X[:, 3], qid=data.qid)
    log[["session", "position", "click"]].assign(a=data.X[log["row"], 0]).to_csv(
        "log.csv", index=False
    )
    printed = run(
        "train log.csv --qid session --label click --position position --n-estimators 6 -o "
        "model.brk"
    ).out
    assert printed.startswith("Features (1): a\nPropensities by display rank: 1.000, 0.")
    assert (
        "propensities=given"
        in run("evaluate model.brk log.csv --label click --position position").out
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing.csv -o m", "no file missing.csv"),
        ("train rows.csv -o m", "--qid"),
        (TRAIN + " -o rows.csv", "already uses"),
        (TRAIN + " -o nowhere/m", "folder does not exist"),
        (TRAIN + " --objective nonsense", "must be one of"),
        ("predict rows.csv rows.csv", "not a boostrank model"),
        ("predict missing rows.csv", "There is no file missing."),
        ("predict rows.csv rows.csv -o scores.xlsx", "End its name in .csv"),
        ("evaluate rows.csv rows.csv", "not a boostrank model"),
        ("bench .. --objectives nonsense", "must be one of"),
    ],
)
def test_a_failure_is_one_line(run, line, message):
    printed = run(line, 1)
    assert message in printed.err
    assert printed.err.count("\n") == 1
    assert not printed.out


def test_bench_without_data_says_that_it_is_synthetic(run, tmp_path):
    printed = run(
        "bench --objectives mse,auto --backends lightgbm --n-estimators 5 --json out.json "
        "--report out.html"
    )
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert "synthetic" in printed.out
    assert "[3/3]" in printed.err
    assert (tmp_path / "out.html").exists()
    assert len(results) == 3
    assert all(f"{100 * line['ndcg@10']:.2f}" in printed.out for line in results)


def test_a_huge_feature_id_is_refused_without_allocating(run, tmp_path):
    import tracemalloc

    (tmp_path / "huge.txt").write_text("1 qid:1 2000000000:1\n")
    run("train huge.txt -o m", 1)
    tracemalloc.start()
    try:
        assert "go up to" in run("train huge.txt -o m", 1).err
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_movie_search_from_grid_search_to_another_process(movies, python, tmp_path):
    rows = movies.sample(frac=1, random_state=0, ignore_index=True)
    X = rows.drop(columns=["query", "doc_id", "grade", "fold"])
    search = GridSearchCV(
        br.Ranker(qid_column="query_id", n_estimators=10),
        {"num_leaves": [2, 15]},
        cv=br.QueryKFold(2, qid_column="query_id"),
    )
    search.fit(X, rows["grade"], groups=rows["fold"]).best_estimator_.save(tmp_path / "model.brk")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    words = [
        "predict",
        *(str(tmp_path / name) for name in ("model.brk", "rows.csv")),
        "-o",
        str(tmp_path / "scores.parquet"),
    ]
    python(f"from boostrank.cli.main import main; raise SystemExit(main({words}))")
    written = pd.read_parquet(tmp_path / "scores.parquet")
    assert np.array_equal(written["score"], search.predict(X))
    assert written["query_id"].tolist() == rows["query_id"].tolist()


@pytest.mark.parametrize(("is_installed", "status"), [(True, 1), (False, 0)])
def test_bench_exits_with_1_for_a_failed_row_but_not_a_skipped_one(
    run, monkeypatch, is_installed, status
):
    real_measure = harness.measure

    def measure(contender, *arguments):
        if "mse" in contender.name:
            raise RuntimeError("out of memory")
        return real_measure(contender, *arguments)

    monkeypatch.setattr(harness, "measure", measure)
    is_available = property(lambda contender: is_installed or "mse" not in contender.name)
    monkeypatch.setattr(Contender, "is_installed", is_available)
    printed = run("bench --objectives mse --backends lightgbm --n-estimators 2", status)
    assert ("out of memory" if is_installed else "not installed") in printed.out


def test_a_bench_with_no_result_names_a_failure_and_not_a_skip(run, monkeypatch):
    def measure(*_):
        raise RuntimeError("out of memory")

    monkeypatch.setattr(harness, "measure", measure)
    monkeypatch.setattr(Contender, "is_installed", property(lambda row: "mse" not in row.name))
    printed = run("bench --objectives mse --backends lightgbm", 1)
    assert printed.err.endswith("out of memory\n")
    assert "not installed" not in printed.err.splitlines()[-1]


def test_row_ids_reach_the_position_correction(run, data, rng):
    log = br.simulate_clicks(data.y, data.X[:, 3], qid=data.qid)
    noisy = data.X[log["row"], 0] + rng.normal(size=len(log))  # No item repeats its features.
    log[["session", "position", "click", "qid", "row"]].assign(a=noisy).to_csv("log.csv")
    train = "train log.csv -o m.brk --qid session --label click --position position --features a"
    train += " --n-estimators 2"
    assert "--row-id" in run(train).err
    assert "Propensities" in run(f"{train} --groups qid --row-id row").out
    assert "cannot be a feature" in run(f"{train} --row-id a", 1).err
    run("evaluate m.brk log.csv")
