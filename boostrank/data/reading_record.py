"""Remember how a training file was read, and read other files the same way."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import TABLE_NAMES, require_readable
from boostrank.data.layout import Layout, Remembered
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.loading import fit_width, load_file, reads_as_table
from boostrank.data.tables.spelled_numbers import singular_unit

JsonObject: TypeAlias = dict[str, Any]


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
    places: bool = False  # Whether the labels were finishing places.

    @property
    def mark(self) -> str | None:
        """The training file's decimal mark, if it is known."""
        return self.decimal or self.found_decimal

    @classmethod
    def of(cls, data: LoadedFile, layout: Layout) -> Self:
        """Describe how a file was read."""
        if isinstance(data.X, np.ndarray):
            absent = np.flatnonzero(~data.X.any(axis=0)).tolist()
            return cls(
                zero_based=bool(layout.zero_based), absent=absent, places=bool(layout.places)
            )
        return cls(
            roles=data.names,
            decimal=layout.decimal,
            columns=list(data.columns),
            units=data.units,
            found_decimal=data.notation.mark if data.notation.is_proven else None,
            separator=data.notation.separator,
            places=bool(layout.places),
        )

    def as_dict(self) -> JsonObject:
        """Return the fields as plain data, for the model file."""
        return asdict(self)


@dataclass(frozen=True)
class ModelInputs:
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
    features: ModelInputs,
    records: Sequence[ReadingRecord],
    roles: Sequence[str],
    needs_qid: bool = False,
) -> LoadedFile:
    """Read a model's features and some roles. What ``layout`` leaves open is as in the records.

    The first record is the model's own. Any others are of models that are evaluated with it.
    """
    recalled = _recall(layout, features, records)
    require_readable(path)
    is_table = reads_as_table(path, recalled)
    if features.names and not is_table:
        raise ValueError(
            f"This model was fitted on named columns, so it needs a table, which {path} is not. "
            f"{TABLE_NAMES}"
        )
    if is_table and not features.names:
        raise ValueError(
            f"This model was fitted on unnamed columns, so it needs a LETOR file, which {path} "
            "is not. To score a table, fit on one, or name the columns of a host's model with "
            "Ranker.from_booster(model, names=[...]).save(path)."
        )
    if "label" in roles:
        required = ["qid", "label"]
    elif needs_qid:
        required = ["qid"]
    else:
        required = []
    data = load_file(path, recalled, required, roles)
    if isinstance(data.X, np.ndarray):
        _check_letor(data.X, features.width, records[0], path)
        # A feature past the model's last was 0 throughout its training, so it cannot matter.
        data.X = fit_width(data.X, features.width)
    else:
        _check_table(data.X, data.units, records[0], path)
    data.notes += _notes(data, layout, recalled, roles, path)
    return data


def _recall(layout: Layout, features: ModelInputs, records: Sequence[ReadingRecord]) -> Layout:
    """Add to the user's layout what the models know about their training files."""
    zero_based = layout.zero_based
    if zero_based is None:
        zero_based = _recall_zero_based(records)
    return replace(
        layout,
        is_for_model=True,
        features=features.names,
        text=features.text,
        numbers=[name for name in features.names if name not in features.text],
        float64=features.float64,
        zero_based=zero_based,
        remembered=_remembered(records),
    )


def _recall_zero_based(records: Sequence[ReadingRecord]) -> bool:
    choices = {record.zero_based for record in records if record.zero_based is not None}
    if len(choices) > 1:
        raise ValueError(
            "Only one of the models was trained with --zero-based. Say how this file counts "
            "its features, with --zero-based or --no-zero-based."
        )
    return any(choices)


def _remembered(records: Sequence[ReadingRecord]) -> Remembered:
    """Merge the records. A decimal mark is remembered only if none of them has the other."""
    roles: dict[str, list[str]] = {}
    for record in records:
        for role, name in record.roles.items():
            roles.setdefault(role, []).append(name)
    columns = next((record.columns for record in records if record.columns), [])
    place_columns = [record.roles.get("label", "") for record in records if record.places]
    remembered = Remembered(roles, columns=columns, place_columns=place_columns)

    with_mark = [record for record in records if record.mark]
    if len({record.mark for record in with_mark}) != 1:
        return remembered
    with_stated_mark = [record for record in with_mark if record.decimal]
    source = (with_stated_mark or with_mark)[0]
    return replace(
        remembered,
        decimal=source.decimal,
        found_decimal=source.found_decimal,
        separator=source.separator,
    )


def _check_table(
    X: pd.DataFrame, units: dict[str, str], record: ReadingRecord, path: PathLike
) -> None:
    """Raise if the features are all empty, or if one is in another unit than in training."""
    if not any(column.notna().any() for _, column in X.items()):
        raise ValueError(f"Every one of the model's features is empty in {path}.")
    for name in X.columns:
        unit = units.get(name, "")
        training_unit = record.units.get(name, "")
        if _units_conflict(unit, training_unit) and X[name].notna().any():
            raise ValueError(
                f"{path}: column {name!r} has the unit {unit!r}, but had {training_unit!r} in "
                "training. Write it the same way."
            )


def _units_conflict(unit: str, other: str) -> bool:
    if singular_unit(unit) == singular_unit(other):
        return False
    if unit and other:
        return True
    # A bare number is taken to be in the same unit, unless it may be 0.4 for 40%.
    return "%" in (unit, other)


def _check_letor(X: np.ndarray, width: int, record: ReadingRecord, path: PathLike) -> None:
    """Raise if the file and the model have no feature in common."""
    learned = np.setdiff1d(np.arange(width), record.absent)
    filled = np.flatnonzero(X.any(axis=0))
    is_too_narrow = not (learned < X.shape[1]).any()
    fills_only_others = len(filled) > 0 and not np.isin(filled, learned).any()
    if is_too_narrow or fills_only_others:
        raise ValueError(
            f"{path} holds none of the features that the model learned from, so every row would "
            "score the same. Check the file and its feature ids."
        )


def _notes(
    data: LoadedFile, layout: Layout, recalled: Layout, roles: Sequence[str], path: PathLike
) -> list[str]:
    """Say what was taken from the records, and what could not be."""
    notes = []
    recalled_flags = []
    for role in roles:
        training_columns = recalled.remembered.roles.get(role)
        if not training_columns or role in layout.roles:
            continue
        column = data.names.get(role, "")
        if column.casefold() in map(str.casefold, training_columns):
            if not _is_obvious(role, column):
                recalled_flags += [f"--{role}", column]
        elif column:
            notes.append(f"{path} has no column {training_columns[0]!r}, so --{role} is {column}.")
        elif role not in data.values and role != "qid":
            notes.append(
                f"Not using --{role} {training_columns[0]}, which train was told, on {path}."
            )

    if (
        "label" in roles
        and not layout.places
        and recalled.holds_places(data.names.get("label", ""))
    ):
        recalled_flags.append("--places")
    if recalled.zero_based and layout.zero_based is None:
        recalled_flags.append("--zero-based")
    mark = data.notation.mark
    if layout.decimal is None and mark == recalled.remembered.decimal:
        recalled_flags += ["--decimal", mark]
    elif data.notation.is_recalled:
        notes.append(
            f"Reading {path} with the decimal mark {mark!r}, as in the model's training file. If "
            "it has the other, pass --decimal."
        )
    if recalled_flags:
        notes.append(f"Reading {path} as train was told: {shlex.join(recalled_flags)}")
    return notes


def _is_obvious(role: str, column: str) -> bool:
    """Whether a column would have this role with no record at all."""
    return role in ("qid", "label") and column.casefold() == role
