"""Every parameter that a Ranker accepts takes effect, however the host lets it be spelled."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import boostrank as br


def fit(data, backend, params, objective="ranknet", **options):
    ranker = br.Ranker(
        objective, backend=backend, params=params, n_estimators=4, n_jobs=1, **options
    )
    return ranker.fit(data.X, (data.y > 1).astype(float), data.qid)


@pytest.mark.parametrize(
    ("backend", "params"),
    [
        ("lightgbm", {"boosting": "DART"}),
        ("lightgbm", {"boosting_type": "Dart", "drop_rate": 0.3}),
        ("lightgbm", {"boost": "dart"}),
        ("xgboost", {"booster": "dart", "one_drop": 1}),
        ("xgboost", {"booster": "dart", "one_drop": "true"}),
        ("xgboost", {"booster": "dart", "rate_drop": "0.2"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*dart")
def test_every_spelling_of_dart_trains_but_is_never_cut(data, backend, params):
    assert fit(data, backend, params).best_iteration_ == 4
    with pytest.raises(ValueError, match="dart cannot be cut"):
        fit(data, backend, params, early_stopping_rounds=2)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_drop_alone_is_never_cut(data):
    # Whether it means dart, or nothing, depends on XGBoost's version.
    with pytest.raises(ValueError, match=r"dart cannot be cut|does not use"):
        fit(data, "xgboost", {"one_drop": 1}, early_stopping_rounds=2)


@pytest.mark.parametrize(
    ("objective", "params"),
    [
        ("ranknet", {"pos_bagging_fraction": 0.3}),
        ("logistic", {"neg_subsample": 0.3, "bagging_freq": 1}),
        ("lightgbm:lambdarank", {"neg_bagging_fraction": 0.3}),
        ("lightgbm:regression", {"lambdarank_truncation_level": 5}),
        ("lightgbm:lambdarank", {"is_unbalance": True}),
        ("lightgbm:lambdarank", {"lambdarank_position_bias_regularization": 1}),
        ("ranknet", {"bagging_fraction": 0.5, "subsample_freq": 0}),
        ("ranknet", {"bagging_fraction": 0.5, "data_sample_strategy": "GOSS"}),
        ("ranknet", {"linear_lambda": 1, "linear_tree": "False"}),
        ("ranknet", {"num_grad_quant_bins": 8}),
        ("ranknet", {"monotone_penalty": 1}),
        ("ranknet", {"tree_learner": "data"}),
        ("ranknet", {"top_k": 5}),
        ("ranknet", {"gpu_use_dp": True}),
        ("ranknet", {"refit_decay_rate": 0.5}),
    ],
    ids=str,
)
def test_what_lightgbm_would_ignore_is_refused(data, objective, params):
    with pytest.raises(ValueError, match="no effect"):
        fit(data, "lightgbm", params, objective)


@pytest.mark.parametrize(
    ("backend", "objective", "params"),
    [
        ("lightgbm", "lightgbm:binary", {"neg_bagging_fraction": 0.3}),
        ("lightgbm", "lightgbm:binary", {"scale_pos_weight": 3}),
        ("lightgbm", "lightgbm:lambdarank", {"lambdarank_truncation_level": 2}),
        ("lightgbm", "lightgbm:huber", {"alpha": 0.1}),
        ("lightgbm", "lightgbm:regression", {"boost_from_average": False}),
        ("lightgbm", "ranknet", {"linear_lambda": 1, "linear_tree": "TRUE"}),
        ("lightgbm", "ranknet", {"bagging_fraction": "0.5", "tree_learner": "serial"}),
        ("xgboost", "ranknet", {"tree_method": "exact"}),
        ("xgboost", "mse", {"base_score": 3}),
    ],
    ids=str,
)
def test_what_is_accepted_changes_the_model(data, backend, objective, params):
    plain = fit(data, backend, None, objective).predict(data.X)
    assert np.abs(fit(data, backend, params, objective).predict(data.X) - plain).max() > 1e-4


def test_goss_is_recognised_in_any_case(data):
    lower, upper = (
        fit(data, "lightgbm", {"boosting": name, "top_rate": 0.3}, learning_rate=1).predict(data.X)
        for name in ("goss", "GOSS")
    )
    assert np.array_equal(lower, upper)


def test_the_exact_method_is_limited_by_depth(data, table):
    exact = {"tree_method": "exact"}
    trees = fit(data, "xgboost", exact, max_depth=2).booster_.get_dump()
    assert max(tree.count("leaf") for tree in trees) == 4
    assert fit(data, "xgboost", exact, early_stopping_rounds=2).evals_result_["valid"]
    with pytest.raises(ValueError, match="Set max_depth"):
        fit(data, "xgboost", exact, num_leaves=5)
    with pytest.raises(ValueError, match="text columns"):
        br.Ranker(backend="xgboost", params=exact, qid_column="query").fit(table, table["label"])


@pytest.mark.parametrize("unseen", ["_", "z"])
def test_validation_scores_a_category_that_training_lacks_as_predict_does(data, host, unseen):
    _, held_ids = br.train_test_split(data.qid, qid=data.qid, test_size=0.3)
    held = np.isin(data.qid, held_ids)
    # Each grade has two kinds, so the column tells much about the label.
    kinds_of_grade = np.array([["h", "g"], ["f", "e"], ["d", "c"], ["b", "a"]], object)
    grades = np.minimum(data.y, 3).astype(int)
    kinds = kinds_of_grade[grades, np.arange(len(grades)) % 2]
    kinds[held & (data.y == 0)] = unseen
    X = pd.DataFrame({"x": data.X[:, 0], "kind": kinds})
    options = {"n_estimators": 10, "validation_fraction": 0.3, "allow_perfect_features": True}
    ranker = br.Ranker("lambdarank", backend=host, n_jobs=1, **options).fit(X, data.y, data.qid)
    assert unseen in ranker.categories_["kind"]
    assert ranker.evals_result_["valid"]["ndcg@10"][-1] == pytest.approx(
        ranker.score(X[held], data.y[held], data.qid[held])
    )


def test_adding_rounds_repeats(data, host):
    earlier = fit(data, host, None)
    ranker = br.Ranker(backend=host, n_estimators=3, subsample=0.5, colsample_bytree=0.5, n_jobs=1)
    first, second = (
        ranker.fit(data.X, data.y, data.qid, init_model=earlier).predict(data.X) for _ in range(2)
    )
    assert np.array_equal(first, second)


def test_the_first_predictions_may_come_from_many_threads(data, host):
    fitted = fit(data, host, None)
    expected = fitted.predict(data.X)
    rows = fitted.encode(data.X)
    barrier = threading.Barrier(6)

    def predict(model, n_threads):
        barrier.wait()
        return model.predict(rows, n_threads)

    with ThreadPoolExecutor(6) as pool:
        for _ in range(20):
            fresh = pickle.loads(pickle.dumps(fitted.model_))
            for scores in pool.map(predict, [fresh] * 6, [1, 2] * 3):
                assert np.array_equal(scores, expected)
