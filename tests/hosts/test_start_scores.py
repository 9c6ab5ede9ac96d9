"""Pointwise objectives start from the labels' level, and the hosts' models keep it."""

import lightgbm as lgb
import numpy as np
import onnxruntime
import pytest
import xgboost as xgb
from scipy import special
from sklearn.model_selection import GroupKFold

import boostrank as br
from boostrank.core.queries import Queries
from boostrank.hosts import contract

QUIET = {"verbose": -1, "metric": "None", "num_threads": 1}
OURS = {"mse": br.MSE(), "logistic": br.Logistic(), "multiclass": br.Multiclass()}
IN_LIGHTGBM = {"mse": "regression", "logistic": "binary", "multiclass": "multiclass"}
IN_XGBOOST = {"mse": "reg:squarederror", "logistic": "binary:logistic"}

# Synthetic: labels near 100, 1% positives, and grades with shares of 95%, 2% and 3%.
_rng = np.random.default_rng(0)
X = _rng.normal(size=(4000, 4)).astype(np.float32)
QID = np.arange(len(X)) // 20
GROUP = np.bincount(QID)
SIGNAL = X[:, 0] + 0.5 * _rng.normal(size=len(X))
LABELS = {
    "mse": (100 + SIGNAL).astype(np.float32),
    "logistic": np.where(np.quantile(SIGNAL, 0.99) < SIGNAL, 1.0, 0.0),
    "multiclass": np.digitize(SIGNAL, np.quantile(SIGNAL, [0.95, 0.97])).astype(float),
}
WEIGHT = _rng.uniform(0.2, 1.8, len(GROUP))[QID]


def predictions(name, scores):
    if name == "multiclass":
        return special.softmax(scores, axis=1)
    return special.expit(scores) if name == "logistic" else scores


def targets(name):
    return np.eye(3)[LABELS[name].astype(int)] if name == "multiclass" else LABELS[name]


def assert_learned(name, scores):
    predicted = predictions(name, scores)
    wanted = targets(name)
    np.testing.assert_allclose(predicted.mean(axis=0), wanted.mean(axis=0), rtol=0.05)
    assert np.square(predicted - wanted).sum() < 0.8 * np.square(wanted - wanted.mean(axis=0)).sum()


def lightgbm_params(name, objective, **others):
    classes = {"num_class": 3} if name == "multiclass" else {}
    return {**QUIET, "objective": objective, **classes, **others}


def lightgbm_scores(name, objective, rounds, weight=None, **others):
    data = lgb.Dataset(X, LABELS[name], weight=weight)
    booster = lgb.train(lightgbm_params(name, objective, **others), data, rounds)
    return booster.predict(X, raw_score=True)


@pytest.mark.parametrize(
    ("name", "objective"),
    [
        *OURS.items(),
        ("mse", br.Logistic(threshold=101)),
        ("logistic", br.Blend({br.MSE(): 0.1, br.Logistic(): 2, br.RankNet(): 1})),
    ],
)
def test_the_weighted_gradients_add_up_to_zero_at_the_start(name, objective):
    queries = Queries.build(LABELS[name], qid=QID, weight=WEIGHT)
    start = objective.start_score(queries, 3 if name == "multiclass" else 1)
    scores = np.full((len(X), *start.shape), start)
    grad, _ = objective.gradients(LABELS[name], scores, qid=QID, weight=WEIGHT)
    np.testing.assert_allclose(grad.mean(axis=0, dtype=float), 0, atol=1e-6)


@pytest.mark.parametrize("name", OURS)
def test_rankers_learn_and_keep_the_level_when_saved(name, host, tmp_path):
    ranker = br.Ranker(name, backend=host, n_estimators=100, learning_rate=0.1, n_jobs=1)
    ranker.fit(X, LABELS[name], QID).save(tmp_path / "model.brk")
    if host == "lightgbm":
        scores = ranker.booster_.predict(X, raw_score=True)
    else:
        scores = ranker.booster_.inplace_predict(X, predict_type="margin")
    assert_learned(name, scores)
    assert np.array_equal(br.load(tmp_path / "model.brk").model_.predict(X, 1), scores)
    assert np.allclose(list(ranker.model_.stages(X))[-1], scores, atol=1e-3)


@pytest.mark.parametrize("name", ["mse", "logistic"])
def test_rankers_equal_the_built_ins(name, host):
    built_in = {"lightgbm": IN_LIGHTGBM, "xgboost": IN_XGBOOST}[host][name]
    mean = np.average(LABELS[name], weights=WEIGHT)
    # Older XGBoost only approximates its start, so it is told the exact one.
    params = {"base_score": mean} if host == "xgboost" else None
    options = {"backend": host, "n_estimators": 5, "colsample_bytree": 1, "n_jobs": 1}
    options["max_bin"] = 2 * len(X)  # With fewer, XGBoost's bins would follow the weights.
    ours, theirs = (
        ranker.fit(X, LABELS[name], QID, sample_weight=WEIGHT).predict(X)
        for ranker in (
            br.Ranker(name, **options),
            br.Ranker(f"{host}:{built_in}", params=params, **options),
        )
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("name", OURS)
def test_validation_sees_the_start(name, host, monkeypatch):
    adapter = contract.host(host)
    train = adapter.train
    seen = []

    def record(scores, _):
        seen.append(scores.copy())
        return 0.0

    def watched_train(training):
        training.monitor.score = record
        return train(training)

    monkeypatch.setattr(adapter, "train", watched_train)
    ranker = br.Ranker(name, backend=host, n_estimators=3, early_stopping_rounds=None, n_jobs=1)
    ranker.fit(X, LABELS[name], QID, X_val=X, y_val=LABELS[name], qid_val=QID)
    np.testing.assert_allclose(seen[-1], ranker.model_.predict(X, 1), atol=1e-4)


@pytest.mark.parametrize(
    ("backend", "params"),
    [
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"boosting": "dart", "skip_drop": 0.8}),
        ("xgboost", {"booster": "dart", "rate_drop": 0.2}),
        ("xgboost", {"num_parallel_tree": 2}),
        ("xgboost", {"multi_strategy": "multi_output_tree"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*dart")
def test_every_kind_of_tree_can_be_shifted(backend, params):
    if "multi_strategy" in params:
        pytest.importorskip("xgboost", minversion="3.2")
    ranker = br.Ranker("multiclass", backend=backend, params=params, n_estimators=6, n_jobs=1)
    model = ranker.fit(X, LABELS["multiclass"], QID).model_
    shift = np.array([3.0, -1.0, 0.5])
    np.testing.assert_allclose(
        model.shifted(shift).predict(X, 1), model.predict(X, 1) + shift, atol=1e-5
    )


def test_explanations_and_exports_of_labels_near_100(host, tmp_path):
    ranker = br.Ranker("mse", backend=host, n_estimators=20, n_jobs=1).fit(X, LABELS["mse"], QID)
    scores = ranker.predict(X)
    centred = scores - np.repeat(scores.reshape(-1, 20).mean(axis=1), 20)
    np.testing.assert_allclose(ranker.explain(X, QID).sum(axis=1), centred, atol=1e-4)
    ranker.export(tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    np.testing.assert_allclose(session.run(None, {"features": X})[0].ravel(), scores, atol=1e-3)
    path = str(tmp_path / "model.json")
    ranker.export(path)
    if host == "lightgbm":
        assert np.array_equal(lgb.Booster(model_file=path).predict(X), scores)
    else:
        assert np.array_equal(xgb.Booster(model_file=path).inplace_predict(X), scores)


@pytest.mark.parametrize("name", OURS)
def test_two_short_trainings_equal_one_long_one(name, host):
    def fit(rounds, **options):
        ranker = br.Ranker(name, backend=host, n_estimators=rounds, colsample_bytree=1, n_jobs=1)
        return ranker.fit(X, LABELS[name], QID, **options)

    np.testing.assert_allclose(fit(3, init_model=fit(3)).predict(X), fit(6).predict(X), atol=1e-4)


@pytest.mark.parametrize("name", OURS)
def test_an_earlier_model_at_another_level_is_moved(name, host):
    options = {"backend": host, "learning_rate": 0.1, "n_jobs": 1}
    earlier = br.Ranker(name, n_estimators=2, **options)
    earlier.fit(X, np.digitize(SIGNAL, [-2, -1.5]), QID)
    before = earlier.predict(X)
    ranker = br.Ranker(name, n_estimators=100, **options)
    assert_learned(name, ranker.fit(X, LABELS[name], QID, init_model=earlier).model_.predict(X, 1))
    assert np.array_equal(earlier.predict(X), before)


@pytest.mark.parametrize("name", ["mse", "logistic"])
@pytest.mark.parametrize("rounds", [1, 3])
def test_lgb_train_without_penalties_equals_the_built_in(name, rounds):
    ours = lightgbm_scores(name, OURS[name], rounds, WEIGHT, num_leaves=4, eta=0.05)
    theirs = lightgbm_scores(name, IN_LIGHTGBM[name], rounds, WEIGHT, num_leaves=4, eta=0.05)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize(
    "penalties",
    [
        {"lambda_l2": 10},
        {"reg_lambda": 3, "reg_alpha": 0.5, "max_delta_step": 2, "path_smooth": 1},
        {"lambda_l2": 10, "bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.7},
    ],
    ids=["l2", "all", "sampled"],
)
def test_lgb_train_learns_with_penalties_as_the_built_in_does(name, penalties):
    # The built-in multiclass Hessian is K / (K - 1) times the exact one.
    ours, theirs = (
        predictions(name, lightgbm_scores(name, objective, 60, num_leaves=4, **penalties))
        for objective in (OURS[name], IN_LIGHTGBM[name])
    )
    np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), rtol=0.05)
    assert np.square(ours - targets(name)).sum() < 1.05 * np.square(theirs - targets(name)).sum()


@pytest.mark.parametrize("least_hessian", [0, 1e6], ids=["split", "no split"])
def test_a_model_of_one_round_has_the_users_penalties_and_the_start(least_hessian):
    params = lightgbm_params("mse", br.MSE(), lambda_l2=7, min_sum_hessian_in_leaf=least_hessian)
    booster = lgb.train(params, lgb.Dataset(X, LABELS["mse"]), 1)
    assert "[lambda_l2: 7]" in booster.model_to_string()
    assert booster.predict(X).mean() == pytest.approx(LABELS["mse"].mean(), abs=0.01)


def test_the_penalties_return_after_the_first_round():
    params = lightgbm_params("mse", br.MSE(), reg_lambda=1e9)
    booster = lgb.train(params, lgb.Dataset(X, LABELS["mse"]), 20)
    assert "[lambda_l2: 1e+09]" in booster.model_to_string() and "lambda_l2" not in booster.params
    np.testing.assert_allclose(booster.predict(X), LABELS["mse"].mean(), atol=0.01)


def test_lgbmranker_and_cv_learn_labels_near_100():
    y = LABELS["mse"]
    ranker = lgb.LGBMRanker(objective=br.MSE(), reg_lambda=10, n_estimators=30, **QUIET)
    assert_learned("mse", ranker.fit(X, y, group=GROUP).predict(X))
    params = lightgbm_params("mse", br.MSE(), lambda_l2=10, metric="l2")
    errors = lgb.cv(params, lgb.Dataset(X, y, group=GROUP), 30, folds=GroupKFold(3))
    assert errors["valid l2-mean"][0] < 1.05 * y.var() and errors["valid l2-mean"][-1] < 0.3


def test_debiased_logistic_starts_from_the_click_rate():
    objective = br.Debiased("logistic", position=np.ones(len(X)), propensities=[1])
    data = lgb.Dataset(X, LABELS["logistic"], group=GROUP)
    booster = lgb.train({**QUIET, "objective": objective, "lambda_l2": 10}, data, 100)
    assert_learned("logistic", booster.predict(X))


@pytest.mark.parametrize("name", OURS)
def test_a_model_that_cannot_split_predicts_the_mean(name):
    scores = lightgbm_scores(name, OURS[name], 3, min_sum_hessian_in_leaf=1e6)
    np.testing.assert_allclose(predictions(name, scores)[0], targets(name).mean(axis=0), rtol=1e-5)


def test_a_grade_with_no_rows_gets_no_probability():
    scores = lightgbm_scores("multiclass", br.Multiclass(), 5, num_class=5, lambda_l2=10)
    assert predictions("multiclass", scores)[:, 3:].max() < 1e-6


def test_a_start_that_the_user_chose_is_kept():
    ours, theirs = (
        lightgbm_scores("mse", objective, 2, boost_from_average=False)
        for objective in (br.MSE(), "regression")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    matrix = xgb.DMatrix(X, LABELS["mse"])
    params = {"base_score": 7, "nthread": 1}
    ours = xgb.train(params, matrix, 2, obj=br.MSE()).predict(matrix)
    theirs = xgb.train(params, matrix, 2).predict(matrix)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "declared"),
    [("mse", "reg:squarederror"), ("logistic", "reg:squarederror"), ("logistic", "reg:logistic")],
)
def test_xgb_train_equals_the_built_in(name, declared):
    y = LABELS[name]
    matrix = xgb.DMatrix(X, y, weight=WEIGHT)
    params = {"lambda": 10, "max_depth": 2, "nthread": 1}
    built_in = {"objective": IN_XGBOOST[name], "base_score": np.average(y, weights=WEIGHT)}
    theirs = xgb.train({**params, **built_in}, matrix, 3)
    ours = xgb.train({**params, "objective": declared}, matrix, 3, obj=OURS[name])
    expected = theirs.inplace_predict(X, predict_type="margin")
    np.testing.assert_allclose(ours.inplace_predict(X, predict_type="margin"), expected, atol=1e-4)


def test_xgb_train_starts_each_class_from_its_share():
    pytest.importorskip("xgboost", minversion="3.1")
    params = {"objective": "multi:softprob", "num_class": 3, "eta": 1e-6, "nthread": 1}
    booster = xgb.train(params, xgb.DMatrix(X, LABELS["multiclass"]), 1, obj=br.Multiclass())
    np.testing.assert_allclose(booster.inplace_predict(X)[0], [0.95, 0.02, 0.03], atol=1e-4)
