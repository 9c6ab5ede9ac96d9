"""Parquet's own kinds of column are read for what they are. All data is synthetic."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostrank.cli.main import main
from boostrank.data.layout import Layout
from boostrank.data.loading import load_file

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


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        if line.startswith("train"):
            line += " --n-estimators 3 --n-jobs 1"
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def test_a_named_range_index_can_be_kept(load, rows):
    rows.index = pd.RangeIndex(5, 5 + 2 * N, 2, name="line")
    loaded = load(rows, keep=["line"])
    assert list(loaded.X) == ["x"]
    assert loaded.kept["line"].to_pylist() == list(rows.index)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_seconds_in_any_resolution(load, rows, rng, unit):
    days = rng.choice([1, 2, 3, np.nan], N)
    rows["age"] = pd.to_timedelta(days, unit="D").as_unit(unit)
    np.testing.assert_array_equal(load(rows).X["age"], days * 86400)


def test_durations_do_not_stand_in_for_plain_numbers(run, rows):
    rows.assign(x=rows["label"] + rows["x"]).to_parquet("days.parquet")
    rows.assign(x=pd.to_timedelta(rows["x"], unit="D")).to_parquet("durations.parquet")
    run("train durations.parquet -o m")
    run("predict m durations.parquet")
    run("train days.parquet -o m")
    assert "holds durations" in run("predict m durations.parquet", 1).err


def test_uuids_are_ids(run, rows):
    def uuids(numbers):
        return pa.array([uuid.UUID(int=number).bytes for number in numbers], pa.uuid())

    columns = {"qid": uuids(rows["qid"]), "doc_id": uuids(range(N))}
    pq.write_table(pa.table(columns | {"x": rows["x"], "label": rows["label"]}), "rows.parquet")
    assert "Left out 'doc_id'" in run("train rows.parquet -o m --validation rows.parquet").err
    last = run("predict m rows.parquet --keep doc_id").out.splitlines()[-1]
    assert last.startswith(f"{uuid.UUID(int=19)},{uuid.UUID(int=N - 1)},")


def test_timestamp_ids_are_written_without_padding(run, rows):
    rows["qid"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(rows["qid"] * 500, unit="ms")
    rows.to_parquet("rows.parquet")
    run("train rows.parquet -o m")
    ids = [line.split(",")[0] for line in run("predict m rows.parquet").out.splitlines()[1:]]
    assert ids[0] == "2024-05-01 00:00:00"
    assert ids[10] == "2024-05-01 00:00:00.500000"


@pytest.mark.parametrize("word", ["none", "nan", "NA"])
def test_a_word_is_an_id_where_it_could_have_been_null(load, rows, word):
    rows["qid"] = rows["qid"].astype(str).replace("0", word)
    assert load(rows).values["qid"][0] == word
    with pytest.raises(ValueError, match="is empty in data row 1"):
        load(rows.assign(qid=rows["qid"].mask(rows["qid"] == word)))


@pytest.mark.parametrize("text", [[], ["tags"]])
def test_lists_are_refused_by_name(load, rows, text):
    with pytest.raises(ValueError, match=r"'tags' holds list.*--exclude"):
        load(rows.assign(tags=[["a", "b"]] * N), text=text)


def test_positions_from_zero_name_their_column(load, rows):
    with pytest.raises(ValueError, match="'pos' has 0 in data row 1, but --position counts from 1"):
        load(rows.assign(pos=np.arange(N) % 10), roles={"position": "pos"})
