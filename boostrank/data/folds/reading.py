"""Make folds of a benchmark's files, once it is known what each file is for."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boostrank.core.ids import number_ids
from boostrank.core.tabular.splits import find_cut_query
from boostrank.data.file_kinds import parquet_parts
from boostrank.data.folds.splitting import (
    MIN_PARTS,
    N_FOLDS,
    FoldLoader,
    Split,
    parts_by_query,
    rotation,
)
from boostrank.data.labels import rising_labels
from boostrank.data.layout import Layout
from boostrank.data.letor.reader import read_letor
from boostrank.data.letor.side_files import Source, find_side_files
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.loading import fit_width, load_file, require_no_columns
from boostrank.data.ranking_data import RankingData
from boostrank.data.tables.columns.column_description import find_description

_MAX_PARTS = 100


class FoldsOfFiles(NamedTuple):
    """The files that hold a benchmark's data, and the folds that are made of them."""

    files: list[Source]
    protocol: str
    loaders: list[FoldLoader]
    group_of_query: Mapping[Hashable, Hashable] | None = None
    notes: Sequence[str] = ()


def given_folds(files_by_fold: list[list[Source]], layout: Layout) -> FoldsOfFiles:
    """Use each fold's own files: for training, for validation if there is one, and for testing."""
    protocol = f"{len(files_by_fold)} given fold(s)"
    if len(files_by_fold[0]) < MIN_PARTS:
        protocol += f", validating on one in {N_FOLDS} of the training queries"
    loaders: list[FoldLoader] = [partial(_read_fold, files, layout) for files in files_by_fold]
    return FoldsOfFiles(list(chain.from_iterable(files_by_fold)), protocol, loaders)


def _read_fold(files: list[Source], layout: Layout) -> Split:
    sets = _read_to_one_width(files, layout)
    if len(sets) == MIN_PARTS:
        return Split(*sets)
    train, test = sets
    is_held_out = parts_by_query(train.qid) == 0
    return Split(train.take(~is_held_out), train.take(is_held_out), test)


def folds_over_parts(files: list[Source], layout: Layout) -> FoldsOfFiles:
    """Rotate over files that each hold one part, as LETOR's S1 to S5 do."""
    data, file_of_row = _read_pooled(files, layout)
    return FoldsOfFiles(files, f"rotation over S1..S{len(files)}", rotation(data, file_of_row))


def folds_over_pooled_pair(files: list[Source], layout: Layout) -> FoldsOfFiles:
    """Pool a training file and a test file, and cross-validate over their queries."""
    data, _ = _read_pooled(files, layout)
    protocol = f"{N_FOLDS}-fold cross-validation by query, both files pooled"
    return FoldsOfFiles(files, protocol, rotation(data, parts_by_query(data.qid)))


def _read_to_one_width(files: list[Source], layout: Layout) -> list[RankingData]:
    require_no_columns(files[0], layout)
    zero_based = bool(layout.zero_based)
    sets = [read_letor(file, zero_based=zero_based, n_jobs=layout.n_jobs) for file in files]
    width = max(data.X.shape[1] for data in sets)
    return [
        replace(
            data, X=fit_width(data.X, width), y=rising_labels(data.y, data.qid, layout.places, file)
        )
        for file, data in zip(files, sets, strict=True)
    ]


def _read_pooled(files: list[Source], layout: Layout) -> tuple[RankingData, np.ndarray]:
    """Return the rows of all the files, and the number of each row's file."""
    sets = _read_to_one_width(files, layout)
    X = np.vstack([data.X for data in sets])
    y = np.concatenate([data.y for data in sets])
    qid = np.concatenate([data.qid for data in sets])
    file_of_row = np.repeat(np.arange(len(sets)), [len(data.y) for data in sets])
    if find_cut_query(qid, file_of_row) is not None:  # Each file numbers its own queries.
        rows = zip(file_of_row, qid, strict=True)
        qid = np.array([f"{file + 1}/{query}" for file, query in rows], object)
    return RankingData(X, y, qid), file_of_row


def folds_of_one_file(path: Path, layout: Layout) -> FoldsOfFiles:
    """Rotate over a table's column of folds, or else cross-validate over queries or groups."""
    usable_side_files(path)  # It raises now, before the long read.
    loaded = load_file(path, layout)
    files: list[Source] = list(parquet_parts(path) or [path])
    description = find_description(path, layout)
    if description:
        files.append(description)
    for role in ("position", "weight"):
        if role in loaded.values:
            raise ValueError(
                f"bench cannot use each row's {role}. In {description}, mark it Auxiliary."
            )

    data = RankingData(loaded.X, loaded.values["label"], loaded.values["qid"])
    group_of_query = _group_of_query(loaded)
    # No fold may cut a unit, which is a group if there are any, and otherwise a query.
    units = loaded.values.get("groups", data.qid)
    if "fold" in loaded.values:
        parts = _parts_in_column(loaded, units)
        protocol = f"rotation over the {parts.max() + 1} values of {loaded.names['fold']!r}"
    else:
        parts = parts_by_query(units)
        unit_name = repr(loaded.names["groups"]) if "groups" in loaded.values else "query"
        protocol = f"{N_FOLDS}-fold cross-validation by {unit_name}"
    return FoldsOfFiles(files, protocol, rotation(data, parts), group_of_query, loaded.notes)


def _group_of_query(loaded: LoadedFile) -> dict[Hashable, Hashable] | None:
    if "groups" not in loaded.values:
        return None
    qid = loaded.values["qid"]
    groups = loaded.values["groups"]
    group_of_row, _ = number_ids(groups, "groups")
    if find_cut_query(qid, group_of_row) is not None:
        raise ValueError(
            f"A query has more than one {loaded.names['groups']!r}. Groups hold whole queries."
        )
    return dict(zip(qid.tolist(), groups.tolist(), strict=True))


def _parts_in_column(loaded: LoadedFile, units: np.ndarray) -> np.ndarray:
    """Return each row's part, numbered in the sorted order of the fold column's values."""
    codes, names = number_ids(loaded.values["fold"], "fold")
    parts = np.searchsorted(np.sort(names), names)[codes]
    if not MIN_PARTS <= len(names) <= _MAX_PARTS or find_cut_query(units, parts) is not None:
        unit_name = "groups" if "groups" in loaded.values else "queries"
        raise ValueError(
            f"The column {loaded.names['fold']!r} must put whole {unit_name} into {MIN_PARTS} to "
            f"{_MAX_PARTS} folds."
        )
    return parts


def usable_side_files(file: Source) -> list[Source]:
    """Return a data file's side files. Raise for any that a benchmark would have to ignore."""
    side_files = find_side_files(file)
    for role, side_file in side_files.items():
        if role != "qid":
            raise ValueError(f"bench cannot use each row's {role}, from {side_file}. Move it away.")
    return list(side_files.values())
