"""Cells that were once misread give the clean value, or a message that names the cause."""

import decimal
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostrank.data.layout import Layout
from boostrank.data.loading import load_file
from boostrank.data.tables.csv import csv_table
from boostrank.data.tables.parquet import parquet_table


@pytest.fixture
def load(tmp_path):
    def load(content, name="rows.csv", **layout):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(tmp_path / name, Layout(**layout))

    return load


@pytest.fixture(params=["comma", "tab", "semicolon", "parquet"])
def column(request, tmp_path):
    """Load a table whose feature ``x`` is these cells, as text."""

    def column(cells, **layout):
        frame = pd.DataFrame({"qid": 1, "label": 0, "other": 1, "x": cells})
        path = tmp_path / ("rows.parquet" if request.param == "parquet" else "rows.csv")
        if request.param == "parquet":
            frame.to_parquet(path)
        else:
            separator = {"comma": ",", "tab": "\t", "semicolon": ";"}[request.param]
            frame.to_csv(path, sep=separator, index=False)
        return load_file(path, Layout(**layout))

    return column


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(csv_table, "_PIECE_BYTES", 500)
    monkeypatch.setattr(parquet_table, "_CELLS_AT_ONCE", 500)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.5", "12", "-3e2"], [0.5, 12, -300]),
        (["0,5", "12", "-3"], [0.5, 12, -3]),
        (["1,250.5", "2,000"], [1250.5, 2000]),
        (["1.250,5", "2.000"], [1250.5, 2000]),
        (["1 250", "1'000'000"], [1250, 1e6]),
        (["$ 3.5", "-$4", "$-1", "($2)"], [3.5, -4, -1, -2]),
        (["₹3", "₹1,23,456.5"], [3, 123456.5]),
        (["3,5 €", "12 €"], [3.5, 12]),
        (["1.5kg", "2 kg", "N/A"], [1.5, 2, np.nan]),
        (["40%", "7.5%"], [40, 7.5]),
        (["\\N", "\\N", "\\N", "2.5"], [np.nan, np.nan, np.nan, 2.5]),
        (["True", "FALSE"], [1, 0]),
        (["1 day", "2 days"], [1, 2]),
        (["1 inch", "2 inches"], [1, 2]),
        (["750K", "12K"], [750, 12]),
        (["40%", "0", "0.0"], [40, 0, 0]),
        (["$3", "4"], [3, 4]),
        (["1999", "2004"], [1999, 2004]),
    ],
    ids=repr,
)
def test_spelled_numbers(column, cells, numbers):
    np.testing.assert_array_equal(column(cells).X["x"], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["18_24", "25_34"],
        ["18-24", "25-34", "65+"],
        ["0x10", "0x1F"],
        ["4G", "5G", "LTE"],
        ["512 GB", "1 TB"],
        ["1.2.3", "1.2.4"],
        ["115", "221", "115", "Unknown", "Others"],
        ["1", "red", "green"],
    ],
    ids=repr,
)
def test_categories_stay_categories(column, cells):
    assert column(cells).X["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$3", "€4"], "mixes the units"),
        (["?", "?", "?", "1.5", "2"], r"row 1 has '\?'"),
        ([f"{n}.5 kg" for n in range(30)] + ["300 g"], "mixes the units 'kg' and 'g'"),
        (["80%", "0.8"], "'%' with bare ones"),
        ([f"{n} cm" for n in range(150, 180)] + ["1.5"], "'cm' with bare ones"),
        ([f"{n}k" for n in range(1, 30)] + ["950"], "'k' with bare ones"),
        ([f"{n} ms" for n in range(30)] + ["2 m"], "mixes the units 'ms' and 'm'"),
        (["1,250", "7"], "--decimal"),
        (["950", "1.250", "12.000"], "--decimal"),
    ],
)
def test_doubtful_numbers_are_refused(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)
    assert column(cells, text=["x"]).X["x"].tolist() == cells


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "01/31/2024",
        "31.01.2024",
        "2024-01-31T10:00:00Z",
        "Jan 31, 2024",
        "0 days 00:25:36",
    ],
)
def test_dates_are_no_categories(column, cell):
    loaded = column([cell, cell])
    assert list(loaded.X) == ["other"]
    assert "dates" in loaded.notes[0]
    with pytest.raises(ValueError, match="'x' holds dates"):
        column([cell, cell], features=["x"])


@pytest.mark.parametrize("n_plain", [1, 3000])
def test_a_point_in_a_semicolon_file(load, small_pieces, n_plain):
    text = "qid;label;views\n" + "1;0;950\n" * n_plain + "1;1;1.250\n1;2;12.000\n"
    with pytest.raises(ValueError, match=r"'1.250' in column 'views'.*--decimal"):
        load(text)
    assert load(text, decimal=",").X["views"].tolist()[-2:] == [1250, 12000]
    assert load(text, decimal=".").X["views"].tolist()[-2:] == [1.25, 12]
    assert load(text + "1;0;0.5\n").X["views"].tolist()[-3:] == [1.25, 12, 0.5]


def test_the_first_rows_do_not_decide_a_columns_type(load, small_pieces):
    text = "qid,label,a,b\n" + "1,0,,2\n" * 3000
    loaded = load(text + '1,1,red,"0,5"\n')
    assert loaded.X.iloc[-1].tolist() == ["red", 0.5]
    with pytest.raises(ValueError, match="data row 3001 has 'oops'"):
        load(text + "1,1,,oops\n")


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_float32_is_used_only_where_it_loses_nothing(tmp_path, small_pieces, rng, name):
    n = 2000
    frame = pd.DataFrame({"qid": 1, "label": 0, "plain": rng.normal(size=n).round(3)})
    frame["seconds"] = 1.7e9 + rng.integers(100, size=n)
    frame["latitude"] = (52.52 + 1e-5 * rng.random(n)).round(9)
    frame["late"] = np.where(np.arange(n) < 1000, 0.1, frame["seconds"])
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_csv(tmp_path / "rows.csv")
    X = load_file(tmp_path / name, Layout()).X
    expected = frame.iloc[:, 2:].astype({"plain": np.float32})
    pd.testing.assert_frame_equal(X, expected, check_exact=True, check_column_type=False)


def test_quotes_in_a_tsv_are_part_of_its_cells(load):
    titles = ['"Heroes', "Low", 'vinyl 12"', '"Weird Al" live']
    text = "qid\tlabel\ttitle\n" + "".join(f"1\t0\t{title}\n" for title in titles)
    assert load(text, "rows.tsv").X["title"].tolist() == titles


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("quoting", [0, 1])
def test_quoted_cells_survive_any_cut(load, small_pieces, separator, quoting):
    titles = ['TV, 55" screen', "two\nlines, or, three\nlines", "a\tb", "plain"] * 200
    frame = pd.DataFrame({"qid": 1, "label": 0, "title": titles, "x": 0.5})
    loaded = load(frame.to_csv(sep=separator, index=False, quoting=quoting))
    assert loaded.X.to_dict("list") == {"title": titles, "x": [0.5] * 800}


def spark_cell(text, separator):
    """Write a cell as Spark does: quoted only if need be, and then with backslashes."""
    if not set(text) & {separator, '"', "\n"}:
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


BACKSLASHED = ["C:\\dir\\", "a, b\\", "\\\\host\\a,\tb", 'say \\"hi\\"']
QUOTED = ['12" pizza', '55" tv, black', 'size 12"', 'a",b', 'say "hi"\nthere', '"']


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("n_plain", [0, 300])
@pytest.mark.parametrize("title", QUOTED)
def test_sparks_quoting(load, small_pieces, separator, n_plain, title):
    titles = BACKSLASHED[:3] * n_plain + [title] * 200 + BACKSLASHED
    lines = [f"1{separator}{spark_cell(cell, separator)}{separator}0\n" for cell in titles]
    header = separator.join(["qid", "title", "label\n"])
    assert load(header + "".join(lines)).X["title"].tolist() == titles


@pytest.mark.parametrize("quoting", [0, 1])
@pytest.mark.parametrize("others", [[], QUOTED])
@pytest.mark.parametrize("title", BACKSLASHED)
def test_a_backslash_in_ordinary_csv_is_a_character(load, small_pieces, quoting, others, title):
    titles = [title, *others] * 100
    frame = pd.DataFrame({"qid": 1, "label": 0, "title": titles})
    assert load(frame.to_csv(index=False, quoting=quoting)).X["title"].tolist() == titles


def test_a_windows_path_beside_an_inch_mark(load):
    loaded = load('qid,label,a\n1,0,5" disk\n1,1,"C:\\"\n1,0,3" disk\n')
    assert loaded.X["a"].tolist() == ['5" disk', "C:\\", '3" disk']


def test_a_thousands_separator_is_not_inferred_from_another_column(load):
    text = 'qid,label,a,views\n1,0,0.5,"1,235"\n'
    with pytest.raises(ValueError, match=r"'1,235'.*may have a decimal mark or a thousands"):
        load(text)
    assert load(text, decimal=".").X["views"].tolist() == [1235]


@pytest.mark.parametrize("end", ['vinyl 12"', "never closed"])
@pytest.mark.parametrize("layout", [{}, {"exclude": ["title"]}])
def test_a_stray_quote_in_a_csv_is_refused(load, end, layout):
    with pytest.raises(ValueError, match="quote before 'Heroes'"):
        load(f'qid,label,x,title\n1,0,1,"Heroes\n1,1,2,Low\n2,2,3,{end}\n2,0,4,x\n', **layout)


def test_a_first_cell_may_have_as_many_commas_as_a_row(load):
    assert load('title,qid,label\n"a, b, c\nd",1,0\n').X["title"].tolist() == ["a, b, c\nd"]
    with pytest.raises(ValueError, match="not closed"):
        load('title,qid,label\n"a,1,1\nd",1,0\n')


def test_an_inch_mark_and_mixed_line_ends(load, small_pieces):
    text = 'qid,label,size\r\n1,0,5" disk\n' + "1,1,a\r1,1,b\r\n1,1,c\n" * 300
    expected = ['5" disk', *"abc" * 300]
    assert load(text).X["size"].tolist() == expected
    assert load(gzip.compress(text.encode()), "ROWS.CSV.GZ").X["size"].tolist() == expected


@pytest.mark.parametrize("name", ["NULL", "#N/A", "\\N", "nan", "1.23457E+18"])
def test_a_lost_id_is_no_query(load, name):
    with pytest.raises(ValueError, match="has the id"):
        load(f"qid,label,x\n1,0,1\n{name},1,2\n2,1,3\n")


def test_ids_that_are_words_may_be_none(load):
    assert load("qid,label,x\nnone,0,1\nall,1,2\n").values["qid"].tolist() == ["none", "all"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("qid,label\n".encode("utf-16"), "rows.csv", "UTF-16"),
        ("1 qid:1 1:1\n".encode("utf-16"), "rows.txt", "UTF-16"),
        (b"PK\x03\x04", "rows.xlsx", "Excel"),
        (b"PK\x03\x04", "rows.csv", "Excel"),
        ("qid,label,x\n1,1,é\n".encode("latin-1"), "rows.csv", "not UTF-8"),
        (gzip.compress(b"qid,label,x\n1,1,1\n")[:-12], "rows.csv.gz", "Cannot read"),
        (b"qid,label,x\n", "rows.parquet", "as Parquet"),
    ],
    ids=range(7),
)
def test_other_formats_are_named(load, content, name, message):
    with pytest.raises(ValueError, match=message):
        load(content, name)


ROWS = "0,1,0.5,grade\n0,0,1.5,b\n1,1,2.5,label\n"
NUMBERS = {"qid": "0", "label": "1"}


@pytest.mark.parametrize("header", ["", "0,1,2,3\n"])
def test_columns_by_number(load, header):
    loaded = load(header + ROWS, roles=NUMBERS)
    assert loaded.X.to_dict("list") == {"2": [0.5, 1.5, 2.5], "3": ["grade", "b", "label"]}


def test_a_header_may_name_features_by_numerals(tmp_path):
    (tmp_path / "rows.csv").write_text("qid,1,2\na,5,6\nb,7,8\n")
    loaded = load_file(tmp_path / "rows.csv", Layout(features=["1", "2"]), required=())
    assert loaded.X.to_dict("list") == {"1": [5, 7], "2": [6, 8]}


def test_without_ids_a_row_of_missing_values_keeps_its_place(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\nNA,NA\n,\n\n3,4\n")
    loaded = load_file(tmp_path / "rows.csv", Layout(features=["a"]), required=())
    np.testing.assert_array_equal(loaded.X["a"], [1, np.nan, np.nan, 3])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_an_empty_line_of_a_single_column_is_a_missing_value(tmp_path, end):
    (tmp_path / "rows.csv").write_bytes("a\n1\n\n9\n".replace("\n", end).encode())
    loaded = load_file(tmp_path / "rows.csv", Layout(features=["a"]), required=())
    np.testing.assert_array_equal(loaded.X["a"], [1, np.nan, 9])


def test_a_header_of_numerals(load):
    rows = "1,0.5,0\n1,1.5,1\n"
    loaded = load("7,1,0\n" + rows, roles={"qid": "7", "label": "0"})
    assert loaded.X.to_dict("list") == {"1": [0.5, 1.5]}
    numbers = {"qid": "0", "label": "2"}
    with pytest.raises(ValueError, match="--no-header"):
        load("1,2,3\n" + rows, roles=numbers)
    assert len(load("1,2,0\n" + rows, roles=numbers).X) == 3


def test_numbers_find_named_columns_too(load):
    assert list(load("q,y,a,b\n" + ROWS, roles=NUMBERS, exclude=["3"]).X) == ["a"]


def test_no_row_is_lost_to_become_a_header(load):
    with pytest.raises(ValueError, match="give their numbers"):
        load(ROWS)
    counts = "0,1,2\n0,0,5\n"
    with pytest.raises(ValueError, match="--no-header"):
        load(counts, roles=NUMBERS)
    assert len(load(counts, roles=NUMBERS, header=False).X) == 2
    assert len(load(counts, roles=NUMBERS, header=True).X) == 1


def test_a_column_description(load, tmp_path):
    pool = "1\tq\t10\t0.5\t7\t2\n0\tq\t11\t1.5\t8\t2\n"
    description = "0\tTarget\n1\tGroupId\n2\tDocId\n4\tCateg\tshop\n5\tGroupWeight\n"
    (tmp_path / "pool.cd").write_text(description)
    loaded = load(pool, "pool")
    assert loaded.X.to_dict("list") == {"3": [0.5, 1.5], "shop": ["7", "8"]}
    values = {role: list(values) for role, values in loaded.values.items()}
    assert values == {"qid": ["q", "q"], "label": [1, 0], "weight": [2, 2]}
    (tmp_path / "pool.cd").write_text(description + "3\tBaseline\n")
    with pytest.raises(ValueError, match=r"pool\.cd.*Baseline"):
        load(pool, "pool.tsv")


def test_parquet_types_and_index(tmp_path):
    path = tmp_path / "rows.parquet"
    frame = pd.DataFrame({"qid": 1, "label": [0, 1, 1], "x": 0.5, "area": ["007", "115", "007"]})
    frame["shop"] = pd.Categorical([10, 20, 10])
    for index in (pd.Index([5, 3, 9]), pd.Index([5, 3, 9], name="row")):
        frame.set_index(index).to_parquet(path)
        kinds = load_file(path, Layout()).X.dtypes.astype(str).to_dict()
        assert kinds == {"x": "float32", "area": "category", "shop": "category"}
    frame.set_index("qid").to_parquet(path)
    assert load_file(path, Layout(text=["x"])).X["x"].dtype == "category"


def test_numbers_stored_as_text_are_read_like_numbers(tmp_path, rng):
    frame = pd.DataFrame({"qid": 1, "label": rng.integers(3, size=500)})
    frame["a"] = rng.normal(size=500).round(4)
    frame["count"] = rng.integers(20, size=500)
    frame["seconds"] = 1.7e9 + rng.integers(100, size=500)
    frame["sparse"] = frame["a"].mask(frame["a"] < 0)
    frame.to_parquet(tmp_path / "typed.parquet")
    frame.map(str).replace("nan", "NA").to_parquet(tmp_path / "text.parquet")
    typed = load_file(tmp_path / "typed.parquet", Layout())
    text = load_file(tmp_path / "text.parquet", Layout())
    pd.testing.assert_frame_equal(text.X, typed.X, check_exact=True)
    np.testing.assert_array_equal(text.values["label"], typed.values["label"])


def test_a_format_1_model_reads_a_point_as_it_did(load):
    text = "qid;label;x\n1;0;5.251\n"
    assert load(text, is_format_1=True).X["x"].tolist() == [np.float32(5.251)]
    with pytest.raises(ValueError, match="--decimal"):
        load(text.replace(".", ","), is_format_1=True)


def test_decimal_ids_stay_apart(tmp_path):
    ids = pa.array([decimal.Decimal(10**19 + n) for n in range(3)], pa.decimal128(20, 0))
    prices = pa.array([decimal.Decimal("0.30")] * 3)
    pq.write_table(pa.table({"qid": ids, "label": prices, "x": prices}), tmp_path / "a.parquet")
    loaded = load_file(tmp_path / "a.parquet", Layout())
    assert loaded.values["qid"].tolist() == [str(10**19 + n) for n in range(3)]
    assert loaded.X["x"].tolist() == loaded.values["label"].tolist() == [0.3] * 3


def test_a_folder_of_parquet_files(tmp_path):
    frame = pd.DataFrame({"qid": ["007", "007", "7"], "label": [0, 1, 2], "x": [1, 2, 3]})
    frame.to_parquet(tmp_path / "rows", partition_cols=["qid"])
    (tmp_path / "rows" / "_SUCCESS").touch()
    last = tmp_path / "rows" / "qid=8" / "part-0.parquet"
    last.parent.mkdir()
    pd.DataFrame({"x": [0.5], "label": [3]}).to_parquet(last)
    loaded = load_file(tmp_path / "rows", Layout())
    assert loaded.values["qid"].tolist() == ["007", "007", "7", "8"]
    assert loaded.X["x"].tolist() == [1, 2, 3, 0.5]
    pd.DataFrame({"label": [3]}).to_parquet(last)
    with pytest.raises(ValueError, match="has the column 'x'"):
        load_file(tmp_path / "rows", Layout())


def test_training_and_test_files_are_not_pooled(tmp_path):
    for name in ("train", "test"):
        pd.DataFrame({"qid": [1], "label": [0], "x": [1]}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match="Name one"):
        load_file(tmp_path, Layout())
