"""Weights on a click log, under position bias. The logs are synthetic."""

import numpy as np
import pytest

import boostrank as br
from boostrank.core.queries import Queries
from boostrank.objectives.clicks.weights import balancing_factors, impression_weights

CURVE = 1 / np.arange(1, 11)


@pytest.fixture(scope="module")
def logged():
    """The logging ranker is useless, and its score is the last feature."""
    data = br.make_ranking(300, n_features=6, mean_size=20)
    old_scores = np.random.default_rng(0).normal(size=len(data.y))
    log = br.simulate_clicks(data.y, old_scores, qid=data.qid, sessions=8)
    return np.column_stack([data.X, old_scores]), log


def gradients(objective, log, weights):
    corrected = br.Debiased(objective, position=log["position"], propensities=CURVE)
    scores = np.random.default_rng(0).normal(size=len(log))
    weights = None if weights is None else np.asarray(weights / np.mean(weights))
    clicks = log["click"].to_numpy(float)
    return np.array(corrected(clicks, scores, weights, br.group_sizes(log["session"])))


@pytest.mark.parametrize("objective", ["auto", "lambdarank", "ranknet", "listnet"])
@pytest.mark.parametrize("kind", ["balanced", "inverse propensity"])
def test_weight_that_all_the_clicks_of_a_rank_share_changes_nothing(logged, objective, kind):
    _, log = logged
    weights = np.where(log["click"], 20 if kind == "balanced" else log["position"], 1)
    expected = gradients(objective, log, None)
    np.testing.assert_allclose(gradients(objective, log, weights), expected, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("kind", ["by list", "by rank", "sampled skips"])
def test_weights_that_do_not_favour_clicks_are_kept(logged, kind):
    _, log = logged
    by_kind = {
        "by list": 1 + log["session"] % 3,
        "by rank": log["position"],
        "sampled skips": 5 - 4 * log["click"],
    }
    weights = by_kind[kind].to_numpy(float)
    queries = Queries.build(log["click"], qid=log["session"], weight=weights)
    positions = log["position"].to_numpy()
    np.testing.assert_allclose(balancing_factors(queries, weights, positions), 1, rtol=1e-3)
    np.testing.assert_allclose(impression_weights(queries, positions), weights, rtol=5e-3)


def test_some_clicks_can_count_for_more_than_others(logged):
    _, log = logged
    is_click = log["click"].to_numpy() > 0
    is_purchase = is_click & (log["session"] % 4 == 0)
    weights = np.select([is_purchase, is_click], [10, 2], 1)
    _, hess = gradients("ranknet", log, weights)
    _, plain_hess = gradients("ranknet", log, None)
    at_top = is_click & (log["position"] == 1) & (plain_hess > 0)
    for_purchases, for_clicks = (
        np.median(hess[rows] / plain_hess[rows])
        for rows in (at_top & is_purchase, at_top & ~is_purchase)
    )
    assert for_purchases / for_clicks == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize("backend", ["lightgbm", "xgboost"])
def test_heavy_clicks_do_not_reverse_the_logged_order(logged, backend):
    X, log = logged
    weights = np.where(log["click"], 10 + 20 * (log["row"] % 2), 1)
    ranker = br.Ranker(backend=backend, n_estimators=60)
    ranker.fit(
        X[log["row"]], log["click"], log["session"], position=log["position"], sample_weight=weights
    )
    assert abs(np.corrcoef(ranker.predict(X), X[:, -1])[0, 1]) < 0.35
