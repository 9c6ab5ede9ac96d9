import gzip

import numpy as np
import pandas as pd
import pytest

from boostrank.data.layout import Layout
from boostrank.data.loading import load_file
from boostrank.data.tables.table_output import write_table

CLEAN = "qid,label,price,kind\n007,1,0.5,a b\n7,0,1250,NA\n007,2,,c\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="data[1].csv", **layout):
        (tmp_path / name).write_bytes(
            gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        )
        return load_file(tmp_path / name, Layout(**layout))

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("0.5", "5e\N{MINUS SIGN}1"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("0.5", '"0,5"'),
        CLEAN.replace("qid,label", " QID , Label"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",,", ",NA,"),
        "Export of judgments\n\n" + CLEAN,
        "Export,,,\nby,search,team,today\n" + CLEAN,
        ",qid,label,price,kind\n0,007,1,0.5,a b\n1,7,0,1250,NA\n2,007,2,,c\n",
    ],
    ids=repr,
)
def test_tables_as_people_save_them(load, text):
    loaded = load(text)
    assert loaded.values["qid"].tolist() == ["007", "7", "007"]
    assert loaded.values["label"].tolist() == [1, 0, 2]
    assert list(loaded.X) == ["price", "kind"]
    assert loaded.X["kind"].tolist() == ["a b", "NA", "c"]
    np.testing.assert_array_equal(loaded.X["price"], [0.5, 1250, np.nan])


def test_an_ambiguous_comma_needs_the_decimal_option(load):
    text = 'qid,label,price\n1,1,"1,250"\n1,0,7\n'
    with pytest.raises(ValueError, match=r"'1,250' in column 'price'.*--decimal"):
        load(text)
    assert [load(text, "data.csv.gz", decimal=mark).X["price"][0] for mark in ",."] == [1.25, 1250]


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("", {}, "empty|header"),
        ("qid,label,price\n", {}, "no data rows"),
        ("a,b\n1,2\n", {}, "--qid"),
        ("qid,price\n1,2\n", {}, "no column 'label'"),
        ("qid,label,a,a\n1,1,1,1\n", {}, "2 columns named 'a'"),
        (CLEAN + "Total,3,1250.5,\n", {}, "looks like a total"),
        (CLEAN + "8,1\n", {}, "has 2 cells"),
        (CLEAN + "8,1,0,5,d\n", {}, "has 5 cells"),
        (CLEAN + "8,1,1O0,d\n", {}, "'1O0'"),
        (CLEAN + "8,high,1,d\n", {}, "'high'"),
        ("qid;label;a;b\n1;1;0,5;1.250\n", {}, "'1.250'"),
        (CLEAN, {"features": ["price", "label"]}, "cannot be a feature"),
        (CLEAN, {"features": ["cost"]}, "no column 'cost'"),
    ],
)
def test_faults_are_named(load, text, layout, message):
    with pytest.raises(ValueError, match=message):
        load(text, **layout)


def test_ids_labels_positions_and_folds_are_never_features_by_default(load):
    loaded = load('query_id,grade,position,fold,"a ""b""",new\n1,1,1,0,3,True\n1,0,2,0,4,false\n')
    assert loaded.X.to_dict("list") == {'a "b"': [3, 4], "new": [1, 0]}


def test_written_text_stays_text(tmp_path):
    frame = pd.DataFrame({"=id": ["=1+1", "@x", "-5", "007"], "score": [-1.0, 2, 3, 0.1 + 0.2]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=id,score",
        "'=1+1,-1.0",
        "'@x,2.0",
        "-5,3.0",
        "007,0.30000000000000004",
    ]
    write_table(frame, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict() == frame.to_dict()
