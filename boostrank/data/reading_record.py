"""Remember how a training file was read, and read other files the same way."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import TABLE_NAMES, require_readable
from boostrank.data.layout import USUAL_NAMES, Layout, Remembered
from boostrank.data.loading import LoadedFile, fit_width, load_file, reads_as_table


@dataclass(frozen=True)
class ReadingRecord:
    """What a model keeps of its training file. One that was fitted in Python has the defaults."""

    roles: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None
    zero_based: bool | None = None
    columns: list[str] = field(default_factory=list)  # Of a table with no header.
    units: dict[str, str] = field(default_factory=dict)
    absent: list[int] = field(default_factory=list)  # LETOR features that were always 0.
    found_decimal: str | None = None  # The mark that the cells proved, if none was stated.
    separator: str | None = None  # It is empty for Parquet.

    @classmethod
    def of(cls, data: LoadedFile, layout: Layout) -> Self:
        """Describe how a file was read."""
        if isinstance(data.X, np.ndarray):
            absent = np.flatnonzero(~data.X.any(axis=0)).tolist()
            return cls(zero_based=bool(layout.zero_based), absent=absent)
        return cls(
            data.names,
            layout.decimal,
            columns=list(data.columns),
            units=data.units,
            found_decimal=data.notation.mark if data.notation.is_proven else None,
            separator=data.notation.separator,
        )

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as plain data, for the model file."""
        return asdict(self)


@dataclass(frozen=True)
class Features:
    """What a model reads: named columns of a table, or else LETOR text of some width."""

    names: Sequence[str] = ()
    text: Sequence[str] = ()
    float64: Sequence[str] = ()
    width: int = 0

    @classmethod
    def of(cls, X: pd.DataFrame | np.ndarray) -> Self:
        """Describe the features of a file that was just loaded."""
        if isinstance(X, np.ndarray):
            return cls(width=X.shape[1])
        text = [name for name, kind in X.dtypes.items() if kind == "category"]
        float64 = [name for name, kind in X.dtypes.items() if kind == np.float64]
        return cls(list(X.columns), text, float64)


def load_like(
    path: PathLike,
    layout: Layout,
    features: Features,
    records: Sequence[ReadingRecord],
    roles: Sequence[str],
    needs_qid: bool = False,
) -> LoadedFile:
    """Read a model's features and some roles. What ``layout`` leaves open is as in the records.

    The first record is the model's own. Any others are of models that are judged with it.
    """
    recalled = _recall(layout, features, records)
    require_readable(path)
    if bool(features.names) != reads_as_table(path, recalled):
        if features.names:
            raise ValueError(
                f"This model was fitted on named columns, so it needs a table, which {path} is "
                f"not. {TABLE_NAMES}"
            )
        raise ValueError(
            f"This model was fitted on unnamed columns, so it needs a LETOR file, which {path} "
            "is not."
        )
    required = ["qid"] if needs_qid else []
    if "label" in roles:
        required = ["qid", "label"]
    data = load_file(path, recalled, required, roles)
    if features.names:
        _check_table(data, records[0], path)
    else:
        _check_letor(data.X, features.width, records[0], path)
        # A feature past the model's last was 0 throughout its training, so it cannot matter.
        data.X = fit_width(data.X, features.width)
    data.notes += _notes(data, layout, recalled, roles, path)
    return data


def _recall(layout: Layout, features: Features, records: Sequence[ReadingRecord]) -> Layout:
    roles: dict[str, list[str]] = {}
    for record in records:
        for role, name in record.roles.items():
            roles.setdefault(role, []).append(name)
    zero_based = layout.zero_based
    if zero_based is None:
        told = {record.zero_based for record in records} - {None}
        if len(told) > 1:
            raise ValueError(
                "Only one of the models was trained with --zero-based. Say how this file counts "
                "its features, with --zero-based or --no-zero-based."
            )
        zero_based = True in told
    columns = next((record.columns for record in records if record.columns), [])
    remembered = Remembered(roles, columns=columns)
    with_mark = [record for record in records if record.decimal or record.found_decimal]
    if len({record.decimal or record.found_decimal for record in with_mark}) == 1:
        record = next((record for record in with_mark if record.decimal), with_mark[0])
        remembered = replace(
            remembered,
            decimal=record.decimal,
            found_decimal=record.found_decimal,
            separator=record.separator,
        )
    return replace(
        layout,
        is_for_model=True,
        features=features.names,
        text=features.text,
        numbers=[name for name in features.names if name not in features.text],
        float64=features.float64,
        zero_based=zero_based,
        remembered=remembered,
    )


def _check_table(data: LoadedFile, record: ReadingRecord, path: PathLike) -> None:
    if not any(column.notna().any() for _, column in data.X.items()):
        raise ValueError(f"Every one of the model's features is empty in {path}.")
    for name in (record.units | data.units).keys() & set(data.X.columns):
        units = {record.units.get(name, ""), data.units.get(name, "")}
        # A bare number is taken to be in the same unit, unless it may be 0.4 for 40%.
        if len(units) > 1 and ("" not in units or "%" in units) and data.X[name].notna().any():
            raise ValueError(
                f"{path}: column {name!r} has the unit {data.units.get(name, '')!r}, but had "
                f"{record.units.get(name, '')!r} in training. Write it the same way."
            )


def _check_letor(X: np.ndarray, width: int, record: ReadingRecord, path: PathLike) -> None:
    known = np.setdiff1d(np.arange(width), record.absent)
    filled = np.flatnonzero(X.any(axis=0))
    is_too_narrow = not (known < X.shape[1]).any()
    if is_too_narrow or (len(filled) and not np.isin(filled, known).any()):
        raise ValueError(
            f"{path} holds none of the features that the model learned from, so every row would "
            "score the same. Check the file and its feature ids."
        )


def _notes(
    data: LoadedFile, layout: Layout, recalled: Layout, roles: Sequence[str], path: PathLike
) -> list[str]:
    """Say what was taken from the records, and what could not be."""
    notes = []
    flags = []
    for role in roles:
        names = recalled.remembered.roles.get(role)
        if not names or role in layout.roles:
            continue
        name = data.names.get(role, "")
        if name.casefold() in map(str.casefold, names):
            if name.casefold() not in _found_unasked(role):
                flags += [f"--{role}", name]
        elif name:
            notes.append(f"{path} has no column {names[0]!r}, so --{role} is {name}.")
        elif role not in data.values and role != "qid":
            notes.append(f"Not using --{role} {names[0]}, which train was told, on {path}.")
    if recalled.zero_based and layout.zero_based is None:
        flags.append("--zero-based")
    mark = data.notation.mark
    if layout.decimal is None and mark == recalled.remembered.decimal:
        flags += ["--decimal", mark]
    elif data.notation.is_recalled:
        notes.append(
            f"Reading {path} with the decimal mark {mark!r}, as in the model's training file. If "
            "it has the other, pass --decimal."
        )
    if flags:
        notes.append(f"Reading {path} as train was told: {shlex.join(flags)}")
    return notes


def _found_unasked(role: str) -> Sequence[str]:
    return USUAL_NAMES[role][:1] if role in ("qid", "label") else ()
