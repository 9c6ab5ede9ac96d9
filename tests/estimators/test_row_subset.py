"""Holding queries out does not copy an array, and gives the model that a copy would."""

import tracemalloc

import numpy as np
import pytest

import boostrank as br
from boostrank.hosts.row_subset import RowSubset, gathered, subset_of


@pytest.fixture(scope="module")
def wide():
    return br.make_ranking(400, n_features=120, mean_size=100)


def test_long_runs_of_rows_are_views_and_short_ones_are_one_copy(wide):
    in_runs = np.r_[5:900, 2000:2700, 1000:1500]
    scattered = np.arange(0, 3000, 2)
    for rows, n_pieces, is_view in [(in_runs, 3, True), (scattered, 1, False)]:
        pieces = RowSubset(wide.X, rows).pieces()
        assert np.array_equal(np.concatenate(pieces), wide.X[rows])
        assert [np.shares_memory(piece, wide.X) for piece in pieces] == [is_view] * n_pieces


def test_blocks_hold_every_row_in_order(wide):
    rows = np.random.default_rng(0).permutation(len(wide.y))
    blocks = list(RowSubset(wide.X, rows).blocks())
    assert len(blocks) > 1
    assert np.array_equal(np.concatenate(blocks), wide.X[rows])


def test_a_subset_of_a_subset_counts_rows_within_the_first(wide):
    nested = subset_of(subset_of(wide.X, np.array([9, 4, 7])), np.array([2, 0]))
    assert np.array_equal(gathered(nested), wide.X[[7, 9]])


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_an_array_that_is_read_in_place_gives_the_model_of_a_copied_one(wide, host, is_shuffled):
    if is_shuffled:
        wide = wide.take(np.random.default_rng(0).permutation(len(wide.y)))
    # With fewer rows than there are, LightGBM must draw the same ones to find its bins.
    params = {"bin_construct_sample_cnt": 5000} if host == "lightgbm" else None
    options = {"backend": host, "n_estimators": 3, "early_stopping_rounds": 5, "params": params}

    def scores(X):
        first = br.Ranker("mse", **options).fit(X, wide.y, wide.qid)
        continued = br.Ranker("mse", **options).fit(X, wide.y + 9, wide.qid, init_model=first)
        return first.evals_result_, continued.evals_result_, continued.predict(X).tolist()

    assert scores(wide.X) == scores(np.asfortranarray(wide.X))


def test_holding_queries_out_does_not_copy_an_array(wide):
    ranker = br.Ranker("ranknet", n_estimators=1, validation_fraction=0.1)
    ranker.fit(wide.X, wide.y, wide.qid)  # The first fit loads the kernels.
    tracemalloc.start()
    try:
        ranker.fit(wide.X, wide.y, wide.qid)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 0.6 * wide.X.nbytes
