"""Every loss, weighting and selection, with and without explicit pairs, on awkward shapes.

.ci/run repeats these tests with bounds checks, which is when a stray index fails them.
"""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import boostrank as br
from boostrank.core.pairs import build_queries
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.base import Request
from boostrank.objectives.pairs.losses import LOSSES
from boostrank.objectives.pairs.selections import NoisyNeighbours


def own_loss(margin):
    shortfall = np.maximum(1 - margin, 0)
    return shortfall**2, -2 * shortfall, 2.0


def own_weighting(upper, lower):
    return abs(upper.label - lower.label) / upper.rank


SELECTIONS = [
    br.AllPairs(),
    br.TopK(k=3),
    br.LambdaEx(k=3),
    br.SampledPairs(per_row=2),
    NoisyNeighbours(draws=2),
]
# Sizes lie around the multiples of sixteen at which the kernels' loops turn.
QUERY = st.tuples(
    st.integers(1, 70) | st.sampled_from([15, 16, 17, 32, 33, 256, 257, 272]),
    st.sampled_from([1, 2, 5]),  # distinct labels
    st.sampled_from([0, 1, 400]),  # explicit pairs
)
DATASETS = given(
    queries=st.lists(QUERY, min_size=1, max_size=4),
    spread=st.sampled_from([0, 1, 200]),
    seed=st.integers(0, 99),
)


def build(shapes, seed, with_pairs):
    rng = np.random.default_rng(seed)
    if with_pairs:
        shapes = [*shapes, (2, 1, 1)]  # There must be a pair somewhere.
    labels = np.concatenate([rng.integers(n_labels, size=size) for size, n_labels, _ in shapes])
    qid = np.repeat(np.arange(len(shapes)), [size for size, _, _ in shapes])
    row_id = np.concatenate([np.arange(size) for size, _, _ in shapes])
    listed = [
        (query, *rng.choice(size, 2, replace=False))
        for query, (size, _, n_pairs) in enumerate(shapes)
        for _ in range(n_pairs if size > 1 else 0)
    ]
    pairs = br.Pairs(*np.transpose(listed)) if with_pairs else None
    return build_queries(labels, qid, row_id=row_id, pairs=pairs)


def check_every_selection(loss, weighting, with_pairs, shapes, spread, seed):
    queries = build(shapes, seed, with_pairs)
    scores = spread * np.random.default_rng(seed).normal(size=queries.n_rows)
    has_pairs = queries.has_different_labels
    if with_pairs:
        has_pairs = has_pairs | (queries.pairs.distinct > 0)
    for selection in SELECTIONS:
        objective = br.PairObjective(pair_loss=loss, weighting=weighting, selection=selection)
        grad, hess, _ = objective.terms(Request(queries, scores, Threads(1)))
        # A pair gives one row what it takes from the other, and only within its query.
        assert (abs(queries.sums(grad)) <= 1e-4 * queries.sums(abs(grad))).all(), objective
        assert not hess[~queries.spread(has_pairs)].any(), objective


@pytest.mark.parametrize("weighting", [None, "ndcg", "map", "mrr", "err", own_weighting])
@pytest.mark.parametrize("loss", [*LOSSES, own_loss])
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@DATASETS
def test_pairs_from_labels(loss, weighting, queries, spread, seed):
    check_every_selection(loss, weighting, False, queries, spread, seed)


@pytest.mark.parametrize("loss", [*LOSSES, own_loss])
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@DATASETS
@example(queries=[(5, 1, 1)], spread=1, seed=0)
def test_explicit_pairs(loss, queries, spread, seed):
    check_every_selection(loss, None, True, queries, spread, seed)


@pytest.mark.parametrize("weighting", ["ndcg", "map", "mrr", "err", own_weighting])
def test_a_weighting_refuses_explicit_pairs(weighting):
    queries = build([(5, 2, 1)], 0, with_pairs=True)
    request = Request(queries, np.zeros(queries.n_rows), Threads(1))
    with pytest.raises(ValueError, match="would ignore the pairs"):
        br.PairObjective(weighting=weighting).terms(request)


def test_sampling_adds_nothing_to_the_explicit_pairs_of_equal_labels():
    queries = build([(9, 1, 400), (4, 1, 1)], 0, with_pairs=True)
    request = Request(queries, np.random.default_rng(0).normal(size=queries.n_rows), Threads(1))
    sampled = br.PairObjective(selection=br.SampledPairs()).terms(request)
    np.testing.assert_allclose(sampled.grad, br.RankNet().terms(request).grad, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": "linear"}, "gain has no effect"),
        ({"gain": "linear", "weighting": "mrr"}, "gain has no effect"),
        ({"noise": 1}, "noise only changes ranks"),
        ({"noise": 1, "selection": br.AllPairs()}, "noise only changes ranks"),
        ({"k": 5, "selection": br.AllPairs()}, "k has no effect"),
        ({"k": 5, "selection": br.TopK(k=9), "weighting": "map"}, "k has no effect"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        br.PairObjective(**options)


@pytest.mark.parametrize(
    ("options", "option"),
    [
        ({"weighting": "ndcg"}, {"gain": "linear"}),
        ({"weighting": own_weighting}, {"noise": 1}),
        ({"k": 2}, {"noise": 1}),
        ({"weighting": "ndcg", "selection": br.AllPairs()}, {"k": 2}),
    ],
)
def test_an_option_that_applies_takes_effect(options, option, rng):
    labels = rng.integers(4, size=30)
    scores = rng.normal(size=30)
    plain, _ = br.PairObjective(**options).gradients(labels, scores, group=[30])
    changed, _ = br.PairObjective(**options, **option).gradients(labels, scores, group=[30])
    assert not np.allclose(plain, changed)


@pytest.mark.parametrize("n_queries", [3, 2500], ids=["one by one", "in bundles"])
def test_the_pair_kernels_refuse_terms_that_overflow(n_queries):
    y = np.tile([0, 1], n_queries)
    with pytest.raises(ValueError, match="Both must be finite"):
        br.RankNet(sigma=1e30).gradients(y, np.zeros(len(y)), group=np.full(n_queries, 2))


def test_a_subclass_that_changes_the_results_is_still_checked():
    class Concave(br.RankNet):
        def derive(self, request):
            terms = super().derive(request)
            return terms._replace(hess=-terms.hess)

    with pytest.raises(ValueError, match="the Hessian not negative"):
        Concave().gradients([1, 0], [0, 0], group=[2])
