"""Lists of dicts, a few rows and no rows. A large frame is the oracle. The data is synthetic."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import boostrank as br
from boostrank.estimators.features.columns import Columns, columns_of, frames

ROW = {"bm25": 1.5, "age": 3, "genre": "drama"}


def as_request(table):
    """Return dicts as a client might send them: without nulls, and with keys in any order."""
    rng = np.random.default_rng(0)
    rows = []
    for row in table.to_dict("records"):
        rows.append({key: row[key] for key in rng.permutation(list(row)) if pd.notna(row[key])})
    return rows


@pytest.fixture(scope="module")
def ranker():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"bm25": rng.normal(size=400), "age": rng.integers(0, 9, 400)})
    frame["genre"] = rng.choice(["comedy", "drama", "7"], 400)
    labels = rng.integers(0, 3, 400)
    options = {"n_estimators": 5, "text_encoding": "categories", "n_jobs": 1}
    return br.Ranker(**options).fit(frame, labels, np.arange(400) // 10)


@pytest.mark.parametrize("relative", [False, True])
def test_dicts_give_what_a_frame_gives(table, small, relative):
    model = br.Ranker(qid_column="query", relative_features=relative, n_jobs=1, **small)
    model.fit(table, table["label"])
    for rows in (as_request(table), table.to_dict("records")):
        for method in (model.predict, model.rank, model.encode, model.explain):
            np.testing.assert_array_equal(method(rows), method(table))
        assert model.score(rows, table["label"]) == model.score(table, table["label"])


def test_a_fit_on_dicts_is_a_fit_on_their_frame(table):
    def scores(X):
        model = br.Ranker(qid_column="query", n_estimators=5, n_jobs=1)
        return model.fit(X, table["label"]).predict(table)

    np.testing.assert_array_equal(scores(table.to_dict("records")), scores(table))


def test_a_cascade_keeps_a_key_that_only_discarded_rows_have(table):
    stage = br.Ranker(qid_column="query", n_estimators=5, n_jobs=1)
    cascade = br.CascadeRanker(stage, stage, keep=3).fit(table, table["label"])
    np.testing.assert_array_equal(cascade.predict(as_request(table)), cascade.predict(table))

    query = table[table["query"] == "000"].assign(b=np.nan).reset_index(drop=True)
    worst = cascade.first_.predict(query).argmin()
    query.loc[worst, "b"] = 0.0
    assert cascade.first_.rank(query)[worst] > 3
    np.testing.assert_array_equal(cascade.rank(as_request(query)), cascade.rank(query))
    assert cascade.predict([]).shape == cascade.rank([]).shape == (0,)


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.convert_dtypes()],
)
def test_a_few_rows_are_read_as_many_are(table, container):
    table = table.assign(flag=table["a"] > 0, count=np.arange(len(table)) % 7)
    table = table.assign(time=1_700_000_000 + np.arange(len(table)))
    for features in (table, table.drop(columns=["kind", "flag"])):
        model = br.Ranker(qid_column="query", n_estimators=2, text_encoding="categories", n_jobs=1)
        expected = model.fit(features, table["label"]).encode(features)
        for rows in (slice(0, 1), slice(5, 40)):
            np.testing.assert_array_equal(model.encode(container(features[rows])), expected[rows])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (True, 1),
        (Decimal("2.5"), 2.5),
        (np.float32(2.5), 2.5),
        (np.uint8(2), 2),
        (np.True_, 1),
        ("2.5", 2.5),
        (10**30, np.float32(1e30)),
        *[(missing, np.nan) for missing in (None, np.nan, pd.NA, Decimal("NaN"))],
    ],
)
def test_a_number_may_have_any_type(ranker, value, expected):
    matrix = ranker.encode([ROW, ROW | {"bm25": value}])
    np.testing.assert_array_equal(matrix[:, :2], [[1.5, 3], [expected, 3]])


@pytest.mark.parametrize("other", ["float16", "float32", "int8", "uint64"])
@pytest.mark.parametrize("kind", ["float16", "float32", "int32", "int64"])
def test_a_few_arrow_rows_keep_their_values_in_any_mix_of_types(kind, other):
    largest = 2048 if kind.startswith("float") else 2**24 + 1
    first = pa.array(np.array([largest, -1, 0], kind), mask=np.array([False, False, True]))
    columns = columns_of(pa.table({"a": first, "b": np.array([1, 2, 3], other)}))
    expected = [[largest, 1], [-1, 2], [np.nan, 3]]
    np.testing.assert_array_equal(columns.float64_columns([0, 1]), expected)


def test_a_category_may_have_any_type(ranker):
    values = ["drama", np.str_("comedy"), "Drama", 7, np.float32(7), "new", None, np.nan, pd.NA]
    codes = ranker.encode([ROW | {"genre": value} for value in values])[:, 2]
    assert ranker.categories_["genre"] == ["7", "comedy", "drama"]
    np.testing.assert_array_equal(codes, [2, 1, 2, 0, 0, np.nan, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    "value",
    [
        *["high", "", "1,5", "1_0", b"1_0", [1.0], {"a": 1}, 1j, np.inf, 1e39, 10**400],
        *[date(2020, 1, 1), timedelta(1), np.datetime64(5, "ns"), np.timedelta64(5, "ns")],
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_number_is_refused_by_its_name(ranker, value):
    with pytest.raises((TypeError, ValueError), match="Column 'age'"):
        ranker.predict([ROW, ROW | {"age": value}])


@pytest.mark.parametrize("n_rows", [1, 1000])
@pytest.mark.parametrize("container", [pd.DataFrame, pa.Table.from_pylist])
def test_text_in_a_frames_numeric_column_is_read_as_in_a_dict(ranker, container, n_rows):
    rows = [ROW | {"age": "10"}] * n_rows + [ROW | {"age": None}]
    np.testing.assert_array_equal(ranker.encode(container(rows))[-2:, 1], [10, np.nan])
    with pytest.raises(ValueError, match=r"Column 'age'.*'1_0'"):
        ranker.predict(container([*rows, ROW | {"age": "1_0"}]))


def test_even_one_code_in_place_of_a_word_is_refused(table):
    model = br.Ranker(qid_column="query", n_estimators=2, text_encoding="categories", n_jobs=1)
    model.fit(table, table["label"])
    row = table.iloc[0].to_dict() | {"kind": "good"}
    for code in (1, 0.0, np.int8(2), True):
        for rows in ([row | {"kind": code}], [row, row | {"kind": code}]):
            with pytest.raises(ValueError, match=r"'kind'.* Pass the text itself"):
                model.predict(rows)
    new_categories = model.encode([row | {"kind": value} for value in ("1", 8841, np.nan)])
    assert np.isnan(new_categories[:, -1]).all()


def test_a_list_is_no_category(ranker):
    with pytest.raises(TypeError, match="'genre' must hold one value"):
        ranker.predict([ROW | {"genre": ["drama", "comedy"]}])


def test_other_keys_may_hold_anything_and_no_row_is_changed(ranker):
    lacking = defaultdict(float, bm25=1.5, genre="drama")
    rows = (MappingProxyType(ROW | {"tags": ["a"], 5: object(), "Age": 99}), lacking)
    np.testing.assert_array_equal(ranker.encode(rows), [[1.5, 3, 2], [1.5, np.nan, 2]])
    assert "age" not in lacking


def test_a_feature_that_no_row_has_is_refused_unless_it_is_none(ranker):
    with pytest.raises(ValueError, match=r"keys \['bm25'\].* Is 'bm_25' meant .* as None"):
        ranker.predict([{"bm_25": 1.5, "age": 3, "genre": "drama"}])
    with pytest.raises(ValueError, match="No row has the keys"):
        ranker.predict([{}])
    assert np.isnan(ranker.encode([dict.fromkeys(ROW), {}])).all()


def test_a_key_that_one_row_spells_otherwise_is_refused(ranker):
    with pytest.raises(ValueError, match="Row 1 has the key 'BM25' where other rows have 'bm25'"):
        ranker.predict([ROW, {"BM25": 1.5, "age": 3, "genre": "drama"}])


def test_rows_of_the_wrong_shape_are_explained(ranker):
    with pytest.raises(TypeError, match=r"single dict.* pass \[X\]"):
        ranker.predict(ROW)
    with pytest.raises(TypeError, match="Row 1 of X is a list"):
        ranker.predict([ROW, [1.5, 3, "drama"]])


@pytest.mark.parametrize("body", [None, "abc", 5, [None], ["abc"], [1.5, 3], iter([ROW])])
def test_what_is_no_list_of_rows_is_told_what_to_be(ranker, body):
    with pytest.raises((TypeError, ValueError), match=r"must be .*dict"):
        ranker.predict(body)


def test_the_order_of_keys_never_stands_in_for_names(data):
    model = br.Ranker(n_estimators=2, n_jobs=1).fit(data.X, data.y, data.qid)
    with pytest.raises(ValueError, match="fitted without names"):
        model.predict([dict(zip("abcdef", data.X[0], strict=True))])
    row = dict(zip(model.feature_names_[::-1], data.X[0, ::-1], strict=True))
    np.testing.assert_array_equal(model.encode([row]), data.X[:1])


def test_one_row_of_an_array_keeps_its_guards(data):
    model = br.Ranker(n_estimators=2, n_jobs=1).fit(data.X, data.y, data.qid)
    row = data.X[:1].copy()
    assert model.encode(row) is row
    with pytest.raises(ValueError, match="X has 5 features"):
        model.predict(row[:, :5])
    row[0, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 holds infinity"):
        model.predict(row)


def test_ids_and_timestamps_keep_their_guards(table):
    table["time"] = 1_700_000_000 + np.arange(len(table))
    model = br.Ranker(qid_column="query", n_estimators=2, n_jobs=1).fit(table, table["label"])
    first, second = table[1:3].to_dict("records")
    with pytest.raises(ValueError, match="'time' as float32"):
        model.predict([first | {"time": np.float32(first["time"])}])
    del second["query"]
    with pytest.raises(ValueError, match="qid is null in row 1"):
        model.rank([first, second])
    with pytest.raises(ValueError, match="No row has the key 'query'"):
        model.rank([second])


@pytest.mark.parametrize("options", [{}, {"relative_features": True}, {"objective": "multiclass"}])
def test_no_rows_give_no_scores(table, small, options):
    model = br.Ranker(qid_column="query", n_jobs=1, **small, **options).fit(table, table["label"])
    empty = table[:0]
    arrays = [np.empty((0, 7)), np.array([]), sparse.csr_matrix((0, 7))]
    for X in ([], empty, pd.DataFrame(), pl.from_pandas(empty), pa.table(empty), *arrays):
        assert model.predict(X).shape == model.rank(X).shape == (0,)
        assert model.encode(X).shape == (0, model.encode(table).shape[1])
        assert model.explain(X).shape == (0, 7)


@pytest.mark.parametrize("kind", ["sparse", "relative", "named", "text"])
def test_a_wide_model_is_warmed_up_without_a_fault(data, backend, kind, tmp_path):
    rows = data.take(slice(0, 100))
    X = np.pad(rows.X, [(0, 0), (0, 1000)])
    if kind == "sparse":
        X = sparse.csr_matrix(X)
    elif kind == "named":
        X = pd.DataFrame(X).add_prefix("f").assign(time=1_700_000_000 + np.arange(100))
    elif kind == "text":
        X = pd.DataFrame(X).add_prefix("f").assign(genre=np.resize(["comedy", "drama"], 100))
    rounds = {} if backend == "linear" else {"n_estimators": 2}
    model = br.Ranker(backend=backend, relative_features=kind == "relative", n_jobs=1, **rounds)
    model.fit(X, rows.y, rows.qid).save(tmp_path / "model.brk")
    scores = br.load(tmp_path / "model.brk").predict(X, rows.qid)
    np.testing.assert_array_equal(scores, model.predict(X, rows.qid))


def test_no_rows_neither_fit_nor_hide_that_there_was_no_fit():
    with pytest.raises(ValueError, match="no rows"):
        br.Ranker().fit(pd.DataFrame({"a": []}), [], [])
    for method in (br.Ranker().predict, br.Ranker().rank):
        with pytest.raises(NotFittedError):
            method([])


@pytest.mark.parametrize("container", [pl.from_pandas, pa.Table.from_pandas])
def test_predict_does_not_wrap_a_frame(table, monkeypatch, container):
    table = table.assign(flag=table["a"] > 0, time=1_700_000_000 + np.arange(len(table)))
    model = br.Ranker(qid_column="query", n_estimators=2, n_jobs=1).fit(table, table["label"])
    monkeypatch.setattr(frames, "nw", None)
    np.testing.assert_array_equal(model.predict(container(table[:9])), model.predict(table)[:9])


def test_a_dropped_column_is_not_read(table, monkeypatch):
    model = br.Ranker(qid_column="query", n_estimators=2, text_encoding="drop", n_jobs=1)
    model.fit(table, table["label"])
    monkeypatch.setattr(Columns, "factorize", None)
    assert np.isnan(model.encode(table)[:, model.feature_names_.index("kind")]).all()
