"""Find the folds of a benchmark in whatever form the data comes."""

import hashlib
import re
import zipfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.files import PathLike
from boostrank.core.ids import number_ids
from boostrank.data.files import Layout, load_file
from boostrank.data.letor import RankingData, Source, read_letor
from boostrank.data.synthetic import make_ranking

N_FOLDS = 5
_FOLD_FILES = ("train", "vali|valid|validation", "test")
_LAYOUTS = (
    "Expected Fold1..Fold5; or train.txt, vali.txt and test.txt; or S1..S5; "
    "or NAME.train and NAME.test; or one data file."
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


class _Found(NamedTuple):
    """The files that hold a benchmark's data, and the folds made of them."""

    files: list[Source]
    protocol: str
    loaders: list[Callable[[], Split]]
    group_of_query: Mapping[Hashable, Hashable] | None = None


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
    """Recognise MSLR's zip or folders, LETOR's S1..S5, or one file to cross-validate."""
    path, layout = Path(path), layout or Layout()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    if is_zip and not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a complete zip file. Fetch it again.")
    if path.is_file() and not is_zip:
        found = _one_file(path, layout)
    else:
        found = _in_folder(zipfile.Path(path) if is_zip else path, layout)
    if "groups" in layout.roles and found.group_of_query is None:
        raise ValueError(f"--groups names a column, but the files in {path} are LETOR text.")
    digest = hashlib.sha256(repr(layout).encode())
    folders = set() if is_zip else {Path(str(file)).parent for file in found.files}
    sizes = sorted(side for folder in folders for side in folder.glob("*.query"))
    for file in [path] if is_zip else [*found.files, *sizes]:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return Folds(
        path.resolve().name, found.protocol, digest.hexdigest(), found.loaders, found.group_of_query
    )


def _in_folder(folder: Source, layout: Layout) -> _Found:
    read = partial(_read_alike, zero_based=layout.zero_based)
    if folds := _named(folder, r"fold\d+") or (
        [folder] if _named(folder, r"train(\.txt)?(\.gz)?") else []
    ):
        triples = [[_fold_file(fold, name) for name in _FOLD_FILES] for fold in folds]
        loaders: list[Callable[[], Split]] = [
            partial(lambda t: Split(*read(t)), triple) for triple in triples
        ]
        return _Found(
            [file for triple in triples for file in triple],
            f"{len(folds)} given fold(s)",
            loaders,
        )
    if len(files := _named(folder, r"s\d(\.txt)?(\.gz)?")) >= 3:
        data, parts = _pooled(read(files))
        return _Found(files, f"rotation over S1..S{len(files)}", rotation(data, parts))
    if len(files := _named(folder, r".+\.(train|test)")) == 2:
        data, _ = _pooled(read(files))
        return _Found(
            files,
            f"{N_FOLDS}-fold cross-validation by query, both files pooled",
            rotation(data, parts_by_query(data.qid)),
        )
    others = _named(folder, r"(?!readme|notice|licen[sc]e|__macosx|\.|.*\.query$).*")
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


def _fold_file(fold: Source, name: str) -> Source:
    if not (found := _named(fold, rf"({name})(\.txt)?(\.gz)?")):
        raise FileNotFoundError(f"{fold} has no {name.split('|')[0]}.txt. {_LAYOUTS}")
    return found[0]


def _read_alike(files: list[Source], zero_based: bool) -> list[RankingData]:
    """Read files to one width."""
    sets = [read_letor(file, zero_based=zero_based) for file in files]
    width = max(data.X.shape[1] for data in sets)
    return [RankingData(fit_width(data.X, width), data.y, data.qid) for data in sets]


def fit_width(X: np.ndarray, width: int) -> np.ndarray:
    """Pad LETOR features with the zeros that they omit, or drop those beyond ``width``."""
    return X[:, :width] if X.shape[1] >= width else np.pad(X, [(0, 0), (0, width - X.shape[1])])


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
    loaded = load_file(path, layout)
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
        return _Found([path], protocol, rotation(data, parts_by_query(units)), group_of_query)
    codes, names = number_ids(loaded.values["fold"], "fold")
    parts = names.argsort().argsort()[codes]
    if not 3 <= len(names) <= 100 or _crosses(units, parts):
        whole = "queries" if group_of_query is None else "groups"
        raise ValueError(
            f"The column {loaded.names['fold']!r} must put whole {whole} into 3 to 100 folds."
        )
    protocol = f"rotation over the {len(names)} values of {loaded.names['fold']!r}"
    return _Found([path], protocol, rotation(data, parts), group_of_query)
