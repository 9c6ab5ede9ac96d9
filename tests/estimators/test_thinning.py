"""Which rows ``effort="fast"`` leaves out of the host's dataset."""

import numpy as np
import pytest

import boostrank as br
from boostrank.core.queries import Queries
from boostrank.estimators.training.fast.thinning import thinned

N_QUERIES = 4000


def lists_of(*labels_of_kinds, weight=None):
    """Return queries that take turns at having each list of labels."""
    lists = labels_of_kinds * (N_QUERIES // len(labels_of_kinds))
    return Queries.build(np.concatenate(lists), group=list(map(len, lists)), weight=weight)


def test_a_ranking_objective_keeps_every_positive_and_enough_negatives():
    long_list = [0] * 39 + [2] + [0]
    short_list = [1, 1, 3, 1]
    mostly_positive = [0] * 20 + [1] * 40
    one_label = [0] * 30
    # With two long lists, a quarter of the useful negatives is more than the fewest that stay.
    queries = lists_of(long_list, long_list, short_list, mostly_positive, one_label)
    kept = thinned(queries, br.Auto(), seed=0)
    labels = [part.tolist() for part in np.split(kept.queries.labels, kept.queries.offsets[1:-1])]
    expected = [[0] * 10 + [2], [0] * 10 + [2], [1, 1, 1, 3], [0] * 10 + [1] * 40]
    assert list(map(sorted, labels)) == expected * (N_QUERIES // 5)
    assert np.array_equal(queries.labels[kept.rows], kept.queries.labels)
    assert np.array_equal(kept.queries.spread(kept.queries.ids), queries.query_of(kept.rows))
    assert kept.queries.weights is None


def test_every_place_in_a_list_is_as_likely_to_stay():
    queries = lists_of([1] + [0] * 40)
    kept = thinned(queries, br.RankNet(), seed=0)
    positive, *negatives = np.bincount(queries.places()[kept.rows]) / N_QUERIES
    assert positive == 1
    assert negatives == pytest.approx([0.25] * 40, abs=0.03)


def test_for_a_model_of_values_the_negatives_that_stay_weigh_what_all_did():
    weight = np.repeat(1 + np.arange(N_QUERIES) % 3, 40)
    queries = lists_of([1] * 8 + [0] * 32, [0] * 40, weight=weight)
    kept = thinned(queries, br.Logistic(), seed=0).queries
    assert kept.n_rows < queries.n_rows / 2
    assert kept.sums(kept.weights) == pytest.approx(queries.sums(queries.weights))
    assert kept.weights @ kept.labels == pytest.approx(queries.weights @ queries.labels)


@pytest.mark.parametrize(
    "labels",
    [[1, 0, 0, 0, 0], [0] * 40, list(range(40)), [0] * 10 + [1] * 40],
    ids=["few negatives in all", "no order at all", "amounts", "mostly positives"],
)
def test_nothing_is_left_out_where_negatives_are_scarce(labels):
    assert thinned(lists_of(labels), br.Auto(), seed=0) is None
