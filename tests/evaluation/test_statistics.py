import numpy as np
import pytest
from scipy import stats

import boostrank as br
from boostrank.evaluation.statistics import holm, randomisation_p_values


@pytest.fixture
def systems(data, rng):
    return {
        name: data.y + noise * rng.normal(size=len(data.y))
        for name, noise in {"live": 2, "same": 2, "good": 0.5, "bad": 20}.items()
    }


def test_evaluate_gives_intervals_counts_and_segments(data, systems):
    y = np.where(data.qid < 5, 0, data.y)
    names = np.char.add("q", data.qid.astype(str))
    result = br.evaluate(
        y,
        systems["live"],
        qid=names,
        metrics=["ndcg@10", "map"],
        segment=data.qid % 2,
        confidence=0.9,
    )
    values = result.per_query["map"]
    line = result.table.loc["map"]
    assert np.isnan(values["q0"])
    assert line["scored"] == values.count()
    assert line["skipped"] == values.isna().sum()
    assert (line["low"], line["high"]) == pytest.approx(
        stats.ttest_1samp(values.dropna(), 0).confidence_interval(0.9)
    )
    assert result.by_segment.loc[(1, "map"), "mean"] == pytest.approx(values.iloc[1::2].mean())
    assert "gain=exp, ties=average, empty=skip" in repr(result)
    with pytest.raises(ValueError, match="segment must be the same"):
        br.evaluate(y, y, qid=names, segment=y)
    with pytest.warns(UserWarning, match="every query was skipped"):
        assert np.isnan(br.evaluate([0, 0], [0, 1], group=[2])["ndcg@10"])


def test_compare_agrees_with_scipy(data, systems):
    result = br.compare(systems, data.y, qid=data.qid)
    values = result.per_query.dropna()
    table = result.table
    for name in ("same", "good", "bad"):
        expected = stats.ttest_rel(values[name], values["live"])
        gaps = values[name] - values["live"]
        assert table.loc[name, ["p_value", "low", "high"]].tolist() == pytest.approx(
            [expected.pvalue, *expected.confidence_interval()]
        )
        assert table.loc[name, ["wins", "ties", "losses"]].tolist() == [
            (gaps > 0).sum(),
            (gaps == 0).sum(),
            (gaps < 0).sum(),
        ]
        assert result.worst_queries(name, 1).index[0] == gaps.idxmin()
    assert table["significant"].tolist() == [False, False, True, True]
    assert [result.is_worse(name) for name in systems] == [False, False, False, True]


def test_seeds_are_averaged_and_their_spread_is_shown(data, systems):
    single = br.compare(systems, data.y, qid=data.qid).table["mean"][["same", "good"]]
    with_seeds = {"live": systems["live"], "new": [systems["same"], systems["good"]]}
    line = br.compare(with_seeds, data.y, qid=data.qid).table.loc["new"]
    assert (line["mean"], line["seed_std"]) == pytest.approx((single.mean(), single.std()))


@pytest.mark.parametrize("test", ["t", "randomization"])
def test_identical_systems_do_not_differ(data, test):
    same_order = {"a": data.X[:, 0], "b": 2 * data.X[:, 0]}
    line = br.compare(same_order, data.y, qid=data.qid, test=test).table.loc["b"]
    assert (line["difference"], line["p_holm"], line["wins"]) == (0, 1, 0)


@pytest.mark.parametrize(("n", "tolerance"), [(5, 1e-12), (12, 1e-12), (60, 0.03)])
def test_the_randomisation_test_agrees_with_scipy(n, tolerance, rng):
    gaps = rng.normal(0.2, 1, n).round(1)
    expected = stats.permutation_test(
        (gaps,), np.mean, permutation_type="samples", random_state=0
    ).pvalue
    assert randomisation_p_values(gaps[None], 0)[0] == pytest.approx(expected, abs=tolerance)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])).tolist() == pytest.approx(
        [0.09, 0.04, 0.09, 0.6]
    )


@pytest.mark.parametrize(
    ("test", "weighted"), [("t", False), ("t", True), ("randomization", False)]
)
def test_a_true_null_is_rejected_one_time_in_twenty(data, rng, test, weighted):
    options = {"qid": data.qid, "test": test, "weight": 1 + data.qid % 5 if weighted else None}
    rejections = []
    for _ in range(1000):
        equally_good = {name: data.y + 2 * rng.normal(size=len(data.y)) for name in "ab"}
        result = br.compare(equally_good, data.y, **options)
        rejections.append(result.table.at["b", "significant"])
    print(f"{test}, weighted={weighted}: {np.mean(rejections):.3f}")
    assert 0.03 < np.mean(rejections) < 0.07
