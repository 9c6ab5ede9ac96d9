"""Outside a Ranker, labels that cannot be grades need an explicit gain."""

import lightgbm as lgb
import numpy as np
import pytest

import boostrank as br

SCORES = [0.1, 0.3, 0.2]
QID = [0, 0, 0]


def in_lightgbm(y, **gain):
    params = {"objective": br.LambdaRank(**gain), "verbosity": -1, "min_data_in_leaf": 1}
    data = lgb.Dataset(np.arange(3.0)[:, None], y, group=[3], params={"min_data_in_bin": 1})
    return lgb.train(params, data, 1).predict(np.arange(3.0)[:, None])


USES = [
    lambda y, **gain: br.Auto(**gain).gradients(y, SCORES, qid=QID)[0],
    lambda y, **gain: br.LambdaLoss(**gain).gradients(y, SCORES, qid=QID)[0],
    lambda y, **gain: br.ListNet(**gain).gradients(y, SCORES, qid=QID)[0],
    lambda y, **gain: br.XENDCG(**gain).gradients(y, SCORES, qid=QID)[0],
    lambda y, **gain: br.evaluate(y, SCORES, qid=QID, **gain)["ndcg@10"],
    lambda y, **gain: br.metric("dcg", **gain)(np.array(y), np.array(SCORES), None, [3])[1],
    in_lightgbm,
]


@pytest.mark.parametrize("use", USES)
def test_the_default_gain_takes_grades_and_refuses_amounts(use):
    for grades in ([0, 1, 31], [0.5, 2.25, 9.5], [0, 0.2, 0.4]):
        np.testing.assert_array_equal(use(grades), use(grades, gain="exp"))
    for amounts in ([0, 1, 32], [0, 4.99, 12.99], [89, 99, 100]):
        with pytest.raises(ValueError, match='gain="linear"'):
            use(amounts)
        assert not np.array_equal(use(amounts, gain="exp"), use(amounts, gain="linear"))
    with pytest.raises(ValueError, match='gain="shifted"'):
        use([-1, 0, 2])
    np.testing.assert_allclose(use([-1, 0, 2], gain="shifted"), use([0, 1, 3], gain="linear"))


def test_tiny_labels_keep_their_exponential_gain():
    tiny = br.evaluate([3e-20, 0, 1e-20], SCORES, qid=QID)["ndcg@10"]
    assert tiny == pytest.approx(br.evaluate([3, 0, 1], SCORES, qid=QID, gain="linear")["ndcg@10"])
