"""What the callbacks learn from the booster that calls them, and what they leave alone."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.model_selection import GroupKFold

import boostrank as br

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*dart may not repeat")

NDCG = br.metric("ndcg@10")
ACCURACY = br.metric("pair_accuracy")  # XGBoost takes this name for a loss.
BY_QUERY = {"bagging_by_query": True, "bagging_fraction": 0.5, "bagging_freq": 1}
LIGHTGBM = {"objective": br.LambdaRank(), "metric": "None", "verbose": -1, "num_threads": 1}
XGBOOST = {"disable_default_eval_metric": 1, "nthread": 1, "max_depth": 2}


def dataset(data, **options):
    return lgb.Dataset(data.X, data.y, group=data.group, free_raw_data=False, **options)


def matrix(data, **options):
    return xgb.DMatrix(data.X, data.y, group=data.group, **options)


def in_lightgbm(rows, params=None, **options):
    return lgb.train({**LIGHTGBM, **(params or {})}, rows, 3, **options)


@pytest.fixture
def halves(data):
    return data.take(data.qid < 40), data.take(data.qid >= 40)


@pytest.fixture
def in_xgboost(halves):
    def train(params=XGBOOST, valid_weight=None, **options):
        evals = [(matrix(halves[1], weight=valid_weight), "valid")]
        options = {"obj": br.LambdaRank(), "verbose_eval": False, **options}
        return xgb.train(params, matrix(halves[0]), 12, evals=evals, **options)

    return train


def test_a_reused_dataset_is_judged_by_the_current_parameters(data):
    used_well = dataset(data)
    expected = in_lightgbm(used_well).predict(data.X)
    with pytest.raises(ValueError, match="bagging_by_query"):
        in_lightgbm(used_well, BY_QUERY)
    with pytest.warns(UserWarning, match="sigmoid"):
        in_lightgbm(used_well, {"sigmoid": 2})

    used_badly = dataset(data)
    with pytest.raises(ValueError, match="bagging_by_query"):
        in_lightgbm(used_badly, {**BY_QUERY, "boosting": "dart", "sigmoid": 2})
    booster = in_lightgbm(used_badly, valid_sets=[used_badly], feval=NDCG)
    assert np.array_equal(booster.predict(data.X), expected)


@pytest.mark.parametrize("dart", [{"boosting": "DART"}, {"boost": "Dart"}])
def test_dart_is_recognised_however_it_is_spelled(data, dart):
    rows = dataset(data)
    with pytest.raises(ValueError, match="scoring the training set"):
        in_lightgbm(rows, dart, valid_sets=[rows], feval=NDCG)
    assert in_lightgbm(rows, dart, valid_sets=[dataset(data)], feval=NDCG).best_score
    built_in = {**dart, "objective": "lambdarank"}
    assert in_lightgbm(rows, built_in, valid_sets=[rows], feval=NDCG).best_score


def test_lgbmranker_is_checked_like_the_native_api(data):
    def fit(y=data.y, eval_set=None, **params):
        ranker = lgb.LGBMRanker(n_estimators=2, **LIGHTGBM, **params)
        scored = {"eval_set": eval_set, "eval_group": [data.group], "eval_metric": NDCG}
        ranker.fit(data.X, y, group=data.group, **(scored if eval_set else {}))

    with pytest.raises(ValueError, match="bagging_by_query"):
        fit(**BY_QUERY)
    with pytest.raises(ValueError, match="scoring the training set"):
        fit(boosting_type="dart", eval_set=[(data.X, data.y)])
    fit(boosting_type="dart", eval_set=[(data.X.copy(), data.y.copy())])


def test_lgbmranker_may_not_turn_missing_labels_into_zeros(data):
    labels = pd.Series(data.y, dtype=float, copy=True)
    labels[7] = np.nan
    ranker = lgb.LGBMRanker(n_estimators=2, **LIGHTGBM)
    with pytest.raises(ValueError, match="row 7 is NaN"):
        ranker.fit(pd.DataFrame(data.X), labels, group=data.group)


@pytest.mark.parametrize(
    ("alias", "name"),
    [("pos_subsample", "pos_bagging_fraction"), ("scale_pos_weight", "scale_pos_weight")],
)
def test_options_that_balance_classes_warn(data, alias, name):
    with pytest.warns(UserWarning, match=name):
        in_lightgbm(dataset(data), {alias: 0.5})


def test_positions_in_a_file_are_seen(data, tmp_path):
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.column_stack([data.y, data.X]), delimiter=",")
    np.savetxt(f"{path}.query", data.group, fmt="%d")
    assert in_lightgbm(lgb.Dataset(path)).num_trees() == 3
    position = np.arange(len(data.y)) % 5 + 1
    np.savetxt(f"{path}.position", position, fmt="%d")
    with pytest.raises(ValueError, match="Debiased"):
        in_lightgbm(lgb.Dataset(path))
    debiased = br.Debiased("lambdarank", position=position, propensities=1 / np.arange(1, 6))
    assert in_lightgbm(lgb.Dataset(path), {"objective": debiased}).num_trees() == 3


@pytest.mark.parametrize("as_ones", [False, True])
def test_weights_that_were_removed_no_longer_count(data, rng, as_ones):
    def results(rows):
        history = lgb.cv(LIGHTGBM, rows, 2, folds=GroupKFold(2), feval=NDCG)
        return history, in_lightgbm(rows).predict(data.X).tolist()

    unweighted = results(dataset(data))
    rows = dataset(data, weight=np.repeat(rng.uniform(0.1, 5, len(data.group)), data.group))
    weighted = results(rows)
    assert weighted != unweighted
    assert results(rows) == weighted
    rows.set_weight(np.ones(len(data.y)) if as_ones else None)
    assert results(rows) == unweighted


@pytest.mark.parametrize("objective", ["multiclass", "multiclassova", br.Multiclass()], ids=str)
def test_lightgbms_classes_are_ranked_by_expected_grade(halves, objective):
    train, valid = halves
    params = {"objective": objective, "num_class": 5, "learning_rate": 0.5}
    booster = in_lightgbm(dataset(train), params, valid_sets=[dataset(valid)], feval=NDCG)
    shares = booster.predict(valid.X)
    if not isinstance(objective, str):
        shares = np.exp(shares)
    grades = shares @ np.arange(5) / shares.sum(axis=1)
    expected = br.evaluate(valid.y, grades, qid=valid.qid)["ndcg@10"]
    assert booster.best_score["valid_0"]["ndcg@10"] == pytest.approx(expected)


@pytest.mark.parametrize("objective", [None, br.Multiclass()], ids=str)
def test_xgboosts_classes_are_ranked_by_expected_grade(halves, in_xgboost, objective):
    valid = halves[1]
    history = {}
    params = {**XGBOOST, "objective": "multi:softprob", "num_class": 5}
    booster = in_xgboost(params, obj=objective, custom_metric=NDCG, evals_result=history)
    grades = booster.inplace_predict(valid.X) @ np.arange(5)
    expected = br.evaluate(valid.y, grades, qid=valid.qid)["ndcg@10"]
    assert history["valid"]["ndcg@10"][-1] == pytest.approx(expected, abs=1e-5)


def with_ndcg(scores, rows):
    return [ACCURACY(scores, rows), NDCG(scores, rows)]


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"custom_metric": ACCURACY, "early_stopping_rounds": 3},
        lambda: {"custom_metric": lambda *a: ACCURACY(*a), "early_stopping_rounds": 3},
        lambda: {"custom_metric": ACCURACY, "callbacks": [xgb.callback.EarlyStopping(rounds=3)]},
        lambda: {
            "custom_metric": with_ndcg,
            "callbacks": [xgb.callback.EarlyStopping(rounds=3, metric_name="pair_accuracy")],
        },
    ],
    ids=["rounds", "wrapped", "callback", "by name"],
)
def test_xgboost_stops_at_the_highest_value(data, in_xgboost, options):
    explicit = {"custom_metric": ACCURACY, "early_stopping_rounds": 3, "maximize": True}
    assert in_xgboost(**options()).best_iteration == in_xgboost(**explicit).best_iteration > 3

    def rounds_kept(options):
        history = xgb.cv(XGBOOST, matrix(data), 8, nfold=2, obj=br.LambdaRank(), **options)
        return len(history)

    assert rounds_kept(options()) == rounds_kept(explicit) > 3


def test_xgboost_may_not_be_told_to_minimise_our_metric(in_xgboost):
    with pytest.raises(ValueError, match="maximize=False"):
        in_xgboost(custom_metric=NDCG, early_stopping_rounds=3, maximize=False)


@pytest.mark.parametrize("maximize", [None, False])
@pytest.mark.parametrize("name", ["pair_accuracy", "pair_errors"])
def test_a_loss_made_from_our_metric_is_still_minimised(in_xgboost, name, maximize):
    def loss(scores, rows):
        return name, 1 - ACCURACY(scores, rows)[1]

    as_loss = in_xgboost(custom_metric=loss, early_stopping_rounds=3, maximize=maximize)
    as_gain = in_xgboost(custom_metric=ACCURACY, early_stopping_rounds=3, maximize=True)
    assert as_loss.best_iteration == as_gain.best_iteration


def test_stopping_on_another_metric_is_left_alone(in_xgboost):
    history = {}
    booster = in_xgboost(
        {"nthread": 1},
        obj=br.MSE(),
        custom_metric=ACCURACY,
        callbacks=[xgb.callback.EarlyStopping(rounds=3, metric_name="rmse")],
        evals_result=history,
    )
    assert booster.best_iteration == np.argmin(history["valid"]["rmse"]) > 0


def test_a_ranker_may_not_stop_on_xgboosts_default_rmse(in_xgboost):
    with pytest.raises(ValueError, match="custom_metric"):
        in_xgboost({"nthread": 1}, early_stopping_rounds=3)
    assert in_xgboost({"nthread": 1}).num_boosted_rounds() == 12
    assert in_xgboost({"nthread": 1}, obj=br.MSE(), early_stopping_rounds=3).best_iteration > 0
    by_name = [xgb.callback.EarlyStopping(rounds=12, metric_name="rmse")]
    assert in_xgboost({"nthread": 1}, callbacks=by_name).num_boosted_rounds() == 12
    for ranking in ({"eval_metric": "ndcg"}, {"objective": "rank:ndcg"}):
        assert in_xgboost({"nthread": 1, **ranking}, early_stopping_rounds=3).best_iteration > 0


def test_query_weights_do_not_reach_xgboosts_default_metric(python):
    code = """
import boostrank as br, numpy as np, xgboost as xgb
data = br.make_ranking(20)
rows = xgb.DMatrix(data.X, data.y, group=data.group, weight=np.arange(1, 21))
history = {}
xgb.train({}, rows, 2, obj=br.LambdaRank(), custom_metric=br.metric("mrr"),
          evals=[(rows, "train")], evals_result=history, verbose_eval=False)
print(*history["train"])
"""
    assert python(code) == "mrr\n"


def test_xgb_cv_may_not_drop_query_weights(data, rng):
    def cross_validate(weight, **options):
        rows = matrix(data, weight=weight)
        return xgb.cv(XGBOOST, rows, 2, nfold=2, as_pandas=False, **options)

    ours = {"obj": br.LambdaRank(), "custom_metric": NDCG}
    unweighted = cross_validate(np.ones(len(data.group)), **ours)
    weight = rng.uniform(0.1, 5, len(data.group))
    if xgb.__version__.startswith(("2.", "3.0.", "3.1.", "3.2.", "3.3.", "3.4.")):
        for name, callback in ours.items():
            with pytest.raises(ValueError, match="dropped the query weights"):
                cross_validate(weight, **{name: callback})
    else:
        assert cross_validate(weight, **ours) != unweighted


def test_xgboosts_own_debiasing_may_not_be_ignored(in_xgboost):
    with pytest.raises(ValueError, match="Debiased"):
        in_xgboost({**XGBOOST, "objective": "rank:ndcg", "lambdarank_unbiased": True})
