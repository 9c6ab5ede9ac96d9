"""`lightgbm_params`, through LightGBM's own APIs. The data is synthetic."""

import dataclasses
import pickle

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.model_selection import GroupKFold

import boostrank as br
from boostrank.objectives.registry import OBJECTIVES

QUIET = {"verbose": -1, "num_threads": 1}


@pytest.fixture(scope="module")
def large():
    return br.make_ranking(1400, n_features=8, mean_size=40)


def dataset(data, labels=None, **options):
    return lgb.Dataset(data.X, data.y if labels is None else labels, group=data.group, **options)


def train(data, objective="lambdarank", rounds=10, callbacks=None, **params):
    params = br.lightgbm_params(objective, **{**QUIET, **params})
    return lgb.train(params, dataset(data), rounds, callbacks=callbacks)


def ndcg(data, scores):
    return br.evaluate(data.y, scores, qid=data.qid)["ndcg@10"]


def rows_seen(booster):
    return [tree["tree_structure"]["internal_count"] for tree in booster.dump_model()["tree_info"]]


def test_trees_see_the_share_asked_for(large):
    booster = train(large, sample=0.1, learning_rate=0.02)
    assert np.array(rows_seen(booster)[1:]) / len(large.y) == pytest.approx(0.1, abs=0.005)


def test_small_data_keeps_enough_rows_to_learn(data):
    booster = train(data, rounds=30)
    assert min(rows_seen(booster)) > 0.85 * len(data.y)
    assert ndcg(data, booster.predict(data.X)) > 0.9


def test_without_sampling_it_is_the_plain_objective(large):
    plain = {"objective": br.LambdaRank(), "force_col_wise": True, **QUIET}
    expected = lgb.train(plain, dataset(large), 10).predict(large.X)
    np.testing.assert_array_equal(train(large, sample=1).predict(large.X), expected)


def test_the_model_repeats_at_any_number_of_threads_and_follows_the_seed(large):
    one, *others = (train(large, num_threads=n).predict(large.X) for n in (1, 2, 5))
    for scores in others:
        np.testing.assert_array_equal(scores, one)
    assert not np.array_equal(train(large, seed=1).predict(large.X), one)


@pytest.fixture(scope="module")
def sparse_gradients(large):
    """Only one query in twenty has different labels, so a sample keeps every gradient whole."""
    return dataclasses.replace(large, y=np.where(large.qid % 20 == 0, large.y, 0))


SCHEDULE = [0.3, 0.3, 0.1, 0.1, 0.2, 0.2]


def reset_every_round(env):
    env.model.reset_parameter({"eta": SCHEDULE[env.iteration]})


@pytest.mark.parametrize(
    ("params", "callbacks"),
    [
        ({"learning_rate": 0.03, "lambda_l2": 2}, []),
        ({"eta": 0.2, "reg_alpha": 0.3, "max_delta_step": 0.5, "min_split_gain": 0.5}, []),
        ({"cegb_penalty_split": 0.0}, [lgb.reset_parameter(learning_rate=SCHEDULE)]),
        ({"lambda_l1": 0.3}, [reset_every_round]),
    ],
)
def test_parameters_mean_what_they_do_without_sampling(sparse_gradients, params, callbacks):
    # Counts of rows are the one thing that sampling changes.
    options = {"min_data_in_leaf": 0, "min_sum_hessian_in_leaf": 0.5, "num_leaves": 4, **params}
    scores = [
        train(sparse_gradients, "ranknet", 6, callbacks, sample=sample, **options).predict(
            sparse_gradients.X
        )
        for sample in (0.5, 1)
    ]
    assert np.ptp(scores[1]) > 0.05
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_the_dictionary_can_be_edited_afterwards(large):
    params = br.lightgbm_params("lambdarank", learning_rate=0.3, **QUIET)
    edited = lgb.train({**params, "learning_rate": 0.05}, dataset(large), 10)
    expected = train(large, learning_rate=0.05)
    np.testing.assert_array_equal(edited.predict(large.X), expected.predict(large.X))
    assert edited.params["learning_rate"] == 0.05
    with pytest.raises(ValueError, match="boosting=dart does not go with sampled rows"):
        lgb.train({**params, "boosting": "dart"}, dataset(large), 2)


@pytest.mark.parametrize("objective", ["lambdarank", br.LambdaRank()], ids=["built-in", "ours"])
def test_replacing_the_objective_afterwards_only_ends_the_sampling(large, objective):
    params = br.lightgbm_params("ranknet", learning_rate=0.5, **QUIET)
    booster = lgb.train({**params, "objective": objective}, dataset(large), 6)
    assert min(rows_seen(booster)) > 0.99 * len(large.y)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_learns_about_as_well(large, name):
    held_out = large.take(large.qid >= 1100)
    training = large.take(large.qid < 1100)
    options = {"num_class": 5} if name == "multiclass" else {}

    def quality(sample):
        booster = train(training, name, 30, sample=sample, num_leaves=7, **options)
        scores = booster.predict(held_out.X)
        return ndcg(
            held_out, np.exp(scores) @ np.arange(5) / np.exp(scores).sum(1) if options else scores
        )

    assert quality(0.1) > quality(1) - 0.015


def test_a_pointwise_model_keeps_its_level(large):
    def predictions(sample):
        params = br.lightgbm_params("mse", sample, learning_rate=0.05, lambda_l2=5, **QUIET)
        return lgb.train(params, dataset(large, large.y + 100), 40).predict(large.X)

    scores = predictions(0.1)
    assert scores.mean() == pytest.approx(large.y.mean() + 100, abs=0.02)
    assert np.corrcoef(scores, predictions(1))[0, 1] > 0.97


def test_clicks_and_pairs_are_sampled_too(large):
    position = np.arange(len(large.y)) % 10 + 1
    rows = np.arange(len(large.y))
    firsts = np.cumsum(large.group) - large.group
    firsts = firsts[large.group > 1]
    pairs = br.Pairs(qid=large.qid[firsts], winner=firsts, loser=firsts + 1)
    debiased = br.Debiased("lambdarank", position=position, propensities=np.linspace(1, 0.8, 10))
    for objective in (debiased, br.WithPairs("ranknet", pairs, qid=large.qid, row_id=rows)):
        booster = train(large, objective)
        assert rows_seen(booster)[-1] < 0.11 * len(large.y)
        assert ndcg(large, booster.predict(large.X)) > 0.6
    assert len(debiased.propensities_) == 10


def test_cross_validation_and_the_estimator(large):
    params = br.lightgbm_params(br.LambdaRank(), **QUIET)
    scored = {**params, "metric": "ndcg", "eval_at": [10]}
    result = lgb.cv(scored, dataset(large), 10, folds=GroupKFold(3), return_cvbooster=True)
    assert result["valid ndcg@10-mean"][-1] > 0.6
    assert all(rows_seen(fold)[-1] < 0.1 * len(large.y) for fold in result["cvbooster"].boosters)

    model = lgb.LGBMRanker(n_estimators=10, **params).fit(large.X, large.y, group=large.group)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(large.X), train(large).predict(large.X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"subsample": 0.8}, "bagging_fraction=0.8 does not go with sampled rows"),
        ({"boosting_type": "DART"}, "boosting=DART does not go"),
        ({"data_sample_strategy": "bagging"}, "sets data_sample_strategy itself"),
        ({"top_rate": 0.2}, "sets top_rate itself"),
        ({"use_quantized_grad": True}, "use_quantized_grad=True does not go"),
        ({"eta": 0.1, "learning_rate": 0.2}, "'learning_rate' repeats 'eta'"),
        ({"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": 0}, "above 0"),
        ({"application": "binary"}, "name for the objective"),
        ({"lambdarank_truncation_level": 10}, "Set the objective's k="),
        ({"sample": 10}, "from 0.01 to 0.9"),
        ({"linear_tree": True}, "linear_tree=True does not go"),
        ({"k": 10}, "option of the objective"),
        ({"sample": 0.001}, "from 0.01 to 0.9"),
    ],
)
def test_conflicts_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        br.lightgbm_params("lambdarank", **params)


def test_harmless_parameters_are_not_refused(large):
    harmless = {"subsample": 1.0, "subsample_freq": 1, "boosting": "gbdt", "max_depth": None}
    assert train(large, **harmless, use_quantized_grad=False).num_trees() == 10
    assert train(large, sample=None, subsample=0.5, subsample_freq=1).num_trees() == 10


def test_xgboost_is_refused(data):
    objective = br.lightgbm_params("lambdarank")["objective"]
    with pytest.raises(ValueError, match="only in LightGBM"):
        xgb.train({}, xgb.DMatrix(data.X, data.y, group=data.group), 1, obj=objective)


def test_a_parameter_can_be_set_again_under_the_name_that_it_was_given(data):
    model = lgb.LGBMRanker(n_estimators=3, **br.lightgbm_params("ranknet", reg_lambda=1, **QUIET))
    spreads = [
        model.set_params(reg_lambda=penalty)
        .fit(data.X, data.y, group=data.group)
        .predict(data.X)
        .std()
        for penalty in (1, 1e4)
    ]
    assert spreads[1] < spreads[0] / 10
