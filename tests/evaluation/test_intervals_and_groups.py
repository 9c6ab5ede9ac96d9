import numpy as np
import pytest
from scipy import stats

import boostrank as br
from boostrank.evaluation.intervals import Estimate
from boostrank.metrics.definitions import DEFINITIONS, Range

UNIT = Range(0, 1)


def hits(outcomes):
    """Return scores for `two_row_queries`: right where the outcome is 1, else wrong."""
    return np.column_stack([outcomes, np.full(len(outcomes), 0.5)]).ravel()


def two_row_queries(n_queries):
    return {"y": np.tile([1, 0], n_queries), "group": [2] * n_queries}


@pytest.mark.parametrize(("n_hits", "n"), [(20, 20), (19, 20), (97, 100), (0, 8), (2, 30), (1, 2)])
def test_a_rate_near_its_bound_gets_at_least_the_exact_binomial_interval(n_hits, n):
    outcomes = np.arange(n) < n_hits
    line = br.evaluate(
        scores=hits(outcomes), metrics="hit_rate@1", **two_row_queries(n)
    ).table.iloc[0]
    exact = stats.binomtest(n_hits, n).proportion_ci()
    assert 0 <= line["low"] <= exact.low + 1e-9
    assert exact.high - 1e-9 <= line["high"] <= 1
    if n_hits > n / 2:
        assert line["low"] == pytest.approx(exact.low)
    elif n_hits < n / 2:
        assert line["high"] == pytest.approx(exact.high)


@pytest.mark.parametrize("n", [10, 50, 300])
@pytest.mark.parametrize("imperfect", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("worst", [1.0, 0.4])
def test_intervals_cover_a_mean_near_its_bound(n, imperfect, worst, rng):
    losses = (rng.random((1000, n)) < imperfect) * rng.uniform(0, worst, (1000, n))
    truth = 1 - imperfect * worst / 2
    intervals = [Estimate.of(1 - loss, np.ones(n)).interval(0.95, UNIT) for loss in losses]
    assert np.mean([low <= truth <= high for low, high in intervals]) > 0.93


def test_means_segments_and_differences_stay_in_range(rng):
    qid = np.repeat(np.arange(6), 4)
    y = np.tile([2, 1, 0, 0], 6)
    for _ in range(5):
        good = y + 0.6 * rng.normal(size=len(y))
        result = br.evaluate(y, good, qid=qid, metrics=list(DEFINITIONS), segment=qid // 2)
        for name in DEFINITIONS:
            lowest = -1 if name in ("kendall_tau", "spearman") else 0
            highest = np.inf if name in ("dcg", "winner_log_loss") else 1
            lines = [result.table.loc[name], *(result.by_segment.loc[(s, name)] for s in range(3))]
            for line in lines:
                assert lowest <= line["low"] <= line["mean"] <= line["high"] <= highest
    systems = {"old": hits([0, 0, 0]), "new": hits([1, 1, 0])}
    line = br.compare(systems, metric="hit_rate@1", **two_row_queries(3)).table.loc["new"]
    assert -1 <= line["low"] < line["difference"] < line["high"] == 1


def test_differences_are_covered_when_both_systems_are_nearly_perfect(rng):
    covered = []
    for _ in range(200):
        systems = {"old": hits(rng.random(20) < 0.95), "new": hits(rng.random(20) < 0.99)}
        line = br.compare(systems, metric="hit_rate@1", **two_row_queries(20)).table.loc["new"]
        covered.append(line["low"] <= 0.04 <= line["high"])
    assert np.mean(covered) > 0.93


def test_a_system_does_not_differ_from_itself(data):
    table = br.compare({"a": data.X[:, 0], "b": data.X[:, 0]}, data.y, qid=data.qid).table
    assert not table[["low", "high"]].to_numpy().any()


def test_precision_under_propensities_may_exceed_one():
    clicks = {"position": [2, 1] * 3, "propensities": [1, 0.25], "metrics": "precision@1"}
    line = br.evaluate(scores=hits([1, 1, 0]), **two_row_queries(3), **clicks).table.iloc[0]
    assert line["low"] == 0 and line["high"] > line["mean"] == pytest.approx(8 / 3)


@pytest.mark.parametrize(("n", "p_value"), [(2, 0.5), (3, 0.25), (8, 2**-7)])
def test_a_few_equal_wins_are_not_certain(n, p_value):
    systems = {"old": hits(np.zeros(n)), "new": hits(np.ones(n))}
    line = br.compare(systems, **two_row_queries(n)).table.loc["new"]
    assert line["p_value"] == pytest.approx(p_value)
    assert line["low"] < line["difference"] < line["high"]


@pytest.mark.parametrize("test", ["t", "randomization"])
def test_copies_of_a_query_in_one_group_add_no_evidence(data, rng, test):
    systems = {name: data.y + 2 * rng.normal(size=len(data.y)) for name in "ab"}
    rows = np.tile(np.arange(len(data.y)), 5)
    copy = np.repeat(np.arange(5), len(data.y))
    copies = {"qid": 1000 * copy + data.qid[rows], "groups": data.qid[rows].astype(str)}
    repeated = {name: scores[rows] for name, scores in systems.items()}

    once = br.compare(systems, data.y, qid=data.qid, test=test)
    grouped = br.compare(repeated, data.y[rows], test=test, **copies)
    columns = ["mean", "difference", "low", "high", "p_value"]
    np.testing.assert_allclose(grouped.table[columns], once.table[columns])
    assert f"over {once.per_query['a'].count()} groups" in repr(grouped)

    once = br.evaluate(data.y, systems["a"], qid=data.qid, segment=data.qid % 2)
    grouped = br.evaluate(data.y[rows], repeated["a"], segment=data.qid[rows] % 2, **copies)
    columns = ["mean", "low", "high"]
    np.testing.assert_allclose(grouped.table[columns], once.table[columns])
    np.testing.assert_allclose(grouped.by_segment[columns], once.by_segment[columns])


@pytest.mark.parametrize("test", ["t", "randomization"])
@pytest.mark.parametrize("lists", [np.full(30, 8), 60 // np.arange(1, 31)], ids=["even", "zipf"])
def test_equal_systems_differ_one_time_in_twenty_with_many_lists_per_term(test, lists, rng):
    term = np.repeat(np.repeat(np.arange(30), lists), 5)
    item = 5 * term + np.arange(len(term)) % 5
    qid = np.arange(len(term)) // 5
    grouped = []
    ungrouped = []
    for _ in range(300):
        appeal = rng.random(150)
        clicks = rng.random(len(item)) < appeal[item]
        systems = {name: (appeal + rng.normal(size=150))[item] for name in "ab"}
        result = br.compare(systems, clicks, qid=qid, groups=term, test=test)
        grouped.append(result.table.at["b", "significant"])
        ungrouped.append(br.compare(systems, clicks, qid=qid).table.at["b", "significant"])
    assert 0.02 < np.mean(grouped) < 0.085
    assert np.mean(ungrouped) > 0.15


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", "b", "c", "c"], "groups must be the same for all rows of a query"),
        (["a", "a", None, None], "groups is null in row 2"),
        (["a", "b"], "groups has 2 values for 4 rows"),
    ],
)
def test_bad_groups_are_explained(groups, message):
    with pytest.raises(ValueError, match=message):
        br.evaluate(scores=hits([1, 0]), groups=groups, **two_row_queries(2))
