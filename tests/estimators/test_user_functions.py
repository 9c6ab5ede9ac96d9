"""Plain functions as a ranker's objective and metric, against ``LGBMRanker``."""

import pickle
from functools import partial

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import boostrank as br

DATA = br.make_ranking(60, n_features=5, mean_size=15)
VALID = br.make_ranking(40, n_features=5, mean_size=15, random_state=1)
VALIDATION = {"X_val": VALID.X, "y_val": VALID.y, "qid_val": VALID.qid}
WEIGHTS = np.where(np.arange(len(DATA.y)) % 2, 0.5, 1.5)
WEIGHTS /= WEIGHTS.mean()
TREES = {"n_estimators": 6, "learning_rate": 0.3, "num_leaves": 5, "reg_lambda": 1.0}
TREES |= {"colsample_bytree": 1.0, "max_bin": 255, "n_jobs": 1}


def squared(y_true, y_pred):
    return y_pred - y_true, np.ones_like(y_pred)


def weighted_squared(y_true, y_pred, weight):
    weight = np.ones_like(y_pred) if weight is None else weight
    return weight * (y_pred - y_true), weight


def centred(y_true, y_pred, weight, group):
    grad, hess = weighted_squared(y_true, y_pred, weight)
    means = np.add.reduceat(grad, np.cumsum(group) - group) / group
    y_pred[:] = y_true[:] = 0  # It must not reach the next round.
    return grad - np.repeat(means, group), hess


def rmse(y_true, y_pred):
    return "root: mean square", np.sqrt(np.mean((y_true - y_pred) ** 2)), False


def fit(model, data=DATA, **arguments):
    return model.fit(data.X, data.y, data.qid, **arguments)


@pytest.mark.parametrize("function", [squared, weighted_squared, centred])
def test_the_model_is_that_of_lgbmranker(function):
    def on_copies(y_true, y_pred, weight, group):
        if function is centred:
            return centred(y_true.copy(), y_pred.copy(), weight, group)
        return weighted_squared(y_true, y_pred, weight)

    ours = fit(br.Ranker(function, **TREES), sample_weight=WEIGHTS)
    floors = {name: ours.settings_[name] for name in ("min_data_in_leaf", "min_data_in_bin")}
    theirs = lgb.LGBMRanker(objective=on_copies, verbose=-1, **TREES, **floors)
    theirs.fit(DATA.X, DATA.y, group=DATA.group, sample_weight=WEIGHTS)
    np.testing.assert_allclose(ours.predict(DATA.X), theirs.predict(DATA.X), atol=1e-5)


def test_a_functions_own_option_keeps_its_default():
    def scaled(y_true, y_pred, scale=1.0):
        return scale * (y_pred - y_true), np.ones_like(y_pred)

    def optional(y_true, y_pred, weight=None, group=None, scale=1.0):
        assert group.sum() == len(y_true) and scale == 1
        return weighted_squared(y_true, y_pred, weight)

    expected = fit(br.Ranker(squared, **TREES), sample_weight=WEIGHTS).predict(DATA.X)
    for function in (scaled, optional):
        model = fit(br.Ranker(function, **TREES), sample_weight=WEIGHTS)
        np.testing.assert_allclose(model.predict(DATA.X), expected, atol=1e-6)


def test_a_function_with_groups_trains_as_our_objective_does_on_shuffled_rows(host, rng):
    def lambdarank(y_true, y_pred, weight, group):
        return br.LambdaRank().gradients(y_true, y_pred, group=group, weight=weight)

    data = DATA.take(rng.permutation(len(DATA.y)))
    models = [br.Ranker(each, backend=host, **TREES) for each in (lambdarank, br.LambdaRank())]
    ours, theirs = (fit(model, data).predict(DATA.X) for model in models)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("effort", ["balanced", "fast"])
def test_a_function_without_groups_sees_every_row_in_the_users_order(host, effort, rng):
    """The data is large enough that another objective would have rows held out and thinned."""
    qid = rng.permutation(40_000) // 8
    X = rng.normal(size=(len(qid), 2))
    y = (X[:, 0] + rng.normal(size=len(qid)) > 2).astype(float)

    def to_second_feature(y_true, y_pred):
        np.testing.assert_array_equal(y_true, y)
        return squared(X[:, 1], y_pred)

    model = br.Ranker(to_second_feature, backend=host, effort=effort, learning_rate=1, n_jobs=1)
    assert np.corrcoef(model.fit(X, y, qid).predict(X), X[:, 1])[0, 1] > 0.98


def test_a_loss_stops_at_its_lowest_and_is_negated_by_score(host):
    options = TREES | {"n_estimators": 300, "early_stopping_rounds": 3, "backend": host}
    model = fit(br.Ranker(squared, eval_metric=rmse, **options), **VALIDATION)
    assert (model.metric_.name, model.metric_.higher_is_better) == ("root: mean square", False)
    (curve,) = model.evals_result_["valid"].values()
    assert list(model.evals_result_["valid"]) == ["root: mean square"]
    assert 1 < model.best_iteration_ == np.argmin(curve) + 1 == len(curve) - 3
    expected = rmse(VALID.y, model.predict(VALID.X))[1]
    assert min(curve) == pytest.approx(expected)
    assert model.score(VALID.X, VALID.y, VALID.qid) == pytest.approx(-expected)


def test_a_list_of_results_is_recorded_and_lightgbms_callbacks_know_the_direction():
    def two(y_true, y_pred, weight, group, *, scale):
        assert weight is None and group.tolist() == VALID.group.tolist()
        return [rmse(y_true, y_pred), ("spread", scale * y_pred.std(), True)]

    callbacks = [lgb.early_stopping(3, verbose=False)]
    options = TREES | {"n_estimators": 300, "callbacks": callbacks}
    model = fit(br.Ranker(squared, eval_metric=partial(two, scale=2), **options), **VALIDATION)
    losses, spreads = model.evals_result_["valid"].values()
    assert model.best_iteration_ == np.argmin(losses) + 1 > 1
    assert spreads[model.best_iteration_ - 1] == pytest.approx(2 * model.predict(VALID.X).std())


def test_searches_prefer_the_lower_loss():
    model = fit(br.Ranker(squared, eval_metric=rmse, effort="best", n_estimators=6, n_jobs=1))
    trials = model.trials_
    losses = trials["root: mean square"]
    assert losses.min() > 0
    assert np.average(losses, weights=trials["weight"]) < losses.mean()
    model = br.Ranker(squared, eval_metric=rmse, qid_column=5, **TREES)
    search = GridSearchCV(model, {"n_estimators": [1, 6]}, cv=br.QueryKFold(2, qid_column=5))
    search.fit(np.column_stack([DATA.X, DATA.qid]), DATA.y)
    assert search.best_params_ == {"n_estimators": 6}


def test_the_model_saves_without_its_code(host, tmp_path):
    model = fit(br.Ranker(squared, eval_metric=rmse, backend=host, **TREES), **VALIDATION)
    test = VALID.X, VALID.y, VALID.qid
    assert pickle.loads(pickle.dumps(model)).score(*test) == model.score(*test)
    model.save(tmp_path / "model")
    loaded = br.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(VALID.X), model.predict(VALID.X))
    assert loaded.evals_result_ == model.evals_result_
    assert br.scorer()(loaded, *test[:2], qid=VALID.qid) > 0.5
    loaded.export(tmp_path / "model.json")
    with pytest.raises(ValueError, match="eval_metric was your own code"):
        loaded.score(*test)
    with pytest.raises(ValueError, match="objective was your own code"):
        fit(clone(loaded))
    assert loaded.set_params(eval_metric=rmse).score(*test) == model.score(*test)


def test_a_metric_that_ignores_weights_says_so():
    weights = np.arange(len(VALID.y))
    with pytest.warns(UserWarning, match="takes no weights"):
        fit(br.Ranker(eval_metric=rmse, **TREES), sample_weight_val=weights, **VALIDATION)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": lambda y: y}, r"must take \(y_true, y_pred\)"),
        ({"objective": lambda scores, data: data.get_label()}, "expects a Dataset"),
        ({"objective": lambda y, scores: y}, r"must return \(grad, hess\)"),
        ({"objective": lambda y, scores: (y[1:], y[1:])}, r"must return \(grad, hess\)"),
        ({"objective": lambda y, scores: (y, -1 - y)}, "Hessian not negative"),
        ({"objective": br.LambdaRank}, "must be a name, an object"),
        ({"objective": br.metric("mrr")}, "must be a name, an object"),
        ({"objective": squared, "backend": "linear"}, "gives only gradients"),
        ({"eval_metric": [rmse, "mrr"]}, "takes one metric"),
        ({"eval_metric": lambda: 0}, r"must take \(y_true, y_pred\)"),
        ({"eval_metric": lambda y, scores: 0.5}, "is_higher_better"),
        ({"eval_metric": lambda y, scores: ("m", np.nan, True)}, "'m' is nan"),
        ({"eval_metric": lambda y, scores: [("m", 0, True)] * 2}, "another name"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(br.Ranker(**options), **VALIDATION)


def test_what_a_function_would_ignore_is_refused():
    rows = np.arange(len(DATA.y))
    with pytest.raises(ValueError, match="ignore the pairs"):
        fit(br.Ranker(squared), pairs=br.Pairs(DATA.qid[:1], [0], [1]), row_id=rows)
    with pytest.raises(ValueError, match="corrected for position"):
        fit(br.Ranker(squared), position=rows % 10 + 1)
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="does not support a function as eval_metric"):
        br.DaskRanker(eval_metric=rmse).fit(DATA.X, "y", "qid")
