import gzip

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

import boostrank as br

MEASURES = {"map": "map", "ndcg@5": "ndcg_cut_5", "mrr": "recip_rank", "precision": "set_P"}
QRELS = "q 0 a 1\nq 0 b 0\n"
RUN = "q Q0 a 1 2 t\nq Q0 b 2 1 t\n"


def write_run(path, run):
    lines = [f"{q} Q0 {doc} 0 {score!r} tag\n" for q in run for doc, score in run[q].items()]
    path.write_text("".join(lines))
    return path


def compare_runs(runs, metric):
    options = {"qid": runs.qid, "retrieved": runs.retrieved, "preset": "trec_eval"}
    return br.compare(runs.scores, runs.y, metric=metric, **options)


def mean_average_precision(qrels, run):
    joined = br.read_trec(qrels, run)
    options = {"qid": joined.qid, "retrieved": joined.retrieved, "preset": "trec_eval"}
    return br.evaluate(joined.y, joined.scores, metrics="map", **options)["map"]


@pytest.fixture
def files(tmp_path):
    def write(qrels, run):
        (tmp_path / "qrels").write_text(qrels, encoding="utf-8")
        (tmp_path / "run").write_text(run, encoding="utf-8")
        return tmp_path / "qrels", tmp_path / "run"

    return write


@pytest.mark.parametrize("complete", [False, True])
def test_runs_with_their_own_documents_and_queries_agree_with_trec_eval(complete, rng, tmp_path):
    def documents(n):
        return [f"d{number}" for number in rng.choice(30, n, replace=False)]

    qrels = {f"q{q}": {doc: int(rng.integers(3)) for doc in documents(12)} for q in range(40)}
    lines = [f"{q} 0 {doc} {label}\n" for q in qrels for doc, label in qrels[q].items()]
    (tmp_path / "qrels").write_text("".join(lines))
    answered = {"first": range(30), "second": range(5, 35), "third": [*range(20), 99]}
    runs = {
        name: {f"q{q}": {doc: -float(rng.integers(1, 6)) for doc in documents(9)} for q in queries}
        for name, queries in answered.items()
    }
    paths = {name: write_run(tmp_path / name, run) for name, run in runs.items()}
    joined = br.read_trec(tmp_path / "qrels", paths, complete=complete)

    evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES.values()))
    theirs = {name: evaluator.evaluate(run) for name, run in runs.items()}
    queries = [f"q{q}" for q in range(40 if complete else 35)]
    for metric, measure in MEASURES.items():
        result = compare_runs(joined, metric)
        expected = {
            name: [values[q][measure] if q in values else 0 for q in queries]
            for name, values in theirs.items()
        }
        assert len(result.per_query) == len(queries)
        for name in runs:
            np.testing.assert_allclose(result.per_query.loc[queries, name], expected[name])
        assert result.table.at["third", "p_value"] == pytest.approx(
            stats.ttest_rel(expected["third"], expected["first"]).pvalue
        )


def test_nists_run_beside_a_part_of_itself(real, tmp_path):
    qrels = real / "trec-eval" / "qrels.test"
    whole = real / "trec-eval" / "results.test"
    (tmp_path / "part").write_text("\n".join(whole.read_text().splitlines()[::3]))
    runs = br.read_trec(qrels, {"whole": whole, "part": tmp_path / "part"})
    means = compare_runs(runs, "map").table["mean"]
    published = (real / "trec-eval" / "out.test.aq").read_text().splitlines()
    assert ["map", "all", f"{means['whole']:.4f}"] in map(str.split, published)
    assert means["part"] == pytest.approx(mean_average_precision(qrels, tmp_path / "part"))


def test_one_mask_serves_all_systems_and_forgetting_it_raises(files):
    run = br.read_trec(*files("q 0 found 1\nq 0 missed 1\n", "q Q0 x 1 -3 r\nq Q0 found 2 -4 r\n"))
    systems = {"run": run.scores, "reversed": -run.scores, "both": [run.scores, -run.scores]}
    result = br.compare(systems, run.y, qid=run.qid, metric="map", retrieved=run.retrieved)
    assert result.table["mean"].tolist() == [0.25, 0.5, 0.375]
    with pytest.raises(ValueError, match="pass retrieved="):
        br.compare(systems, run.y, qid=run.qid)
    with pytest.raises(ValueError, match="pass retrieved="):
        br.evaluate(run.y, run.scores, qid=run.qid)


def test_each_seed_may_retrieve_its_own_rows():
    systems = {"one": [2, 1], "two": [[2, 1], [2, 1]]}
    masks = {"one": [True, True], "two": [[True, True], [False, True]]}
    result = br.compare(systems, [1, 0], group=[2], retrieved=masks)
    assert result.table["mean"].tolist() == [1, 0.5]


def test_runs_that_were_read_apart_are_refused(files):
    run = br.read_trec(*files(QRELS, RUN))
    with pytest.raises(ValueError, match="read them together"):
        br.compare({"a": run, "b": run}, run.y, qid=run.qid)


@pytest.mark.parametrize(
    ("qrels", "run", "expected"),
    [
        ("# judged by two people\n" + QRELS, "# my run\n" + RUN, 1),
        (QRELS, RUN.replace(" t\n", " t # docid=7\n"), 1),
        (QRELS, "q Q0 a 1 -inf t\nq Q0 b 2 -1e30 t\n", 0.5),
        ("q 0 z 1\nq 0 a 1\n", "q Q0 a 1 -inf t\n", 0.5),
        ("query-id\tcorpus-id\tscore\nq\tb\t1\n", RUN, 0.5),
        ("q 0 a#1 1\n", "q Q0 a#2 1 2 t\nq Q0 a#1 2 1 t\n", 0.5),
        ("q 0 a\xa07 1\n", "q Q0 a\xa07 1 2 t\n", 1),
    ],
)
def test_files_as_they_come(files, qrels, run, expected):
    assert mean_average_precision(*files(qrels, run)) == expected


def test_a_gzipped_run(files, tmp_path):
    qrels, _ = files(QRELS, RUN)
    (tmp_path / "run.gz").write_bytes(gzip.compress(RUN.encode()))
    assert mean_average_precision(qrels, tmp_path / "run.gz") == 1


def test_scores_that_are_equal_in_float32_tie_as_in_trec_eval(files, tmp_path):
    run = {"q": {"a": 0.99999999, "b": 0.99999998}}
    theirs = pytrec_eval.RelevanceEvaluator({"q": {"a": 1, "b": 0}}, {"map"}).evaluate(run)
    qrels, _ = files(QRELS, RUN)
    assert mean_average_precision(qrels, write_run(tmp_path / "close", run)) == theirs["q"]["map"]


@pytest.mark.parametrize(
    ("qrels", "run", "message"),
    [
        (RUN, QRELS, "query iteration document label"),
        (QRELS, "q\ta\t1\n", "query Q0 document rank score tag"),
        (QRELS, "q Q0 New York 1 0.5 t\n", "no finite score in its place"),
        (QRELS, "q Q0 a 1 nan t\n", "no finite score"),
        (QRELS + "09 0 a 1\n", RUN + "9 Q0 a 1 2 t\n", "as '09' and as '9'"),
        (QRELS, "", "holds no results"),
        (QRELS, "other Q0 a 1 2 t\n", "no query in common"),
    ],
)
def test_bad_files_are_explained(files, qrels, run, message):
    with pytest.raises(ValueError, match=message):
        br.read_trec(*files(qrels, run))
