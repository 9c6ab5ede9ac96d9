"""The search of effort="best". Time is a count of how often the clock was read."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from sklearn.base import clone

import boostrank as br
from boostrank.cli.main import main
from boostrank.core.queries import Queries
from boostrank.estimators.training import defaults
from boostrank.estimators.training.best import folds, members, search, suggestions
from boostrank.estimators.training.best.candidates import Candidate
from boostrank.estimators.training.best.weights import Judge, bagged_weights
from boostrank.estimators.training.datasets.arguments import FitArguments
from boostrank.estimators.training.datasets.local import LocalData, LocalSets
from boostrank.hosts import stopping
from boostrank.hosts.monitor import NO_DEADLINE

ROUNDS = 12
USUAL_TREE_SETTINGS = defaults.tree_settings


@pytest.fixture(autouse=True)
def quick_trials(monkeypatch):
    quick = {"n_estimators": ROUNDS, "learning_rate": 0.2}
    monkeypatch.setattr(
        defaults, "tree_settings", lambda *arguments: USUAL_TREE_SETTINGS(*arguments) | quick
    )
    monkeypatch.setattr(folds, "_ENOUGH_QUERIES", 32)  # Two folds
    monkeypatch.setattr(event, "timer", lambda: 0)  # Compiling would take real seconds.


@pytest.fixture
def usual_trials(quick_trials, monkeypatch):
    monkeypatch.setattr(defaults, "tree_settings", USUAL_TREE_SETTINGS)


def best(objective="auto", **options):
    ranker = br.Ranker(objective, effort="best", n_jobs=1, **options)
    ranker._clock = itertools.count().__next__
    return ranker


def test_the_average_is_one_ordinary_model(table, host, tmp_path):
    ranker = best(backend=host, qid_column="query").fit(table, table["label"])
    trials = ranker.trials_
    used = trials[trials["weight"] > 0]
    assert set(trials["status"]) == {"finished"}
    assert len(used) > 1
    assert used["weight"].sum() == pytest.approx(1)
    assert used["rounds"].sum() == ranker.best_iteration_
    assert trials["objective"].nunique() >= 4
    assert "linear" in set(trials["model"])
    scores = ranker.predict(table)
    assert ranker.model_.plain_predict(ranker.encode(table)) == pytest.approx(scores, abs=1e-5)
    centred = scores - table.assign(score=scores).groupby("query")["score"].transform("mean")
    np.testing.assert_allclose(ranker.explain(table).sum(axis=1), centred, atol=1e-4)

    ranker.save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert np.array_equal(loaded.predict(table), scores)
    assert loaded.trials_.equals(trials)
    ranker.export(tmp_path / "model.json", codes=True)
    continued = br.Ranker(backend=host, n_estimators=2, learning_rate=1e-6, qid_column="query")
    continued.fit(table, table["label"], init_model=loaded)
    assert continued.predict(table) == pytest.approx(scores, abs=1e-4)
    assert not hasattr(continued, "trials_")


def test_it_ranks_new_queries_better_than_one_model_of_as_many_rounds():
    data = br.make_ranking(600, n_features=10, mean_size=15)
    train = data.take(data.qid < 80)
    test = data.take(data.qid >= 80)
    ranker = best().fit(train.X, train.y, train.qid)
    found = ranker.score(test.X, test.y, test.qid)
    for n_rounds in (ROUNDS, ranker.best_iteration_):
        plain = br.Ranker(n_estimators=n_rounds).fit(train.X, train.y, train.qid)
        assert found > plain.score(test.X, test.y, test.qid)


@pytest.mark.parametrize("seconds", [250, 500])
def test_it_ends_within_its_budget(data, host, seconds):
    ranker = best(backend=host, time_budget=seconds).fit(data.X, data.y, data.qid)
    assert 0.5 * seconds < ranker._clock() <= seconds
    assert 1 < len(ranker.trials_) < 9


def test_with_time_for_one_trial_the_model_is_that_of_balanced(table):
    options = {"qid_column": "query", "text_encoding": "statistics"}
    with pytest.warns(UserWarning, match="no average. A second trial .* time_budget"):
        ranker = best(time_budget=70, **options).fit(table, table["label"])
    balanced = br.Ranker(**options).fit(table, table["label"])
    assert ranker.trials_["weight"].tolist() == [1]
    assert np.array_equal(ranker.predict(table), balanced.predict(table))


def test_a_slow_trial_is_stopped_in_the_middle(data, host):
    ranker = best(backend=host, time_budget=50, n_estimators=100_000)
    with pytest.warns(UserWarning, match="time_budget was too short"):
        ranker.fit(data.X, data.y, data.qid)
    assert ranker._clock() <= 55  # The round that passes the deadline is finished.
    assert ranker.trials_["status"].tolist() == ["out of time"]
    assert ranker.trials_["rounds"].tolist() == [ranker.best_iteration_]


@pytest.mark.parametrize(("seconds_compiling", "latest_end"), [(100, 500), (5000, 5375)])
def test_long_compiling_does_not_use_up_the_budget(
    data, monkeypatch, seconds_compiling, latest_end
):
    ranker = best(time_budget=500)
    readings = itertools.count()
    compiled = []
    ranker._clock = lambda: next(readings) + sum(compiled)
    train = LocalSets.train

    def compile_once_and_train(sets, plan):
        if not compiled:
            with event.trigger_event("numba:compile"):
                compiled.append(seconds_compiling)
        return train(sets, plan)

    monkeypatch.setattr(event, "timer", lambda: sum(compiled))
    monkeypatch.setattr(LocalSets, "train", compile_once_and_train)
    ranker.fit(data.X, data.y, data.qid)
    assert (ranker.trials_["status"] == "finished").sum() > 1
    assert ranker.best_iteration_ >= ROUNDS
    assert ranker._clock() <= latest_end


@pytest.mark.parametrize("n_features", [2, 6])
def test_every_tree_sees_enough_features_for_two_to_act_together(data, n_features):
    trials = best(backend="xgboost").fit(data.X[:, :n_features], data.y, data.qid).trials_
    n_seen = np.floor(trials["colsample_bytree"].min() * n_features)
    assert n_seen == min(n_features, 4)


def test_optuna_searches_beyond_the_list_and_repeats(data, monkeypatch, capsys):
    pytest.importorskip("optuna")
    monkeypatch.setattr(search, "MOST_TRIALS", 12)
    first, second = (best(time_budget=1e6).fit(data.X, data.y, data.qid) for _ in range(2))
    assert len(first.trials_) == 12
    assert first.trials_.equals(second.trials_)
    assert capsys.readouterr().err == ""


def test_without_optuna_the_list_is_all(data, monkeypatch, capsys):
    monkeypatch.setattr(suggestions, "is_available", lambda: False)
    with pytest.warns(UserWarning, match=r"\[search\] extra"):
        ranker = best(time_budget=1e6, verbose=True).fit(data.X, data.y, data.qid)
    assert len(ranker.trials_) == 9
    assert "best ndcg@10" in capsys.readouterr().err


def test_the_users_settings_hold_in_every_trial(data, host, rng):
    constraints = [-1, 1, 0, 0, 0, 0]
    rate = {"eta" if host == "xgboost" else "shrinkage_rate": 0.3}
    ranker = best(
        "listnet", backend=host, num_leaves=5, params=rate, monotone_constraints=constraints
    ).fit(data.X, data.y, data.qid)
    fixed = ranker.trials_[["objective", "num_leaves", "learning_rate"]]
    assert fixed.drop_duplicates().to_numpy().tolist() == [["ListNet()", 5, 0.3]]
    step = np.array(constraints) * rng.random(data.X.shape)
    assert (ranker.predict(data.X + step) >= ranker.predict(data.X) - 1e-6).all()


@pytest.mark.parametrize("most_trees", [1, 45])
def test_the_forest_is_bounded_but_still_an_average(data, monkeypatch, most_trees):
    monkeypatch.setattr(members, "MOST_TREES", most_trees)
    ranker = best().fit(data.X, data.y, data.qid)
    assert ranker.best_iteration_ <= max(most_trees, 3 * ROUNDS)
    assert (ranker.trials_["weight"] > 0).sum() > 1


@pytest.mark.parametrize("n_estimators", [5, 20])
def test_n_estimators_limits_each_member(data, usual_trials, n_estimators):
    trials = best(n_estimators=n_estimators).fit(data.X, data.y, data.qid).trials_
    assert trials["rounds"].max() == n_estimators
    assert (trials["weight"] > 0).sum() > 1


def test_each_trial_is_drawn_to_its_own_usual_round(data, usual_trials, monkeypatch):
    monkeypatch.setattr(defaults, "QUERIES_TO_STOP_ON", 10)
    monkeypatch.setattr(defaults, "PATIENCE", 10)
    monkeypatch.setattr(defaults, "usual_rounds", lambda *arguments: 20)
    monkeypatch.setattr(stopping, "_PULL_TO_USUAL", 1e6)  # The curve counts for nothing.
    shorter = Candidate(length_factor=0.6)
    slower = Candidate(rate_factor=0.5)
    monkeypatch.setattr(search, "FIXED_LIST", (Candidate(), shorter, slower))
    trials = best().fit(data.X, data.y, data.qid).trials_
    assert trials["rounds"].tolist() == [25, 15, 50]  # A refit has a quarter more queries.


@pytest.mark.parametrize("objective", ["lambdarank", br.Auto()], ids=str)
def test_members_of_one_objective_have_one_spread(data, monkeypatch, objective):
    spreads = []

    def recorded(judge, scores, *arguments):
        spreads.extend(map(judge.spread, scores))
        return bagged_weights(judge, scores, *arguments)

    monkeypatch.setattr(members, "bagged_weights", recorded)
    ranker = best(objective).fit(data.X, data.y, data.qid)
    assert "linear" in set(ranker.trials_["model"])
    assert spreads == pytest.approx([spreads[0]] * len(ranker.trials_), rel=1e-5)


def test_latest_queries_that_have_no_labels_yet_are_not_the_judges(data):
    y = np.where(data.qid < 45, data.y, 0)
    ranker = best().fit(data.X, y, data.qid, time=data.qid)
    labelled = data.take(data.qid < 45)
    expected = best().fit(labelled.X, labelled.y, labelled.qid, time=labelled.qid)
    assert set(ranker.trials_["status"]) == {"finished"}
    assert ranker.trials_["ndcg@10"][0] == pytest.approx(expected.trials_["ndcg@10"][0], abs=0.03)


def test_queries_without_an_order_are_refused_before_training_unless_a_loss_judges(data):
    unordered = {"X_val": data.X, "y_val": data.qid % 2, "qid_val": data.qid}
    with pytest.raises(ValueError, match="no validation query has two different labels"):
        best().fit(data.X, data.y, data.qid, **unordered)
    y = np.where(data.qid == 0, data.y, 0)
    with pytest.raises(ValueError, match="needs two queries"):
        best().fit(data.X, y, data.qid, time=data.qid)
    ranker = best("mse").fit(data.X, data.y, data.qid, **unordered)
    assert set(ranker.trials_["status"]) == {"finished"}


def test_a_folds_text_statistics_do_not_know_its_validation_labels(rng, monkeypatch):
    """An id comes twice in its query, with one label. A leak would give the label away."""
    monkeypatch.setattr(folds, "_ENOUGH_QUERIES", 80)  # Five folds
    qid = np.repeat(np.arange(80), 20)
    y = np.repeat(rng.integers(0, 2, 800), 2)
    X = pd.DataFrame({"item": np.repeat(np.arange(800), 2).astype(str), "noise": rng.random(1600)})
    ranker = best("ranknet", text_encoding="statistics", colsample_bytree=1).fit(X, y, qid)
    chance = br.evaluate(y, rng.random(len(y)), qid=qid)["ndcg@10"]
    assert ranker.trials_["ndcg@10"].max() < chance + 0.08


@pytest.mark.parametrize("objective", ["mse", "logistic", "multiclass"])
def test_values_stay_calibrated(data, host, objective):
    y = {"mse": 100 + data.y, "logistic": data.y > 1, "multiclass": data.y}[objective]
    ranker = best(objective, backend=host).fit(data.X, y, data.qid)
    values = (
        ranker.predict_proba(data.X)[:, 1] if objective == "logistic" else ranker.predict(data.X)
    )
    assert values.mean() == pytest.approx(y.mean(), abs=0.05 * y.std())
    assert 0.7 < np.polyfit(values, y.astype(float), 1)[0] < 2
    assert "loss" in ranker.trials_


@pytest.mark.parametrize(
    "kind", ["signed", "position", "pairs", "built-in", "relative", "X_val", "stopping", "weights"]
)
def test_every_kind_of_fit_finishes_every_trial(data, rng, kind):
    unseen = data.take(data.qid >= 50)
    other = data.take((data.qid >= 40) & (data.qid < 50))
    data = data.take(data.qid < 40)
    winners = np.flatnonzero((np.diff(data.qid) == 0) & (np.diff(data.y) < 0))
    pairs = br.Pairs(data.qid[winners], winners, winners + 1)
    options, arguments = {
        "signed": ({}, {"y": data.y - rng.random(len(data.y))}),
        "position": (
            {"propensities": [1, 0.9, 0.8, 0.7, 0.6]},
            {"y": data.y > 1, "position": rng.integers(1, 6, len(data.y))},
        ),
        "pairs": (
            {"objective": "ranknet"},
            {"y": None, "pairs": pairs, "row_id": np.arange(len(data.y))},
        ),
        "built-in": ({"objective": "lightgbm:lambdarank"}, {}),
        "relative": ({"relative_features": True}, {}),
        "X_val": ({}, {"X_val": other.X, "y_val": other.y, "qid_val": other.qid}),
        "stopping": ({"early_stopping_rounds": 3}, {"time": data.qid}),
        "weights": ({"sample": 0.5}, {"sample_weight": data.qid % 3}),
    }[kind]
    ranker = best(**options).fit(**{"X": data.X, "y": data.y, "qid": data.qid, **arguments})
    assert set(ranker.trials_["status"]) == {"finished"}
    assert ranker.needs_qid == (kind == "relative")
    scores = ranker.predict(unseen.X, unseen.qid)
    found = br.evaluate(unseen.y, scores, qid=unseen.qid)["ndcg@10"]
    shuffled = br.evaluate(unseen.y, rng.permutation(scores), qid=unseen.qid)["ndcg@10"]
    assert found > shuffled + 0.1


def test_the_train_command_prints_the_trials(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("rows.csv", index=False)
    command = "train rows.csv --qid query --effort best --validation rows.csv -o model.brk"
    assert main(command.split()) == 0
    assert capsys.readouterr().out.count("finished") == len(br.load("model.brk").trials_)


def test_a_model_that_the_data_does_not_suit_is_passed_over(table):
    ranker = best().fit(table[["kind"]], table["label"], table["query"])
    assert ranker.trials_.set_index("model")["status"]["linear"].startswith("refused: No numeric")


def test_refused_trials_show_their_own_objectives_and_are_warned_of(data, monkeypatch):
    def refuse(*arguments):
        raise ValueError("It does not suit the labels.")

    monkeypatch.setattr("boostrank.estimators.training.best.trials.make_plan", refuse)
    with pytest.warns(UserWarning, match="no average.*does not suit"):
        trials = best().fit(data.X, data.y, data.qid).trials_
    assert trials["objective"][2] == "LambdaRank()"
    assert trials["subsample"][2] == 0.6
    assert trials["rounds"].dtype == "Int64"


@pytest.mark.parametrize("is_timed", [False, True])
def test_folds_keep_groups_whole_and_train_on_the_past(data, is_timed):
    nothing = FitArguments(*[None] * len(FitArguments._fields))
    time = -data.qid if is_timed else None
    given = nothing._replace(X=data.X, y=data.y, qid=data.qid, groups=data.qid // 4, time=time)
    options = best()._options()
    splits = folds.splits_of(LocalData.of(given, nothing, options).rows, options)
    assert np.sum([is_held_out for is_held_out, _ in splits], axis=0).max() == 1
    for is_held_out, is_training in splits:
        held_out = np.flatnonzero(is_held_out)
        training = np.flatnonzero(is_training)
        assert set(held_out // 4).isdisjoint(training // 4)
        assert (held_out.max() < training.min()) == is_timed


def test_weight_goes_to_members_whose_errors_differ(data, rng):
    queries = Queries.build(data.y, qid=data.qid)
    noise = rng.normal(size=(3, len(data.y)))
    scores = [data.y + noise[0], data.y + noise[1], 2 * noise[2]]
    weights = bagged_weights(Judge(br.metric("ndcg@10"), queries), scores, 0, NO_DEADLINE)
    assert weights == pytest.approx([0.5, 0.5, 0], abs=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": "balanced", "time_budget": 5}, 'Set effort="best"'),
        ({"time_budget": 0}, "time_budget, in seconds, must be"),
        ({"backend": "linear"}, "needs LightGBM or XGBoost"),
        ({"callbacks": [print]}, "runs many"),
        ({"validation_fraction": 0}, "needs X_val"),
        ({"backend": "xgboost", "params": {"booster": "dart"}}, "cannot average"),
    ],
)
def test_options_that_do_not_go_with_a_search_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        clone(best()).set_params(**options).fit(data.X, data.y, data.qid)
