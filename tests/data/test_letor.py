import gzip
import weakref

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import boostrank as br
from boostrank.data.letor import matrix_builder, reader

CLEAN = "2 qid:7 1:0.5 3:-1e-2 # a:1\n0 qid:7 2:4\n1.5 qid:3 3:7 1:1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return br.read_letor(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.upper(),
        "\ufeff" + CLEAN,
        "# title\n\n" + CLEAN,
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", " \n\t\n")),
        *(CLEAN.replace(" ", gap) for gap in ("\t", "   ", ";", ",")),
    ],
    ids=repr,
)
def test_files_as_people_save_them(read, text):
    data = read(text)
    assert np.array_equal(data.X, np.float32([[0.5, 0, -0.01], [0, 4, 0], [1, 0, 7]]))
    assert data.X.dtype == np.float32
    assert data.y.tolist() == [2, 0, 1.5]
    assert data.qid.tolist() == [7, 7, 3]
    assert data.group.tolist() == [2, 1]


def test_gzip_widths_ids_and_missing_values(read):
    assert read(gzip.compress(CLEAN.encode()), "data.GZ", n_features=5).X.shape == (3, 5)
    assert read("1 qid:007 1:1\n1 qid:7 1:1\n").qid.tolist() == ["007", "7"]
    assert read(f"1 qid:{2**32 + 1} 1:1\n1 qid:1 1:1\n").group.tolist() == [1, 1]
    assert np.isnan(read("1 qid:1 1:NULL 2:nan\n").X).all()
    assert read("1 qid:1 0:5 1:6\n", zero_based=True).X.tolist() == [[5, 6]]
    with pytest.raises(ValueError, match="n_features is 2"):
        read(CLEAN, n_features=2)
    with pytest.raises(ValueError, match="cut short"):
        read(gzip.compress(CLEAN.encode())[:-9], "data.gz")


def test_a_query_file_beside_the_data(read, tmp_path):
    with pytest.raises(ValueError, match=r"data\.txt\.query"):
        read("1 1:1\n0 1:2\n0 1:3\n")
    (tmp_path / "data.txt.query").write_bytes(b"2\r\n1\r\n\r\n")
    assert read("1 1:1\n0 1:2\n0 1:3\n").group.tolist() == [2, 1]
    with pytest.raises(ValueError, match="add up to 3"):
        read("1 1:1\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("My data", "line 4.*numeric label"),
        ("nan qid:1 1:1", "finite numeric label"),
        ("1 qid: 1 1:1", "query id is missing"),
        ("1 qid:1 1:0,5", "decimal point"),
        ("1 qid:1 1:", "must be a number"),
        ("1 qid:1 1:1.2.3", "must be a number"),
        ("1 qid:1 1:1e", "must be a number"),
        ("1 qid:1 1:1e999", "float32's range"),
        ("1 qid:1 0:1", "zero_based"),
        ("1 qid:1 2:1 1:1 2:1", "already on the line"),
        ("1 qid:1 2000000000:1", "go up to 100,000"),
        (f"1 qid:1 {2**64 + 1}:1", "go up to 100,000"),
        ("1 1:1", "row 4 has no qid"),
        ("1 qid:1 100000:1\n" * 5000, "too sparse"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(read, line, message):
    with pytest.raises(ValueError, match=message):
        read((CLEAN + line).replace("\n", "\r\n"))


def test_numbers_are_read_as_python_reads_them(read, rng):
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)
    words = [
        format(value, rng.choice([".3f", ".17g", ".25e", "+.30f", ".0f", "E"])) for value in values
    ] + [".5", "5.", "-0", "1e-999"]
    data = read("".join(f"{word} qid:1 1:{word}\n" for word in words))
    assert np.array_equal(data.X[:, 0], np.array(words, float).astype(np.float32))
    np.testing.assert_allclose(data.y, np.array(words, float), rtol=1e-15)


def test_pieces_join_up_as_the_width_grows(read, monkeypatch):
    text = "".join(f"{row % 3} qid:{row // 7} 1:{row} {2 + row // 40}:1\r\n" for row in range(9000))
    whole = read(text)
    monkeypatch.setattr(reader, "_PIECE_BYTES", 997)
    pieces = read(text)
    assert np.array_equal(pieces.X, whole.X)
    assert np.array_equal(pieces.qid, np.arange(9000) // 7)
    with pytest.raises(ValueError, match="line 9001:"):
        read(text + "oops")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_many_pieces_and_slabs_give_the_rows_as_written(read, monkeypatch, rng, line_end, n_jobs):
    monkeypatch.setattr(reader, "_PIECE_BYTES", 101)
    monkeypatch.setattr(matrix_builder, "_SLAB_CELLS", 150)
    expected = np.zeros((2000, 60), np.float32)
    lines = []
    for row, width in enumerate(rng.integers(61, size=2000)):
        values = rng.integers(1, 1000, size=width)
        expected[row, :width] = values
        features = " ".join(f"{number}:{value}" for number, value in enumerate(values, 1))
        lines.append(f"{row} qid:{row // 9} {features}")
    data = read(line_end.join(lines), n_jobs=n_jobs)
    assert np.array_equal(data.X, expected)
    assert np.array_equal(data.y, np.arange(2000))
    assert np.array_equal(data.qid, np.arange(2000) // 9)


def test_slabs_are_freed_once_their_rows_are_in_the_matrix(monkeypatch):
    monkeypatch.setattr(matrix_builder, "_SLAB_CELLS", 100)
    slabs = matrix_builder.Slabs()
    builder = matrix_builder.MatrixBuilder(width=0)
    references = []
    for _ in range(6):
        block = slabs.copy_of(np.ones((10, 5), np.float32))
        references.append(weakref.ref(block.base))
        builder.append(block)
    assert len({id(reference()) for reference in references}) == 3
    assert builder.build().shape == (60, 5)
    assert [reference() for reference in references[:4]] == [None] * 4


def test_damaged_text_is_read_or_refused(read, rng):
    alphabet = np.frombuffer(b"0123456789:. \n\r#eE-+qidnaul,\0\xff", np.uint8)
    outcomes = set()
    for _ in range(1500):
        text = np.frombuffer(CLEAN.encode(), np.uint8)[: rng.integers(len(CLEAN)) + 1].copy()
        text[rng.integers(len(text), size=2)] = rng.choice(alphabet, 2)
        try:
            data = read(text.tobytes())
            outcomes.add(len(data.X) == len(data.y) == len(data.qid) and np.isfinite(data.y).all())
        except ValueError as error:
            outcomes.add("refused" if "data.txt" in str(error) else error)
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    "name",
    [
        "mslr-sample/mslr-162-queries.txt.gz",
        "mq2008/S4.txt.gz",
        "lightgbm-example/rank.test",
        "ranklib/rocky_wfeatures.txt",
    ],
)
def test_real_files_agree_with_scikit_learn(real, name):
    X, y, qid = load_svmlight_file(str(real / name), zero_based=False, query_id=True)
    data = br.read_letor(real / name)
    assert np.array_equal(data.X, X.toarray().astype(np.float32))
    assert np.array_equal(data.y, y)
    if len(qid):
        assert np.array_equal(data.qid, qid)
    else:  # The queries are in a side file, which scikit-learn does not read.
        assert len(data.group) == 50


def test_a_table_under_another_name_is_told_to_rename(tmp_path):
    (tmp_path / "rows.txt").write_text("qid\tlabel\tx\n1\t0\t0.5\n")
    with pytest.raises(ValueError, match=r"end its name in \.csv or \.tsv"):
        br.read_letor(tmp_path / "rows.txt")
