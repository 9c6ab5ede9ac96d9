"""The unit of the labels does not decide whether a ranker learns. Data is synthetic."""

import numpy as np
import pytest

import boostrank as br

QUICK = {"n_estimators": 20, "n_jobs": 1}


@pytest.fixture
def amounts(data, rng):
    return data.y + rng.random(len(data.y))


@pytest.mark.parametrize(
    "objective", ["mse", "query_mse", br.Blend({br.MSE(): 1, br.QueryMSE(): 2})]
)
def test_regression_follows_the_unit_of_the_labels(data, amounts, host, objective):
    def predictions(unit):
        ranker = br.Ranker(objective, backend=host, **QUICK)
        return ranker.fit(data.X, amounts * unit, data.qid).predict(data.X) / unit

    plain = predictions(1)
    assert np.corrcoef(plain, amounts)[0, 1] > 0.4
    for unit in (2.0**-40, 2.0**-16, 2.0**46):  # Powers of two leave the digits as they are.
        np.testing.assert_allclose(predictions(unit), plain, atol=1e-4)


def test_penalties_keep_their_meaning_on_tiny_labels(data, amounts):
    def predictions(unit):
        penalties = {"reg_alpha": 3 * unit, "params": {"gamma": 20 * unit**2}}
        ranker = br.Ranker("mse", backend="xgboost", min_child_weight=40, **penalties, **QUICK)
        return ranker.fit(data.X, amounts * unit, data.qid).predict(data.X) / unit

    np.testing.assert_allclose(predictions(2.0**-16), predictions(1), atol=1e-4)


@pytest.mark.parametrize("objective", ["mse", "xgboost:reg:squarederror"])
def test_xgboost_refuses_a_level_that_hides_the_differences(data, amounts, objective):
    ranker = br.Ranker(objective, backend="xgboost", **QUICK)
    with pytest.raises(ValueError, match=r"near 1.7e\+09.*Subtract a base"):
        ranker.fit(data.X, 1.7e9 + 20 * amounts, data.qid)
    assert ranker.fit(data.X, 1e4 + amounts, data.qid).score(data.X, data.y, data.qid) > 0.6


@pytest.mark.parametrize(("objective", "backend"), [("query_mse", "xgboost"), ("mse", "lightgbm")])
def test_others_learn_at_that_level(data, amounts, objective, backend):
    ranker = br.Ranker(objective, backend=backend, **QUICK)
    ranker.fit(data.X, 1.7e9 + 20 * amounts, data.qid)
    assert ranker.score(data.X, data.y, data.qid) > 0.6


def test_query_mse_learns_tiny_differences_between_far_levels(data, amounts, host):
    ranker = br.Ranker("query_mse", backend=host, **QUICK)
    ranker.fit(data.X, 1000 * data.qid + 1e-5 * amounts, data.qid)
    assert ranker.score(data.X, data.y, data.qid) > 0.6


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_xgboost_names_a_scale_that_is_beyond_it(data, amounts, unit):
    with pytest.raises(ValueError, match="The labels span"):
        br.Ranker("mse", backend="xgboost").fit(data.X, amounts * unit, data.qid)


def test_xendcg_learns_tiny_amounts(data, amounts, host):
    def score(y):
        ranker = br.Ranker("xendcg", backend=host, **QUICK).fit(data.X, y, data.qid)
        return br.evaluate(data.y, ranker.predict(data.X), qid=data.qid)["ndcg@10"]

    assert score(amounts * 1e-6) == pytest.approx(score(amounts * 100), abs=0.03)
