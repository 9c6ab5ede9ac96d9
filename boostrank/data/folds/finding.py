"""Recognise a benchmark's files by their names, in whatever form the data comes."""

import hashlib
import re
import zipfile
from dataclasses import replace
from pathlib import Path

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import parquet_parts
from boostrank.data.folds.reading import (
    FoldsOfFiles,
    folds_of_one_file,
    folds_over_parts,
    folds_over_pooled_pair,
    given_folds,
    usable_side_files,
)
from boostrank.data.folds.splitting import MIN_PARTS, Folds
from boostrank.data.layout import Layout
from boostrank.data.letor.side_files import SIDE_SUFFIXES, Source
from boostrank.data.loading import require_no_columns

_TEXT_SUFFIX = r"(\.txt)?(\.gz)?"
_STEMS_OF_PART = {"train": "train", "vali": "vali|valid|validation", "test": "test"}
_NOT_DATA_PREFIXES = ("readme", "notice", "licence", "license", "__macosx", ".")
_NOT_DATA_SUFFIXES = (*SIDE_SUFFIXES, ".cd")
_EXPECTED_FILES = (
    "Expected Fold1..Fold5; or train.txt, vali.txt and test.txt, perhaps as set1.train.txt; or "
    "S1..S5; or NAME.train and NAME.test; or one data file."
)


def find_folds(path: PathLike, layout: Layout | None = None) -> Folds:
    """Recognise the public benchmarks' zips and folders, or one file to cross-validate.

    Where a folder holds several sets, as Yahoo's does, the path ends in the set's name.
    """
    path = Path(path)
    layout = layout or Layout()
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    if not path.exists():
        found = _in_named_set(path, layout)
    elif is_zip:
        found = _in_zip(path, layout)
    elif path.is_file() or parquet_parts(path):
        found = folds_of_one_file(path, layout)
    else:
        found = _in_folder(path, layout)

    files = list(found.files)
    for file in found.files:
        files += usable_side_files(file)
    return Folds(
        name=path.resolve().name,
        protocol=found.protocol,
        fingerprint=_fingerprint([path] if is_zip else files, layout),
        loaders=found.loaders,
        group_of_query=found.group_of_query,
        notes=found.notes,
    )


def _fingerprint(files: list[Source], layout: Layout) -> str:
    meaning = replace(layout, n_jobs=None)  # Any number of threads reads the same data.
    digest = hashlib.sha256(repr(meaning).encode())
    for file in files:
        with file.open("rb") as stream:
            file_digest = hashlib.file_digest(stream, "sha256")  # type: ignore[call-overload]
        digest.update(file_digest.digest())
    return digest.hexdigest()


def _in_named_set(path: Path, layout: Layout) -> FoldsOfFiles:
    """Take ``folder/set1`` to mean ``folder/set1.train.txt`` and the files that go with it."""
    prefix = path.name.lower() + "."
    if not path.parent.is_dir() or prefix not in _set_prefixes(path.parent):
        raise FileNotFoundError(f"There is no file or folder {path}.")
    return _in_fold_folders([path.parent], prefix, layout)


def _in_zip(path: Path, layout: Layout) -> FoldsOfFiles:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a complete zip file. Fetch it again.")
    return _in_folder(zipfile.Path(path), layout)


def _in_folder(folder: Source, layout: Layout) -> FoldsOfFiles:
    fold_folders = _entries_named(folder, r"fold\d+")
    if fold_folders:
        return _in_fold_folders(fold_folders, "", layout)

    prefixes = _set_prefixes(folder)
    if "" in prefixes or len(prefixes) == 1:
        return _in_fold_folders([folder], min(prefixes), layout)
    if prefixes:
        names = " or ".join(f"{folder}/{prefix.removesuffix('.')}" for prefix in prefixes)
        raise ValueError(f"{folder} holds several sets. Name one, unzipped: {names}.")

    part_files = _entries_named(folder, rf"s\d{_TEXT_SUFFIX}")
    if len(part_files) >= MIN_PARTS:
        return folds_over_parts(part_files, layout)

    train_and_test = _entries_named(folder, r".+\.(train|test)")
    if len(train_and_test) == 2:
        return folds_over_pooled_pair(train_and_test, layout)

    others: list[Source] = [entry for entry in folder.iterdir() if _may_hold_data(entry.name)]
    if len(others) == 1:
        (only,) = others
        if only.is_dir():
            return _in_folder(only, layout)
        if isinstance(only, Path):  # A lone file within a zip is not read.
            return folds_of_one_file(only, layout)
    raise ValueError(f"Cannot tell the folds in {folder}. {_EXPECTED_FILES}")


def _in_fold_folders(folders: list[Source], prefix: str, layout: Layout) -> FoldsOfFiles:
    """Find each folder's files. If one of them has a file for validation, all must."""
    require_no_columns(folders[0], layout)
    has_validation = any(_files_of_part(folder, prefix, "vali") for folder in folders)
    parts = ["train", "vali", "test"] if has_validation else ["train", "test"]
    files_by_fold = []
    for folder in folders:
        files_by_fold.append([_file_of_part(folder, prefix, part) for part in parts])
    return given_folds(files_by_fold, layout)


def _file_of_part(folder: Source, prefix: str, part: str) -> Source:
    files = _files_of_part(folder, prefix, part)
    if not files:
        raise FileNotFoundError(f"{folder} has no {prefix}{part}.txt. {_EXPECTED_FILES}")
    return files[0]


def _files_of_part(folder: Source, prefix: str, part: str) -> list[Source]:
    return _entries_named(folder, f"{re.escape(prefix)}({_STEMS_OF_PART[part]}){_TEXT_SUFFIX}")


def _set_prefixes(folder: Source) -> list[str]:
    """Return what comes before ``train.txt`` in the folder's file names, such as ``set1.``."""
    prefixes = set()
    for file in _entries_named(folder, rf"train{_TEXT_SUFFIX}|.+\.train\.txt(\.gz)?"):
        prefix, _, _ = file.name.lower().rpartition("train")
        prefixes.add(prefix)
    return sorted(prefixes)


def _entries_named(folder: Source, pattern: str) -> list[Source]:
    """Return the entries whose lower-case names match. Fold10 comes after Fold9."""
    entries: list[Source] = [
        entry for entry in folder.iterdir() if re.fullmatch(pattern, entry.name.lower())
    ]
    return sorted(entries, key=lambda entry: (len(entry.name), entry.name.lower()))


def _may_hold_data(name: str) -> bool:
    name = name.lower()
    return not name.startswith(_NOT_DATA_PREFIXES) and not name.endswith(_NOT_DATA_SUFFIXES)
