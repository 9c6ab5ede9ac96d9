"""On a real cluster of two worker processes on 127.0.0.1."""

import os
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import boostrank as br
from boostrank.estimators.training import defaults


@pytest.fixture
def host(host):
    if host == "xgboost":
        pytest.importorskip("xgboost", minversion="3.0")  # Older ones do not work with this Dask.
    return host


def start_cluster():
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


@pytest.fixture(scope="module")
def cluster():
    with start_cluster() as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def test_shuffled_partitions_train_one_model(client, table, host, tmp_path):
    table.loc[0, "kind"] = "rare"
    frame = dd.from_pandas(table, npartitions=5)
    frame = dd.concat([frame, frame[frame["label"] < 0]])  # Some partitions are empty.
    options = {"backend": host, "n_estimators": 30, "qid_column": "query"}
    ranker = br.DaskRanker(**options).fit(frame, "label")
    assert ranker.categories_ == {"kind": ["good", "rare", "x", "y"]}
    assert ranker.feature_names_ == [
        *"abcdef",
        "kind",
    ]
    lazy = ranker.predict(frame)
    ranker.save(tmp_path / "model.brk")
    loaded = br.load(tmp_path / "model.brk")
    assert type(loaded) is br.Ranker
    assert np.array_equal(lazy.compute(), loaded.predict(table))
    assert ranker.score(frame, "label") == pytest.approx(loaded.score(table, table["label"]))
    alone = br.Ranker(**options).fit(table, table["label"])
    assert np.corrcoef(alone.predict(table), loaded.predict(table))[0, 1] > 0.9
    with pytest.raises(TypeError, match="gather"):
        ranker.rank(frame)


def test_ids_span_columns(client, table):
    numbers = table.pop("query").astype(int)
    table = table.assign(user=(numbers // 4).astype(str), week=numbers % 4)
    frame = dd.from_pandas(table, npartitions=3)
    names = ["user", "week"]
    options = {"n_estimators": 3, "validation_fraction": 0.3}
    by_column = br.DaskRanker(qid_column=names, **options).fit(frame, "label")
    by_frame = br.DaskRanker(**options).fit(frame, "label", frame[names], groups=["user"])
    for ranker in (by_column, by_frame):
        assert ranker.feature_names_ == [*"abcdef", "kind"]
        expected = ranker.score(table, table["label"], numbers)
        assert ranker.score(frame, "label", names) == pytest.approx(expected)
    with pytest.raises(ValueError, match="Column 'week' of qid is null"):
        by_column.fit(frame.assign(week=frame["week"].mask(frame["a"] > 1)), "label")


@pytest.mark.filterwarnings("ignore:The fit leaves out")
def test_returning_groups_validate_only_after_training_ends(client, table):
    numbers = table["query"].astype(int)
    table = table.assign(shop=numbers // 40, user=numbers // 4 % 10, day=numbers * 37 % 80)
    ranker = br.DaskRanker(n_estimators=4, early_stopping_rounds=4, validation_fraction=0.25)
    frame = dd.from_pandas(table, npartitions=3)
    ranker.fit(frame, "label", "query", groups=["shop", "user"], time="day")
    users = numbers // 4
    is_held_out = users.isin(table["day"].groupby(users).max().nlargest(5).index)
    late = table[is_held_out & (table["day"] > np.unique(table["day"][~is_held_out])[45])]
    best_score = max(ranker.evals_result_["valid"]["ndcg@10"])
    assert ranker.score(late, late["label"], late["query"]) == pytest.approx(best_score)


def test_text_of_many_values_is_dropped_unless_it_is_asked_for(client, table, host):
    table["item"] = [f"item{row % 100}" for row in range(len(table))]
    frame = dd.from_pandas(table, npartitions=3)
    ranker = br.DaskRanker(backend=host, n_estimators=5, qid_column="query").fit(frame, "label")
    assert ranker.text_encodings_ == {"kind": "categories", "item": "drop"}
    assert np.array_equal(ranker.predict(table), ranker.predict(table.assign(item="item0")))
    ranker.set_params(text_encoding="categories").fit(frame, "label")
    assert len(ranker.categories_["item"]) == 100
    with pytest.raises(ValueError, match="statistics"):
        ranker.set_params(text_encoding="statistics").fit(frame, "label")


@pytest.mark.parametrize("objective", ["ranknet", "multiclass"])
def test_early_stopping_sees_every_workers_queries(client, table, host, objective):
    train, valid = br.train_test_split(table, qid=table["query"], test_size=0.4)
    ranker = br.DaskRanker(
        objective,
        backend=host,
        n_estimators=40,
        learning_rate=0.7,
        early_stopping_rounds=4,
        eval_metric="ndcg@10",
        qid_column="query",
    )
    ranker.fit(dd.from_pandas(train, 3), "label", X_val=dd.from_pandas(valid, 3))
    history = ranker.evals_result_["valid"]["ndcg@10"]
    assert ranker.best_iteration_ == np.argmax(history) + 1 < 40
    assert ranker.score(valid, valid["label"]) == pytest.approx(max(history))


def test_the_latest_queries_choose_the_rounds_of_a_refit(client, table, monkeypatch):
    monkeypatch.setattr(defaults, "QUERIES_TO_STOP_ON", 10)
    table["when"] = pd.to_datetime(table["query"].astype(int) * 37 % 80, unit="D")
    frame = dd.from_pandas(table, 3)
    options = {"n_estimators": 6, "qid_column": "query", "time_column": "when"}
    ranker = br.DaskRanker("mse", **options, validation_fraction=0.25, eval_metric="ndcg@10")
    late = table[table["when"] >= pd.to_datetime(60, unit="D")]
    refitted_score = ranker.fit(frame, "label").score(late, late["label"])
    assert ranker.feature_names_ == [*"abcdef", "kind"]
    ranker.set_params(early_stopping_rounds=6).fit(frame, "label")
    held_out_score = max(ranker.evals_result_["valid"]["ndcg@10"])
    assert ranker.score(late, late["label"]) == pytest.approx(held_out_score)
    assert refitted_score > held_out_score  # It has seen those queries.


def test_weights_and_a_validation_fraction(client, table):
    frame = dd.from_pandas(table.assign(weight=2.0, user=table["query"].str[:2]), 3)
    ranker = br.DaskRanker(n_estimators=5, validation_fraction=0.4).fit(
        frame, frame["label"], "query", sample_weight="weight", groups="user"
    )
    assert len(ranker.evals_result_["valid"]["ndcg@10"]) == 5
    assert ranker.feature_names_ == [
        *"abcdef",
        "kind",
    ]


def test_a_fast_fit_keeps_every_row_and_refuses_to_sample(client, table, host):
    frame = dd.from_pandas(table, 2)
    ranker = br.DaskRanker(backend=host, effort="fast", qid_column="query", n_estimators=10)
    settings = ranker.fit(frame, "label").settings_
    assert settings.items() >= {"kept_share": 1, "sample": 1}.items()
    local = br.Ranker(**ranker.get_params()).fit(table.drop(columns="label"), table["label"])
    assert ranker.score(frame, "label") > local.score(table, table["label"]) - 0.03
    with pytest.raises(ValueError, match="does not support sample"):
        ranker.set_params(sample=0.2).fit(frame, "label")


def test_what_would_differ_by_worker_or_hang_is_refused(client, table):
    frame = dd.from_pandas(table, 2)
    ranker = br.DaskRanker(qid_column="query")
    with pytest.raises(ValueError, match="does not support position"):
        ranker.fit(frame, "label", position="a")
    with pytest.raises(TypeError, match="qid="):
        ranker.fit(frame, "label", group=[len(table)])
    table.loc[0, "label"] = -1
    ranker.set_params(objective=br.Auto(gain="exp"), eval_metric="pair_accuracy")
    with pytest.raises(ValueError, match="labels of 0 or more"):
        ranker.fit(dd.from_pandas(table, 2), "label")


def test_columns_are_left_out_as_on_one_machine(client, table):
    rows = table.assign(copy=table["label"], name=table["query"], near=table["label"])
    rows.loc[rows["query"] >= "060", "near"] = 0
    frame = dd.from_pandas(rows, 4)
    # One is named after a column that it does not equal, and the other the reverse.
    labels = frame["label"].rename("a")
    ranker = br.DaskRanker(n_estimators=2).fit(frame, labels, frame["query"].rename("other"))
    alone = br.Ranker(n_estimators=2).fit(rows, rows["label"].to_numpy(), rows["query"])
    assert ranker.feature_names_ == alone.feature_names_ == [*"abcdef", "kind", "near"]


@pytest.mark.parametrize("leak", [lambda y: -y, lambda y: "grade " + y.astype(str)])
def test_a_perfect_feature_is_refused_unless_allowed(client, table, leak):
    frame = dd.from_pandas(table.assign(outcome=leak(table["label"])), 4)
    ranker = br.DaskRanker(n_estimators=2, qid_column="query")
    with pytest.raises(ValueError, match="'outcome' orders the labels"):
        ranker.fit(frame, "label")
    ranker.set_params(allow_perfect_features=["outcome"]).fit(frame, "label")
    assert "outcome" in ranker.feature_names_


def test_cleaned_labels_and_column_numbers_are_treated_as_on_one_machine(client, table):
    raw = table["label"].mask(table["query"] == "041", 0)
    with pytest.raises(ValueError, match="'raw' equals the labels"):
        br.DaskRanker(qid_column="query").fit(dd.from_pandas(table.assign(raw=raw), 4), "label")
    rows = table.assign(user=table["query"])[["query", "user", *"abcdef", "label"]]
    frame = dd.from_pandas(rows, 4)
    shares = {"feature_contri": [0, 1, 1, 0, 0, 0, 0]}
    ranker = br.DaskRanker(n_estimators=2, qid_column="query", params=shares)
    assert np.flatnonzero(ranker.fit(frame, "label").feature_importances_).tolist() == [0, 1]
    ranker.set_params(allow_perfect_features=["user", "query"]).fit(frame, "label")
    assert ranker.feature_names_ == ["user", *"abcdef"]


def test_interaction_constraints_run_on_xgboost_and_are_refused_on_lightgbm(client, table, host):
    frame = dd.from_pandas(table, 4)
    groups = {"interaction_constraints": [[0], [1, 2, 3, 4, 5, 6]]}
    ranker = br.DaskRanker(backend=host, n_estimators=2, qid_column="query", params=groups)
    if host == "lightgbm":
        with pytest.raises(ValueError, match="on a cluster with interaction_constraints"):
            ranker.fit(frame, "label")
        return
    trees = ranker.fit(frame, "label").booster_.trees_to_dataframe().query("Feature != 'Leaf'")
    for _, features in trees.groupby("Tree")["Feature"]:
        assert set(features) == {"f0"} or "f0" not in set(features)


def test_timestamps_and_stray_text_are_treated_as_on_one_machine(client, table):
    rows = table.assign(time=1_700_000_000 + np.arange(len(table)) % 50)
    options = {"n_estimators": 2, "qid_column": "query"}
    ranker = br.DaskRanker(**options).fit(dd.from_pandas(rows, 4), "label")
    alone = br.Ranker(**options).fit(rows, rows["label"])
    np.testing.assert_array_equal(ranker.encode(rows), alone.encode(rows))
    assert len(set(ranker.encode(rows)[:, -1])) == 50
    rows["a"] = rows["a"].astype(str).mask(rows.index == 5, "?")
    with pytest.raises(ValueError, match="'a' holds numbers"):
        ranker.fit(dd.from_pandas(rows, 4), "label")


def test_small_weights_learn_and_zero_weights_drop_queries(client, table):
    is_dropped = table["query"] < "010"
    rows = table.assign(weight=np.where(is_dropped, 0, 1e-6))
    rows.loc[is_dropped, "kind"] = "dropped"
    options = {"n_estimators": 20, "qid_column": "query"}
    ranker = br.DaskRanker(**options).fit(dd.from_pandas(rows, 4), "label", sample_weight="weight")
    kept = table[~is_dropped]
    alone = br.Ranker(**options).fit(kept, kept["label"])
    assert ranker.categories_ == alone.categories_
    assert ranker.predict(kept).std() == pytest.approx(alone.predict(kept).std(), rel=0.2)


def test_prices_are_fitted_and_scored_with_a_linear_gain(client, table):
    rows = table.assign(label=table["label"] * 250.5)
    frame = dd.from_pandas(rows, 3)
    ranker = br.DaskRanker(n_estimators=5, qid_column="query").fit(frame, "label")
    expected = br.evaluate(rows["label"], ranker.predict(rows), qid=rows["query"], gain="linear")
    assert ranker.score(frame, "label") == pytest.approx(expected["ndcg@10"])


def test_a_model_of_values_starts_from_their_level_and_stops_by_its_loss(client, table, host):
    train, valid = br.train_test_split(table.assign(label=table["label"] + 100), qid=table["query"])
    ranker = br.DaskRanker(
        "mse", backend=host, n_estimators=30, early_stopping_rounds=3, qid_column="query"
    )
    ranker.fit(dd.from_pandas(train, 3), "label", X_val=dd.from_pandas(valid, 2))
    errors = ranker.predict(valid) - valid["label"]
    assert np.mean(errors**2) < 0.8 * valid["label"].var()


def test_movie_search_matches_one_machine(client, movies, host):
    rows = movies.drop(columns=["query", "doc_id"]).sample(
        frac=1, random_state=0, ignore_index=True
    )
    train, test = (
        part.drop(columns="fold") for part in (rows[rows["fold"] > 0], rows[rows["fold"] == 0])
    )
    options = {"backend": host, "n_estimators": 80, "qid_column": "query_id"}
    spread = (
        br.DaskRanker(**options).fit(dd.from_pandas(train, 6), "grade").score(test, test["grade"])
    )
    alone = br.Ranker(**options).fit(train, train["grade"]).score(test, test["grade"])
    print(f"{host}: {100 * spread:.2f} on Dask, {100 * alone:.2f} on one machine")
    assert spread == pytest.approx(alone, abs=0.003)


def test_a_lost_worker_gives_an_error_and_no_model(table, host, tmp_path):
    marker = str(tmp_path / "a worker has died")

    class Fatal(br.MSE):
        def _respond(self, call, sampler):
            if np.ptp(call.scores) > 0:
                try:
                    os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
                    os._exit(1)
                except FileExistsError:
                    pass
            return super()._respond(call, sampler)

    ranker = br.DaskRanker(Fatal(), backend=host, qid_column="query")
    errors = []

    def fit():
        with pytest.raises(RuntimeError) as caught:
            ranker.fit(dd.from_pandas(table, 4), "label")
        errors.append(str(caught.value))

    with start_cluster() as cluster, Client(cluster):
        thread = threading.Thread(target=fit, daemon=True)
        thread.start()
        thread.join(120)
        assert len(errors) == 1
        assert "was lost in training" in errors[0]
        assert not hasattr(ranker, "model_")


def test_places_are_refused_and_their_grades_give_chances(client, rng):
    races = pd.DataFrame({"form": rng.normal(size=2400), "race": np.arange(2400) // 6})
    races["y"] = (
        (rng.gumbel(size=2400) + races["form"]).groupby(races["race"]).rank(ascending=False)
    )
    ranker = br.DaskRanker(n_estimators=10, validation_fraction=0.4, qid_column="race")
    with pytest.raises(ValueError, match="400 of 400 queries"):
        ranker.fit(dd.from_pandas(races, npartitions=3), "y")
    races["y"] = br.grades_from_places(races["y"], qid=races["race"])
    ranker.fit(dd.from_pandas(races, npartitions=3), "y")
    options = {"qid": races["race"], "metrics": "winner_log_loss"}
    (ours,) = br.evaluate(races["y"], ranker.win_probability(races), **options).values()
    (true,) = br.evaluate(races["y"], races["form"], **options).values()
    assert ours == pytest.approx(true, abs=0.05)
