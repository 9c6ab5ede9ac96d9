import signal

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.base import clone

import boostrank as br
from boostrank.hosts.row_subset import gathered
from boostrank.objectives.registry import OBJECTIVES


def fitted(table, **options):
    return br.Ranker(qid_column="query", **options).fit(table, table["label"])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_learns_on_every_backend(objective, small):
    data = br.make_ranking(200, n_features=6, mean_size=20)
    train = data.take(data.qid < 50)
    test = data.take(data.qid >= 50)
    ranker = br.Ranker(objective, **small).fit(train.X, train.y, qid=train.qid)
    constant = br.evaluate(test.y, 0 * test.y, qid=test.qid)["ndcg@10"]
    assert ranker.score(test.X, test.y, qid=test.qid) > constant + 0.1


def test_it_is_the_native_training(data):
    shared = {
        "learning_rate": 0.3,
        "max_bin": 100,
        "reg_lambda": 2,
        "reg_alpha": 0.1,
        "max_depth": 3,
        "min_child_weight": 0.2,
        "colsample_bytree": 1,
    }
    ours = br.Ranker("lambdarank", backend="xgboost", n_estimators=5, **shared).fit(
        data.X, data.y, data.qid
    )
    theirs = xgb.train(
        {**shared, "base_score": 0},
        xgb.DMatrix(data.X, data.y, group=data.group),
        5,
        obj=br.LambdaRank(),
    )
    np.testing.assert_allclose(ours.predict(data.X), theirs.inplace_predict(data.X), atol=1e-6)
    params = {"extra_trees": False, "min_data_in_bin": 3}
    ours = br.Ranker("lightgbm:lambdarank", n_estimators=5, params=params, **shared).fit(
        data.X, data.y, data.qid
    )
    theirs = lgb.LGBMRanker(n_estimators=5, verbose=-1, **shared).fit(
        data.X, data.y, group=data.group
    )
    np.testing.assert_allclose(ours.predict(data.X), theirs.predict(data.X), atol=1e-9)


def test_rows_may_come_in_any_order(data, small):
    order = np.argsort(np.concatenate([np.arange(size) for size in data.group]), kind="stable")
    mixed = data.take(order)
    weight = 1 + data.qid % 3
    expected = br.Ranker(**small).fit(data.X, data.y, data.qid, sample_weight=weight)
    ranker = br.Ranker(**small).fit(
        mixed.X, mixed.y, mixed.qid * 2**32 + 1, sample_weight=weight[order]
    )
    np.testing.assert_allclose(ranker.predict(mixed.X), expected.predict(data.X)[order], atol=1e-12)
    ranks = pd.Series(ranker.predict(mixed.X)).groupby(mixed.qid).rank("first", ascending=False)
    assert np.array_equal(ranker.rank(mixed.X, qid=mixed.qid), ranks)
    assert not np.allclose(
        br.Ranker(**small).fit(data.X, data.y, data.qid).predict(data.X), expected.predict(data.X)
    )


def test_every_container_gives_the_same_model(data, small):
    X = data.X.copy()
    X[::11, 0] = np.nan
    expected = br.Ranker("ranknet", **small).fit(X, data.y, data.qid).predict(X)
    nullable = pd.DataFrame(X).astype("Float32").astype({1: "Int64", 2: object})
    for given in (
        np.asfortranarray(X, float),
        X.tolist(),
        sparse.csr_matrix(X),
        sparse.coo_array(X),
        pd.DataFrame(X),
        nullable,
        pl.DataFrame(X).fill_nan(None),
    ):
        ranker = br.Ranker("ranknet", **small).fit(given, data.y, data.qid)
        for scores in (ranker.predict(given), ranker.predict(X)):
            np.testing.assert_allclose(
                scores, expected, atol=1e-4 if small["backend"] == "linear" else 0
            )


def test_predictions_ignore_column_order_and_the_batchs_categories(table, small):
    table = table.rename(columns={"a": 'a, [b] "c": <é>', "c": 3})
    ranker = fitted(table, **small)
    expected = ranker.predict(table)
    good = (table["kind"] == "good").to_numpy()
    assert ranker.feature_names_ == ['a, [b] "c": <é>', "b", "3", "d", "e", "f", "kind"]
    assert ranker.feature_importances_.sum() == pytest.approx(1)
    assert ranker.feature_importances_[-1] > 0.1
    named = table.rename(columns=str)
    for given in (
        table.iloc[:, ::-1].drop(columns="query"),
        table.astype({"kind": "category"}),
        table.astype({"kind": object}),
        pl.from_pandas(named),
        pl.from_pandas(named).cast({"kind": pl.Categorical}),
    ):
        np.testing.assert_allclose(ranker.predict(given), expected, atol=1e-12)
    np.testing.assert_allclose(
        ranker.predict(table[good].astype({"kind": "category"})), expected[good], atol=1e-12
    )
    assert np.array_equal(
        ranker.predict(table.assign(kind="new")), ranker.predict(table.assign(kind=None))
    )


def test_a_column_is_left_out_only_if_it_is_the_label_or_the_id(table):
    ranker = br.Ranker(n_estimators=2)
    assert "label" not in ranker.fit(table, table["label"], table["query"]).feature_names_
    with pytest.warns(UserWarning, match="valid feature names"):
        unnamed = ranker.predict(table[ranker.feature_names_].to_numpy())
    assert unnamed.tolist() == ranker.predict(table).tolist()
    named_a = (table["a"] > 0) ^ (table["label"] > 1).to_numpy()
    assert named_a.name == "a"
    assert ranker.fit(table, named_a, table["query"]).feature_names_ == [
        *"abcdef",
        "kind",
        "label",
    ]


def test_a_hosts_own_early_stopping_is_honoured(data, host):
    stop = (
        lgb.early_stopping(3)
        if host == "lightgbm"
        else xgb.callback.EarlyStopping(rounds=3, maximize=True)
    )
    ranker = br.Ranker(backend=host, validation_fraction=0.3, callbacks=[stop]).fit(
        data.X, data.y, data.qid
    )
    assert ranker.best_iteration_ == np.argmax(ranker.evals_result_["valid"]["ndcg@10"]) + 1 < 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="d"), r"lacks the columns \['d'\]"),
        (lambda t: t.assign(d="text"), "Column 'd' must hold numbers"),
        (lambda t: t.assign(d=pd.Timestamp(0)), "Column 'd' must hold numbers"),
        (lambda t: t.assign(d=1e300), "Column 'd' holds infinity"),
        (lambda t: t.rename(columns={"d": "e"}), "more than one column named 'e'"),
        (lambda t: np.zeros((2, 3)), "3 features"),
    ],
)
def test_bad_features_are_named(table, change, message):
    with pytest.raises(ValueError, match=message):
        fitted(table, n_estimators=2).predict(change(table))


def test_ids_are_required_and_must_be_whole(data):
    ranker = br.Ranker(n_estimators=2).fit(data.X, data.y, data.qid)
    for call in (
        ranker.fit,
        ranker.score,
        lambda X, _: ranker.rank(X),
        lambda X, _: ranker.explain(X),
    ):
        with pytest.raises(ValueError, match="needs query ids"):
            call(data.X, data.y)
    for ids in (data.qid / 7, np.float32(data.qid + 2**25)):
        with pytest.raises(ValueError, match="fractional, or too large"):
            br.Ranker(qid_column=-1).fit(np.column_stack([data.X, ids]), data.y)
    with pytest.raises(ValueError, match="no column 'query'"):
        br.Ranker(qid_column="query").fit(data.X, data.y)


@pytest.mark.parametrize(
    ("objective", "labels"),
    [
        ("auto", lambda y: y / 3),
        ("ranknet", lambda y: y - 2),
        ("ranknet", lambda y: y * 5000),
        (br.Auto(gain="linear"), lambda y: y * 5000),
    ],
)
def test_unusual_labels_train_and_stop_early(data, host, objective, labels):
    ranker = br.Ranker(
        objective, backend=host, n_estimators=30, early_stopping_rounds=10, validation_fraction=0.3
    )
    assert ranker.fit(data.X, labels(data.y), data.qid).score(data.X, data.y, data.qid) > 0.6


@pytest.mark.parametrize("metric", ["ndcg@10", "mrr", "err@10", "pair_accuracy"])
@pytest.mark.parametrize("objective", ["auto", "multiclass"])
def test_early_stopping_maximises_and_cuts_the_model(data, host, metric, objective):
    train = data.take(data.qid < 50)
    valid = data.take(np.flatnonzero(data.qid >= 50)[::-1])
    ranker = br.Ranker(
        objective, backend=host, learning_rate=0.5, early_stopping_rounds=7, eval_metric=metric
    )
    ranker.fit(train.X, train.y, train.qid, X_val=valid.X, y_val=valid.y, qid_val=valid.qid)
    history = ranker.evals_result_["valid"][metric]
    assert ranker.best_iteration_ == np.argmax(history) + 1 == len(history) - 7
    assert br.scorer(metric)(ranker, valid.X, valid.y, qid=valid.qid) == pytest.approx(max(history))


def test_the_validation_split_keeps_queries_and_groups_whole(data, monkeypatch):
    from boostrank.hosts import lightgbm

    trainings = []
    train = lightgbm.train

    def recorded_train(training):
        trainings.append(training)
        return train(training)

    monkeypatch.setattr(lightgbm, "train", recorded_train)
    groups = data.qid // 10
    X = np.column_stack([groups, data.X])
    br.Ranker(n_estimators=2, validation_fraction=0.25).fit(X, data.y, data.qid, groups=groups)
    br.Ranker(n_estimators=2).fit(data.X, data.y, data.qid)
    split, whole = trainings
    held_out_groups = set(gathered(split.X_val)[:, 0])
    assert len(held_out_groups) == 2
    assert held_out_groups.isdisjoint(gathered(split.X)[:, 0])
    assert split.X.matrix is split.X_val.matrix
    assert np.shares_memory(whole.X, data.X)


def test_the_validation_sets_schema_is_checked(table):
    with pytest.raises(ValueError, match="lacks the columns"):
        br.Ranker(qid_column="query").fit(
            table, table["label"], X_val=table.drop(columns="a"), y_val=table["label"]
        )


@pytest.mark.parametrize(
    "option",
    [
        {"n_estimators": 9},
        {"learning_rate": 0.5},
        {"num_leaves": 3},
        {"max_depth": 1},
        {"min_child_weight": 30},
        {"subsample": 0.5},
        {"colsample_bytree": 1},
        {"reg_alpha": 3},
        {"reg_lambda": 50},
        {"max_bin": 4},
        {"random_state": 1},
        {"params": {"gamma": 3}},
    ],
    ids=str,
)
def test_every_setting_takes_effect(data, host, option):
    if "params" in option and host == "lightgbm":
        option = {"params": {"min_split_gain": 3}}
    plain = br.Ranker(backend=host, n_estimators=8)

    def scores(ranker):
        return ranker.fit(data.X, data.y, data.qid).predict(data.X)

    plain_scores = scores(plain)
    assert np.array_equal(plain_scores, scores(clone(plain)))
    assert not np.allclose(plain_scores, scores(clone(plain).set_params(**option)))


def test_a_seed_repeats_at_any_thread_count(host):
    data = br.make_ranking(2100, n_features=6, mean_size=15)

    def scores(n_jobs):
        ranker = br.Ranker(backend=host, n_estimators=15, subsample=0.7, n_jobs=n_jobs)
        return ranker.fit(data.X, data.y, data.qid).predict(data.X)

    assert np.array_equal(scores(n_jobs=1), scores(n_jobs=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"num_leafs": 3}}, "Did you mean"),
        ({"backend": "xgboost", "params": {"max_dept": 3}}, "does not use"),
        ({"backend": "xgboost", "params": {"lambdarank_pair_method": "mean"}}, "does not use"),
        ({"params": {"lambdarank_truncation_level": 3}}, "no effect with a boostrank objective"),
        ({"params": {"drop_rate": 0.5}}, "without dart"),
        ({"params": {"num_round": 5}}, "n_estimators"),
        ({"params": {"eta": 0.5}, "learning_rate": 0.1}, "repeats learning_rate"),
        ({"params": {"boosting": "dart"}, "early_stopping_rounds": 5}, "dart cannot be cut"),
        ({"C": 1}, "no effect"),
        ({"backend": "linear", "num_leaves": 3}, "no effect"),
        ({"propensities": [1, 0.5]}, "position="),
        ({"objective": "lightgbm:lambdarank", "backend": "xgboost"}, "runs only there"),
        ({"objective": "rank:ndcg"}, "names its host"),
        ({"subsample": 2}, "at most 1"),
        ({"early_stopping_rounds": 5, "validation_fraction": 0}, "needs X_val"),
    ],
    ids=str,
)
def test_options_that_would_do_nothing_raise(data, options, message):
    with pytest.raises(ValueError, match=message):
        br.Ranker(**options).fit(data.X, data.y, data.qid)


def test_monotone_constraints_go_by_name(table, host):
    ranker = fitted(table, backend=host, n_estimators=30, monotone_constraints={"a": -1, "b": 1})
    assert (ranker.predict(table.assign(a=table["a"] + 1)) <= ranker.predict(table)).all()


def test_a_model_with_no_split_warns(data, host):
    with pytest.warns(UserWarning, match="min_child_weight"):
        br.Ranker(backend=host, n_estimators=3, min_child_weight=1e9).fit(data.X, data.y, data.qid)


def test_callbacks_and_the_progress_bar(data, host, capsys):
    seen = []

    class Watcher(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, log):
            seen.append(log["valid"]["ndcg@10"][-1])

    def watch(env):
        seen.append(env.evaluation_result_list[0][2])

    ranker = br.Ranker(
        backend=host,
        n_estimators=4,
        validation_fraction=0.2,
        callbacks=[watch if host == "lightgbm" else Watcher()],
        verbose=True,
    ).fit(data.X, data.y, data.qid)
    assert seen == pytest.approx(ranker.evals_result_["valid"]["ndcg@10"], abs=1e-6)
    assert "4/4" in capsys.readouterr().err


def test_an_interrupt_stops_within_a_round_and_keeps_the_old_model(data, request):
    # A background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    rounds = []

    def interrupt(env):
        rounds.append(env.iteration)
        signal.raise_signal(signal.SIGINT)

    ranker = br.Ranker(n_estimators=5).fit(data.X, data.y, data.qid)
    before = ranker.predict(data.X)
    with pytest.raises(KeyboardInterrupt):
        ranker.set_params(callbacks=[interrupt]).fit(data.X[:, :2], data.y, data.qid)
    assert rounds == [0]
    assert np.array_equal(ranker.predict(data.X), before)


def test_init_model_continues_training(table, host, tmp_path):
    options = {
        "backend": host,
        "objective": "ranknet",
        "colsample_bytree": 1,
        "params": {"extra_trees": False} if host == "lightgbm" else None,
    }
    first = fitted(table, n_estimators=4, **options)
    first.save(tmp_path / "first.brk")
    for earlier in (first, tmp_path / "first.brk"):
        second = br.Ranker(n_estimators=3, qid_column="query", **options).fit(
            table.iloc[:, ::-1], table["label"], init_model=earlier
        )
        assert (first.best_iteration_, second.best_iteration_) == (4, 7)
        np.testing.assert_allclose(
            second.predict(table),
            fitted(table, n_estimators=7, **options).predict(table),
            atol=1e-5,
        )
    second.fit(table.assign(kind=table["kind"].replace("x", "a")), table["label"], init_model=first)
    assert second.categories_ == {"kind": ["good", "x", "y", "a"]}


def test_probabilities(data, small):
    ranker = br.Ranker("multiclass", **small).fit(data.X, data.y, data.qid)
    np.testing.assert_allclose(ranker.predict_proba(data.X) @ np.arange(5), ranker.predict(data.X))
    ranker = br.Ranker("logistic", **small).fit(data.X, data.y, data.qid)
    np.testing.assert_allclose(
        ranker.predict_proba(data.X)[:, 1], 1 / (1 + np.exp(-ranker.predict(data.X)))
    )
    assert not hasattr(br.Ranker(), "predict_proba")


@pytest.mark.parametrize("relative", [False, True])
def test_explanations_add_up_within_each_query(table, small, relative):
    ranker = fitted(table, relative_features=relative, **small)
    scores = pd.Series(ranker.predict(table))
    contributions = ranker.explain(table)
    assert contributions.shape == (len(table), 7)
    np.testing.assert_allclose(
        contributions.sum(axis=1),
        scores - scores.groupby(table["query"]).transform("mean"),
        atol=1e-5,
    )
    np.testing.assert_allclose(
        pd.DataFrame(contributions).groupby(table["query"]).mean(), 0, atol=1e-9
    )


def test_relative_features_are_percentiles_within_the_query(table):
    X = table.drop(columns=["query", "label"])
    ranker = br.Ranker(n_estimators=5, relative_features=True).fit(
        X, table["label"], table["query"]
    )
    by_query = X[list("abcdef")].groupby(table["query"])
    np.testing.assert_allclose(
        ranker.encode(X, table["query"])[:, 7:],
        (by_query.rank() - 0.5) / by_query.transform("count"),
        atol=1e-7,
    )
    one = table["query"] == "003"
    assert np.array_equal(
        ranker.predict(X[one], table["query"][one]), ranker.predict(X, table["query"])[one]
    )
    with pytest.raises(ValueError, match="qid_column"):
        ranker.predict(X)


def test_the_cascade_reorders_only_what_the_first_keeps(table, tmp_path):
    first = br.Ranker(backend="linear", qid_column="query")
    second = br.Ranker(n_estimators=10, qid_column="query")
    cascade = br.CascadeRanker(first, second, keep=5).fit(table, table["label"])
    ranks = cascade.rank(table)
    early = clone(first).fit(table, table["label"]).rank(table)
    kept = table[early <= 5]
    assert np.array_equal(ranks[early > 5], early[early > 5])
    assert not np.array_equal(ranks, early)
    scores = pd.Series(clone(second).fit(kept, kept["label"]).predict(kept), kept.index)
    assert (
        scores.iloc[np.argsort(ranks[early <= 5])]
        .groupby(kept["query"])
        .is_monotonic_decreasing.all()
    )
    cascade.save(tmp_path / "cascade.brk")
    assert br.load(tmp_path / "cascade.brk").score(table, table["label"]) == cascade.score(
        table, table["label"]
    )
