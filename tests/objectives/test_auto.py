"""Auto against its plain NumPy form in the top-level objectives/ folder."""

import numpy as np
import pytest

import boostrank as br
from boostrank.core.queries import Queries
from boostrank.core.runtime.noise import noisy_scores
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.base import LabelTotals, Request
from objectives import auto, clicks


def dataset(rng, n_queries):
    sizes = [45, 1, *rng.integers(2, 20, n_queries - 2)]
    qid = np.repeat(np.arange(n_queries), sizes)
    y = rng.integers(5, size=len(qid)).astype(float)
    scores = rng.normal(size=len(qid))
    return y, scores, qid


def with_noise(scores, qid, seed=0):
    """Only the random draws are the library's own."""
    return noisy_scores(Queries.build(scores, qid=qid), scores, 1.0, seed, Threads(1))


def assert_close(given, expected):
    np.testing.assert_allclose(given, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("n_queries", [5, 200, 500])
@pytest.mark.parametrize("k", [30, 3])
def test_gradients_on_grades(rng, n_queries, k):
    y, scores, qid = dataset(rng, n_queries)
    objective = br.Auto(k=k, random_state=7)
    expected = auto.gradients(y, scores, with_noise(scores, qid, 7), qid, k)
    assert_close(objective.gradients(y, scores, qid=qid), expected)
    on_a_cluster = objective.given_totals(LabelTotals.of(Queries.build(y, qid=qid)))
    assert_close(on_a_cluster.gradients(y, scores, qid=qid), expected)


@pytest.mark.parametrize("gain", ["linear", "shifted"])
def test_gradients_on_amounts_of_any_unit_and_level(rng, gain):
    _, scores, qid = dataset(rng, 30)
    y = rng.standard_t(2, len(qid))
    expected = auto.gradients(y, scores, with_noise(scores, qid), qid, amounts=True)
    for labels in (y, 1e-30 * y, 1e30 * y, y + 1e8):
        assert_close(br.Auto(gain=gain).gradients(labels, scores, qid=qid), expected)


@pytest.mark.parametrize("single_share", [0.5, 0.8, 1])
def test_the_regression_fades_where_queries_have_one_relevant_row(rng, single_share):
    qid = np.repeat(np.arange(40), 5)
    y = np.tile([0.0, 1, 0, 1, 0], 40)
    y[3 : round(200 * single_share) : 5] = 0
    scores = rng.normal(size=200)
    expected = auto.gradients(y, scores, with_noise(scores, qid), qid)
    assert_close(br.Auto().gradients(y, scores, qid=qid), expected)
    halves = [LabelTotals.of(Queries.build(y[half], qid=qid[half])) for half in (qid < 9, qid >= 9)]
    on_a_cluster = br.Auto().given_totals(LabelTotals(*np.sum(halves, axis=0)))
    assert_close(on_a_cluster.gradients(y, scores, qid=qid), expected)
    # Pairs alone leave each query's gradients a sum of 0.
    sums = np.bincount(qid, br.Auto().gradients(y, scores, qid=qid)[0])
    assert np.allclose(sums, 0, atol=1e-5) == (single_share == 1)


def test_values_worked_by_hand():
    # The pair weighs 1 - 1 / log2(3) = 0.36907, and so does S.
    slope = 0.5 * np.log2(1.36907)
    grad, hess = br.Auto().gradients([1, 0], [0, 0], group=[2])
    assert_close(grad, [-slope, slope])
    assert_close(hess, [slope / 2] * 2)
    # Amounts keep the regression, whose targets are 1 and -1.
    grad, hess = br.Auto(gain="linear").gradients([1, 0], [0, 0], group=[2])
    assert_close(grad, [-slope - 0.15, slope + 0.15])
    assert_close(hess, [slope / 2 + 0.15] * 2)


def test_the_true_loss_keeps_the_regression_term(rng):
    y, scores, qid = dataset(rng, 4)
    noisy = with_noise(scores, qid)
    request = Request(Queries.build(y, qid=qid), scores, Threads(1), precise=True)
    grad, _, values = br.Auto().as_true_loss().terms(request)
    assert values.sum() == pytest.approx(auto.loss(y, scores, noisy, qid))
    slopes = [
        (auto.loss(y, scores + nudge, noisy, qid) - auto.loss(y, scores - nudge, noisy, qid)) / 2e-5
        for nudge in 1e-5 * np.eye(len(y))
    ]
    assert_close(grad, slopes)


def test_the_linear_backend_learns_what_only_the_regression_can(rng):
    """With one row in each query there is no pair, and the answer is that of ridge regression."""
    X = rng.normal(size=(100, 3))
    y = np.digitize(X @ [1, -1, 0] + rng.normal(size=100), [-1, 0, 1]).astype(float)
    ranker = br.Ranker(backend="linear").fit(X, y, qid=np.arange(100))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    ridge = np.linalg.solve(Z.T @ Z + np.eye(3) / 0.15, Z.T @ auto.regression_targets(y, False))
    assert_close(ranker.predict(X), Z @ ridge)


@pytest.mark.parametrize("logger_skill", [-1, 0.3, 2], ids=["reversed", "fair", "good"])
def test_gradients_on_clicks(rng, logger_skill):
    y, scores, qid = dataset(rng, 30)
    logged_scores = logger_skill * y + 2 * rng.normal(size=len(y))
    position = 4 - np.digitize(logged_scores, np.quantile(logged_scores, [0.25, 0.5, 0.75]))
    curve = np.array([1, 0.6, 0.4, 0.2])
    propensity = curve[position - 1]
    clicked = (rng.random(len(y)) < propensity * (y + 1) / (y.max() + 1)).astype(float)
    assert (clicks.relevance_slope(clicked, position, propensity) > 0) == (logger_skill > 0)
    objective = br.Debiased(position=position, propensities=curve)
    noisy = with_noise(scores, qid)
    expected = clicks.auto_gradients(clicked, scores, noisy, qid, position, propensity)
    assert_close(objective(clicked, scores, None, np.bincount(qid)), expected)
    pairs_only = br.Debiased(br.LambdaRank(noise=1), position=position, propensities=curve)
    assert_close(pairs_only(clicked, scores, None, np.bincount(qid)), expected)


@pytest.mark.parametrize(
    "objective",
    [
        br.LambdaRank(sigma=2),
        br.LambdaRank(metric="map"),
        br.LambdaRank(gain="shifted"),
        br.Blend([(br.LambdaRank(), 1), (br.RankNet(), 1)]),
    ],
    ids=repr,
)
def test_pair_objectives_that_the_click_rate_does_not_suit_go_without_it(rng, objective):
    y, scores, qid = dataset(rng, 30)
    bias = {"position": rng.integers(1, 3, len(y)), "propensities": [1, 0.3]}
    corrected = br.Debiased(objective, **bias)
    clicked = (y > 3).astype(float)
    grad, _ = corrected(clicked, scores, None, np.bincount(qid))
    has_click = np.bincount(qid, clicked)[qid] > 0
    assert grad[has_click].any()
    assert not grad[~has_click].any()


def test_the_unit_of_amounts_does_not_matter_under_position_bias(rng):
    y, scores, qid = dataset(rng, 30)
    clicked = (y > 3).astype(float)
    bias = {"position": rng.integers(1, 5, len(y)), "propensities": [1, 0.6, 0.4, 0.2]}

    def gradients(objective, labels):
        return br.Debiased(objective, **bias)(labels, scores, None, np.bincount(qid))

    assert_close(gradients(br.Auto(gain="linear"), 5000 * clicked), gradients(br.Auto(), clicked))
    with pytest.raises(ValueError, match="0 or more to be corrected for position"):
        gradients(br.Auto(gain="shifted"), y - 1)
