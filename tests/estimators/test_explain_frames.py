"""`explain` answers in the kind of frame that it was given."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostrank as br


@pytest.mark.parametrize("n_rows", [0, 3, 40])  # Three rows make a square.
def test_a_frame_gives_a_frame_with_the_features_names(n_rows, rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)), rng.permutation(200), ["a", "b c", "d"])
    frame["query"] = rng.integers(2, size=200)
    ranker = br.Ranker(qid_column="query", n_estimators=5, n_jobs=1)
    ranker.fit(frame, rng.integers(3, size=200))
    rows = frame[["query", "d", "a", "b c"]].head(n_rows)
    plain = ranker.explain(rows.to_dict("records"))
    assert type(plain) is np.ndarray
    expected = pd.DataFrame(plain, rows.index, ["a", "b c", "d"])
    pd.testing.assert_frame_equal(ranker.explain(rows), expected)
    for convert in (pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas):
        given = convert(rows.reset_index(drop=True))
        explained = ranker.explain(given)
        assert type(explained) is type(given)
        pd.testing.assert_frame_equal(explained.to_pandas(), expected.reset_index(drop=True))
        np.testing.assert_array_equal(np.asarray(explained), plain)
