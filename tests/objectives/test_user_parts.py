import math

import numpy as np
import pytest

import boostrank as br


def logistic(margin):
    upset = 1 / (1 + np.exp(margin))
    return np.maximum(-margin, 0) + np.log1p(np.exp(-abs(margin))), -upset, upset * (1 - upset)


def swap(upper, lower):
    return abs(upper.gain - lower.gain) * (upper.discount - lower.discount)


def hinge_with_a_branch(margin):
    if margin >= 1:
        return 0.0, 0.0, 0.0
    return (1 - margin) ** 2, 2 * (margin - 1), 2.0


def swap_with_a_branch(upper, lower):
    if upper.label == lower.label:
        return 0.0
    return abs(upper.gain - lower.gain) * (1 / math.log2(1 + upper.rank) - lower.discount)


@pytest.mark.parametrize(
    ("own", "preset"),
    [
        (br.PairObjective(pair_loss=logistic, weighting=swap, k=30), br.LambdaRank()),
        (br.PairObjective(weighting=swap_with_a_branch, k=30), br.LambdaRank()),
        (br.PairObjective(pair_loss=hinge_with_a_branch), br.RankSVM()),
        (br.PairObjective(weighting="map", k=30), br.LambdaRank(metric="map")),
        (
            br.PairObjective(weighting=lambda upper, lower: 1, normalize=False),
            br.RankNet(normalize=False),
        ),
    ],
    ids=repr,
)
def test_a_users_parts_rebuild_the_presets(own, preset, data, host):
    scores = data.X[:, 0]
    np.testing.assert_allclose(
        own.gradients(data.y, scores, group=data.group),
        preset.gradients(data.y, scores, group=data.group),
        atol=1e-5,
    )
    br.check_objective(own)
    assert (
        br.Ranker(own, backend=host, n_estimators=20)
        .fit(data.X, data.y, data.qid)
        .score(data.X, data.y, data.qid)
        > 0.6
    )


@pytest.mark.parametrize(
    ("loss", "complaint"),
    [
        (lambda z: ((1 - z) ** 2, 2 * (1 - z), 2.0), "gradient .* wrong sign"),
        (lambda z: ((1 - z) ** 2, 2 * (z - 1), 1.0), "Hessian .* 0.5 times"),
        (lambda z: ((1 - z) ** 2, z**3, 2.0), "gradient .* not the derivative"),
        (lambda z: ((1 + z) ** 2, 2 * (1 + z), 2.0), "does not favour higher labels"),
        (lambda z: (-z * z, -2 * z, -2.0), "in query 0.*not negative"),
        (lambda z: (np.exp(-z), -np.exp(-z), np.exp(-z)), "within ±10000"),
    ],
)
def test_check_objective_says_what_is_wrong(loss, complaint):
    with pytest.raises(ValueError, match=complaint):
        br.check_objective(br.PairObjective(pair_loss=loss))


@pytest.mark.parametrize(
    "loss", [lambda z: (z, z), lambda z: (z.unknown, z, z), lambda a, b: (a, b, b)]
)
def test_a_function_of_the_wrong_shape_is_explained(loss):
    with pytest.raises(TypeError, match=r"returns \(loss, slope, curvature\)"):
        br.PairObjective(pair_loss=loss).gradients([1, 0], [0, 0], group=[2])
