import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

import boostrank as br
from boostrank.bench.contenders import contenders
from boostrank.bench.harness import run_benchmark
from boostrank.bench.plan import BenchmarkPlan
from boostrank.data.folds import Split, find_folds

PLAN = BenchmarkPlan(trees={"n_estimators": 6})


def pooled_test_scores(splits, objective, seed):
    """Do by hand what the harness does for one contender and seed."""
    scores = []
    for train, valid, test in splits:
        ranker = br.Ranker(
            objective,
            backend="xgboost",
            n_estimators=6,
            early_stopping_rounds=50,
            random_state=seed,
        )
        ranker.fit(train.X, train.y, train.qid, X_val=valid.X, y_val=valid.y, qid_val=valid.qid)
        scores.append(ranker.predict(test.X))
    return np.concatenate(scores)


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
    systems = {
        objective: [pooled_test_scores(splits, objective, seed) for seed in (0, 1)]
        for objective in ("xgboost:rank:ndcg", "ranknet")
    }
    y = np.concatenate([split.test.y for split in splits])
    qid = np.concatenate([split.test.qid for split in splits])
    expected = br.compare(systems, y, qid=qid).table.loc["ranknet"]

    row = json.loads(results.to_json())["results"][3]
    assert row["ndcg@10"] == pytest.approx(expected["mean"])
    for column in ("difference", "p_holm", "seed_std"):
        assert row[column] == pytest.approx(expected[column])


def test_it_resumes_and_never_reuses_other_data_or_settings(file, tmp_path):
    chosen = contenders(["mse"], ["lightgbm"])

    def run(plan, report):
        return run_benchmark(find_folds(file), chosen, plan, tmp_path / "cache", report)

    def n_reused(plan):
        messages = []
        run(plan, messages.append)
        return "".join(messages).count("earlier run")

    def interrupt_after_three(message):
        if message.startswith("[3/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(PLAN, interrupt_after_three)
    messages = []
    resumed = run(PLAN, messages.append)
    uncached = run_benchmark(find_folds(file), chosen, PLAN)
    assert "".join(messages).count("earlier run") == 3
    assert resumed.table["ndcg@10"].tolist() == uncached.table["ndcg@10"].tolist()

    assert n_reused(replace(PLAN, seeds=2)) == 10
    assert n_reused(BenchmarkPlan(trees={"n_estimators": 7})) == 0
    assert n_reused(replace(PLAN, tune=2)) == 0
    file.write_text("4" + file.read_text()[1:])  # Changes the first label.
    assert n_reused(PLAN) == 0


def test_tuning_offers_every_row_the_same_settings_and_picks_on_validation(file):
    tried = defaultdict(list)

    def recording(contender):
        def fit(split, settings):
            tried[contender.name].append(settings)
            return contender.fit(split, settings)

        return replace(contender, fit=fit)

    folds = find_folds(file)
    chosen = contenders(["mse"], ["lightgbm"])
    tuned = run_benchmark(folds, [recording(each) for each in chosen], replace(PLAN, tune=3))
    untuned = run_benchmark(folds, chosen, PLAN)
    assert tried["mse (lightgbm)"]
    assert tried["mse (lightgbm)"] == tried["lightgbm:lambdarank"]
    assert (tuned.table["validation"] > untuned.table["validation"]).all()


def test_failed_and_missing_rows_are_named_and_the_rest_finish(file):
    chosen = contenders(["mse", "lightgbm:nonsense", "ranknet"], ["lightgbm", "linear"])
    chosen.append(replace(chosen[0], objective="absent:rank", backend="absent"))
    results = run_benchmark(find_folds(file), chosen, PLAN)
    assert len(results.table) == 5
    assert "lightgbm:nonsense failed on fold 1" in str(results)
    assert "absent:rank skipped: absent is not installed" in str(results)


def test_catboost_runs_where_installed(table, tmp_path):
    pytest.importorskip("catboost")
    table.rename(columns={"query": "qid"}).to_csv(tmp_path / "rows.csv")
    chosen = contenders(["catboost:YetiRank"], ["lightgbm"])
    results = run_benchmark(find_folds(tmp_path / "rows.csv"), chosen, PLAN)
    row = results.table.loc["catboost:YetiRank"]
    assert row["baseline"] == "lightgbm:lambdarank"
    assert row["ndcg@10"] > 0.6


def test_sampled_rows_stand_beside_the_built_ins():
    names = [contender.name for contender in contenders(None, None)]
    assert names.index("lambdarank+sampled (lightgbm)") > names.index("lightgbm:lambdarank")
    assert not [name for name in names if "sampled" in name and "xgboost" in name]
    with pytest.raises(ValueError, match="Only boostrank's objectives can sample"):
        contenders(["lightgbm:lambdarank+sampled"], None)

    _, plain, sampled = contenders(["mse", "MSE+sampled"], ["lightgbm"])
    data = br.make_ranking(1500, n_features=3, mean_size=40)
    split = Split(data, data, data)

    def rows_in_last_tree(contender):
        ranker = contender.fit(split, {"n_estimators": 2, "n_jobs": 1}).predict.__self__
        return ranker.booster_.dump_model()["tree_info"][-1]["tree_structure"]["internal_count"]

    assert rows_in_last_tree(sampled) / rows_in_last_tree(plain) == pytest.approx(0.1, abs=0.01)
