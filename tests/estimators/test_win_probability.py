"""Chances of winning, on synthetic races whose true chances are known."""

import pickle
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn.base import clone

import boostrank as br
from boostrank.estimators.training.datasets.local import LocalSets
from boostrank.estimators.training.races.softmax import Link, ScoredRaces, best_link

FIELD = 6
LOSS = "winner_log_loss"


class Races(NamedTuple):
    X: np.ndarray
    won: np.ndarray
    qid: np.ndarray
    places: np.ndarray


def make_races(n_races, seed=0, skill=1.0):
    """The true chances are the softmax of ``skill`` times the first feature."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_races * FIELD, 4))
    qid = rng.permutation(len(X)) // FIELD + 10**6 * seed
    speed = pd.Series(skill * X[:, 0] + rng.gumbel(size=len(X)))
    places = speed.groupby(qid).rank(ascending=False).to_numpy()
    return Races(X, places == 1, qid, places)


TRAIN = make_races(500)
TEST = make_races(3000, seed=1)


def loss(scores, races=TEST):
    return br.evaluate(races.won, scores, qid=races.qid, metrics=LOSS)[LOSS]


def ranker(**options):
    trees = {} if options.get("backend") == "linear" else {"n_estimators": 30}
    return br.Ranker(**{"n_jobs": 1, **trees, **options})


@pytest.fixture
def trainings(monkeypatch):
    """The ids of the queries that each training saw."""
    seen = []
    train = LocalSets.train

    def noting(sets, plan):
        seen.append(set(sets.training.queries.ids))
        return train(sets, plan)

    monkeypatch.setattr(LocalSets, "train", noting)
    return seen


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backend": "xgboost"},
        {"backend": "linear"},
        {"objective": "mse"},
        {"objective": "multiclass", "backend": "xgboost"},
        {"objective": "lightgbm:lambdarank", "relative_features": True},
        {"validation_fraction": 0.3},
        {"effort": "best", "n_estimators": 10, "objective": "listnet"},
    ],
    ids=str,
)
def test_chances_add_up_follow_the_scores_and_come_true(options):
    model = ranker(**options).fit(*TRAIN[:3])
    chances = model.win_probability(TEST.X, TEST.qid)
    np.testing.assert_allclose(pd.Series(chances).groupby(TEST.qid).sum(), 1)
    ranks = pd.Series(chances).groupby(TEST.qid).rank(method="first", ascending=False)
    np.testing.assert_array_equal(ranks, model.rank(TEST.X, TEST.qid))
    assert loss(chances) < loss(TEST.X[:, 0]) + 0.1  # Even chances are 0.3 behind.
    by_chance = pd.DataFrame({"gap": TEST.won - chances}).groupby(pd.qcut(chances, 4))
    assert by_chance["gap"].mean().abs().max() < 0.04


@pytest.mark.parametrize("watches_itself", [False, True])
def test_a_model_that_has_learned_noise_by_heart_gives_even_chances(watches_itself):
    noise = make_races(300, skill=0)
    watched = {"X_val": noise.X, "y_val": noise.won, "qid_val": noise.qid} if watches_itself else {}
    model = ranker(num_leaves=200, learning_rate=0.5, reg_lambda=0).fit(*noise[:3], **watched)
    fresh = make_races(1000, seed=1, skill=0)
    assert loss(model.predict(noise.X), noise) < np.log(FIELD) - 0.3
    assert loss(model.predict(fresh.X), fresh) > np.log(FIELD) + 0.1
    assert loss(model.win_probability(fresh.X, fresh.qid), fresh) < np.log(FIELD) + 0.03


def test_the_link_is_the_one_that_a_plain_search_finds():
    rng = np.random.default_rng(0)
    scores = 7 + 0.01 * rng.normal(size=(20_000, 4))
    logits = Link(200, 50, knee=7.005, width=0.01).logits(scores)
    winners = (logits + rng.gumbel(size=scores.shape)).argmax(axis=1)
    weights = rng.random(20_000)
    is_winner = np.arange(4) == winners[:, None]
    link = best_link(ScoredRaces(np.full(20_000, 4), weights, is_winner.ravel(), scores.ravel()))

    def plain_loss(slopes):
        log_chances = special.log_softmax(Link(*slopes, *link[2:]).logits(scores), axis=1)
        return -np.average(log_chances[is_winner], weights=weights)

    expected = optimize.minimize(plain_loss, [100, 100], method="Nelder-Mead").x
    np.testing.assert_allclose(link[:2], expected, rtol=0.02)


def test_sure_winners_and_constant_scores_give_finite_chances():
    is_winner = np.tile([True, False], 30)
    for scores, expected in [(1.0 * is_winner, 61 / 62), (np.full(60, 0.1), 0.5)]:
        link = best_link(ScoredRaces(np.full(30, 2), np.ones(30), is_winner, scores))
        assert special.softmax(link.logits(scores[:2]))[0] == pytest.approx(expected, abs=1e-3)


def test_calibration_leaves_the_model_as_it_was_and_survives_saving(tmp_path):
    frame = pd.DataFrame(TRAIN.X).add_prefix("x").assign(race=TRAIN.qid)
    frame["rider"] = (20 * TRAIN.X[:, 0]).round().astype(str)
    grades = br.grades_from_places(TRAIN.places, qid=TRAIN.qid)
    model = ranker(qid_column="race", text_encoding="statistics").fit(frame, grades)
    uncalibrated = clone(model).set_params(validation_fraction=0).fit(frame, grades)
    np.testing.assert_array_equal(model.predict(frame), uncalibrated.predict(frame))
    model.save(tmp_path / "model.brk")
    for copy in (br.load(tmp_path / "model.brk"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.win_probability(frame), model.win_probability(frame))
    assert model.win_probability(frame.head(1).to_dict("records")).tolist() == [1]
    assert model.win_probability([]).shape == (0,)


@pytest.mark.parametrize(("n_races", "n_folds"), [(20, 5), (300, 3), (2000, 1)])
def test_folds_stop_once_they_have_enough_races(n_races, n_folds, trainings):
    model = ranker().fit(*make_races(n_races)[:3])
    assert len(trainings) == 1 + n_folds
    assert model.calibration_["n_races"] == n_folds * n_races / 5


def test_folds_keep_groups_whole_and_never_train_on_the_future(trainings):
    ranker().fit(sparse.csr_matrix(TRAIN.X), TRAIN.won, TRAIN.qid, groups=TRAIN.qid // 10)
    assert [len(ids) for ids in trainings] == [500] + 5 * [400]
    assert all(len({id_ // 10 for id_ in ids}) == len(ids) / 10 for ids in trainings)
    trainings.clear()
    ranker().fit(*TRAIN[:3], time=TRAIN.qid)
    assert trainings == [set(range(n_races)) for n_races in (500, 400, 320)]


def test_a_refit_takes_over_the_link_from_the_queries_that_chose_its_rounds(trainings):
    many = make_races(5000)
    model = br.Ranker(learning_rate=0.3, n_jobs=1).fit(*many[:3])
    assert [len(ids) for ids in trainings] == [4500, 5000]
    assert model.calibration_["n_races"] == 500
    assert loss(model.win_probability(TEST.X, TEST.qid)) < loss(TEST.X[:, 0]) + 0.02


def test_a_validation_set_serves_without_another_training(trainings):
    first = ranker(validation_fraction=0).fit(*TRAIN[:3])
    valid = make_races(500, seed=2)
    same_ids = valid.qid - valid.qid.min()
    watched = {"X_val": valid.X, "y_val": valid.won, "qid_val": same_ids}
    model = ranker().fit(*TRAIN[:3], init_model=first, **watched)
    assert len(trainings) == 2
    assert model.calibration_["n_races"] == 500


def test_the_loss_as_the_metric_asks_for_calibration_whatever_the_labels():
    model = ranker(eval_metric=LOSS).fit(TRAIN.X, TRAIN.places < 3, TRAIN.qid)
    assert model.win_probability(TEST.X, TEST.qid).sum() == pytest.approx(3000)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"y": TRAIN.places < 3}, "no single row"),
        ({}, {"y": np.exp(TRAIN.X[:, 0] - TRAIN.places)}, "did not take the time"),
        ({"effort": "fast"}, {}, "did not take the time"),
        ({"validation_fraction": 0}, {}, "Raise validation_fraction"),
        ({"callbacks": [lgb.log_evaluation(0)]}, {}, "with callbacks"),
        ({"propensities": [1, 0.5]}, {"position": 1 + np.arange(3000) % 2}, "position="),
        ({}, {"sample_weight": TRAIN.qid < 15}, "fewer than 20"),
        ({}, {"groups": np.zeros(3000)}, "on a part of its queries"),
    ],
)
def test_other_fits_train_once_and_say_why_they_have_no_chances(
    options, arguments, message, trainings, tmp_path
):
    model = ranker(**options).fit(**{"X": TRAIN.X, "y": TRAIN.won, "qid": TRAIN.qid, **arguments})
    assert len(trainings) == 1
    model.save(tmp_path / "model.brk")
    with pytest.raises(ValueError, match=message):
        br.load(tmp_path / "model.brk").win_probability(TEST.X, TEST.qid)


def test_a_model_with_an_unknown_past_has_no_chances():
    model = ranker().fit(*TRAIN[:3])
    with pytest.raises(ValueError, match="needs query ids"):
        model.win_probability(TEST.X)
    with pytest.raises(ValueError, match="imported"):
        br.Ranker.from_booster(model.booster_).win_probability(TEST.X, TEST.qid)
    continued = ranker(validation_fraction=0.3).fit(*TRAIN[:3], init_model=model)
    with pytest.raises(ValueError, match="init_model may have trained"):
        continued.win_probability(TEST.X, TEST.qid)
