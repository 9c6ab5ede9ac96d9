"""Translate the settings that point at columns into the features that a host sees.

Column numbers count the columns of ``X`` from 0, skipping those that the user pointed at by name,
such as ``qid_column``. A column that was left out for its values keeps its number, so that what a
number means never depends on the data. The percentiles of ``relative_features`` come last.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sized
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from boostrank.core.checks import choice
from boostrank.estimators.features.columns import NUMBER, column_name
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import host

T = TypeVar("T")

# LightGBM's parameters. XGBoost has only interaction_constraints.
_ONE_VALUE_PER_COLUMN = (
    "feature_contri",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)
_FILES_OF_NUMBERS = ("forcedsplits_filename", "forcedbins_filename")
_GROUP = re.compile(r"\[([^\[\]]*)\]")


class Numbering:
    """The columns that a user's numbers count, and the host's feature for each.

    ``relative`` says whether the model has ``relative_features``.
    """

    def __init__(self, schema: Schema, relative: bool) -> None:
        self.schema = schema
        self.relative = relative

    @cached_property
    def columns(self) -> list[int]:
        """For each number, the index in ``X`` of its column."""
        schema = self.schema
        columns = sorted([*schema.indices, *schema.still_numbered])
        if not self.relative:
            return columns
        numeric = [schema.indices[feature] for feature in schema.numeric]
        numeric += [index for index, kind in schema.still_numbered.items() if kind == NUMBER]
        return columns + sorted(numeric)

    @cached_property
    def features(self) -> dict[int, int]:
        """The host's feature for each number whose column was not left out."""
        left_out = self.schema.left_out
        numbers = [number for number, index in enumerate(self.columns) if index not in left_out]
        return {number: feature for feature, number in enumerate(numbers)}

    def checked_number(self, setting: str, given: object) -> int:
        """Check a column number. LightGBM reads out of bounds on one that is too large."""
        text = str(given).strip()
        if not text.isdecimal() or int(text) >= len(self.columns):
            raise self.error(
                f"{setting} holds {given!r}, but takes column numbers from 0 to "
                f"{len(self.columns) - 1}."
            )
        return int(text)

    def check_length(self, setting: str, values: Sized) -> None:
        """Raise unless there is a value for each feature, or for each number."""
        if len(values) not in (len(self.features), len(self.columns)):
            raise self.error(
                f"{setting} needs one value for each of the {len(self.features)} features, but has "
                f"{len(values)}."
            )

    def per_feature(self, setting: str, values: list[T]) -> list[T]:
        """Return a value for each of the host's features, given one for each number or feature."""
        self.check_length(setting, values)
        if len(values) == len(self.features):
            return values
        return [values[number] for number in self.features]

    def error(self, message: str) -> ValueError:
        """Return an error that also says which columns were left out, and why."""
        schema = self.schema
        sentences = [message]
        for index, role in sorted(schema.left_out.items()):
            name = column_name(schema.input_names, index)
            sentences.append(f"Column {name!r} is not a feature, because it holds the {role}.")
        if schema.left_out:
            sentences.append(
                "To keep a sound one, other than qid_column, list it in allow_perfect_features."
            )
        return ValueError(" ".join(sentences))


def renumbered(
    params: Mapping[str, object], backend: str, numbering: Numbering
) -> dict[str, object]:
    """Return a host's parameters, with their column numbers checked and translated."""
    result = dict(params)
    for key, value in params.items():
        name = host(backend).canonical(key)
        if value is None or (isinstance(value, str) and not value):
            continue
        if name == "interaction_constraints":
            groups = _interaction_groups(value, numbering)
            result[key] = json.dumps(groups) if backend == "xgboost" else groups
        elif backend == "lightgbm" and name in _ONE_VALUE_PER_COLUMN:
            values = _items(key, value)
            if values:
                result[key] = numbering.per_feature(key, values)
        elif backend == "lightgbm" and name in _FILES_OF_NUMBERS:
            _check_file(key, Path(str(value)), numbering)
    return result


def monotone_signs(
    constraints: Mapping[str, int] | Iterable[int] | None, numbering: Numbering
) -> list[int] | None:
    """Return 1, 0 or -1 for each feature, from a list or from a dict by name."""
    if constraints is None:
        return None
    if numbering.relative:
        raise ValueError(
            "relative_features would break monotone_constraints. Use one or the other."
        )
    schema = numbering.schema
    by_name = _signs_by_name(constraints, numbering)
    features = set(schema.names)
    left_out = {column_name(schema.input_names, index) for index in schema.left_out}
    for name, sign in by_name.items():
        choice("A monotone constraint", sign, (-1, 0, 1))
        if name in left_out and sign:
            raise numbering.error(f"monotone_constraints constrains {name!r}, which was left out.")
        if name not in left_out and name not in features:
            choice("A constrained feature", name, schema.names)
    signs = [int(by_name.get(name, 0)) for name in schema.names]
    for feature in schema.vocabularies:
        if signs[feature]:
            raise ValueError(
                f"monotone_constraints must be 0 for {schema.names[feature]!r}: text has no order."
            )
    return signs


def _signs_by_name(
    constraints: Mapping[str, int] | Iterable[int], numbering: Numbering
) -> dict[str, int]:
    """Name each sign. A list has one for each feature, or for each numbered column."""
    if isinstance(constraints, Mapping):
        return {str(name): sign for name, sign in constraints.items()}
    schema = numbering.schema
    signs = list(constraints)
    numbering.check_length("monotone_constraints", signs)
    names = schema.names
    if len(signs) != len(names):
        names = [column_name(schema.input_names, index) for index in numbering.columns]
    return dict(zip(names, signs, strict=True))


def _interaction_groups(given: object, numbering: Numbering) -> list[list[int]]:
    """Read lists of numbers, or either host's text for them. A left-out column just drops out."""
    setting = "interaction_constraints"
    if isinstance(given, str):
        if "[" not in given or _GROUP.sub("", given).strip("[], \n"):
            raise ValueError(f"{setting} must be lists such as [[0, 1], [2]], not {given!r}.")
        given = _GROUP.findall(given)
    groups = []
    lists_a_column = False
    for group in _items(setting, given):
        items = _items(f"Each group of {setting}", group)
        numbers = [numbering.checked_number(setting, item) for item in items]
        features = [numbering.features[n] for n in numbers if n in numbering.features]
        if numbers:
            lists_a_column = True
        if features:
            groups.append(features)
    if lists_a_column and not groups:
        raise numbering.error(f"{setting} lists only columns that were left out.")
    return groups


def _items(setting: str, given: object) -> list[object]:
    """Return the items of a list, or of text with commas."""
    if isinstance(given, str):
        return [item.strip() for item in given.split(",") if item.strip()]
    if not isinstance(given, Iterable):
        raise ValueError(f"{setting} must be a list, not {given!r}.")
    return list(given)


def _check_file(setting: str, path: Path, numbering: Numbering) -> None:
    """Check the numbers in a JSON file. LightGBM reads it itself, so they cannot be translated."""

    def check(entry: dict[str, object]) -> None:
        if "feature" not in entry:
            return
        number = numbering.checked_number(setting, entry["feature"])
        if numbering.features.get(number) != number:
            raise numbering.error(
                f"{setting} holds the column number {number}, which LightGBM would take for "
                "another column. Drop from X the columns that are not features, and renumber."
            )

    json.loads(path.read_bytes(), object_hook=check)
