"""Merged goals against plain NumPy, and `Goals` in the hosts' own APIs. The data is synthetic."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold

import boostrank as br

WEIGHTS = {"click": 1, "booking": 3, "revenue": 1}
SIZE = 8
TEXTBOOK = br.LambdaRank(k=None, normalize=False)


def make_log(n_queries, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_queries * SIZE, 3))
    booking = X[:, 1] + rng.normal(size=len(X)) > 2
    y = pd.DataFrame({"click": X[:, 0] + rng.normal(size=len(X)) > 1.2, "booking": booking})
    return X, y.assign(revenue=booking * np.exp(X[:, 2])).astype(float), [SIZE] * n_queries


def gradients(goals, y, scores, weight=None):
    return goals(y.iloc[:, 0].to_numpy(), scores, weight, [SIZE] * (len(y) // SIZE))


def amounts_of(table):
    """Each query's largest label, capped at the one whose rank is the cube root of their number."""
    largest = table.max(axis=1)
    rank = round(np.cbrt(np.count_nonzero(largest)))
    return largest.clip(max=sorted(largest, reverse=True)[rank - 1])


def goal_value(labels, scores, query_weights=None, k=None, metric="ndcg"):
    labels = np.reshape(np.asarray(labels), (-1, SIZE))
    discounts = 1 / np.log2(2 + np.arange(SIZE))[:k]
    ranked = np.take_along_axis(labels, np.argsort(-scores.reshape(-1, SIZE)), axis=1)
    dcg = ranked[:, :k] @ discounts
    ideal = -np.sort(-labels)[:, :k] @ discounts
    weights = np.ones(len(dcg)) if query_weights is None else query_weights
    if metric == "dcg":
        return weights @ dcg / (weights @ ideal)
    weights = weights * amounts_of(labels)
    return np.average(dcg[ideal > 0] / ideal[ideal > 0], weights=weights[ideal > 0])


def weighted_value(y, scores, **options):
    values = [goal_value(y[goal], scores, **options) for goal in WEIGHTS]
    return np.average(values, weights=list(WEIGHTS.values()))


@pytest.mark.parametrize("metric", ["ndcg", "dcg"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_pair_weighs_what_its_swap_does_to_the_weighted_metric(rng, metric, is_weighted):
    _, y, sizes = make_log(14)
    scores = rng.normal(size=len(y))
    query_weights = rng.uniform(0.5, 2, len(sizes)) if is_weighted else np.ones(len(sizes))
    options = {"query_weights": query_weights, "metric": metric}
    labels = {goal: y[goal].to_numpy() for goal in y}
    before = weighted_value(labels, scores, **options)
    grad = np.zeros(len(y))
    hess = np.zeros(len(y))
    for upper, lower in np.ndindex(len(y), len(y)):
        if upper // SIZE != lower // SIZE or scores[upper] <= scores[lower]:
            continue
        swapped = scores.copy()
        swapped[[upper, lower]] = scores[[lower, upper]]
        change = weighted_value(labels, swapped, **options) - before
        winner, loser = (lower, upper) if change > 0 else (upper, lower)
        chance = 1 / (1 + np.exp(scores[winner] - scores[loser]))
        grad[[winner, loser]] += abs(change) * chance * np.array([-1, 1])
        hess[[winner, loser]] += abs(change) * chance * (1 - chance)

    goals = br.Goals(WEIGHTS, y, objective=TEXTBOOK, metric=metric)
    ours = gradients(goals, y, scores, np.repeat(query_weights, SIZE))
    scale = ours[1].sum() / hess.sum()  # One factor for the whole dataset is free.
    np.testing.assert_allclose(ours[0], scale * grad, atol=1e-5)
    np.testing.assert_allclose(ours[1], scale * hess, atol=1e-5)


@pytest.mark.parametrize("name", ["lambdarank", "lambdaloss", "listnet", "yetirank", "query_mse"])
def test_one_goal_of_clicks_is_the_plain_objective(rng, name):
    _, y, sizes = make_log(30)
    scores = rng.normal(size=len(y))
    ours = gradients(br.Goals({"click": 5}, y, objective=name), y, scores)
    np.testing.assert_allclose(ours, br.objective(name).gradients(y["click"], scores, group=sizes))


def test_a_rare_goal_pulls_as_hard_as_a_common_one():
    n_queries = 200
    y = pd.DataFrame(0, index=range(n_queries * SIZE), columns=["common", "rare"])
    y.loc[: 189 * SIZE : SIZE, "common"] = 1
    y.loc[190 * SIZE :: SIZE, "rare"] = 1
    scores = np.tile(np.arange(SIZE) / 10, n_queries)
    grad, _ = gradients(br.Goals({"common": 1, "rare": 2}, y, objective="lambdarank"), y, scores)
    assert grad @ y["rare"] == pytest.approx(2 * grad @ y["common"], rel=1e-4)


@pytest.mark.parametrize("change", [lambda x: 1000 * x, lambda x: x / 1e9, lambda x: x - 40])
def test_the_unit_and_level_of_a_goal_change_no_gradient(rng, change):
    _, y, _ = make_log(30)
    scores = rng.normal(size=len(y))
    changed = y.assign(revenue=change(y["revenue"]))
    np.testing.assert_allclose(
        gradients(br.Goals(WEIGHTS, changed), y, scores), gradients(br.Goals(WEIGHTS, y), y, scores)
    )


@pytest.mark.parametrize(
    ("objective", "expected"),
    [("lambdarank", [1, 2, 3, 4, 5, 6, 7, 7]), (br.LambdaRank(gain="exp"), [1] * 8)],
)
def test_a_query_pulls_by_its_amount_unless_that_is_extreme_or_a_grade(objective, expected):
    y = pd.DataFrame(0, index=range(8 * SIZE), columns=["revenue"])
    y.loc[::SIZE, "revenue"] = [1, 2, 3, 4, 5, 6, 7, 900]
    grad, _ = gradients(br.Goals({"revenue": 1}, y, objective=objective), y, np.zeros(len(y)))
    np.testing.assert_allclose(grad[::SIZE] / grad[0], expected, rtol=1e-5)


def test_goals_that_cancel_leave_no_gradient():
    y = {"a": [0.3, 0, 0.7, 0], "b": [0, 0.9, 2.1, 0]}
    goals = br.Goals({"a": 1, "b": 1}, y, objective="lambdarank")
    grad, _ = goals(np.array(y["a"]), np.zeros(4), None, [2, 2])
    assert np.sign(grad).tolist() == [0, 0, -1, 1]


@pytest.fixture(scope="module")
def logs():
    return make_log(150), make_log(150, seed=1)  # Of one size, which must not confuse the metric


def test_lightgbm_stops_on_the_weighted_metric(logs):
    (X, y, sizes), (X_valid, y_valid, _) = logs
    goals = br.Goals(WEIGHTS, y)
    training = lgb.Dataset(X, y["click"], group=sizes)
    valid = lgb.Dataset(X_valid, y_valid["booking"], group=sizes, reference=training)
    history = {}
    booster = lgb.train(
        br.lightgbm_params(goals, sample=None, verbose=-1, num_threads=1),
        training,
        200,
        valid_sets=[training, valid],
        valid_names=["train", "valid"],
        feval=goals.eval_metric(br.metric("ndcg@5"), y_valid),
        callbacks=[lgb.early_stopping(5, verbose=False), lgb.record_evaluation(history)],
    )
    assert booster.best_iteration == np.argmax(history["valid"]["ndcg@5"]) + 1 < 200
    for name, features, labels in ("train", X, y), ("valid", X_valid, y_valid):
        scores = booster.predict(features).reshape(-1, SIZE)
        values = []
        for goal in WEIGHTS:
            table = labels[goal].to_numpy().reshape(-1, SIZE)
            values.append(ndcg_score(table, scores, k=5, sample_weight=amounts_of(table)))
        expected = np.average(values, weights=list(WEIGHTS.values()))
        assert history[name]["ndcg@5"][booster.best_iteration - 1] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
def test_lgbmranker_trains_as_the_ranker_does(logs):
    (X, y, sizes), (X_valid, y_valid, _) = logs
    qid = np.repeat(np.arange(len(sizes)), SIZE)
    goals = br.Goals(WEIGHTS, y, objective="lambdarank")
    settings = {"learning_rate": 0.1, "num_leaves": 4, "reg_lambda": 1.0, "colsample_bytree": 1.0}
    settings |= {"n_estimators": 5, "max_bin": 255, "n_jobs": 1}
    ranker = br.Ranker("lambdarank", goals=WEIGHTS, **settings).fit(X, y, qid)
    estimator = lgb.LGBMRanker(objective=goals, min_data_in_bin=1, verbose=-1, **settings)
    estimator.fit(
        X,
        y["click"],
        group=sizes,
        eval_set=[(X_valid, y_valid["click"])],
        eval_group=[sizes],
        eval_metric=pickle.loads(pickle.dumps(goals.eval_metric(br.metric("ndcg@10"), y_valid))),
    )
    assert np.corrcoef(estimator.predict(X), ranker.predict(X))[0, 1] > 0.99
    last = estimator.evals_result_["valid_0"]["ndcg@10"][-1]
    assert last == pytest.approx(ranker.score(X_valid, y_valid, qid), abs=0.01)
    pickle.loads(pickle.dumps(estimator))


def test_each_fold_of_lightgbm_has_its_own_labels(logs):
    (X, y, sizes), _ = logs
    goals = br.Goals(WEIGHTS, y)
    result = lgb.cv(
        {"objective": goals, "verbose": -1, "num_threads": 1},
        lgb.Dataset(X, y["click"], group=sizes),
        10,
        folds=GroupKFold(3),
        feval=goals.eval_metric(br.metric("ndcg@10")),
        return_cvbooster=True,
    )
    values = []
    for booster in result["cvbooster"].boosters:
        rows = booster.valid_sets[0].used_indices
        scores = booster.predict(X[rows]).reshape(-1, SIZE)
        tables = [y[goal].to_numpy()[rows].reshape(-1, SIZE) for goal in WEIGHTS]
        each = [ndcg_score(table, scores, sample_weight=amounts_of(table)) for table in tables]
        values.append(np.average(each, weights=[1, 3, 1]))
    assert result["valid ndcg@10-mean"][-1] == pytest.approx(np.mean(values))
    assert result["valid ndcg@10-mean"][-1] > result["valid ndcg@10-mean"][0]


def test_xgboost_stops_on_the_weighted_metric(logs):
    (X, y, sizes), (X_valid, y_valid, _) = logs
    goals = br.Goals(WEIGHTS, y)
    history = {}
    booster = xgb.train(
        {"max_depth": 1, "nthread": 1},
        xgb.DMatrix(X, y["click"], group=sizes),
        200,
        obj=goals,
        evals=[(xgb.DMatrix(X_valid, y_valid["click"], group=sizes), "valid")],
        custom_metric=goals.eval_metric(br.metric("mrr"), y_valid),  # XGBoost would minimise it.
        early_stopping_rounds=5,
        evals_result=history,
        verbose_eval=False,
    )
    assert 0 < booster.best_iteration == np.argmax(history["valid"]["mrr"]) < 199


def test_labels_of_other_rows_are_refused(logs):
    (_, y, sizes), (_, y_valid, _) = logs
    scores = np.zeros(len(y))
    with pytest.raises(ValueError, match="in the same order"):
        br.Goals(WEIGHTS, y.sample(frac=1, random_state=0))(y["click"].values, scores, None, sizes)
    with pytest.raises(ValueError, match="describes 80 rows"):
        br.Goals(WEIGHTS, y[:80])(y["click"].values, scores, None, sizes)
    goals = br.Goals(WEIGHTS, y)
    with pytest.raises(ValueError, match="which has 8 rows"):
        goals.eval_metric(br.metric("mrr"))(np.ones(8), np.ones(8), None, [8])
    with pytest.raises(ValueError, match="No frame of labels"):  # A forgotten frame, of one size
        goals.eval_metric(br.metric("mrr"))(y_valid["click"].values, scores, None, sizes)
    with pytest.raises(TypeError, match="is the metric"):
        goals.eval_metric(y_valid)
