"""A frame means the same in pandas, polars and Arrow. The data is synthetic."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostrank as br
from boostrank.estimators.features.columns import columns_of
from boostrank.estimators.features.schema import Schema


def in_two_chunks(table):
    return pa.concat_tables([table[:1], table[1:]])


CONTAINERS = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "table": in_two_chunks,
    "batch": lambda table: table.to_batches()[0],
}


@pytest.fixture(params=CONTAINERS)
def frame_of(request):
    """Build a frame of some library from named columns."""
    return lambda **columns: CONTAINERS[request.param](pa.table(columns))


def encoded(X):
    columns = columns_of(X)
    return Schema.learn(columns).encode(columns, np.float32)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([3, None, 1], pa.uint8()), [3, np.nan, 1]),
        (pa.array([0.5, None, np.nan], pa.float32()), [0.5, np.nan, np.nan]),
        (pa.array([True, None, False]), [1, np.nan, 0]),
        (pa.array([Decimal("0.5"), None, Decimal(2)]), [0.5, np.nan, 2]),
        (pa.array(["b", None, "a"]), [1, np.nan, 0]),
        (pa.array([b"b", None, b"a"]), [1, np.nan, 0]),
        (pa.array(["b", None, "a"]).dictionary_encode(), [1, np.nan, 0]),
        (pa.nulls(3), [np.nan, np.nan, np.nan]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_every_type_keeps_its_values_and_its_missing_ones(frame_of, column, expected):
    matrix = encoded(frame_of(plain=[1.0, 2.0, 3.0], tried=column))
    np.testing.assert_array_equal(matrix, np.column_stack([[1, 2, 3], expected]))


def test_only_a_categorical_type_makes_categories_of_numbers(frame_of):
    sizes = pa.array(["1", "2", "3", "?"])
    assert encoded(frame_of(size=sizes.dictionary_encode()))[:, 0].tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="'size' holds numbers"):
        encoded(frame_of(size=sizes))


def test_a_date_is_refused_as_a_feature_and_ignored_beside_them(frame_of):
    days = [date(2020, 1, 1), date(2020, 1, 2)]
    with pytest.raises(ValueError, match=r"'day' holds .* which cannot be a feature"):
        encoded(frame_of(day=days))
    schema = Schema.learn(columns_of(frame_of(a=[1, 2], b=[3, 4])))
    beside = columns_of(frame_of(day=days, b=[3, 4], a=[1, 2]))
    assert schema.encode(beside, np.float32).tolist() == [[1, 3], [2, 4]]
    with pytest.raises((TypeError, ValueError), match="'b' must hold numbers"):
        schema.encode(columns_of(frame_of(a=[1, 2], b=days)), np.float32)


def test_float32_is_refused_for_a_timestamp(frame_of):
    seconds = 1_700_000_000 + np.arange(100)
    schema = Schema.learn(columns_of(frame_of(time=seconds)))
    with pytest.raises(ValueError, match="'time' as float32"):
        schema.encode(columns_of(frame_of(time=seconds.astype(np.float32))), np.float32)


@pytest.mark.parametrize("container", [in_two_chunks, pa.Table.to_pandas])
def test_numbers_that_come_as_categories_keep_their_missing_values(container):
    schema = Schema.learn(columns_of(pa.table({"size": [1, 2]})))
    given = container(pa.table({"size": pa.array([5, None, 7]).dictionary_encode()}))
    np.testing.assert_array_equal(schema.encode(columns_of(given), np.float32).T, [[5, np.nan, 7]])


def test_rows_are_taken_from_an_arrow_table_of_string_views():
    columns = columns_of(pa.table({"kind": pa.array(["a", "b", "c"], pa.string_view())}))
    assert columns.take(np.array([2, 0])).distinct(0) == ["c", "a"]


def test_an_arrow_table_may_not_repeat_a_name():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        columns_of(pa.table([[1], [2]], names=["a", "a"]))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_large_frames_are_encoded_in_blocks(table, monkeypatch, container):
    def scores(X):
        ranker = br.Ranker(qid_column="query", n_estimators=5, n_jobs=1)
        return ranker.fit(X, X["label"]).predict(X)

    expected = scores(table)
    monkeypatch.setattr("boostrank.estimators.features.encoding._CELLS_AT_ONCE", 700)
    assert np.array_equal(scores(container(table)), expected)
