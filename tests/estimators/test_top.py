"""`top`, against a stable sort in pandas. The data is synthetic."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError

import boostrank as br
from boostrank.core.runtime.threads import Threads
from boostrank.estimators.top_table import top_table

COLUMNS = ["qid", "row_id", "rank", "score"]


def sorted_top(scores, k, qid, row_id):
    rows = pd.DataFrame({"qid": qid, "row_id": row_id, "score": scores})
    rows["query"] = pd.factorize(rows["qid"])[0]
    rows = rows.sort_values("score", ascending=False, kind="stable")
    rows["rank"] = rows.groupby("query").cumcount() + 1
    return rows[rows["rank"] <= k].sort_values(["query", "rank"], ignore_index=True)[COLUMNS]


@pytest.fixture(scope="module")
def ranker(data):
    return br.Ranker("ranknet", n_estimators=2, num_leaves=3).fit(data.X, data.y, data.qid)


def test_any_sizes_ties_and_order(rng):
    for _ in range(60):
        sizes = rng.choice([1, 2, 16, 17, 255, 256, 257, 3000, 9000], rng.integers(1, 12))
        qid = np.repeat(rng.permutation(len(sizes)), sizes)
        if rng.random() < 0.5:
            rng.shuffle(qid)
        scores = rng.integers(rng.choice([1, 5, 10**6]), size=len(qid)) * rng.choice([-1e300, 0.1])
        if rng.random() < 0.3:
            scores.sort()  # Every row beats those before it.
        k = int(rng.choice([1, 12, 128, 129, 1100, 2**62]))
        expected = sorted_top(scores, k, qid, np.arange(len(qid)))
        pd.testing.assert_frame_equal(top_table(scores, k, qid, None, Threads(2)), expected)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("is_cascade", [False, True])
def test_top_agrees_with_rank_and_predict(table, container, is_cascade):
    y = table.pop("label")
    model = br.Ranker("ranknet", n_estimators=2, qid_column="query", relative_features=True)
    if is_cascade:
        model = br.CascadeRanker(model, model, keep=3)
    model.fit(table, y)
    items = table[["query"]].assign(item=[f"item{row}" for row in table.index])
    top = model.top(container(table), 5, row_id=container(items)["item"])
    expected = sorted_top(model.predict(table), 5, table["query"], items["item"])
    pd.testing.assert_frame_equal(top, expected)
    numbered = model.top(table, 5)
    assert np.array_equal(model.rank(table)[numbered["row_id"]], numbered["rank"])


def test_ids_that_span_columns_are_tuples(ranker, data):
    ids = pl.DataFrame({"user": [f"u{q // 4}" for q in data.qid], "week": data.qid % 4})
    items = np.column_stack(np.divmod(np.arange(len(ids)), 7))
    top = ranker.top(data.X, 3, qid=ids, row_id=items)
    expected = sorted_top(ranker.predict(data.X), 3, ids.rows(), list(map(tuple, items.tolist())))
    pd.testing.assert_frame_equal(top, expected)


@pytest.mark.parametrize("dtype", ["int16", "UInt64", "category", "datetime64[ns, UTC]"])
def test_ids_keep_their_type(ranker, data, dtype):
    ids = pd.Series(data.qid).astype(dtype)
    top = ranker.top(data.X, 1, qid=ids, row_id=ids)
    assert top["qid"].dtype == top["row_id"].dtype == ids.dtype


def test_a_list_of_ids_is_not_changed(ranker, data):
    assert ranker.top(data.X[:2], qid=[1, 2])["qid"].dtype == np.int64
    for ids in ([1, "1"], [2**53 + 1, 0.5], [-1, 2**63]):
        assert ranker.top(data.X[:2], qid=ids)["qid"].tolist() == ids


def test_no_rows_give_an_empty_frame(ranker, data):
    assert ranker.top([]).columns.tolist() == COLUMNS
    full = ranker.top(data.X, qid=data.qid, row_id=data.qid)
    empty = ranker.top(data.X[:0], qid=data.qid[:0], row_id=data.qid[:0])
    pd.testing.assert_frame_equal(empty, full[:0])
    assert ranker.top([], qid=pl.DataFrame({"user": [], "week": []})).empty
    with pytest.raises(NotFittedError):
        br.Ranker().top([])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k must be a whole number of at least 1"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"qid": None}, "top needs query ids"),
        ({"qid": [1, 1]}, "qid has 2 values for 3 rows"),
        ({"qid": [1, None, 1]}, "qid is null in row 1"),
        ({"row_id": [1, 2]}, "row_id has 2 values for 3 rows"),
        ({"row_id": pl.Series(["a", "b", None])}, "row_id is null in row 2"),
        ({"row_id": "item"}, "pass the column itself"),
        ({"qid": pd.Series([1, 1, 2]), "row_id": pd.Series([7, 8, 9])[::-1]}, "different orders"),
    ],
)
def test_bad_input_is_named(ranker, data, arguments, message):
    with pytest.raises(ValueError, match=message):
        ranker.top(data.X[:3], **{"qid": [1, 1, 2], **arguments})
