"""The kernels against the plain NumPy losses in the top-level objectives/ folder."""

from functools import partial

import numpy as np
import pytest

import boostrank as br
from objectives import listwise, pairwise, pointwise


def unranked(loss, **options):
    return lambda y, s, held: loss(y, s, **options)


def normalised(loss):
    return lambda y, s, held: pairwise.pair_count_factor(y) * loss(y, s)


def swapping(metric):
    known_weights = {}  # Finite differences ask for the same slow weights many times.

    def loss(y, s, held):
        key = (*y, *held)
        if key not in known_weights:
            swaps = pairwise.swap_weights(y, held, metric)
            known_weights[key] = np.where(pairwise.top_k(held, 30), swaps, 0)
        return pairwise.pair_sum(y, s, pairwise.logistic, known_weights[key])

    return loss


def lambda_ex(y, s, held):
    weights = np.where(pairwise.lambda_ex(y, held, 4), pairwise.ndcg_weights(y, held, 4), 0)
    return pairwise.pair_sum(y, s, pairwise.logistic, weights)


textbook = partial(br.LambdaRank, normalize=False)
CASES = {
    br.MSE(): unranked(pointwise.mse),
    br.Logistic(): unranked(pointwise.logistic),
    br.Logistic(threshold=2): unranked(pointwise.logistic, threshold=2),
    br.QueryMSE(): unranked(listwise.query_mse),
    br.QueryMSE(normalize=True): unranked(listwise.query_mse, normalize=True),
    br.ListNet(): unranked(listwise.listnet),
    br.RankNet(sigma=2, normalize=False): unranked(pairwise.ranknet, sigma=2),
    br.RankNet(): normalised(pairwise.ranknet),
    br.RankSVM(margin=0.5, normalize=False): unranked(pairwise.ranksvm, margin=0.5),
    br.RankSVM(): normalised(pairwise.ranksvm),
    br.RankSVM(squared=False, normalize=False): unranked(pairwise.ranksvm, power=1),
    textbook(): pairwise.lambdarank,
    textbook(k=3, sigma=0.5): partial(pairwise.lambdarank, k=3, sigma=0.5),
    textbook(k=None): partial(pairwise.lambdarank, k=None),
    textbook(metric="map"): swapping(pairwise.average_precision),
    textbook(metric="mrr"): swapping(pairwise.reciprocal_rank),
    textbook(metric="err"): swapping(pairwise.expected_reciprocal_rank),
    textbook(k=4, selection=br.LambdaEx(k=4)): lambda_ex,
    br.LambdaLoss(normalize=False): pairwise.lambdaloss,
    br.Blend({br.MSE(): 2, br.ListNet(): 3}): lambda y, s, held: (
        2 * pointwise.mse(y, s) + 3 * listwise.listnet(y, s)
    ),
}


def differences(loss, scores, step=1e-4):
    """Return the slope and the curvature by each score, from central differences."""
    nudges = step * np.eye(scores.size).reshape(-1, *scores.shape)
    up = np.array([loss(scores + nudge) for nudge in nudges])
    down = np.array([loss(scores - nudge) for nudge in nudges])
    slopes = (up - down) / (2 * step)
    curvatures = (up - 2 * loss(scores) + down) / step**2
    return slopes, curvatures


def rows_by_query(sizes):
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


@pytest.mark.parametrize("objective", CASES, ids=repr)
@pytest.mark.parametrize(
    "grades",
    [[0, 1, 2, 3, 4], [0, 0, 0, 0, 1], [0, 0.25, 0.5, 1.75]],
    ids=["graded", "sparse", "float"],
)
def test_matches_finite_differences(objective, grades, rng):
    sizes = [1, 2, 7, 16, 17, 45]
    y = rng.choice(grades, sum(sizes)).astype(float)
    scores = 0.7 * rng.normal(size=sum(sizes))
    grad, hess = objective.gradients(y, scores, group=sizes)
    total = 0
    for rows in rows_by_query(sizes):
        loss = partial(CASES[objective], y[rows], held=scores[rows])
        slopes, curvatures = differences(loss, scores[rows])
        np.testing.assert_allclose(grad[rows], slopes, rtol=1e-4, atol=1e-5)
        if getattr(objective, "squared", True):  # The plain hinge reports a made-up curvature.
            np.testing.assert_allclose(hess[rows], curvatures, rtol=1e-3, atol=1e-4)
        total += loss(scores[rows])
    assert objective.loss(y, scores, group=sizes) == pytest.approx(total, rel=1e-10)


def test_multiclass_matches_finite_differences(rng):
    y = rng.integers(3, size=9)
    scores = rng.normal(size=(9, 3))
    expected = differences(partial(pointwise.multiclass, y), scores)
    np.testing.assert_allclose(
        np.reshape(br.Multiclass().gradients(y, scores), (2, -1)), expected, atol=1e-5
    )
    assert br.Multiclass().loss(y, scores) == pytest.approx(pointwise.multiclass(y, scores))
    with pytest.raises(ValueError, match="whole grades"):
        br.Multiclass().gradients([0.5], [[0, 0]])


@pytest.mark.parametrize(
    ("objective", "grad", "hess"),
    [
        (br.MSE(), [-1, 0], 1),
        (br.Logistic(), [-0.5, 0.5], 0.25),
        (br.RankNet(normalize=False), [-0.5, 0.5], 0.25),
        (br.RankSVM(normalize=False), [-2, 2], 2),
        (br.RankSVM(squared=False, margin=2), [-1, 1], 0.5),
        (textbook(), [-0.18454, 0.18454], 0.09227),
    ],
)
def test_values_worked_by_hand(objective, grad, hess):
    np.testing.assert_allclose(
        objective.gradients([1, 0], [0, 0], group=[2]), [grad, [hess] * 2], atol=1e-5
    )


SCORES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: np.zeros(n),
    "some tied": lambda rng, n: rng.integers(3, size=n) / 10,
    "spread": lambda rng, n: rng.uniform(-29, 29, n),
    "offset": lambda rng, n: 1e4 + 0.01 * rng.normal(size=n),
    "wide": lambda rng, n: rng.choice([-1e4, 1e4], n) + 0.01 * rng.normal(size=n),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("short", [0, 2100], ids=["one by one", "bundled"])
@pytest.mark.parametrize(("k", "sigma"), [(30, 1), (3, 2)])
def test_lambdarank_is_lightgbms_formula(kind, short, k, sigma, rng):
    sizes = rng.permutation([*range(1, 70, 3), 300, 1100, *rng.integers(1, 33, short)])
    y = rng.integers(5, size=sizes.sum()).astype(float)
    scores = SCORES[kind](rng, sizes.sum())
    grad, hess = br.LambdaRank(k=k, sigma=sigma).gradients(y, scores, group=sizes)
    for rows in rows_by_query(sizes):
        expected_grad, expected_hess = pairwise.lightgbm_gradients(y[rows], scores[rows], k, sigma)
        for ours, expected in [(grad[rows], expected_grad), (hess[rows], expected_hess)]:
            assert np.abs(ours - expected).max() <= 2e-5 * np.abs(expected).max() + 1e-20


@pytest.mark.parametrize("objective", [br.RankNet(), br.RankSVM(), br.LambdaLoss()], ids=repr)
def test_bundled_queries_agree_with_single_ones(objective, rng):
    sizes = rng.integers(1, 36, 2600)
    y = rng.integers(3, size=sizes.sum())
    scores = rng.normal(size=sizes.sum())
    cut = sizes[:1000].sum()  # A thousand queries are too few to be bundled.
    bundled = np.array(objective.gradients(y, scores, group=sizes))
    np.testing.assert_allclose(
        bundled[:, :cut], objective.gradients(y[:cut], scores[:cut], group=sizes[:1000]), atol=1e-5
    )


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("grades", [5, 10**6])
def test_the_ranksvm_sweep_is_exact(squared, grades, rng):
    y = rng.integers(grades, size=2500).astype(float)
    scores = 1e4 + rng.integers(-40, 40, 2500) / 16
    objective = br.RankSVM(squared=squared, normalize=False)
    shortfalls = pairwise.only_pairs(y, np.maximum(1 - pairwise.gaps(scores), 0))
    falls_short = np.where(shortfalls > 0, 1.0, 0.0)
    if squared:
        expected = pairwise.row_derivatives(-2 * shortfalls, 2 * falls_short)
    else:
        expected = pairwise.row_derivatives(-falls_short, falls_short)
    np.testing.assert_allclose(
        objective.gradients(y, scores, group=[2500]), expected, rtol=1e-6, atol=1e-3
    )
    assert objective.loss(y, scores, group=[2500]) == pytest.approx(
        pairwise.ranksvm(y, scores, power=2 if squared else 1), rel=1e-10
    )


def mean_gradient(objective, y, scores, copies=20_000):
    grad = objective.gradients(
        np.tile(y, copies), np.tile(scores, copies), group=[len(y)] * copies
    )[0]
    return grad.reshape(copies, -1).mean(axis=0, dtype=float)


def test_random_objectives_have_the_right_expectation(rng):
    y = np.array([0, 2, 1, 0, 3, 0.0])
    scores = rng.normal(size=6)
    noisy = scores + rng.logistic(size=(20_000, 6))
    yeti_weights = pairwise.yetirank_weights(y, noisy)
    noisy_ndcg_weights = np.mean([pairwise.ndcg_weights(y, row) for row in noisy], axis=0)
    noisy_gains = 2**y - rng.random((20_000, 6))
    targets = np.mean(noisy_gains / noisy_gains.sum(axis=1, keepdims=True), axis=0)
    cases = {
        br.RankNet(normalize=False, selection=br.SampledPairs(per_row=2)): partial(
            pairwise.ranknet, y
        ),
        br.YetiRank(): lambda s: pairwise.pair_sum(y, s, pairwise.logistic, yeti_weights),
        textbook(noise=1): lambda s: pairwise.pair_sum(y, s, pairwise.logistic, noisy_ndcg_weights),
        br.XENDCG(newton=False): partial(listwise.cross_entropy, targets),
    }
    for objective, loss in cases.items():
        expected = differences(loss, scores)[0]
        np.testing.assert_allclose(
            mean_gradient(objective, y, scores), expected, atol=0.015 * np.abs(expected).max()
        )


def test_xendcg_lifts_small_gains_to_the_size_of_its_noise(rng):
    scores = rng.normal(size=4)
    small = br.XENDCG().gradients([1e-6, 0, 1e-6, 0], scores, group=[4])
    clicks = br.XENDCG().gradients([1, 0, 1, 0], scores, group=[4])
    np.testing.assert_allclose(small, clicks)
    y = np.array([0.3, 0, 0.1, 0.2])
    draws = rng.random((2000, 4))
    expected = differences(lambda s: np.mean([listwise.xendcg(y, s, u) for u in draws]), scores)[0]
    actual = mean_gradient(br.XENDCG(newton=False), y, scores)
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_xendcg_corrects_its_gradient_by_newton(rng):
    y = rng.integers(4, size=20)
    scores = rng.normal(size=20)
    plain, _ = br.XENDCG(newton=False).gradients(y, scores, group=[20])
    corrected, _ = br.XENDCG(newton=True).gradients(y, scores, group=[20])
    np.testing.assert_allclose(corrected, listwise.newton_corrected(plain, scores), atol=1e-6)


def test_labels_that_gains_cannot_take():
    with pytest.raises(ValueError, match='gain="linear"'):
        br.LambdaRank().gradients([5000, 0], [0, 0], group=[2])
    with pytest.raises(ValueError, match="labels of 0 or more"):
        br.LambdaRank().gradients([-1, 0], [0, 0], group=[2])
    expected = br.LambdaRank().gradients([1, 0], [0, 0], group=[2])
    for objective, label in (
        (br.LambdaRank(gain="exp"), 900),
        (br.LambdaRank(gain="linear"), 1e60),
        (br.LambdaRank(gain=[0, 0, 5]), 2),
    ):
        np.testing.assert_allclose(objective.gradients([label, 0], [0, 0], group=[2]), expected)
    for y in ([-1, -2], [1e15 + 1, 1e15]):
        assert br.RankNet().gradients(y, [0, 0], group=[2])[0].tolist() == [-0.5, 0.5]


def test_a_loss_takes_only_weights_that_are_even_in_a_query():
    assert br.RankSVM().loss([1, 0], [0, 0], group=[2], weight=[3, 3]) == 3
    assert br.MSE().loss([1, 1], [0, 0], weight=[1, 3]) == 2
    with pytest.raises(ValueError, match="differs within query 'q'"):
        br.RankSVM().loss([1, 0], [0, 0], qid=["q", "q"], weight=[1, 3])


def test_long_queries_work_and_too_many_pairs_are_refused(rng):
    y = rng.integers(3, size=200_000)
    scores = rng.normal(size=200_000)
    for objective in (
        br.LambdaRank(),
        br.RankSVM(),
        br.ListNet(),
        br.RankNet(selection=br.SampledPairs(per_row=1)),
    ):
        grad = objective.gradients(y, scores, group=[len(y)])[0].astype(float)
        assert abs(grad.sum()) < 1e-4 * np.abs(grad).sum()
        assert grad @ (y - 1) < 0
    with pytest.raises(ValueError, match="SampledPairs"):
        br.RankNet().gradients(y, scores, group=[len(y)])
