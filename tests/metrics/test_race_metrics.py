"""Spearman's correlation and the winner's log loss, and the direction in which each is better."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import special, stats
from sklearn.metrics import log_loss

import boostrank as br

LOSS = "winner_log_loss"


def loss(y, scores, **options):
    return br.evaluate(y, scores, metrics=LOSS, **{"group": [len(y)], **options})[LOSS]


@pytest.mark.filterwarnings("ignore:An input array is constant")
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_spearman_is_scipys_with_ties_on_both_sides(decimals, rng):
    qid = rng.integers(60, size=700)
    returns = rng.normal(size=700).round(decimals) * (qid > 2)
    scores = (returns + rng.normal(size=700)).round(decimals) * (qid % 7 > 0)
    ours = br.evaluate(returns, scores, qid=qid, metrics="spearman").per_query["spearman"]
    for query, value in ours.items():
        rows = qid == query
        if np.ptp(returns[rows]) == 0:
            assert np.isnan(value)
        else:
            expected = np.nan_to_num(stats.spearmanr(returns[rows], scores[rows]).statistic)
            assert value == pytest.approx(expected, abs=1e-12)


def test_spearman_takes_labels_from_1_to_n():
    y, scores = [1, 2, 3, 4, 1, 2, 3], [1, 3, 2, 4, 9, 8, 7]
    result = br.evaluate(y, scores, qid=[*"aaaabbb"], metrics="spearman")
    assert result.per_query["spearman"].tolist() == pytest.approx([0.8, -1])


def test_the_loss_is_scikit_learns_for_logits_and_for_chances(rng):
    logits = 3 * rng.normal(size=(200, 6))
    chances = special.softmax(logits, axis=1)
    grades = rng.permuted(np.tile(np.arange(6), (200, 1)), axis=1)
    weights = rng.random(200)
    expected = log_loss(grades.argmax(axis=1), chances, sample_weight=weights)
    options = {"group": [6] * 200, "weight": weights.repeat(6)}
    for scores in (logits, logits + 1e4, chances, np.log(chances)):
        assert loss(grades.ravel(), scores.ravel(), **options) == pytest.approx(expected)


def test_the_loss_worked_by_hand():
    assert loss([0, 1, 0, 0], [0, 0, 0, 0]) == pytest.approx(np.log(4))
    assert loss([1, 1, 0], [0.5, 0.2, 0.3]) == pytest.approx(-np.log([0.5, 0.2]).mean())
    assert loss([1, 0, 0], [0.33, 0.33, 0.33]) == pytest.approx(np.log(3))
    assert loss([1, 0], [-1000, 1000]) == 2000
    assert loss([1, 0], [0, 1]) == pytest.approx(log_loss([1, 0], [0, 1]))
    assert loss([1, 0, 0, 0], [5, 5, 1, 9], group=[2, 2]) == pytest.approx(np.log(2))
    assert loss([1, 0, 0], [2, 2, np.nan], retrieved=[1, 1, 0]) == pytest.approx(np.log(2))


@pytest.mark.parametrize("flaw", ["rounded", "scratched", "margin", "row by row"])
def test_chances_that_miss_1_are_divided_by_their_sum(flaw, rng):
    true = special.softmax(2 * rng.normal(size=(200, 12)), axis=1)
    won = rng.multinomial(1, true)
    chances = {
        "rounded": true.round(2).clip(0.01),
        "scratched": true,
        "margin": 1.25 * true,
        "row by row": special.expit(special.logit(true) + rng.normal(0, 0.4, size=(200, 1))),
    }[flaw]
    has_started = (won == 1) | (rng.random(won.shape) > 0.1 * (flaw == "scratched"))
    expected = -np.log(chances[won == 1] / (chances * has_started).sum(axis=1)).mean()
    sizes = has_started.sum(axis=1)
    assert loss(won[has_started], chances[has_started], group=sizes) == pytest.approx(expected)


def test_the_loss_says_when_its_input_may_be_misread():
    with pytest.warns(UserWarning, match="add up to 2.1 .* takes them for logits"):
        value = loss([1, 0, 0], [0.9, 0.7, 0.5])
    assert value == pytest.approx(-special.log_softmax([0.9, 0.7, 0.5])[0])
    with pytest.raises(ValueError, match="grades_from_places"):
        loss([1, 2, 3, 4, 5, 6], np.arange(6))
    with pytest.raises(ValueError, match="never retrieved"):
        loss([1, 0], [np.nan, 3], retrieved=[False, True])


@pytest.fixture
def races(rng):
    """Few enough for the loss on the later ones to fall and then rise."""
    X = rng.normal(size=(1200, 4))
    speed = (X[:, 0] + rng.gumbel(size=1200)).reshape(-1, 6)
    won = (speed == speed.max(axis=1, keepdims=True)).ravel()
    return [(X[rows], won[rows]) for rows in (slice(600), slice(600, None))]


@pytest.mark.parametrize(("name", "best_of"), [(LOSS, np.argmin), ("spearman", np.argmax)])
def test_both_hosts_stop_at_the_best_round(name, best_of, races):
    train, valid = [lgb.Dataset(*part, group=[6] * 100) for part in races]
    log = {}
    callbacks = [lgb.early_stopping(8, verbose=False), lgb.record_evaluation(log)]
    params = {"objective": br.ListNet(), "metric": "None", "verbose": -1, "num_threads": 1}
    booster = lgb.train(params, train, 99, [valid], feval=br.metric(name), callbacks=callbacks)
    assert booster.best_iteration - 1 == best_of(log["valid_0"][name])

    train, valid = [xgb.DMatrix(*part, group=[6] * 100) for part in races]
    log = {}
    options = {"obj": br.ListNet(), "custom_metric": br.metric(name), "early_stopping_rounds": 8}
    options |= {"evals": [(valid, "valid")], "evals_result": log, "verbose_eval": False}
    params = {"eta": 0.1, "max_depth": 2, "nthread": 1}
    booster = xgb.train(params, train, 99, **options)
    assert booster.best_iteration == best_of(log["valid"][name])
    with pytest.raises(ValueError, match="would keep the worst round"):
        xgb.train(params, train, 99, maximize=name == LOSS, **options)
