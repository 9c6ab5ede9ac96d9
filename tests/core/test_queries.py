"""Finding the queries in ids or sizes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import boostrank as br
from boostrank.core.queries import Queries


@pytest.mark.parametrize(
    "ids",
    [
        [1, "1", 1],
        np.array([1, 2**32 + 1, 1]),
        np.array([2**63 + 1, 2**63, 2**63 + 1], np.uint64),
        np.array(["007", "7", "007"]),
        [("u", 1), ("u", 2), ("u", 1)],
        pd.Series(["b", "a", "b"], index=[9, 3, 5], dtype="category"),
        pd.Series([2**53 + 1, 2**53, 2**53 + 1], dtype="Int64"),
        pd.to_datetime(["2020-01-02", "2020-01-01", "2020-01-02"]),
        pl.Series(["b", "a", "b"]),
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_ids_of_any_type_and_order(ids):
    queries = Queries.build([10, 20, 30], qid=ids)
    assert queries.sizes.tolist() == [2, 1]
    assert queries.labels.tolist() == [10, 30, 20]
    assert queries.restore(queries.labels).tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qid": ["a", None, "a", "a"]}, "null in row 1"),
        ({"qid": np.array([1, 1, np.nan, 1])}, "null in row 2"),
        ({"qid": pd.Series([1, 1, 1, None], dtype="Int64")}, "null in row 3"),
        ({"qid": [1, 1, 2]}, "3 values for 4 rows"),
        ({"group": [1, 1, 2, 2]}, "use qid="),
        ({"group": [0, 0, 2, 2]}, "use qid="),
        ({"group": [5, -1]}, "size of each query"),
        ({"group": [1.5, 2.5]}, "size of each query"),
        ({"group": [4], "qid": [1] * 4}, "not both"),
        ({"group": [4], "weight": [1, -1, 1, 1]}, "row 1 is -1"),
        ({"group": [4], "position": [0, 1, 2, 3]}, "add 1"),
        ({"group": [4], "y": [1, 0, np.nan, 1]}, "row 2 is NaN"),
        ({"group": [4], "y": list("abcd")}, "must be numbers"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Queries.build(**{"y": [0, 1, 0, 1], **arguments})


def test_group_sizes_names_a_query_that_is_not_contiguous():
    assert br.group_sizes([5, 5, 3]).tolist() == [2, 1]
    with pytest.raises(ValueError, match="query 'b' are not contiguous"):
        br.group_sizes(list("aabcb"))
