"""Ids that span columns give what one id gives, wherever ids go. The data is synthetic."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boostrank as br

IDS = ["user", "week"]
FEATURES = [*"abcdef", "kind"]
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "array": lambda frame: frame.to_numpy(),
    "MultiIndex": pd.MultiIndex.from_frame,
    "tuples": lambda frame: list(frame.itertuples(index=False, name=None)),
}


@pytest.fixture
def query(table):
    return table["query"].astype(int).to_numpy()


@pytest.fixture
def X(table, query):
    X = table[FEATURES].assign(user=[f"u{number}" for number in query // 4], week=query % 4)
    return X.set_axis(np.arange(len(X))[::-1])


@pytest.fixture
def y(table):
    return table["label"].to_numpy()


def quick(**options):
    return br.Ranker("ranknet", n_estimators=4, n_jobs=1, **options)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_ranker_takes_ids_and_groups_in_any_container(X, y, query, container):
    options = {"relative_features": True, "validation_fraction": 0.3}
    ids = CONTAINERS[container](X[IDS])
    users = CONTAINERS[container](X[["user"]].assign(shop=1))
    expected = quick(**options).fit(X[FEATURES], y, query, groups=query // 4)
    ranker = quick(**options).fit(X, y, ids, groups=users)
    assert ranker.feature_names_ == FEATURES
    assert ranker.evals_result_ == expected.evals_result_
    assert np.array_equal(ranker.predict(X, ids), expected.predict(X, query))
    assert np.array_equal(ranker.rank(X, ids), expected.rank(X, query))
    assert ranker.score(X, y, ids) == expected.score(X, y, query)
    with pytest.raises(ValueError, match="groups and groups_val overlap"):
        quick().fit(X, y, ids, groups=users, X_val=X, y_val=y, qid_val=ids, groups_val=users)


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("records")],
)
def test_qid_column_lists_the_columns(X, y, query, container, tmp_path):
    expected = quick().fit(X[FEATURES], y, query)
    ranker = quick(qid_column=IDS).fit(container(X), y)
    ranker.save(tmp_path / "model.brk")
    for model in (ranker, br.load(tmp_path / "model.brk"), pickle.loads(pickle.dumps(ranker))):
        assert (model.qid_column, model.feature_names_) == (IDS, FEATURES)
        assert np.array_equal(model.rank(container(X)), expected.rank(X, query))
    assert ranker.score(container(X), y) == expected.score(X, y, query)


def test_an_array_numbers_its_id_columns(data, tmp_path):
    X = np.column_stack([data.qid // 4, data.X, data.qid % 4])
    expected = quick().fit(data.X, data.y, data.qid)
    ranker = quick(qid_column=(0, -1)).fit(X, data.y)
    assert np.array_equal(ranker.rank(X), expected.rank(data.X, data.qid))
    assert quick().fit(X, data.y, X[:, [0, -1]]).feature_names_ == ranker.feature_names_
    ranker.export(tmp_path / "model.txt")
    assert "max_feature_idx=5\n" in (tmp_path / "model.txt").read_text()


def test_id_columns_are_no_features_in_a_toy_example_either(X, y):
    assert (
        quick(backend="linear")
        .set_params(n_estimators=None)
        .fit(X[:12], np.arange(12) % 3, X[IDS][:12])
        .feature_names_
        == FEATURES
    )


@pytest.mark.parametrize(
    ("qid_column", "message"),
    [
        (["user", "weak"], "no column 'weak'"),
        (["user", "user"], "names a column twice"),
        (["user", "a"], "column 'a' are fractional"),
        ([], "or a list of them"),
        (np.arange(5), "Pass the ids themselves as qid="),
    ],
)
def test_a_wrong_list_of_columns_is_refused(X, y, qid_column, message):
    with pytest.raises(ValueError, match=message):
        quick(qid_column=qid_column).fit(X, y)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_list_of_columns_is_no_list_of_ids(X, y, container):
    frame = container(X)
    for qid in (IDS, [frame["user"].to_numpy(), frame["week"].to_numpy()]):
        with pytest.raises(ValueError, match=r"as in frame\[\['user', 'week'\]\]"):
            quick().fit(frame, y, qid)
    assert len(br.train_test_split(container(X[:2]), qid=IDS)) == 2


def test_a_null_is_refused_by_its_column(X, y):
    X.iloc[5, X.columns.get_loc("user")] = None
    with pytest.raises(ValueError, match="Column 'user' of qid is null in row 5"):
        quick(qid_column=IDS).fit(X, y)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_cascade_takes_them(X, y, query, container):
    ids = CONTAINERS[container](X[IDS])
    expected = br.CascadeRanker(quick(), quick(), keep=8).fit(X[FEATURES], y, query)
    cascade = br.CascadeRanker(quick(), quick(), keep=8).fit(X, y, ids)
    assert np.array_equal(cascade.predict(X, ids), expected.predict(X, query))


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_search_routes_them(X, y, query, container):
    def scores(X, qid):
        return cross_val_score(quick(), X, y, cv=br.QueryKFold(2), params={"qid": qid})

    with sklearn.config_context(enable_metadata_routing=True):
        assert np.array_equal(scores(X, CONTAINERS[container](X[IDS])), scores(X[FEATURES], query))


def test_a_search_reads_them_from_columns(X, y, query):
    def search(X, qid_column, cv=None):
        columns = make_column_transformer(
            (StandardScaler(), ["a"]), remainder="passthrough", verbose_feature_names_out=False
        )
        model = make_pipeline(columns.set_output(transform="pandas"), quick(qid_column=qid_column))
        cv = cv or br.QueryKFold(2, qid_column=qid_column)
        scorer = br.scorer("map", qid_column=qid_column)
        search = GridSearchCV(model, {"ranker__num_leaves": [2, 4]}, cv=cv, scoring=scorer)
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    assert search(X, IDS) == search(X[FEATURES].assign(query=query), "query")
    with pytest.raises(ValueError, match=r"cuts queries apart: query \('u\d+', \d\)"):
        search(X, IDS, cv=3)


@pytest.mark.parametrize("container", CONTAINERS)
def test_functions_take_them(X, y, query, container):
    ids = CONTAINERS[container](X[IDS])
    scores = X["a"].to_numpy()
    result = br.evaluate(y, scores, qid=ids, groups=ids)
    expected = br.evaluate(y, scores, qid=query)
    assert result.table.equals(br.evaluate(y, scores, qid=query, groups=query).table)
    assert list(result.per_query.index) == [(f"u{q // 4}", q % 4) for q in expected.per_query.index]
    systems = {"a": scores, "c": X["c"].to_numpy()}
    assert br.compare(systems, y, qid=ids).table.equals(br.compare(systems, y, qid=query).table)
    assert br.train_test_split(list(y), qid=ids) == br.train_test_split(list(y), qid=query)
    gradients = br.RankNet().gradients
    for _ in range(2):  # The second call finds the queries of the first.
        assert np.array_equal(gradients(y, scores, qid=ids), gradients(y, scores, qid=query))
    log = br.simulate_clicks(y, scores, qid=ids, sessions=1)
    assert log["qid"].tolist() == [(f"u{q // 4}", q % 4) for q in query[log["row"]]]


@pytest.mark.parametrize("container", CONTAINERS)
def test_pairs_name_queries_and_rows_by_them(container):
    def ids(*rows):
        return CONTAINERS[container](pd.DataFrame(rows, columns=["text", "number"]))

    qid = ids(("u", 1), ("u", 1), ("u", 2), ("u", 2))
    row_id = ids(("a", 1), ("a", 2), ("a", 1), ("a", 2))
    pairs = br.Pairs(ids(("u", 2), ("u", 1)), ids(("a", 1), ("a", 2)), ids(("a", 2), ("a", 1)))
    options = {"qid": qid, "row_id": row_id, "metrics": "pair_accuracy"}
    result = br.evaluate(None, [1, 0, 1, 0], pairs=pairs, **options)
    assert result.per_query["pair_accuracy"].to_dict() == {("u", 1): 0, ("u", 2): 1}
    unknown = br.Pairs(ids(("u", 1)), ids(("a", 1)), ids(("b", 1)))
    with pytest.raises(ValueError, match=r"in query \('u', 1\)\) names row \('b', 1\)"):
        br.evaluate(None, [1, 0, 1, 0], pairs=unknown, **options)
