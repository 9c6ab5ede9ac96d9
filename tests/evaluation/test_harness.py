import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import boostrank as br
from boostrank.bench.contenders import contenders
from boostrank.bench.harness import Plan, run_benchmark
from boostrank.bench.report import html_report
from boostrank.data.folds import find_folds

PLAN = Plan(trees={"n_estimators": 6})


def write(data, parts, path):
    rows = data.take(np.isin(data.qid // 16, parts))
    path.parent.mkdir(parents=True, exist_ok=True)
    dump_svmlight_file(rows.X, rows.y, str(path), query_id=rows.qid, zero_based=False)


@pytest.fixture
def file(data, tmp_path):
    write(data, range(5), tmp_path / "all.txt")
    return tmp_path / "all.txt"


def queries(folds):
    return [[sorted(set(part.qid)) for part in load()] for load in folds.loaders]


def test_every_layout_gives_letors_folds(data, tmp_path, file):
    for fold in range(5):
        write(data, [fold], tmp_path / "parts" / f"S{fold + 1}.txt")
        for name, parts in {"train": [0, 1, 2], "vali": [3], "test": [4]}.items():
            write(
                data,
                (np.array(parts) + fold) % 5,
                tmp_path / "zip" / "MSLR" / f"Fold{fold + 1}" / f"{name}.txt",
            )
    expected = queries(find_folds(tmp_path / "zip" / "MSLR"))
    assert expected[1] == [list(range(16, 64)), list(range(64, 80)), list(range(16))]
    archives = [
        shutil.make_archive(tmp_path / name, "zip", tmp_path / root)
        for name, root in (("flat", "zip/MSLR"), ("nested", "zip"))
    ]
    for path in (tmp_path / "parts", *archives):
        assert queries(find_folds(path)) == expected
    assert queries(find_folds(tmp_path / "zip" / "MSLR" / "Fold2")) == expected[1:2]
    crossed = queries(find_folds(file))
    assert all(sorted(q for part in fold for q in part) == list(range(80)) for fold in crossed)
    assert sorted(q for fold in crossed for q in fold[2]) == list(range(80))
    (tmp_path / "zip" / "MSLR" / "Fold3" / "vali.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"Fold3 has no vali\.txt"):
        find_folds(tmp_path / "zip")


def test_a_fold_column_is_followed(table, tmp_path):
    table = table.rename(columns={"query": "qid"}).assign(fold=table["query"].astype(int) % 3)
    table.to_parquet(tmp_path / "rows.parquet")
    split = find_folds(tmp_path / "rows.parquet").loaders[0]()
    assert [set(part.qid.astype(int) % 3) for part in split] == [{0}, {1}, {2}] and list(
        split.train.X
    ) == [*"abcdef", "kind"]
    table.assign(fold=np.arange(len(table)) % 3).to_csv(tmp_path / "rows.csv")
    with pytest.raises(ValueError, match="whole queries"):
        find_folds(tmp_path / "rows.csv")


def test_the_table_is_that_of_a_hand_written_loop(file):
    folds = find_folds(file)
    results = run_benchmark(folds, contenders(["ranknet"], None), replace(PLAN, seeds=2))
    assert list(results.table.index) == [
        "lightgbm:lambdarank",
        "ranknet (lightgbm)",
        "xgboost:rank:ndcg",
        "ranknet (xgboost)",
    ]
    splits = [load() for load in folds.loaders]

    def scores(objective, seed):
        ranker = br.Ranker(
            objective,
            backend="xgboost",
            n_estimators=6,
            early_stopping_rounds=50,
            random_state=seed,
        )
        return np.concatenate(
            [
                ranker.fit(t.X, t.y, t.qid, X_val=v.X, y_val=v.y, qid_val=v.qid).predict(test.X)
                for t, v, test in splits
            ]
        )

    y, qid = (
        np.concatenate([getattr(split.test, name) for split in splits]) for name in ("y", "qid")
    )
    expected = br.compare(
        {name: [scores(name, 0), scores(name, 1)] for name in ("xgboost:rank:ndcg", "ranknet")},
        y,
        qid=qid,
    ).table.loc["ranknet"]
    line = json.loads(results.to_json())["results"][3]
    assert [
        line[name] for name in ("ndcg@10", "difference", "p_holm", "seed_std")
    ] == pytest.approx(expected[["mean", "difference", "p_holm", "seed_std"]].tolist())


def test_it_resumes_and_never_reuses_other_data_or_settings(file, tmp_path):
    rows = contenders(["mse"], ["lightgbm"])

    def reused(plan=PLAN):
        messages = []
        table = run_benchmark(
            find_folds(file), rows, plan, tmp_path / "cache", messages.append
        ).table
        return sum("earlier run" in message for message in messages), table["ndcg@10"].tolist()

    def interrupt(message):
        if message.startswith("[3/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_benchmark(find_folds(file), rows, PLAN, tmp_path / "cache", interrupt)
    assert reused() == (3, run_benchmark(find_folds(file), rows, PLAN).table["ndcg@10"].tolist())
    assert reused(replace(PLAN, seeds=2))[0] == 10
    assert reused(Plan(trees={"n_estimators": 7}))[0] == reused(replace(PLAN, tune=2))[0] == 0
    file.write_text("4" + file.read_text()[1:])
    assert reused()[0] == 0


def test_tuning_offers_every_row_the_same_settings_and_picks_on_validation(file):
    tried = {}

    def recording(row):
        return replace(
            row,
            fit=lambda split, settings: (
                tried.setdefault(row.name, []).append(settings),
                row.fit(split, settings),
            )[1],
        )

    folds, rows = find_folds(file), contenders(["mse"], ["lightgbm"])
    tuned = run_benchmark(folds, list(map(recording, rows)), replace(PLAN, tune=3)).table
    assert tried["mse (lightgbm)"] == tried["lightgbm:lambdarank"]
    assert (tuned["validation"] > run_benchmark(folds, rows, PLAN).table["validation"]).all()


def test_failed_and_missing_rows_are_named_and_the_rest_finish(file):
    rows = contenders(["mse", "lightgbm:nonsense", "ranknet"], ["lightgbm", "linear"])
    rows.append(replace(rows[0], objective="absent:rank", backend="absent"))
    results = run_benchmark(find_folds(file), rows, PLAN)
    assert len(results.table) == 5
    assert "lightgbm:nonsense failed on fold 1" in str(
        results
    ) and "absent:rank skipped: absent is not installed" in str(results)


def test_catboost_runs_where_installed(table, tmp_path):
    pytest.importorskip("catboost")
    table.rename(columns={"query": "qid"}).to_csv(tmp_path / "rows.csv")
    line = run_benchmark(
        find_folds(tmp_path / "rows.csv"), contenders(["catboost:YetiRank"], ["lightgbm"]), PLAN
    ).table.loc["catboost:YetiRank"]
    assert line["baseline"] == "lightgbm:lambdarank" and line["ndcg@10"] > 0.6


def test_the_report_is_self_contained_and_keeps_text_as_text(table, tmp_path):
    path = tmp_path / "<img src=x onerror=alert(1)>.csv"
    table.assign(qid="<script>" + table.pop("query")).to_csv(path)
    tags, words = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.extend([tag, *dict(attributes)])

        def handle_data(self, data):
            words.append(data)

    Reader().feed(
        html_report(run_benchmark(find_folds(path), contenders(["mse"], ["lightgbm"]), PLAN))
    )
    assert tags.count("svg") == 4 and not {"script", "img", "link", "src", "href", "onerror"} & set(
        tags
    )
    assert path.name in "".join(words) and "<script>0" in "".join(words)
