"""Ids that span columns, and the fast paths for many rows. The data is synthetic."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostrank as br
from boostrank.core.ids import group_ids, id_array, id_index, number_ids
from boostrank.core.tabular import hashing, id_columns, numbering

FRAME = pd.DataFrame({"user": ["1", "12", "1", "1"], "week": [23, 3, 23, 3]}, index=[7, 2, 9, 0])
TUPLES = [("1", 23), ("12", 3), ("1", 3)]
CONTAINERS = {
    "pandas": lambda frame: frame,
    "categories": lambda frame: frame.astype("category"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas on dictionaries": lambda frame: pa.table(frame.astype("category")).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": pl.from_pandas,
    "polars struct": lambda frame: pl.from_pandas(frame).to_struct(),
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"user": pl.Categorical}),
    "Arrow, with pandas' index": pa.Table.from_pandas,
    "Arrow batch": pa.RecordBatch.from_pandas,
    "Arrow views": lambda frame: pa.table(pl.from_pandas(frame)),
    "Arrow dictionaries": lambda frame: pa.table(frame.astype("category")),
    "Arrow struct": lambda frame: pl.from_pandas(frame).to_struct().to_arrow(),
    "MultiIndex": pd.MultiIndex.from_frame,
    "array": lambda frame: frame.to_numpy(),
    "records": lambda frame: frame.to_records(index=False),
    "tuples": lambda frame: list(frame.itertuples(index=False, name=None)),
    "lists": lambda frame: frame.to_numpy().tolist(),
}


@pytest.fixture(params=["few rows", "many rows"], autouse=True)
def either_path(request, monkeypatch):
    if request.param == "many rows":
        monkeypatch.setattr(numbering, "_MANY_ROWS", 2)
        monkeypatch.setattr(numbering, "_PIECE_ROWS", 64)
        monkeypatch.setattr(hashing, "_FIRST_SLOTS", 4)
        monkeypatch.setattr(id_columns, "_ROWS_WORTH_ARROW", 0)


def plain_numbers(rows):
    known = {}
    return [known.setdefault(row, len(known)) for row in rows], list(known)


@pytest.mark.parametrize("container", CONTAINERS)
def test_ids_span_columns_in_any_container(container):
    ids = CONTAINERS[container](FRAME)
    offsets, order, distinct = group_ids(ids, 4)
    assert (offsets.tolist(), order.tolist()) == ([0, 2, 3, 4], [0, 2, 1, 3])
    assert distinct.tolist() == TUPLES
    assert list(id_array(ids)) == [TUPLES[code] for code in (0, 1, 0, 2)]
    assert group_ids(id_array(ids)[np.array([3, 0])]).ids.tolist() == [TUPLES[2], TUPLES[0]]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("column", "index"), [("user", 0), ("week", 1)])
def test_a_null_is_refused_with_its_column_and_row(container, column, index):
    frame = FRAME.iloc[np.repeat([0, 1], 6)].reset_index(drop=True)
    frame[column] = frame[column].mask(frame.index == 8)
    name = index if container in ("array", "tuples", "lists") else repr(column)
    with pytest.raises(ValueError, match=f"Column {name} of groups is null in row 8"):
        number_ids(CONTAINERS[container](frame), "groups")


def random_column(rng, n_rows):
    pools = [
        np.array([0, 1, 2, 12]),
        np.array([-128, 127, 0], np.int8),
        np.array([2**63 - 1, 2**63, 2**63 + 1], np.uint64),
        np.array([-(2**63), 2**63 - 1, 2**53, 2**53 + 1]),
        np.array([0.5, 1.0, 2.0]),
        np.array([True, False]),
        np.array(["", "1", "1_", "_1", "11"]),
        np.array([1, "1", b"1"], object),
        np.array(["2024-01-01", "2024-01-01T00:00:00.000000001"], "datetime64[ns]"),
    ]
    return rng.choice(pools[rng.integers(len(pools))], n_rows)


def test_rows_get_one_number_only_if_every_column_is_equal(rng):
    for _ in range(100):
        width = rng.integers(2, 5)
        frame = pd.DataFrame({index: random_column(rng, 150) for index in range(width)})
        frame = frame.iloc[np.repeat(np.arange(150), rng.choice([1, 4]))]
        codes, distinct = plain_numbers(frame.itertuples(index=False, name=None))
        assert [each.tolist() for each in number_ids(frame)] == [codes, distinct]
        grouping = group_ids(frame)
        assert grouping.order.tolist() == np.argsort(codes, kind="stable").tolist()
        assert grouping.ids.tolist() == distinct
        assert number_ids(frame[0])[0].tolist() == plain_numbers(frame[0].tolist())[0]


def in_chunks(text):
    return pa.chunked_array([pa.array(["unused", *text[:70]])[1:], [], text[70:]], pa.string())


@pytest.mark.parametrize("container", [pd.Series, pl.Series, pa.array, in_chunks])
def test_text_that_differs_in_one_letter_is_told_apart(rng, container):
    words = ["", "\0", "é", *("a" * size for size in range(30))]
    words += [word[:at] + "b" + word[at + 1 :] for word in words for at in range(len(word))]
    text = rng.choice(np.array(words, object), 2000).tolist()
    assert [each.tolist() for each in number_ids(container(text))] == list(plain_numbers(text))
    assert len(set(hashing.fingerprints(pd.arrays.ArrowExtensionArray(in_chunks(words))))) == len(
        set(words)
    )
    with pytest.raises(ValueError, match="qid is null in row 2000"):
        number_ids(container([*text, None]))
    assert number_ids(container(["", ""]))[1].tolist() == [""]


@pytest.mark.parametrize("dtype", ["U", "S"])
def test_numpy_text_is_numbered_too(rng, dtype):
    text = rng.integers(10 ** rng.integers(1, 12, 400)).astype(dtype)[::2]
    assert [each.tolist() for each in number_ids(text)] == list(plain_numbers(text.tolist()))


def test_equal_fingerprints_do_not_merge_ids(monkeypatch):
    monkeypatch.setattr(numbering, "fingerprints", lambda text: np.zeros(len(text), np.int64))
    assert number_ids(np.array(list("abab")))[0].tolist() == [0, 1, 0, 1]


def test_many_columns_do_not_overflow_the_key():
    ids = np.zeros((3, 70), int)
    ids[1, 0] = 1  # Doubled 69 times, it would be 0.
    ids[2, 1:] = 1
    assert number_ids(ids)[0].tolist() == [0, 1, 2]


def test_a_rounded_column_is_refused():
    users = [2.0**53, 2.0**53]
    for ids in (pd.DataFrame({0: [1, 2], 1: users}), list(zip([1, 2], users, strict=True))):
        with pytest.raises(ValueError, match=r"Column 1 of qid holds \d+, which is too large"):
            group_ids(ids)


def test_messages_and_indexes_show_the_values():
    with pytest.raises(ValueError, match=r"query \('1', 23\) are not contiguous"):
        br.group_sizes(FRAME)
    assert br.group_sizes(FRAME.sort_values(["user", "week"])).tolist() == [1, 2, 1]
    index = id_index(group_ids(FRAME).ids, FRAME)
    assert index.equals(pd.MultiIndex.from_frame(FRAME.drop_duplicates()))
    assert index.names == ["user", "week"]
    day = datetime.date(2024, 1, 1)
    assert group_ids(pl.DataFrame({"user": [5], "day": [day]})).ids.tolist() == [(5, day)]
    zoned = pd.DataFrame({"user": [5], "day": [pd.Timestamp(day, tz="Asia/Tokyo")]})
    for frame in (zoned, pl.from_pandas(zoned), pa.table(zoned)):
        assert str(group_ids(frame).ids[0][1]) == "2024-01-01 00:00:00+09:00"


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([FRAME["user"], FRAME["week"]], "pass them as one frame"),
        (FRAME[[]], "has no columns"),
        (np.zeros((4, 2, 2)), "has shape"),
        (FRAME[:3], "3 values for 4 rows"),
    ],
)
def test_ids_of_the_wrong_shape_are_refused(ids, message):
    with pytest.raises(ValueError, match=message):
        group_ids(ids, 4)
