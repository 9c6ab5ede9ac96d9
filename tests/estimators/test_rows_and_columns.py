"""Rows and columns that would be paired wrongly, and calls written for other rankers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_selection import RFE, SelectFromModel

import boostrank as br

FEATURES = list("abcdef")
REORDERED = "same index labels in different orders"


def quick(**options):
    return br.Ranker(n_estimators=5, n_jobs=1, **options)


@pytest.mark.parametrize("name", ["y", "qid", "sample_weight", "position", "row_id", "groups"])
@pytest.mark.parametrize("suffix", ["", "_val"])
def test_fit_refuses_a_reordered_series(table, name, suffix):
    given = {"X": table[FEATURES], "y": table["label"], "qid": table["query"]}
    given |= {f"{argument}_val": values for argument, values in given.items()}
    given[name + suffix] = table["label"].sort_values()
    with pytest.raises(ValueError, match=f"X{suffix} and {name}{suffix} have the {REORDERED}"):
        quick().fit(**given)


@pytest.mark.parametrize(
    "index",
    [
        lambda n: np.arange(n),
        lambda n: np.arange(n) // 2,
        lambda n: pd.MultiIndex.from_arrays([np.arange(n) // 9, np.arange(n) % 9]),
    ],
)
def test_every_other_call_refuses_it_too(table, index):
    table = table.set_axis(index(len(table)))
    X, y, qid = table[FEATURES], table["label"], table["query"]
    ranker = quick(relative_features=True).fit(X, y, qid)
    cascade = br.CascadeRanker(quick(), quick()).fit(X, y, qid)
    for call in (
        lambda: ranker.predict(X, qid[::-1]),
        lambda: ranker.rank(X, qid[::-1]),
        lambda: ranker.explain(X, qid[::-1]),
        lambda: ranker.score(X, y[::-1], qid),
        lambda: cascade.predict(X, qid[::-1]),
        lambda: next(br.QueryKFold().split(X, y[::-1], qid=qid)),
        lambda: br.train_test_split(X, y[::-1], qid=qid),
        lambda: br.simulate_clicks(y, X["a"][::-1], qid=qid),
        lambda: br.Pairs(qid, X["a"], X["c"][::-1]),
    ):
        with pytest.raises(ValueError, match=REORDERED):
            call()


def test_reset_and_repeated_indexes_pair_by_position(table):
    rows = table[table["a"] > table["a"].median()]
    X, y, qid = rows[FEATURES], rows["label"], rows["query"]
    expected = quick().fit(X, y.to_numpy(), qid.to_numpy()).predict(X)
    assert np.array_equal(quick().fit(X.reset_index(drop=True), y, qid).predict(X), expected)
    repeated = [part.set_axis(qid) for part in (X, y, qid)]
    assert np.array_equal(quick().fit(*repeated).predict(X), expected)


@pytest.mark.parametrize(
    "container",
    [np.asarray, list, pl.Series, lambda ids: pd.Series(ids, dtype="Float32"), pd.Categorical],
)
def test_float32_ids_are_refused_once_they_can_merge(data, container):
    rounded = container(np.float32(data.qid + 10**9))
    for call in (
        lambda: quick().fit(data.X, data.y, rounded),
        lambda: br.evaluate(data.y, data.y, qid=rounded),
        lambda: br.LambdaRank().gradients(data.y, data.y, qid=rounded),
        lambda: br.group_sizes(rounded),
        lambda: br.train_test_split(data.X, qid=data.qid, groups=rounded),
    ):
        with pytest.raises(ValueError, match="too large for float32"):
            call()
    assert np.array_equal(br.group_sizes(container(np.float32(data.qid + 10**7))), data.group)


def test_large_float_times_are_not_ids(data):
    _, test = br.train_test_split(data.qid, qid=data.qid, time=1.7e18 + 1e9 * data.qid)
    assert set(test) == set(range(64, 80))


def test_arrow_columns_are_found_by_name(table):
    table = table.sample(frac=1, random_state=1)  # from_pandas makes a column of such an index.
    expected = quick(qid_column="query").fit(table, table["label"])
    arrow = pa.Table.from_pandas(table)
    ranker = quick(qid_column="query").fit(arrow, arrow["label"])
    assert ranker.feature_names_ == expected.feature_names_
    coded = table.assign(kind=pd.arrays.ArrowExtensionArray(arrow["kind"].dictionary_encode()))
    assert quick(qid_column="query").fit(coded, table["label"]).categories_ == expected.categories_
    backwards = arrow.select(arrow.column_names[::-1])
    for given in (backwards, backwards.to_batches()[0]):
        assert np.array_equal(ranker.predict(given), expected.predict(table))


@pytest.mark.parametrize("column", [lambda t: t["kind"], lambda t: pd.qcut(t["a"], 3, [1, 2, 3])])
def test_an_encoded_matrix_is_not_encoded_again(table, small, column):
    X = table[FEATURES].assign(kind=column(table))
    ranker = br.Ranker(**small).fit(X, table["label"], table["query"])
    with pytest.raises(ValueError, match="encoded already"):
        ranker.predict(ranker.encode(X))
    with pytest.warns(UserWarning, match="valid feature names"):
        assert np.array_equal(ranker.predict(X.to_numpy()), ranker.predict(X))


def test_a_bare_array_in_another_order_is_refused(table, rng):
    X = table[FEATURES].assign(price=rng.uniform(10, 500, len(table)), day=rng.random(len(table)))
    ranker = quick().fit(X, table["label"], table["query"])
    with pytest.raises(ValueError, match=r"column 6 should be 'price'.*like 'day'"):
        ranker.predict(X[[*FEATURES, "day", "price"]].to_numpy())
    drifted = X.assign(price=X["price"] * 50, day=X["day"] + 100)
    for given in (X, X.head(1), drifted):
        with pytest.warns(UserWarning, match="valid feature names"):
            assert np.array_equal(ranker.predict(given.to_numpy()), ranker.predict(given))


@pytest.mark.parametrize("named", [True, False])
def test_a_selector_picks_the_informative_columns(rng, small, named):
    X = pd.DataFrame(rng.normal(size=(800, 5)), columns=list("abcde"))
    y = np.digitize(X["b"] + X["d"] + 0.3 * rng.normal(size=800), [0, 1, 2])
    X.insert(0, "query", np.arange(800) // 10)
    given = X if named else X.to_numpy()
    ranker = br.Ranker(qid_column="query" if named else 0, **small)
    selector = SelectFromModel(ranker, max_features=2, threshold=-np.inf).fit(given, y)
    assert np.array_equal(selector.transform(given), X[["b", "d"]])
    assert len(selector.estimator_.feature_importances_) == len(selector.estimator_.feature_names_)
    with pytest.raises(ValueError, match=r"RFE.*qid="):
        RFE(ranker, n_features_to_select=2).fit(given, y)
    with_ids = RFE(br.Ranker(**small), n_features_to_select=2).fit(given, y, qid=X["query"])
    assert list(X.columns[with_ids.support_]) == ["b", "d"]


def test_a_nested_option_keeps_the_seed(data):
    named = quick(objective="yetirank", random_state=7)
    expected = named.fit(data.X, data.y, data.qid).objective_
    changed = named.set_params(objective__n_jobs=1).fit(data.X, data.y, data.qid).objective_
    assert changed.random_state == expected.random_state == 7


def test_a_failed_refit_leaves_the_cascade_as_it_was(data):
    cascade = br.CascadeRanker(quick(), quick(), keep=5).fit(data.X, data.y, data.qid)
    before = cascade.predict(data.X, data.qid)
    with pytest.raises(ValueError, match="num_leaves"):
        cascade.set_params(second__num_leaves=1).fit(-data.X, data.y, data.qid)
    assert np.array_equal(cascade.predict(data.X, data.qid), before)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("group", "qid="),
        ("eval_set", "X_val="),
        ("base_margin", "init_model="),
        ("callbacks", r"Ranker\(callbacks="),
        ("sample_weights", "Did you mean sample_weight="),
    ],
)
def test_the_hosts_fit_arguments_are_translated(data, name, advice):
    for ranker in (quick(), br.CascadeRanker(quick(), quick())):
        with pytest.raises(TypeError, match=advice):
            ranker.fit(data.X, data.y, **{name: data.group})


def test_other_habits_from_the_hosts_are_explained(data, table):
    with pytest.raises(TypeError, match=r"params=\{'min_child_samples'"):
        br.Ranker(min_child_samples=5)
    with pytest.raises(TypeError, match="explain"):
        quick().fit(data.X, data.y, data.qid).predict(data.X, pred_contrib=True)
    for name in ("qid", "groups"):
        with pytest.raises(ValueError, match="sizes of queries"):
            quick().fit(data.X, data.y, **{name: data.group})
    with pytest.raises(ValueError, match=r"frame\['label'\]"):
        quick(qid_column="query").fit(table, "label")
