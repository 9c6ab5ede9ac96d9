"""Forests that are joined, or built from steps, score as their parts do in the hosts themselves."""

import numpy as np
import pytest

import boostrank as br
from boostrank.estimators.training.best.linear_member import _steps_of
from boostrank.hosts import contract
from boostrank.hosts.averaging import Member, StepFunction


def test_an_average_is_the_weighted_sum_of_its_members(table, host):
    rankers = [
        br.Ranker(name, backend=host, n_estimators=rounds, qid_column="query").fit(
            table, table["label"]
        )
        for name, rounds in (("auto", 5), ("listnet", 3))
    ]
    first, second = (ranker.model_ for ranker in rankers)
    joined = contract.host(host).averaged([Member(first, 0.25), Member(second, 0.75, scale=2)])
    X = rankers[0].encode(table)
    expected = 0.25 * first.plain_predict(X) + 1.5 * second.plain_predict(X)
    assert joined.plain_predict(X) == pytest.approx(expected, abs=1e-6)
    assert joined.cut(5).plain_predict(X) == pytest.approx(0.25 * first.plain_predict(X), abs=1e-6)
    shares = 0.25 * rankers[0].feature_importances_ + 0.75 * rankers[1].feature_importances_
    assert joined.importances() == pytest.approx(shares, abs=1e-4)


def test_linear_trees_are_averaged_too(data):
    ranker = br.Ranker(n_estimators=3, params={"linear_tree": True}).fit(data.X, data.y, data.qid)
    joined = contract.host("lightgbm").averaged([Member(ranker.model_, 0.5)] * 2)
    assert joined.plain_predict(data.X) == pytest.approx(ranker.predict(data.X))


@pytest.mark.parametrize("missing_step", [None, 0, 3])
def test_a_tree_of_steps_gives_each_step_its_value(data, host, missing_step):
    like = br.Ranker(backend=host, n_estimators=1).fit(data.X, data.y, data.qid).model_
    thresholds = np.array([-2, 0, 0.1, 7], np.float32)
    values = np.array([5.0, -1, 2, 3, 0.5])
    function = StepFunction(2, thresholds, values, np.arange(1, 6), missing_step)
    model = contract.host(host).model_of_steps([function], like)
    X = np.zeros((9, 6), np.float32)
    X[:, 2] = [*thresholds, *(thresholds - 1e-6), np.nan]
    expected = values[[1, 2, 3, 4, 0, 1, 2, 3, 2 if missing_step is None else missing_step]]
    assert model.plain_predict(X) == pytest.approx(expected)
    assert model.predict(X, 1) == pytest.approx(expected)
    mean = np.average(values, weights=function.n_rows)
    assert model.contributions(X, 1)[:, 2] == pytest.approx(expected - mean, abs=1e-6)


def test_a_rare_value_beside_a_common_one_has_a_step_of_its_own():
    column = np.array([0] * 997 + [1e-45, 1e30, np.nan], np.float32)
    steps = _steps_of(0, column)
    assert steps.function.n_rows.tolist() == [998, 2]
    assert steps.function.missing_step == 0
