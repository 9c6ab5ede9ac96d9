"""The benchmark on grouped queries, and on labels that are not grades."""

from dataclasses import replace

import numpy as np
import pytest

import boostrank as br
from boostrank.bench.contenders import Contender, contenders
from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.harness import run_benchmark
from boostrank.bench.plan import BenchmarkPlan
from boostrank.data.folds import Folds, parts_by_query, rotation


def by_column(column):
    def fit(split, settings):
        return BenchmarkFit(lambda X, qid: X[:, column], 1)

    return Contender(f"lightgbm:{column}", "lightgbm", fit, "lightgbm:0")


def test_its_comparisons_resample_the_datas_groups(data):
    user = data.qid // 4
    group_of_query = dict(zip(data.qid.tolist(), user.tolist(), strict=True))
    folds = Folds("synthetic", "by user", "", rotation(data, parts_by_query(user)), group_of_query)
    results = run_benchmark(folds, [by_column(0), by_column(1)], BenchmarkPlan())
    systems = {"0": data.X[:, 0], "1": data.X[:, 1]}
    columns = ["difference", "low", "high", "p_value"]
    expected = br.compare(systems, data.y, qid=data.qid, groups=user).table.loc["1", columns]
    assert results.table.loc["lightgbm:1", columns].tolist() == pytest.approx(expected.tolist())
    assert "resampled by group" in str(results)


@pytest.mark.parametrize(("offset", "gain"), [(0, "linear"), (-100, "shifted")])
def test_prices_and_returns_get_a_gain_that_suits_them(data, rng, offset, gain):
    amounts = replace(data, y=offset + 80 * data.y + rng.random(len(data.y)))
    folds = Folds("synthetic", "one split", "", rotation(amounts, parts_by_query(data.qid))[:1])
    trained = contenders(["auto", "mse", "catboost:YetiRank"], ["lightgbm"])[1:]
    rows = [by_column(0), *(row for row in trained if row.is_installed)]
    results = run_benchmark(folds, rows, BenchmarkPlan(trees={"n_estimators": 6}))
    test = folds.loaders[0]().test
    expected = br.evaluate(test.y, test.X[:, 0], qid=test.qid, gain=gain)["ndcg@10"]
    assert not results.problems
    assert results.table.at["lightgbm:0", "ndcg@10"] == pytest.approx(expected)
    assert np.all(results.table["ndcg@10"].iloc[1:] > expected)
    assert f"gain={gain}" in results.summary
