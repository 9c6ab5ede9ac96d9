"""The scorer, held to the hosts' own scores bit for bit."""

import copy
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import sparse

from boostrank.forest.scoring import scorer
from boostrank.forest.scoring.sweep import MAX_LEAVES
from boostrank.hosts.contract import host
from tests.forest.boosters import KINDS, hard_rows, host_scores, model_of, trained, training_rows

BACKENDS = ["lightgbm", "xgboost"]


def assert_hosts_scores(model, X, n_threads=1):
    np.testing.assert_array_equal(model.predict(X, n_threads), host_scores(model, X))


def leaves_per_tree(model):
    return (np.diff(model.forest.tree_starts) + 1) // 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("backend", "kind"), KINDS)
def test_scores_are_the_hosts_for_any_number_of_rows(backend, kind, dtype):
    model = model_of(backend, kind)
    X = hard_rows(model.forest, 3000, dtype)
    expected = host_scores(model, X)
    for n_rows in (0, 1, 2, 3, 17, 127, 128, 129, 3000):
        scores = model.predict(X[:n_rows], 1)
        assert scores.dtype == np.float64
        np.testing.assert_array_equal(scores, expected[:n_rows])
    one_by_one = [model.predict(row[None], 1)[0] for row in X[:300]]
    np.testing.assert_array_equal(one_by_one, expected[:300])


def test_the_boosters_are_as_hard_as_their_names_say():
    for backend in BACKENDS:
        assert leaves_per_tree(model_of(backend, "large trees")).max() > MAX_LEAVES
        assert model_of(backend, "plain").forest.nodes.is_categorical.sum() > 7
    nodes = model_of("lightgbm", "fine bins").forest.nodes
    assert len(set(nodes.threshold[nodes.feature == 1])) > 255
    assert model_of("lightgbm", "zero as missing").forest.nodes.zero_is_missing.any()


@pytest.mark.parametrize("n_leaves", [MAX_LEAVES - 1, MAX_LEAVES, MAX_LEAVES + 1])
def test_trees_whose_leaves_just_fit_in_a_byte_or_just_do_not(n_leaves):
    model = trained("lightgbm", {"num_leaves": n_leaves, "min_data_in_leaf": 1}, n_rounds=3)
    assert (leaves_per_tree(model) == n_leaves).all()
    assert_hosts_scores(model, training_rows()[0])


def test_small_and_large_trees_in_one_forest_are_added_in_order():
    X, y = training_rows()
    params = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 1}
    sizes = lgb.reset_parameter(num_leaves=[400, 5, 5, 400, 400, 31, 2, 400])
    booster = lgb.train(params | {"num_leaves": 400}, lgb.Dataset(X, y), 8, callbacks=[sizes])
    model = host("lightgbm").Model(booster)
    assert leaves_per_tree(model).min() < MAX_LEAVES < leaves_per_tree(model).max()
    assert_hosts_scores(model, hard_rows(model.forest, 300))


@pytest.mark.parametrize("condition", [-np.inf, np.inf, 0.0, 3.4028235e38])
def test_xgboosts_extreme_thresholds(condition):
    document = json.loads(model_of("xgboost", "pruned").to_bytes("json"))
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        tree["split_conditions"][0] = condition
    model = host("xgboost").Model.from_bytes(json.dumps(document).encode())
    assert_hosts_scores(model, hard_rows(model_of("xgboost", "pruned").forest, 2000))


def test_a_model_without_trees_scores_zero():
    X, y = training_rows()
    booster = lgb.Booster({"verbose": -1}, lgb.Dataset(X, y))
    assert host("lightgbm").Model(booster).predict(X[:3], 1).tolist() == [0, 0, 0]


def read_only(X):
    X = X.copy()
    X.setflags(write=False)
    return X


LAYOUTS = {
    "by column": np.asfortranarray,
    "every other row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "some of the columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "big-endian": lambda X: X.astype(">f4"),
    "np.matrix": lambda X: X.view(np.matrix),
    "csr": sparse.csr_matrix,
    "csr array": sparse.csr_array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("backend", "kind"), [("lightgbm", "zero as missing"), ("xgboost", "classes")]
)
def test_any_layout_gives_the_same_scores(backend, kind, layout):
    model = model_of(backend, kind)
    X = hard_rows(model.forest, 9000)  # More than the kernel takes in one call
    expected = host_scores(model, X)
    for n_rows in (0, 1, 9000):
        scores = model.predict(LAYOUTS[layout](X[:n_rows]), 1)
        np.testing.assert_array_equal(scores, expected[:n_rows])


@pytest.mark.parametrize("backend", BACKENDS)
def test_after_prepare_no_request_reads_the_trees_or_loads_a_kernel(backend, monkeypatch):
    shared = model_of(backend, "plain")
    model = type(shared).from_bytes(shared.to_bytes())
    model.prepare()
    X = hard_rows(shared.forest, 200)
    expected = shared.predict(X, 1)
    monkeypatch.delattr(scorer, "_compiled_for")
    monkeypatch.delattr(scorer, "allocate")
    monkeypatch.setattr(model, "_read_forest", None)
    for layout in ("by column", "every other row", "read-only", "csr"):
        np.testing.assert_array_equal(model.predict(LAYOUTS[layout](X), 1), expected)


def test_wide_sparse_rows_of_which_few_features_are_used():
    X, y = training_rows()
    unused = sparse.eye(len(X), 20_000, format="csr")  # No split can set one row apart.
    wide = sparse.hstack([unused, np.nan_to_num(X), unused], format="csr")
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(wide, y), 5)
    assert_hosts_scores(host("lightgbm").Model(booster), wide)


def test_repeated_sparse_entries_add_up():
    model = model_of("lightgbm", "plain")
    X = sparse.csr_matrix(([1.0, 2.0, -0.5, 3.0], [3, 1, 3, 6], [0, 4, 4]), shape=(2, 7))
    np.testing.assert_array_equal(model.predict(X, 1), host_scores(model, X.toarray()))


def test_the_callers_matrix_stays_writable():
    X = training_rows()[0].astype(np.float32)
    model_of("lightgbm", "plain").predict(X, 1)
    assert X.flags.writeable


@pytest.mark.parametrize("layout", ["by column", "every other row", "csr"])
def test_memory_grows_only_by_the_scores(layout):
    model = model_of("lightgbm", "plain")
    X = LAYOUTS[layout](np.tile(hard_rows(model.forest, 1000), (400, 1)))
    model.prepare()
    tracemalloc.start()
    scores = model.predict(X, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < scores.nbytes + 4_000_000


@pytest.mark.parametrize("backend", BACKENDS)
def test_scores_do_not_depend_on_threads(backend, monkeypatch):
    monkeypatch.setattr(scorer, "_VISITS_WORTH_THREADS", 1)
    model = model_of(backend, "classes")
    assert_hosts_scores(model, hard_rows(model.forest, 5000), n_threads=3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_can_share_a_model_from_its_first_request(backend):
    shared = model_of(backend, "plain")
    model = type(shared).from_bytes(shared.to_bytes())
    requests = [hard_rows(shared.forest, 1 + 97 * seed, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda X: model.predict(X, 1), requests))
    for X, scores in zip(requests, answers, strict=True):
        np.testing.assert_array_equal(scores, host_scores(shared, X))


def training_matrix():
    X, y = training_rows()
    return xgb.DMatrix(X, y, nthread=1)


EXACT = {"tree_method": "exact"}
XGBOOST_EDITS = {
    "update": lambda booster: booster.update(training_matrix(), 2),
    "load_model": lambda booster: booster.load_model(
        bytearray(model_of("xgboost", "pruned").to_bytes())
    ),
    "base_score": lambda booster: booster.set_param("base_score", 7),
}


@pytest.mark.parametrize("edit", XGBOOST_EDITS)
def test_scores_follow_edits_to_an_xgboost_booster(edit):
    model = trained("xgboost", EXACT, n_rounds=2)
    X, _ = training_rows()
    before = model.predict(X, 1)
    XGBOOST_EDITS[edit](model.booster)
    assert_hosts_scores(model, X)
    assert not np.array_equal(model.predict(X, 1), before)


def test_copies_of_a_watched_xgboost_booster_leave_it_alone():
    model = trained("xgboost", EXACT, n_rounds=2)
    model.prepare()
    pickled = pickle.dumps(model.booster)
    assert b"boostrank" not in pickled
    for twin in (model.booster.copy(), copy.deepcopy(model.booster), pickle.loads(pickled)):
        XGBOOST_EDITS["update"](twin)
        assert twin.num_boosted_rounds() == 3
    continued = xgb.train({"nthread": 1}, training_matrix(), 2, xgb_model=model.booster)
    assert continued.num_boosted_rounds() == 4
    assert model.n_rounds == 2
