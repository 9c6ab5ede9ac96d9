"""Side files, and the layouts and values of the public benchmarks."""

import numpy as np
import pytest

import boostrank as br
from boostrank.data.folds import find_folds
from boostrank.data.layout import Layout
from boostrank.data.loading import load_file

FILES = {
    "rows.txt": "1 1:1\n0 1:2\n0 1:3\n",
    "rows.csv": "label,x\n1,1\n0,2\n0,3\n",
}


@pytest.fixture(params=FILES)
def path(request, tmp_path):
    path = tmp_path / request.param
    path.write_text(FILES[request.param])
    beside(path, "query", "2\n1\n")
    return path


def beside(path, suffix, text):
    path.with_name(f"{path.name}.{suffix}").write_text(text)


def test_side_files_are_used(path):
    beside(path, "weight", "0.5\n1\n2\n")
    beside(path, "position", "0\n1\n0\n")
    loaded = load_file(path, Layout())
    assert {role: values.tolist() for role, values in loaded.values.items()} == {
        "qid": [0, 0, 1],
        "label": [1, 0, 0],
        "weight": [0.5, 1, 2],
        "position": [1, 2, 1],
    }
    assert len(loaded.notes) == 3
    beside(path, "weight", "3\n4\n")
    assert load_file(path, Layout()).values["weight"].tolist() == [3, 3, 4]
    with pytest.raises(ValueError, match=rf"bench cannot use.*{path.name}\.weight"):
        find_folds(path)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [("init", "0\n0\n0\n"), ("weight", "1\n"), ("position", "a\nb\nc\n"), ("group", "1\n2\n")],
)
def test_other_side_files_are_refused_by_name(path, suffix, text):
    beside(path, suffix, text)
    with pytest.raises(ValueError, match=rf"{path.name}\.{suffix}"):
        load_file(path, Layout())


def test_a_query_file_must_agree_with_the_ids(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text("1 qid:7 1:1\n0 qid:7 1:2\n0 qid:3 1:3\n")
    beside(path, "query", "2\n1\n")
    assert br.read_letor(path).qid.tolist() == [7, 7, 3]
    beside(path, "query", "1\n2\n")
    with pytest.raises(ValueError, match="other queries"):
        br.read_letor(path)


def test_a_hash_in_an_id_and_the_largest_values(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text(
        "2 qid:c# 1:1.79769313486e+308 2:3 # a\n0 qid:c 1:-1.7976931348623157E308 2:3.4028235e38\n"
    )
    data = br.read_letor(path)
    largest = np.finfo(np.float32).max
    assert data.qid.tolist() == ["c#", "c"]
    assert data.X.tolist() == [[largest, 3], [-largest, largest]]
    for line, message in {"1 qid:7#note": "Put a space", "1 qid:NULL 1:1": "missing"}.items():
        path.write_text(line)
        with pytest.raises(ValueError, match=message):
            br.read_letor(path)


def write_queries(path, queries):
    path.write_text("".join(f"{row} qid:{query} 1:{row}\n" for query in queries for row in (0, 1)))


def queries_of(folds):
    (load,) = folds.loaders
    return [set(part.qid) for part in load()]


def test_istellas_folder_has_no_validation_file(tmp_path):
    (tmp_path / "full").mkdir()
    write_queries(tmp_path / "full" / "train.txt", range(10))
    write_queries(tmp_path / "full" / "test.txt", [20])
    train, valid, test = queries_of(find_folds(tmp_path))
    assert len(train) == 8
    assert len(valid) == 2
    assert train | valid == set(range(10))
    assert test == {20}


def test_yahoos_folder_holds_two_sets(tmp_path):
    for number in (1, 2):
        for query, part in enumerate(["train", "valid", "test"], 10 * number):
            write_queries(tmp_path / f"set{number}.{part}.txt", [query])
        if number == 1:
            assert queries_of(find_folds(tmp_path)) == [{10}, {11}, {12}]
    with pytest.raises(ValueError, match=r"set1 or .*set2"):
        find_folds(tmp_path)
    assert queries_of(find_folds(tmp_path / "set2")) == [{20}, {21}, {22}]
