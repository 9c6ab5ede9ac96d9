"""Write Python values as JSON under the names of names.py, and read them back.

A value that JSON has no type for becomes an object with one key, which names its kind.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from boostrank.core.value import Value
from boostrank.estimators.saving.names import KINDS, FieldNames
from boostrank.estimators.training.measures.function_metric import NOT_SAVED

Json: TypeAlias = Any  # What json.loads returns. Its shape is known only once it is read.
Decoded: TypeAlias = Any  # The value of some parameter or field, of whatever type that has.

_NAME_OF_CLASS = {kind.cls: name for name, kind in KINDS.items()}


def fields_to_json(values: Mapping[str, object], names: FieldNames) -> dict[str, Json]:
    """Return values, given by their names in Python, under their names in the file."""
    name_in_file = {in_python: in_file for in_file, in_python in names.items()}
    return {name_in_file[name]: to_json(value) for name, value in values.items()}


def fields_from_json(saved: Mapping[str, Json], names: FieldNames) -> dict[str, Decoded]:
    """Undo `fields_to_json`. A field that the file lacks is left out, to take its default."""
    return {names[name]: from_json(value) for name, value in saved.items()}


def to_json(value: object) -> Json:
    """Return a value as JSON. Code is not data, so anything that holds some becomes a note."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [to_json(item) for item in value]}
    if isinstance(value, Mapping):  # JSON's own objects take only text as keys.
        return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if hasattr(value, "__array__"):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, Value) and type(value) in _NAME_OF_CLASS:  # A user's subclass is code.
        name = _NAME_OF_CLASS[type(value)]
        options = fields_to_json(value.options(), KINDS[name].fields)
        if NOT_SAVED not in json.dumps(options):
            return {name: options}
    return f"{NOT_SAVED}: {value!r}>"


def from_json(saved: Json) -> Decoded:
    """Undo `to_json`."""
    if isinstance(saved, list):
        return [from_json(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    name, content = kind_and_content(saved)
    if name == "tuple":
        return tuple(from_json(content))
    if name == "dict":
        return dict(from_json(content))
    if name == "array":
        return np.array(content)
    kind = KINDS[name]
    return kind.cls(**fields_from_json(content, kind.fields))


def kind_and_content(saved: dict[str, Json]) -> tuple[str, Json]:
    """Return an object's one key, and its value."""
    if len(saved) != 1:
        raise TypeError(f"A value has one kind, not {list(saved)}.")
    return next(iter(saved.items()))
