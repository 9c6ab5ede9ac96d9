"""Load a LETOR file or a table, and sort its columns into features, labels and ids."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import TABLE_NAMES, is_table, require_readable
from boostrank.data.layout import Layout
from boostrank.data.letor.side_files import find_side_files
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.tables.columns.column_description import find_description
from boostrank.data.tables.table_loading import load_table

_TABLE_OPTIONS = ("features", "exclude", "include", "text", "keep")


def reads_as_table(path: PathLike, layout: Layout) -> bool:
    """Whether a file is a table. CatBoost's pools often have no suffix that says so."""
    if is_table(path) or layout.header is not None or layout.remembered.columns:
        return True
    return find_description(path, layout) is not None


def load_file(
    path: PathLike,
    layout: Layout,
    required: Sequence[str] = ("qid", "label"),
    wanted: Collection[str] = ("qid", "fold"),
) -> LoadedFile:
    """Read a file and its side files. Roles that are only ``wanted`` may be absent.

    Unless the layout lists the features, they are all the columns that a model can honestly use.
    """
    require_readable(path)
    side_files = find_side_files(Path(path))
    if reads_as_table(path, layout):
        data = load_table(path, layout, required, wanted, side_files.keys())
    else:
        data = _load_letor(path, layout, needs_labels="label" in required)
    for role, file in side_files.items():
        if role == "qid" or "label" in required:
            data.notes.append(f"Using {file} as --{role}.")
        else:
            data.notes.append(f"{file} has no effect on scores.")
    return data


def fit_width(X: np.ndarray, width: int) -> np.ndarray:
    """Pad LETOR features with the zeros that they omit, or drop those beyond ``width``."""
    if X.shape[1] >= width:
        return X[:, :width]
    return np.pad(X, [(0, 0), (0, width - X.shape[1])])


def require_no_columns(path: object, layout: Layout) -> None:
    """Raise if the user named columns of LETOR text, which has none."""
    options = list(layout.roles)
    options += [name for name in _TABLE_OPTIONS if getattr(layout, name)]
    if options:
        flag = options[0].replace("_", "-")
        raise ValueError(
            f"--{flag} names a column, but {path} is read as LETOR text. {TABLE_NAMES}"
        )


def _load_letor(path: PathLike, layout: Layout, needs_labels: bool) -> LoadedFile:
    # These load numba, which tables do not need.
    from boostrank.data.labels import rising_labels
    from boostrank.data.letor.reader import read_and_count

    require_no_columns(path, layout)
    data, n_written = read_and_count(path, None, bool(layout.zero_based), layout.n_jobs)
    values = {"qid": data.qid, "label": data.y, "weight": data.weight, "position": data.position}
    if needs_labels and data.qid is not None:
        values["label"] = rising_labels(data.y, data.qid, layout.holds_places(), path)
    present = {role: given for role, given in values.items() if given is not None}
    return LoadedFile(data.X, present, n_written=n_written.tolist())
