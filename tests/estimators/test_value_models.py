"""Models of values and probabilities stop by their loss, not by NDCG. Data is synthetic."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, mean_squared_error

import boostrank as br

QID = np.repeat(np.arange(200), 10)


@pytest.fixture
def one_feature(rng):
    """The first tree finds the whole order, but only a tenth of the distance between values."""
    X = rng.integers(2, size=(len(QID), 1)).astype(float)
    return X, (rng.random(len(X)) < 0.1 + 0.7 * X[:, 0]).astype(float)


def fitted(X, y, objective, **options):
    ranker = br.Ranker(objective, early_stopping_rounds=5, learning_rate=0.1, n_jobs=1, **options)
    return ranker.fit(X, y, QID, X_val=X, y_val=y, qid_val=QID)


@pytest.mark.parametrize(
    ("objective", "backend", "link"),
    [
        *[(name, host, None) for name in ("mse", "multiclass") for host in ("lightgbm", "xgboost")],
        ("logistic", "lightgbm", expit),
        ("logistic", "xgboost", expit),
        (br.Blend({br.MSE(): 2}), "lightgbm", None),
        ("lightgbm:regression", None, None),
        ("lightgbm:binary", None, expit),
        ("lightgbm:poisson", None, np.exp),
        ("xgboost:reg:squarederror", None, None),
        ("xgboost:binary:logistic", None, expit),
    ],
)
def test_training_goes_on_after_the_order_is_found(one_feature, objective, backend, link):
    X, y = one_feature
    ranker = fitted(X, y, objective, backend=backend, n_estimators=150)
    predictions = (link or np.asarray)(ranker.predict([[0.0], [1.0]]))
    assert np.argmax(ranker.evals_result_["valid"]["ndcg@10"]) == 0
    np.testing.assert_allclose(predictions, [y[X[:, 0] == x].mean() for x in (0, 1)], rtol=0.05)


def test_ranking_objectives_and_a_chosen_metric_stop_by_the_metric(one_feature):
    assert fitted(*one_feature, "query_mse").best_iteration_ == 1
    assert fitted(*one_feature, "mse", eval_metric="ndcg@10").best_iteration_ == 1


@pytest.mark.parametrize("objective", ["mse", "logistic"])
def test_the_round_kept_has_the_least_validation_loss(data, objective):
    y = np.minimum(data.y, 1)
    X, X_val, y, y_val, qid, qid_val = br.train_test_split(data.X, y, data.qid, qid=data.qid)
    options = {"n_estimators": 60, "learning_rate": 0.3, "n_jobs": 1}
    whole = br.Ranker(objective, **options).fit(X, y, qid).booster_
    stages = [whole.predict(X_val, num_iteration=n, raw_score=True) for n in range(1, 61)]
    losses = [
        mean_squared_error(y_val, s) if objective == "mse" else log_loss(y_val, expit(s))
        for s in stages
    ]
    ranker = br.Ranker(objective, early_stopping_rounds=60, **options)
    ranker.fit(X, y, qid, X_val=X_val, y_val=y_val, qid_val=qid_val)
    assert ranker.best_iteration_ == np.argmin(losses) + 1 < 60


@pytest.mark.parametrize("eval_metric", [None, "ndcg@10"])
@pytest.mark.parametrize("objective", ["logistic", "multiclass"])
def test_rare_positives_keep_their_rate_when_training_stops_early(
    host, objective, eval_metric, rng
):
    X = rng.normal(size=(20_000, 3))
    y = (rng.random(len(X)) < expit(2 * X[:, 0] - 6.3)).astype(float)
    qid = np.arange(len(X)) // 20
    ranker = br.Ranker(
        objective, backend=host, learning_rate=0.4, early_stopping_rounds=1, n_jobs=1
    )
    flipped = {"X_val": -X, "y_val": y, "qid_val": qid}  # Makes the first round the best.
    ranker.set_params(eval_metric=eval_metric).fit(X, y, qid, **flipped)
    assert ranker.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.025)


def test_a_long_tail_keeps_its_mean_when_a_metric_stops_the_training(host, rng):
    X = rng.normal(size=(len(QID), 1))
    y = np.where(X[:, 0] > 2.2, 1000.0, 1.0)
    options = {"backend": host, "eval_metric": "ndcg@10", "reg_lambda": 30, "n_jobs": 1}
    ranker = br.Ranker("mse", early_stopping_rounds=2, learning_rate=0.5, **options)
    ranker.fit(X, y, QID, X_val=X, y_val=y, qid_val=QID)
    assert ranker.predict(X).mean() == pytest.approx(y.mean(), rel=0.025)


@pytest.mark.parametrize(("unit", "level"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_linear_regression_follows_the_unit_and_level_of_labels(data, unit, level):
    def predictions(y):
        return br.Ranker("mse", backend="linear").fit(data.X, y, data.qid).predict(data.X)

    moved = predictions(data.y.astype(float) * unit + level)
    np.testing.assert_allclose((moved - level) / unit, predictions(data.y), atol=1e-3)


@pytest.mark.parametrize("curve", [None, [1, 0.5, 0.25, 0.125]])
def test_logistic_with_positions_starts_from_the_rate_at_the_top(rng, curve):
    position = np.tile([1, 2, 3, 4], 10_000)
    clicks = (rng.random(len(position)) < 0.04 / 2.0 ** (position - 1)).astype(float)
    X = rng.normal(size=(500, 2))[rng.integers(500, size=len(clicks))]
    ranker = br.Ranker("logistic", n_estimators=1, propensities=curve, n_jobs=1)
    ranker.fit(X, clicks, np.arange(len(X)) // 4, position=position)
    assert ranker.predict_proba(X)[:, 1].mean() == pytest.approx(0.04, rel=0.15)


@pytest.mark.parametrize("objective", ["lightgbm:multiclass", "xgboost:multi:softprob"])
def test_built_in_multiclass_points_to_ours(data, objective):
    with pytest.raises(ValueError, match="objective='multiclass'"):
        br.Ranker(objective).fit(data.X, data.y, data.qid)
