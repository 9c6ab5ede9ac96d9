"""Find the folds of a benchmark in whatever form the data comes."""

import hashlib
import re
import zipfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.atomic_write import PathLike
from boostrank.core.ids import number_ids
from boostrank.data.file_kinds import parquet_parts
from boostrank.data.layout import Layout
from boostrank.data.letor.reader import RankingData, read_letor
from boostrank.data.letor.side_files import SIDE_SUFFIXES, Source, find_side_files
from boostrank.data.loading import fit_width, load_file, require_no_columns
from boostrank.data.synthetic import make_ranking
from boostrank.data.tables.column_description import find_description

N_FOLDS = 5
_TEXT = r"(\.txt)?(\.gz)?"
_NOT_DATA = (
    rf"readme|notice|licen[sc]e|__macosx|\.|.*({'|'.join(map(re.escape, SIDE_SUFFIXES))}|\.cd)$"
)
_LAYOUTS = (
    "Expected Fold1..Fold5; or train.txt, vali.txt and test.txt, perhaps as set1.train.txt; or "
    "S1..S5; or NAME.train and NAME.test; or one data file."
)


class Split(NamedTuple):
    """The three parts of one fold."""

    train: RankingData
    valid: RankingData
    test: RankingData


@dataclass(frozen=True)
class Folds:
    """A benchmark's data. Folds load one at a time. The fingerprint covers the content."""

    name: str
    protocol: str
    fingerprint: str
    loaders: Sequence[Callable[[], Split]]
    group_of_query: Mapping[Hashable, Hashable] | None = None  # Where queries are not independent.
    notes: Sequence[str] = ()  # What the user should be told about how the data was read.


class _Found(NamedTuple):
    """The files that hold a benchmark's data, and the folds made of them."""

    files: list[Source]
    protocol: str
    loaders: list[Callable[[], Split]]
    group_of_query: Mapping[Hashable, Hashable] | None = None
    notes: Sequence[str] = ()


def synthetic_folds() -> Folds:
    """Return one small fold of seeded synthetic data."""
    data = make_ranking(600, mean_size=25)
    protocol = "seeded synthetic data, one split by query"
    return Folds("synthetic", protocol, "synthetic", rotation(data, parts_by_query(data.qid))[:1])


def parts_by_query(qid: np.ndarray, seed: int = 0) -> np.ndarray:
    """Deal queries into `N_FOLDS` parts at random."""
    codes, ids = number_ids(qid)
    if len(ids) < N_FOLDS:
        raise ValueError(
            f"Cross-validation needs {N_FOLDS} queries or more, but there are {len(ids)}."
        )
    return (np.random.default_rng(seed).permutation(len(ids)) % N_FOLDS)[codes]


def rotation(data: RankingData, parts: np.ndarray) -> list[Callable[[], Split]]:
    """Return LETOR's rotation, whose first fold validates and tests on the last two parts."""
    count = parts.max() + 1

    def split(fold: int) -> Split:
        turn = (parts - fold) % count
        return Split(*map(data.take, (turn < count - 2, turn == count - 2, turn == count - 1)))

    return [partial(split, fold) for fold in range(count)]


def find_folds(path: PathLike, layout: Layout | None = None) -> Folds:
    """Recognise the public benchmarks' zips and folders, or one file to cross-validate.

    Where a folder holds several sets, as Yahoo's does, the path ends in the set's name.
    """
    path = Path(path)
    layout = layout or Layout()
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    if is_zip and not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a complete zip file. Fetch it again.")
    if not path.exists():
        prefix = path.name.lower() + "."
        if not path.parent.is_dir() or prefix not in _set_prefixes(path.parent):
            raise FileNotFoundError(f"There is no file or folder {path}.")
        found = _given_folds([path.parent], prefix, layout)
    elif is_zip:
        found = _in_folder(zipfile.Path(path), layout)
    elif path.is_file() or parquet_parts(path):
        found = _one_file(path, layout)
    else:
        found = _in_folder(path, layout)
    sides = [side for file in found.files for side in _usable_side_files(file)]
    digest = hashlib.sha256(repr(layout).encode())
    for file in [path] if is_zip else [*found.files, *sides]:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return Folds(
        name=path.resolve().name,
        protocol=found.protocol,
        fingerprint=digest.hexdigest(),
        loaders=found.loaders,
        group_of_query=found.group_of_query,
        notes=found.notes,
    )


def _usable_side_files(file: Source) -> list[Source]:
    sides = find_side_files(file)
    for role, side in sides.items():
        if role != "qid":
            raise ValueError(f"bench cannot use each row's {role}, from {side}. Move it away.")
    return list(sides.values())


def _in_folder(folder: Source, layout: Layout) -> _Found:
    read = partial(_read_alike, layout=layout)
    if folds := _named(folder, r"fold\d+"):
        return _given_folds(folds, "", layout)
    prefixes = _set_prefixes(folder)
    if "" in prefixes or len(prefixes) == 1:
        return _given_folds([folder], min(prefixes), layout)
    if prefixes:
        names = " or ".join(f"{folder}/{prefix.removesuffix('.')}" for prefix in prefixes)
        raise ValueError(f"{folder} holds several sets. Name one, unzipped: {names}.")
    if len(files := _named(folder, rf"s\d{_TEXT}")) >= 3:
        data, parts = _pooled(read(files))
        return _Found(files, f"rotation over S1..S{len(files)}", rotation(data, parts))
    if len(files := _named(folder, r".+\.(train|test)")) == 2:
        data, _ = _pooled(read(files))
        return _Found(
            files,
            f"{N_FOLDS}-fold cross-validation by query, both files pooled",
            rotation(data, parts_by_query(data.qid)),
        )
    others = _named(folder, f"(?!{_NOT_DATA}).*")
    if len(others) == 1 and others[0].is_dir():
        return _in_folder(others[0], layout)
    if len(others) == 1 and isinstance(others[0], Path):
        return _one_file(others[0], layout)
    raise ValueError(f"Cannot tell the folds in {folder}. {_LAYOUTS}")


def _named(folder: Source, pattern: str) -> list[Source]:
    found: list[Source] = [
        entry for entry in folder.iterdir() if re.fullmatch(pattern, entry.name.lower())
    ]
    return sorted(found, key=lambda entry: (len(entry.name), entry.name.lower()))


def _set_prefixes(folder: Source) -> list[str]:
    """Return what comes before ``train.txt`` in the folder's file names, such as ``set1.``."""
    files = _named(folder, rf"train{_TEXT}|.+\.train\.txt(\.gz)?")
    return sorted({file.name.lower().rpartition("train")[0] for file in files})


def _given_folds(folders: list[Source], prefix: str, layout: Layout) -> _Found:
    """Use each folder's own training, validation and test files."""
    require_no_columns(folders[0], layout)
    parts = ["train", "vali|valid|validation", "test"]
    protocol = f"{len(folders)} given fold(s)"
    if not any(_fold_files(folder, prefix, parts[1]) for folder in folders):
        del parts[1]
        protocol += f", validating on one in {N_FOLDS} of the training queries"
    for folder, part in product(folders, parts):
        if not _fold_files(folder, prefix, part):
            raise FileNotFoundError(f"{folder} has no {prefix}{part.split('|')[0]}.txt. {_LAYOUTS}")
    files = [[_fold_files(folder, prefix, part)[0] for part in parts] for folder in folders]
    loaders: list[Callable[[], Split]] = [partial(_read_fold, fold, layout) for fold in files]
    return _Found([file for fold in files for file in fold], protocol, loaders)


def _fold_files(folder: Source, prefix: str, part: str) -> list[Source]:
    return _named(folder, f"{re.escape(prefix)}({part}){_TEXT}")


def _read_fold(files: list[Source], layout: Layout) -> Split:
    train, *valid, test = _read_alike(files, layout)
    if valid:
        return Split(train, valid[0], test)
    held_out = parts_by_query(train.qid) == 0
    return Split(train.take(~held_out), train.take(held_out), test)


def _read_alike(files: list[Source], layout: Layout) -> list[RankingData]:
    """Read files to one width."""
    require_no_columns(files[0], layout)
    sets = [read_letor(file, zero_based=bool(layout.zero_based)) for file in files]
    width = max(data.X.shape[1] for data in sets)
    return [replace(data, X=fit_width(data.X, width)) for data in sets]


def _pooled(sets: list[RankingData]) -> tuple[RankingData, np.ndarray]:
    parts = np.repeat(np.arange(len(sets)), [len(data.y) for data in sets])
    qid = np.concatenate([data.qid for data in sets])
    if _crosses(qid, parts):  # Each file numbers its own queries.
        qid = np.array(
            [f"{part + 1}/{name}" for part, name in zip(parts, qid, strict=True)], object
        )
    return RankingData(
        np.vstack([data.X for data in sets]), np.concatenate([data.y for data in sets]), qid
    ), parts


def _crosses(qid: np.ndarray, parts: np.ndarray) -> bool:
    return bool(pd.Series(parts).groupby(number_ids(qid)[0]).nunique().max() > 1)


def _one_file(path: Path, layout: Layout) -> _Found:
    _usable_side_files(path)
    loaded = load_file(path, layout)
    files: list[Source] = list(parquet_parts(path) or [path])
    if description := find_description(path, layout):
        files.append(description)
    if unusable := sorted({"weight", "position"} & loaded.values.keys()):
        role = unusable[0]
        raise ValueError(
            f"bench cannot use each row's {role}. In {description}, mark it Auxiliary."
        )
    data = RankingData(loaded.X, loaded.values["label"], loaded.values["qid"])
    units = data.qid
    unit_name = "query"
    group_of_query = None
    if "groups" in loaded.values:
        units = loaded.values["groups"]
        unit_name = repr(loaded.names["groups"])
        if _crosses(data.qid, number_ids(units, "groups")[0]):
            raise ValueError(f"A query has more than one {unit_name}. Groups hold whole queries.")
        group_of_query = dict(zip(data.qid.tolist(), units.tolist(), strict=True))
    if "fold" not in loaded.values:
        protocol = f"{N_FOLDS}-fold cross-validation by {unit_name}"
        loaders = rotation(data, parts_by_query(units))
        return _Found(files, protocol, loaders, group_of_query, loaded.notes)
    codes, names = number_ids(loaded.values["fold"], "fold")
    parts = names.argsort().argsort()[codes]
    if not 3 <= len(names) <= 100 or _crosses(units, parts):
        whole = "queries" if group_of_query is None else "groups"
        raise ValueError(
            f"The column {loaded.names['fold']!r} must put whole {whole} into 3 to 100 folds."
        )
    protocol = f"rotation over the {len(names)} values of {loaded.names['fold']!r}"
    return _Found(files, protocol, rotation(data, parts), group_of_query, loaded.notes)
