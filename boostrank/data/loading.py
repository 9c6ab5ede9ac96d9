"""Load a LETOR file or a table, and sort its columns into features, labels and ids."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import TABLE_NAMES, is_parquet, is_table, require_readable
from boostrank.data.layout import Layout
from boostrank.data.letor.side_files import find_side_files, read_side_files
from boostrank.data.non_features import find_identifiers, find_label_copies, find_outcomes
from boostrank.data.roles import Assignment, assign_columns
from boostrank.data.tables.column_description import apply_description, find_description
from boostrank.data.tables.spelled_numbers import Notation
from boostrank.data.tables.table import Cells, Request, Table, is_text, is_unnamed_index
from boostrank.data.tables.written_ids import refuse_lost_ids

_IDS = ("qid", "fold", "groups")
_TABLE_OPTIONS = ("features", "exclude", "include", "text", "keep")


@dataclass
class LoadedFile:
    """Features, and for each role that the file has, its values and its column's name."""

    X: Any
    values: dict[str, np.ndarray]
    names: dict[str, str] = field(default_factory=dict)
    kept: dict[str, pa.Array] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)  # How a table's text spelled its numbers.
    durations: Sequence[str] = ()  # Features that the file stores as durations.
    columns: Sequence[str] = ()  # Every column, if the file has no header.
    notes: list[str] = field(default_factory=list)  # What the user should be told.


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
        data = _load_table(path, layout, required, wanted, side_files.keys())
    else:
        data = _load_letor(path, layout)
    for role, file in side_files.items():
        if role == "qid" or "label" in required:
            data.notes.append(f"Using {file} as --{role}.")
        else:
            data.notes.append(f"{file} has no effect on scores.")
    return data


def fit_width(X: np.ndarray, width: int) -> np.ndarray:
    """Pad LETOR features with the zeros that they omit, or drop those beyond ``width``."""
    return X[:, :width] if X.shape[1] >= width else np.pad(X, [(0, 0), (0, width - X.shape[1])])


def require_no_columns(path: object, layout: Layout) -> None:
    """Raise if the user named columns of LETOR text, which has none."""
    options = [*layout.roles, *(name for name in _TABLE_OPTIONS if getattr(layout, name))]
    if options:
        raise ValueError(
            f"--{options[0]} names a column, but {path} is read as LETOR text. {TABLE_NAMES}"
        )


def _load_letor(path: PathLike, layout: Layout) -> LoadedFile:
    from boostrank.data.letor.reader import read_letor  # It loads numba, which tables do not need.

    require_no_columns(path, layout)
    data = read_letor(path, zero_based=bool(layout.zero_based), n_jobs=layout.n_jobs)
    values = {"qid": data.qid, "label": data.y, "weight": data.weight, "position": data.position}
    return LoadedFile(data.X, {role: given for role, given in values.items() if given is not None})


def _load_table(
    path: PathLike,
    layout: Layout,
    required: Sequence[str],
    wanted: Collection[str],
    beside: Collection[str],
) -> LoadedFile:
    table, layout, notes = _open_table(path, layout)
    needed = [role for role in required if role not in beside]
    columns = assign_columns(table, layout, needed, [*required, *wanted])
    if given_twice := sorted(columns.roles.keys() & set(beside) - {"qid"}):
        role = given_twice[0]
        raise ValueError(
            f"Both the column {columns.roles[role]!r} and {path}.{role} give each row's {role}. "
            "Use one of them."
        )
    keep = [table.named_or_numbered(name) for name in layout.keep]
    cells = table.read(_request(table, layout, columns, keep))
    X = cells.features
    values = {role: _role_values(role, name, cells, table) for role, name in columns.roles.items()}
    values |= read_side_files(Path(path), len(X), values.get("qid"))
    included = {table.named_or_numbered(name) for name in layout.include}
    for name in cells.dates:
        if layout.features or name in included:
            raise ValueError(
                f"{path}: column {name!r} holds dates, which cannot be a feature. Convert it to a "
                "number, such as an age in days, or list it in --text for categories."
            )
        notes.append(f"Left out {name!r}: it holds dates. Convert it to a number to use it.")
    if X.columns.empty:
        raise ValueError(f"{path} has no column left to be a feature. Name some with --features.")
    left_out = dict(columns.left_out)
    if not layout.features and "label" in values:
        as_text = {table.named_or_numbered(name) for name in layout.text}
        left_out |= _drop_non_features(X, values, included, as_text, layout.trusted)
    for name, reason in left_out.items():
        notes.append(f"Left out {name!r}: {reason}. To use it, pass --include {shlex.quote(name)}.")
    if layout.is_for_model:
        notes += _notes_on_misread(cells)
    feature_of = {column: name for name, column in columns.features.items()}
    X.columns = [feature_of[column] for column in X.columns]
    return LoadedFile(
        X,
        values,
        names=columns.roles,
        kept={name: cells.verbatim[name] for name in keep},
        units={feature_of[column]: unit for column, unit in cells.units.items()},
        notation=cells.notation,
        durations=[feature_of[column] for column in cells.durations],
        columns=() if table.has_header else table.columns,
        notes=notes,
    )


def _notes_on_misread(cells: Cells) -> list[str]:
    indexes = filter(is_unnamed_index, cells.features.columns)
    faults = dict.fromkeys(indexes, "it is pandas' index") | cells.misread
    return [
        f"{name!r} is read as it was in training, but {fault}. Train the model again to end that."
        for name, fault in faults.items()
    ]


def _open_table(path: PathLike, layout: Layout) -> tuple[Table, Layout, list[str]]:
    """Return the table, the layout with any column description applied, and notes on both."""
    if is_parquet(path):
        from boostrank.data.tables.parquet_table import ParquetTable

        if layout.column_description:
            layout, _ = apply_description(Path(layout.column_description), layout)
        return ParquetTable(path, layout), layout, []

    from boostrank.data.tables.csv.csv_table import CsvTable

    notes = []
    described: dict[int, str] = {}
    if description := find_description(path, layout):
        layout, described = apply_description(description, layout)
        notes.append(f"Using the column description {description}.")
    table = CsvTable(path, layout, described)
    if not table.has_header:
        notes.append(f"{path} has no header, so its columns are numbered from 0.")
    return table, layout, notes


def _request(table: Table, layout: Layout, columns: Assignment, keep: list[str]) -> Request:
    features = list(dict.fromkeys(columns.features.values()))
    numbers = {table.require(name) for name in layout.numbers}
    text = {table.named_or_numbered(name) for name in layout.text}
    float64 = features if layout.float64 is True else map(table.require, layout.float64 or ())
    return Request(
        features=features,
        text=text.union(table.category_names).intersection(features) - numbers,
        numbers=numbers,
        float64=set(float64),
        measures=[name for role, name in columns.roles.items() if role not in _IDS],
        verbatim=[*keep, *(name for role, name in columns.roles.items() if role in _IDS)],
    )


def _role_values(role: str, name: str, cells: Cells, table: Table) -> np.ndarray:
    path = table.path
    where = f"{path}: column {name!r}"
    if role in _IDS:
        values = _ids(cells.verbatim[name], where, table.is_typed)
    else:
        values = cells.measures[name]
    if role == "qid" and str(values[-1]).lower() in ("total", "grand total"):
        raise ValueError(f"The last row of {path} looks like a total, not a query. Delete it.")
    if (is_empty := pd.isna(values)).any():
        raise ValueError(
            f"{where} is empty in data row {is_empty.argmax() + 1}. Fill it in or drop that row."
        )
    if role == "position" and (is_too_low := values < 1).any():
        row = is_too_low.argmax()
        raise ValueError(
            f"{where} has {values[row]:g} in data row {row + 1}, but --position counts from 1. "
            "If yours count from 0, add 1 to them."
        )
    return values


def _ids(array: pa.Array, where: str, has_nulls: bool) -> np.ndarray:
    """Return ids exactly, with None for a missing one."""
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())
    if not is_text(array.type):
        return array.to_pandas(integer_object_nulls=True).to_numpy()
    encoded = array.fill_null("").dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    refuse_lost_ids(distinct, where, has_nulls)
    return np.array([name or None for name in distinct], object)[encoded.indices.to_numpy()]


def _drop_non_features(
    X: pd.DataFrame,
    values: dict[str, np.ndarray],
    included: set[str],
    as_text: set[str],
    trusted: Sequence[str] | bool,
) -> dict[str, str]:
    """Delete the columns that identify rows, and return why. Raise for other outcomes."""
    query, _ = pd.factorize(values["qid"])
    labels = values["label"]
    unasked = [name for name in X.columns if name not in included]
    reasons = find_identifiers(X, [name for name in unasked if name not in as_text], query)
    reasons |= dict.fromkeys(find_label_copies(X, unasked, labels), "it repeats the labels")
    if len(reasons) == len(X.columns):  # With nothing else to learn from, the user means it.
        return {}
    suspects = [name for name in unasked if name not in reasons]
    if trusted:
        suspects = [] if trusted is True else [name for name in suspects if name not in trusted]
    outcomes = find_outcomes(X, suspects, labels, query)
    if outcomes:
        findings = ", and ".join(f"{name!r} {reason}" for name, reason in outcomes.items())
        listed = shlex.quote(",".join(outcomes))
        raise ValueError(
            f"The column {findings}. That marks another outcome, which will be unknown when you "
            f"predict. Pass --exclude {listed}, or if it is known by then, --include {listed}."
        )
    for name in reasons:
        del X[name]
    return reasons
