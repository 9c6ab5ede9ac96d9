"""The default settings follow the data smoothly, and suit what the user has set."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import boostrank as br
from boostrank.estimators.training.defaults import Size, backend_defaults, tree_settings


def settings(backend, size, **chosen):
    common = tree_settings(backend, size, chosen, stops_early=False)
    return common | backend_defaults(backend, size, chosen)


def more_queries():
    counts = np.geomspace(50, 1e7, 1200).astype(int)
    return [Size(count, 20 * count, 30) for count in counts]


def more_features():
    return [Size(1000, 20_000, count) for count in range(1, 500)]


@pytest.mark.parametrize("chosen", [{}, {"n_estimators": 150}, {"learning_rate": 0.1}])
@pytest.mark.parametrize("sizes", [more_queries, more_features])
def test_no_setting_jumps_as_the_data_grows(host, sizes, chosen):
    table = pd.DataFrame([settings(host, size, **chosen) for size in sizes()]).astype(float)
    steps = table.diff().abs()
    assert (steps <= 0.15 * table.abs()).iloc[1:].all(axis=None)


def test_a_lower_rate_gets_more_rounds(host):
    size = Size(1000, 20_000, 30)
    quick = settings(host, size, learning_rate=0.1)["n_estimators"]
    slow = settings(host, size, learning_rate=0.05)["n_estimators"]
    assert slow == pytest.approx(2 * quick, abs=1)
    assert settings(host, size, learning_rate=1e-9)["n_estimators"] == 2000


def test_the_rounds_follow_a_rate_in_params(data, host):
    named = br.Ranker(backend=host, learning_rate=0.9).fit(data.X, data.y, data.qid)
    aliased = br.Ranker(backend=host, params={"eta": 0.9}).fit(data.X, data.y, data.qid)
    assert aliased.settings_ == named.settings_


def test_categories_that_matter_are_learned_as_well_as_with_the_best_thresholds(rng):
    qid = np.repeat(np.arange(1200), 10)
    codes = rng.integers(30, size=len(qid))
    X = pd.DataFrame(rng.normal(size=(len(qid), 3)), columns=[*"abc"])
    y = np.digitize(rng.normal(size=30)[codes] * X["a"] + 0.3 * X["b"], [0.5, 1.3])
    X = X.assign(kind=pd.Categorical(codes.astype(str)))
    early = qid < 800

    def score(params):
        ranker = br.Ranker(params=params, n_jobs=1).fit(X[early], y[early], qid[early])
        return ranker.score(X[~early], y[~early], qid[~early])

    assert score(None) > score({"extra_trees": False, "max_cat_to_onehot": 65}) - 0.005


def test_few_rounds_get_a_higher_rate(host):
    size = Size(1000, 20_000, 30)
    rates = [settings(host, size, n_estimators=n)["learning_rate"] for n in (5, 100, 1000)]
    assert rates[0] == 0.25 > rates[1] > rates[2] == settings(host, size)["learning_rate"]


def test_two_features_that_act_together_are_learned(host, rng):
    qid = np.repeat(np.arange(200), 20)
    X = rng.normal(size=(len(qid), 2))
    y = X[:, 0] * X[:, 1] > 0.5
    assert br.Ranker(backend=host, n_estimators=30).fit(X, y, qid).score(X, y, qid) > 0.9


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("values", [(0, 1, 2), (1, 2, 3, 4, 5), (-2, -1, 0), (1, 2, 3, np.nan)])
def test_the_two_highest_values_of_a_feature_are_told_apart(rng, container, values):
    qid = np.repeat(np.arange(100), 10)
    X = np.column_stack([rng.choice(values, len(qid)), rng.normal(size=len(qid))])
    y = X[:, 0] == np.nanmax(values)
    ranker = br.Ranker(allow_perfect_features=True).fit(container(X), y, qid)
    assert ranker.score(container(X), y, qid) > 0.999


def test_a_short_training_takes_the_best_thresholds():
    size = Size(1000, 20_000, 30)
    assert settings("lightgbm", size)["extra_trees"]
    assert settings("lightgbm", size, n_estimators=300)["extra_trees"]
    assert settings("lightgbm", size, n_estimators=50, learning_rate=0.3)["extra_trees"]
    assert not settings("lightgbm", size, n_estimators=50)["extra_trees"]


@pytest.mark.parametrize(("objective", "is_smaller"), [("auto", True), ("mse", False)])
def test_queries_of_one_label_count_only_for_a_model_of_values(objective, is_smaller):
    data = br.make_ranking(2000, n_features=4, mean_size=10)
    mostly_zero = np.where(data.qid % 20 == 0, data.y, 0)
    ranker = br.Ranker(objective, n_estimators=2)
    usual = ranker.fit(data.X, data.y, data.qid).settings_["reg_lambda"]
    penalty = ranker.fit(data.X, mostly_zero, data.qid).settings_["reg_lambda"]
    assert (penalty < usual) == is_smaller
