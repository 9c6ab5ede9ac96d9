"""Read the options that the commands share."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TypeAlias

from boostrank.cli.arguments import ROLES
from boostrank.core.atomic_write import check_writable
from boostrank.data.layout import Layout

# The values of some options, by name. argparse gives each the type that its grammar declares.
OptionValues: TypeAlias = dict[str, Any]

_INPUTS = ("data", "model", "baseline", "validation", "column_description")
_OUTPUTS = ("output", "json", "report")
_COLUMN_OPTIONS = ("features", "exclude", "include", "text", "keep")
_FORMAT_OPTIONS = ("places", "decimal", "zero_based", "header", "column_description")


def given(args: Namespace, *names: str) -> OptionValues:
    """Return those of the named options that the command has, and that have a value."""
    values = vars(args)
    return {name: values[name] for name in names if values.get(name) is not None}


def flattened(lists: list[list[str]] | None) -> list[str]:
    """Join the lists of an option that can be repeated."""
    return [name for names in lists or () for name in names]


def layout_of(args: Namespace) -> Layout:
    """Return what the options say about the data file."""
    options = given(args, *_COLUMN_OPTIONS, *_FORMAT_OPTIONS, "n_jobs")
    return Layout(roles=given(args, *ROLES), **options)


def check_outputs(args: Namespace) -> None:
    """Raise before any work if an output cannot be written, or would replace a file in use."""
    in_use: set[Path] = set()
    for value in given(args, *_INPUTS).values():
        paths = value if isinstance(value, list) else [value]
        in_use |= {Path(path).resolve() for path in paths}
    for path in given(args, *_OUTPUTS).values():
        check_writable(path)
        if Path(path).resolve() in in_use:
            raise ValueError(
                f"This command already uses {path}. Choose another name for the output."
            )
        in_use.add(Path(path).resolve())
