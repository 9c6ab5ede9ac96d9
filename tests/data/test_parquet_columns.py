"""Parquet's own kinds of column are read for what they are. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

from boostrank.data.files import Layout, load_file

N = 200


@pytest.fixture
def rows(rng):
    return pd.DataFrame(
        {"qid": np.arange(N) // 10, "label": rng.integers(3, size=N), "x": rng.normal(size=N)}
    )


@pytest.fixture
def load(tmp_path):
    def load(frame, **layout):
        frame.to_parquet(tmp_path / "rows.parquet")
        return load_file(tmp_path / "rows.parquet", Layout(**layout))

    return load


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
def test_a_column_with_no_name_is_ignored(load, rows, rng, name):
    rows.insert(0, name, rng.permutation(N))
    assert list(load(rows).X) == ["x"]


def test_a_hidden_index_can_be_asked_for(load, rows, rng):
    rows.index = rng.permutation(N)
    assert list(load(rows).X) == ["x"]
    assert load(rows, include=["__index_level_0__"]).X.iloc[:, 1].tolist() == list(rows.index)
