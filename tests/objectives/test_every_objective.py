"""One suite that every objective passes."""

import copy
import pickle
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.base import clone

import boostrank as br
from boostrank.objectives.pairs.losses import LOSSES
from boostrank.objectives.registry import OBJECTIVES

RANDOM = [
    br.Auto(),
    br.XENDCG(),
    br.YetiRank(),
    br.LambdaRank(noise=1),
    br.RankNet(selection=br.SampledPairs()),
]
EVERY = list(
    dict.fromkeys(
        [
            *(br.objective(name) for name in OBJECTIVES if name != "multiclass"),
            *RANDOM,
            *(br.LambdaRank(metric=name) for name in ("map", "mrr", "err")),
            br.LambdaRank(selection=br.LambdaEx(k=3)),
            br.RankSVM(squared=False),
            *(br.PairObjective(pair_loss=name) for name in LOSSES),
            br.Blend([(br.RankNet(), 1), (br.QueryMSE(), 0.1)]),
        ]
    )
)

FLAT = br.RankSVM(squared=False), br.PairObjective(pair_loss="hinge")

every = pytest.mark.parametrize("objective", EVERY, ids=repr)


@every
def test_is_a_value(objective, data):
    size = len(pickle.dumps(objective))
    objective.gradients(data.y, data.X[:, 0], group=data.group)
    assert len(pickle.dumps(objective)) == size
    for twin in (
        pickle.loads(pickle.dumps(objective)),
        copy.deepcopy(objective),
        clone(objective),
        eval(repr(objective), {name: getattr(br, name) for name in br.__all__}),
    ):
        assert twin == objective and hash(twin) == hash(objective)
    assert sum(other == objective for other in EVERY) == 1


@every
def test_derivatives_are_those_of_its_loss(objective):
    br.check_objective(objective, exact_hessian=objective not in FLAT)


@every
@pytest.mark.parametrize(
    "scores", [[0, 0, 0, 0], [1e4, -1e4, 1e4 - 0.5, 0], [1e4] * 4, [-80, 80, 0, 1]]
)
def test_is_finite_at_the_extremes(objective, scores):
    y, sizes = [0, 3, 1, 2, 2, 2, 2, 2, 0, 0, 0, 0, 1], [4, 4, 4, 1]
    grad, hess = objective.gradients(y, [*scores * 3, 7], group=sizes)
    assert (
        grad.dtype == hess.dtype == np.float32
        and grad.flags.c_contiguous
        and hess.flags.c_contiguous
    )
    assert np.isfinite([grad, hess]).all() and hess.min() >= 0
    assert np.isfinite(objective.loss(y, [*scores * 3, 7], group=sizes))


@every
def test_ignores_the_thread_count_and_earlier_calls(objective, rng):
    sizes = rng.permutation([*rng.integers(33, 200, 250), 3000])
    y, scores = rng.integers(4, size=sizes.sum()), rng.normal(size=sizes.sum())
    expected = replace(objective, n_jobs=1).gradients(y, scores, group=sizes)
    threaded = replace(objective, n_jobs=3)
    threaded.gradients(y[::-1], scores, group=sizes)
    assert np.array_equal(threaded.gradients(y, scores, group=sizes), expected)


@every
def test_weights_multiply_rows_and_ids_may_interleave(objective, data, rng):
    scores, weight = rng.normal(size=len(data.y)), rng.random(len(data.y))
    plain = np.array(objective.gradients(data.y, scores, group=data.group))
    order = np.argsort(np.concatenate([np.arange(size) for size in data.group]), kind="stable")
    weighted = objective.gradients(
        data.y[order], scores[order], qid=data.qid[order].astype(str), weight=weight[order]
    )
    np.testing.assert_allclose(weighted, (plain * weight)[:, order], rtol=1e-6)


@every
def test_rejects_what_is_not_finite(objective):
    with pytest.raises(ValueError, match="Scores must be finite, but row 1"):
        objective.gradients([1, 0], [0, np.inf], group=[2])
    with pytest.raises(ValueError, match="Labels must be finite, but row 0"):
        objective.gradients([np.nan, 0], [0, 0], group=[2])


@every
def test_learns_from_small_data_with_each_hosts_defaults(objective, host):
    everything = br.make_ranking(400, n_features=6, mean_size=20)
    train, test = everything.take(everything.qid < 40), everything.take(everything.qid >= 40)
    if host == "lightgbm":
        scores = lgb.train(
            {"objective": objective, "verbose": -1},
            lgb.Dataset(train.X, train.y, group=train.group),
            20,
        ).predict(test.X)
    else:
        scores = xgb.train(
            {}, xgb.DMatrix(train.X, train.y, group=train.group), 10, obj=objective
        ).inplace_predict(test.X)
    learned, constant = (
        br.evaluate(test.y, s, qid=test.qid)["ndcg@10"] for s in (scores, 0 * scores)
    )
    assert learned > constant + 0.05


@pytest.mark.parametrize("objective", RANDOM, ids=repr)
def test_random_draws_follow_the_seed_and_change_each_round(objective, data):
    def grad(objective, shift):
        return objective.gradients(data.y, data.X[:, 0] + shift, group=data.group)[0]

    assert np.array_equal(grad(objective, 0), grad(clone(objective), 0))
    assert np.abs(grad(objective, 0) - grad(replace(objective, random_state=1), 0)).max() > 0.01
    assert np.abs(grad(objective, 0) - grad(objective, 1e-4)).max() > 0.01


@pytest.mark.parametrize(
    "make",
    [
        lambda: br.LambdaRank(k=0),
        lambda: br.LambdaRank(k=2.5),
        lambda: br.LambdaRank(sigma=-1),
        lambda: br.LambdaRank(gain="square"),
        lambda: br.LambdaRank(gain=[0, 3, 1]),
        lambda: br.LambdaRank(metric="map", gain="linear"),
        lambda: br.RankSVM(margin=float("nan")),
        lambda: br.RankNet(n_jobs=0),
        lambda: br.RankNet(normalize="no"),
        lambda: br.RankNet(selection="sampled"),
        lambda: br.Blend([br.MSE()]),
        lambda: br.objective("lambdamart"),
    ],
)
def test_bad_options_raise_at_once(make):
    with pytest.raises((ValueError, TypeError)):
        make()


def test_a_blend_keeps_its_parts_sigma_under_position_bias():
    def gradients(objective):
        debiased = br.Debiased(objective, position=[1, 2], propensities=[1, 0.25])
        return debiased(np.array([0.0, 1.0]), np.zeros(2), None, np.array([2]))

    steep = br.LambdaRank(sigma=2)
    np.testing.assert_allclose(gradients(br.Blend([(steep, 1)])), gradients(steep))
