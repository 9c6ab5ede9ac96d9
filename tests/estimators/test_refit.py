"""A default fit chooses its rounds on held-out queries, and then trains on all of them."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import boostrank as br
from boostrank.estimators.training import defaults
from boostrank.estimators.training.datasets.local import LocalSets
from boostrank.estimators.training.validation import rounds_for_refit
from boostrank.hosts.stopping import EarlyStopping, Smoothing

SETTINGS = {"learning_rate": 0.3, "validation_fraction": 0.25}
best_smoothed_round = Smoothing(n_queries=500, usual_round=None).best_round


@pytest.fixture(autouse=True)
def stopping_on_few_queries(monkeypatch):
    monkeypatch.setattr(defaults, "QUERIES_TO_STOP_ON", 10)
    monkeypatch.setattr(defaults, "PATIENCE", 10)
    # Or the thresholds would depend on whether the number of rounds is given.
    monkeypatch.setattr(defaults, "_LEAST_TOTAL_RATE_FOR_RANDOM_THRESHOLDS", 0)


@pytest.fixture
def smoothed_rounds(monkeypatch):
    """Record each round that smoothing chooses."""
    rounds = []
    best_round = Smoothing.best_round

    def recorded(self, values):
        rounds.append(best_round(self, values))
        return rounds[-1]

    monkeypatch.setattr(Smoothing, "best_round", recorded)
    return rounds


def with_fixed_rounds(ranker, n_rounds):
    return clone(ranker).set_params(n_estimators=n_rounds, validation_fraction=None)


def test_the_smoothed_curve_ignores_a_lucky_round(rng):
    rounds = np.arange(1, 301)
    curve = -(((rounds - 150) / 150) ** 2) + rng.normal(0, 0.02, 300)
    curve[8] = 0.5
    assert 130 <= best_smoothed_round(curve) <= 170


@pytest.mark.parametrize(("slope", "expected"), [(1e-4, 40), (0, 1), (-1e-4, 1)])
def test_the_smoothed_round_of_a_straight_curve_is_at_its_end(slope, expected):
    assert best_smoothed_round(0.7 + slope * np.arange(40)) == pytest.approx(expected, abs=1)


def test_a_flat_curve_gives_the_usual_round():
    assert Smoothing(n_queries=500, usual_round=120).best_round(np.full(300, 0.7)) == 120


def test_more_queries_can_move_the_round_further_from_the_usual():
    curve = 0.7 - 1e-3 * np.log(np.arange(1, 1001) / 400) ** 2  # Its peak is at round 400.
    few, some, many = (Smoothing(n, 100).best_round(curve) for n in (10, 1000, 10**6))
    assert 100 < few < 125 < some < 350 < many < 410


def test_a_loss_is_not_smoothed():
    stopping = EarlyStopping(patience=5, smoothing=Smoothing(n_queries=500, usual_round=3))
    for loss in (3e-20, 1e-20, 2e-20):
        stopping.record(0.5, loss)
    assert stopping.best_round == 2


def test_rounds_grow_with_the_data_but_stay_on_the_curve():
    assert rounds_for_refit(90, n_rounds_run=140, data_growth=1) == 90
    assert 90 < rounds_for_refit(90, n_rounds_run=140, data_growth=1.25) < 140
    assert rounds_for_refit(90, n_rounds_run=90, data_growth=1.25) == 90


@pytest.mark.parametrize("text_encoding", ["categories", "statistics", "drop"])
def test_the_model_is_that_of_all_the_queries(table, host, text_encoding, smoothed_rounds):
    ranker = br.Ranker(backend=host, qid_column="query", text_encoding=text_encoding, **SETTINGS)
    ranker.fit(table, table["label"])
    curve = ranker.evals_result_["valid"]["ndcg@10"]
    best_round = smoothed_rounds[-1]
    assert len(curve) >= best_round + 10
    assert ranker.best_iteration_ == rounds_for_refit(best_round, len(curve), 4 / 3)
    expected = with_fixed_rounds(ranker, ranker.best_iteration_).fit(table, table["label"])
    assert ranker.categories_ == expected.categories_
    assert np.array_equal(ranker.predict(table), expected.predict(table))


@pytest.mark.parametrize("kind", ["shuffled", "sparse", "weights", "position", "relative", "pairs"])
def test_every_kind_of_data_is_refitted_whole(data, rng, kind):
    given = {"X": data.X, "y": data.y, "qid": data.qid}
    rows = rng.permutation(len(data.y))
    is_pair = (np.diff(data.qid) == 0) & (np.diff(data.y) < 0)
    winners = np.flatnonzero(is_pair)
    given |= {
        "shuffled": {name: values[rows] for name, values in given.items()},
        "sparse": {"X": sparse.csr_matrix(data.X)},
        "weights": {"sample_weight": 1 + data.qid % 3},
        "position": {"y": data.y > 1, "position": 1 + rows % 5},
        "relative": {},
        "pairs": {
            "y": None,
            "pairs": br.Pairs(data.qid[winners], winners, winners + 1),
            "row_id": np.arange(len(data.y)),
        },
    }[kind]
    ranker = br.Ranker("ranknet", relative_features=kind == "relative", **SETTINGS)
    if kind == "position":
        ranker.set_params(propensities=1 / np.arange(1, 6))
    ranker.fit(**given)
    expected = with_fixed_rounds(ranker, ranker.best_iteration_).fit(**given)
    assert np.array_equal(ranker.predict(data.X, data.qid), expected.predict(data.X, data.qid))
    assert np.array_equal(ranker.propensities_, expected.propensities_)


def test_a_continued_fit_adds_the_chosen_rounds_once(data, host):
    earlier = br.Ranker(backend=host, n_estimators=7).fit(data.X, data.y, data.qid)
    ranker = br.Ranker(backend=host, **SETTINGS).fit(data.X, data.y, data.qid, init_model=earlier)
    curve = ranker.evals_result_["valid"]["ndcg@10"]
    n_added = rounds_for_refit(best_smoothed_round(curve), len(curve), 4 / 3)
    expected = with_fixed_rounds(ranker, n_added)
    expected.fit(data.X, data.y, data.qid, init_model=earlier)
    assert np.array_equal(ranker.predict(data.X), expected.predict(data.X))


@pytest.mark.parametrize(
    "options",
    [{"early_stopping_rounds": 10}, {"effort": "fast"}, {"callbacks": [lambda env: None]}],
)
def test_some_fits_keep_the_model_that_stopped(data, options):
    ranker = br.Ranker(**SETTINGS, **options).fit(data.X, data.y, data.qid, time=data.qid)
    curve = ranker.evals_result_["valid"]["ndcg@10"]
    late = data.take(data.qid >= 60)
    assert ranker.best_iteration_ == np.argmax(curve) + 1
    assert ranker.score(late.X, late.y, late.qid) == pytest.approx(max(curve))


@pytest.fixture
def often_unsplit(data):
    """A ranker whose trees each see one feature, and rows in which half can never be split on."""
    # The only threshold in these columns would leave too few rows in a leaf.
    rare = np.eye(len(data.y), 3)
    ranker = br.Ranker(
        colsample_bytree=0.1,
        params={"feature_pre_filter": False, "min_data_in_leaf": 20},
        **SETTINGS,
    )
    return ranker, np.column_stack([data.X[:, :3], rare])


@pytest.mark.parametrize("start", ["new", "continued", "callback"])
def test_rounds_that_find_no_split_do_not_move_the_cut(data, often_unsplit, start):
    ranker, X = often_unsplit
    ranker.set_params(early_stopping_rounds=20)
    earlier = None
    n_earlier = 0
    if start == "continued":
        earlier = br.Ranker(n_estimators=3, learning_rate=1e-3).fit(X, -data.y, data.qid)
        n_earlier = earlier.best_iteration_
    if start == "callback":
        stop = pytest.importorskip("lightgbm").early_stopping(20, verbose=False)
        ranker.set_params(early_stopping_rounds=None, callbacks=[stop])
    ranker.fit(X, data.y, data.qid, time=data.qid, init_model=earlier)
    curve = ranker.evals_result_["valid"]["ndcg@10"]
    is_late = data.qid >= 60
    assert len(curve) < 0.8 * len(ranker.round_seconds_)
    assert ranker.best_iteration_ == n_earlier + np.argmax(curve) + 1
    assert ranker.score(X[is_late], data.y[is_late], data.qid[is_late]) == pytest.approx(max(curve))


def test_a_refit_repeats_the_rounds_that_found_no_split(data, often_unsplit, smoothed_rounds):
    ranker, X = often_unsplit
    ranker.fit(X, data.y, data.qid)
    n_rounds = rounds_for_refit(smoothed_rounds[-1], len(smoothed_rounds), 4 / 3)
    assert ranker.settings_["n_estimators"] == n_rounds
    assert ranker.best_iteration_ <= len(ranker.evals_result_["valid"]["ndcg@10"]) < n_rounds + 10


@pytest.mark.parametrize(("n_estimators", "expected"), [(None, 30), (20, 20)])
def test_a_cluster_can_choose_more_than_the_usual_rounds(data, monkeypatch, n_estimators, expected):
    summary = LocalSets.summary
    monkeypatch.setattr(
        LocalSets, "summary", lambda sets: replace(summary(sets), runs_every_round=True)
    )
    monkeypatch.setattr(defaults, "usual_rounds", lambda *arguments: 20)
    monkeypatch.setattr(Smoothing, "best_round", lambda self, values: len(values))
    ranker = br.Ranker(n_estimators=n_estimators, **SETTINGS).fit(data.X, data.y, data.qid)
    assert ranker.best_iteration_ == expected


def test_a_users_validation_set_is_neither_smoothed_nor_trained_on(data):
    early = data.take(data.qid < 60)
    late = data.take(data.qid >= 60)
    ranker = br.Ranker(learning_rate=0.3)
    ranker.fit(early.X, early.y, early.qid, X_val=late.X, y_val=late.y, qid_val=late.qid)
    best_score = max(ranker.evals_result_["valid"]["ndcg@10"])
    assert ranker.score(late.X, late.y, late.qid) == pytest.approx(best_score)


def test_queries_that_are_too_few_to_stop_on_are_trained_on(data, monkeypatch):
    monkeypatch.setattr(defaults, "holds_out", lambda size: True)
    users = np.maximum(data.qid, 70)  # Nine of the ten have a single query.
    ranker = br.Ranker().fit(data.X, data.y, data.qid, groups=users, time=data.qid)
    expected = br.Ranker(early_stopping_rounds=None).fit(data.X, data.y, data.qid)
    assert np.array_equal(ranker.predict(data.X), expected.predict(data.X))


def test_latest_queries_that_have_no_labels_yet_do_not_stop_the_training(data, monkeypatch):
    monkeypatch.setattr(defaults, "holds_out", lambda size: True)
    monkeypatch.setattr(defaults, "VALIDATION_FRACTION", 0.25)
    assert br.Ranker().fit(data.X, data.y, data.qid, time=data.qid).evals_result_
    y = np.where(data.qid < 60, data.y, 0)
    assert not br.Ranker().fit(data.X, y, data.qid, time=data.qid).evals_result_


def test_the_first_dataset_is_freed_before_the_refit_builds_its_own(data, monkeypatch):
    from boostrank.hosts.lightgbm import training

    built = []
    build = training._training_set

    def build_alone(*arguments):
        assert not any(dataset() for dataset in built)
        dataset = build(*arguments)
        built.append(weakref.ref(dataset))
        return dataset

    monkeypatch.setattr(training, "_training_set", build_alone)
    br.Ranker(**SETTINGS).fit(data.X, data.y, data.qid)
    assert len(built) == 2
