import shutil
from unittest import mock

import numpy as np
import pytest

from boostrank.data.folds import find_folds, reading
from boostrank.data.layout import Layout

FIRST_FOLD = {"train.txt": [0, 1, 2], "vali.txt": [3], "test.txt": [4]}
ALL_QUERIES = list(range(80))


def query_ids(path):
    """Return the sorted ids of the training, validation and test queries of each fold."""
    return [[sorted(set(part.qid)) for part in load()] for load in find_folds(path).loaders]


@pytest.fixture
def mslr_folder(write_parts, tmp_path):
    folder = tmp_path / "download" / "MSLR"
    for fold in range(5):
        for name, parts in FIRST_FOLD.items():
            write_parts((np.array(parts) + fold) % 5, folder / f"Fold{fold + 1}" / name)
    return folder


def test_every_layout_gives_letors_folds(mslr_folder, write_parts, tmp_path):
    expected = query_ids(mslr_folder)
    assert expected[1] == [list(range(16, 64)), list(range(64, 80)), list(range(16))]
    assert query_ids(mslr_folder / "Fold2") == [expected[1]]

    assert query_ids(shutil.make_archive(tmp_path / "flat", "zip", mslr_folder)) == expected
    assert query_ids(shutil.make_archive(tmp_path / "deep", "zip", mslr_folder.parent)) == expected

    for part in range(5):
        write_parts([part], tmp_path / "parts" / f"S{part + 1}.txt")
    assert query_ids(tmp_path / "parts") == expected


def test_one_file_tests_each_query_once(file):
    tested = []
    for train, valid, test in query_ids(file):
        assert sorted(train + valid + test) == ALL_QUERIES
        tested += test
    assert sorted(tested) == ALL_QUERIES


def test_a_missing_file_is_named(mslr_folder):
    (mslr_folder / "Fold3" / "vali.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"Fold3 has no vali\.txt"):
        find_folds(mslr_folder.parent)


def test_a_fold_column_is_followed(table, tmp_path):
    table = table.rename(columns={"query": "qid"}).assign(fold=table["query"].astype(int) % 3)
    table.to_parquet(tmp_path / "rows.parquet")
    split = find_folds(tmp_path / "rows.parquet").loaders[0]()
    assert [set(part.qid.astype(int) % 3) for part in split] == [{0}, {1}, {2}]
    assert list(split.train.X) == [*"abcdef", "kind"]

    table.assign(fold=np.arange(len(table)) % 3).to_csv(tmp_path / "rows.csv")
    with pytest.raises(ValueError, match="whole queries"):
        find_folds(tmp_path / "rows.csv")


def test_n_jobs_reaches_the_reader_and_leaves_the_fingerprint_alone(mslr_folder):
    folds = find_folds(mslr_folder, Layout(n_jobs=3))
    with mock.patch.object(reading, "read_letor", wraps=reading.read_letor) as read_letor:
        folds.loaders[0]()
    assert [call.kwargs["n_jobs"] for call in read_letor.call_args_list] == [3, 3, 3]
    assert folds.fingerprint == find_folds(mslr_folder).fingerprint
    assert folds.fingerprint != find_folds(mslr_folder, Layout(zero_based=True)).fingerprint
