"""Load a table, and sort its columns into features, labels and ids."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.core.atomic_write import PathLike
from boostrank.core.tabular.id_columns import IdColumns
from boostrank.data.file_kinds import is_parquet
from boostrank.data.layout import Layout
from boostrank.data.letor.side_files import read_side_files
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.tables.columns.column_description import apply_description, find_description
from boostrank.data.tables.columns.non_features import (
    find_identifiers,
    find_label_copies,
    find_outcomes,
)
from boostrank.data.tables.columns.roles import Assignment, assign_columns
from boostrank.data.tables.table import Cells, ColumnRequest, Table, is_text, is_unnamed_index
from boostrank.data.tables.written_ids import refuse_lost_ids

_VERBATIM_ROLES = ("qid", "fold", "groups", "time", "row_id")  # They may hold text or dates.


def load_table(
    path: PathLike,
    layout: Layout,
    required: Sequence[str],
    wanted: Collection[str],
    side_roles: Collection[str],
) -> LoadedFile:
    """Read a table. ``side_roles`` are those for which there is a file beside it."""
    table, notes = _open_table(path, layout)
    layout = table.layout
    needed = [role for role in required if role not in side_roles]
    columns = assign_columns(table, layout, needed, [*required, *wanted])
    _refuse_repeated_roles(path, columns.roles, side_roles)
    spellings = {name: table.named_or_numbered(name) for name in layout.keep}
    spellings |= {
        name: table.named_or_numbered(name, advice) for name, advice in layout.measures.items()
    }
    keep = [spellings[name] for name in layout.keep]
    measures = [spellings[name] for name in layout.measures]

    cells = table.read(_request(table, columns, keep, measures))
    X = cells.features
    id_columns = {name: _role_values("qid", name, cells, table) for name in columns.id_columns}
    values = {
        role: _query_ids(id_columns) if role == "qid" else _role_values(role, name, cells, table)
        for role, name in columns.roles.items()
    }
    values |= read_side_files(Path(path), len(X), values.get("qid"))
    if "label" in required:
        from boostrank.data.labels import rising_labels  # It loads numba, as using labels does.

        are_places = layout.holds_places(columns.roles["label"])
        values["label"] = rising_labels(values["label"], values["qid"], are_places, path)

    notes += _notes_on_dates(table, cells.dates)
    if X.columns.empty and not layout.is_for_model:
        raise ValueError(f"{path} has no column left to be a feature. Name some with --features.")
    left_out = dict(columns.left_out)
    if not layout.features and "label" in values:
        left_out |= _drop_non_features(X, values["label"], values["qid"], table)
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
        measures={name: _role_values("measure", name, cells, table) for name in measures},
        spellings=spellings,
        id_columns=id_columns,
        units={feature_of[column]: unit for column, unit in cells.units.items()},
        notation=cells.notation,
        durations=[feature_of[column] for column in cells.durations],
        columns=() if table.has_header else table.columns,
        notes=notes,
    )


def _refuse_repeated_roles(
    path: PathLike, roles: dict[str, str], side_roles: Collection[str]
) -> None:
    """Raise if a column and a side file give the same thing. Query ids are compared instead."""
    for role in sorted(side_roles):
        if role in roles and role != "qid":
            raise ValueError(
                f"Both the column {roles[role]!r} and {path}.{role} give each row's {role}. "
                "Use one of them."
            )


def _notes_on_dates(table: Table, dates: list[str]) -> list[str]:
    """Say that columns of dates were left out. Raise if the user asked for one as a feature."""
    included = table.all_named_or_numbered(table.layout.include)
    notes = []
    for name in dates:
        if table.layout.features or name in included:
            raise ValueError(
                f"{table.path}: column {name!r} holds dates, which cannot be a feature. Convert it "
                "to a number, such as an age in days, or list it in --text for categories."
            )
        notes.append(
            f"Left out {name!r}: it holds dates. Convert it to a number to learn from it, or give "
            "it to train as --time to validate on the latest queries."
        )
    return notes


def _notes_on_misread(cells: Cells) -> list[str]:
    """Name the features that are read wrongly on purpose, because the model learned them so."""
    indexes = [name for name in cells.features.columns if is_unnamed_index(name)]
    faults = dict.fromkeys(indexes, "it is pandas' index") | cells.misread
    return [
        f"{name!r} is read as it was in training, but {fault}. Train the model again to end that."
        for name, fault in faults.items()
    ]


def _open_table(path: PathLike, layout: Layout) -> tuple[Table, list[str]]:
    """Return the table, with any column description applied to its layout, and notes on it."""
    if is_parquet(path):
        from boostrank.data.tables.parquet.parquet_table import ParquetTable

        if layout.column_description:
            layout, _ = apply_description(Path(layout.column_description), layout)
        return ParquetTable(path, layout), []

    from boostrank.data.tables.csv.csv_table import CsvTable

    notes = []
    described: dict[int, str] = {}
    description = find_description(path, layout)
    if description:
        layout, described = apply_description(description, layout)
        notes.append(f"Using the column description {description}.")
    table = CsvTable(path, layout, described)
    if not table.has_header:
        notes.append(f"{path} has no header, so its columns are numbered from 0.")
    return table, notes


def _request(
    table: Table, columns: Assignment, keep: list[str], measures: list[str]
) -> ColumnRequest:
    layout = table.layout
    features = list(dict.fromkeys(columns.features.values()))
    numbers = {table.require(name) for name in layout.numbers}
    text = table.all_named_or_numbered(layout.text).union(table.category_names)
    if layout.float64 is True:
        float64 = set(features)
    else:
        float64 = {table.require(name) for name in layout.float64 or ()}
    roles = {role: name for role, name in columns.roles.items() if role != "qid"}
    ids = [name for role, name in roles.items() if role in _VERBATIM_ROLES]
    numeric_roles = [name for role, name in roles.items() if role not in _VERBATIM_ROLES]
    return ColumnRequest(
        features=features,
        text=text.intersection(features) - numbers,
        numbers=numbers,
        float64=float64,
        measures=list(dict.fromkeys([*numeric_roles, *measures])),
        verbatim=[*keep, *columns.id_columns, *ids],
    )


def _role_values(role: str, name: str, cells: Cells, table: Table) -> np.ndarray:
    """Return the column that has a role. Raise if a row has no usable value in it."""
    path = table.path
    where = f"{path}: column {name!r}"
    if role in _VERBATIM_ROLES:
        values = _ids(cells.verbatim[name], where, table.is_typed)
    else:
        values = cells.measures[name]
    if role == "qid" and str(values[-1]).lower() in ("total", "grand total"):
        raise ValueError(f"The last row of {path} looks like a total, not a query. Delete it.")
    if role == "label" and table.layout.holds_places(name):
        return values  # An empty cell is a row that did not finish.
    is_empty = pd.isna(values)
    if is_empty.any():
        advice = " If these are finishing places, pass --places." if role == "label" else ""
        raise ValueError(
            f"{where} is empty in data row {is_empty.argmax() + 1}. Fill it in or drop that "
            f"row.{advice}"
        )
    if role == "time" and not table.is_typed:
        return _numbers_if_all_are(values)
    if role == "position" and values.min() < 1:
        row = np.argmax(values < 1)
        raise ValueError(
            f"{where} has {values[row]:g} in data row {row + 1}, but --position counts from 1. "
            "If yours count from 0, add 1 to them."
        )
    return values


def _query_ids(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Return the one column of ids, or a tuple for each row if they span several."""
    if len(columns) == 1:
        return next(iter(columns.values()))
    from boostrank.core.ids import id_array  # It loads numba, which tables do not otherwise need.

    return np.asarray(id_array(IdColumns.of_named(columns.items())))


def _numbers_if_all_are(text: np.ndarray) -> np.ndarray:
    try:
        return pd.to_numeric(text)
    except ValueError:
        return text


def _ids(array: pa.Array, where: str, has_nulls: bool) -> np.ndarray:
    """Return ids exactly, with None for a missing one."""
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())
    if not is_text(array.type):
        return array.to_pandas(integer_object_nulls=True).to_numpy()
    encoded = array.fill_null("").dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    refuse_lost_ids(distinct, where, has_nulls)
    distinct_ids = np.array([name or None for name in distinct], object)
    return distinct_ids[encoded.indices.to_numpy()]


def _drop_non_features(
    X: pd.DataFrame, labels: np.ndarray, qid: np.ndarray, table: Table
) -> dict[str, str]:
    """Delete the columns that identify rows, and return why. Raise for other outcomes."""
    layout = table.layout
    included = table.all_named_or_numbered(layout.include)
    as_text = table.all_named_or_numbered(layout.text)
    query, _ = pd.factorize(qid)

    candidates = [name for name in X.columns if name not in included]
    reasons = find_identifiers(X, [name for name in candidates if name not in as_text], query)
    for name in find_label_copies(X, candidates, labels):
        reasons[name] = "it repeats the labels"
    if len(reasons) == len(X.columns):  # With nothing else to learn from, the user means it.
        return {}

    trusted = X.columns if layout.trusted is True else layout.trusted or ()
    suspects = [name for name in candidates if name not in reasons and name not in trusted]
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
