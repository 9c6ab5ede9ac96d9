"""What the commands share: reading their options, and speaking to the user."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from boostrank.cli.arguments import ROLES
from boostrank.core.atomic_write import check_writable
from boostrank.data.layout import Layout

_INPUTS = ("data", "model", "baseline", "validation", "column_description")
_LAYOUT_OPTIONS = ("features", "exclude", "include", "text", "keep")
_FORMAT_OPTIONS = ("decimal", "zero_based", "header", "column_description")
_OPTION_OF_ARGUMENT = {"X_val": "validation", "sample_weight": "weight", "random_state": "seed"}
# A word that is neither quoted nor part of a path or a flag, with any value that it is given.
_ARGUMENT = re.compile(
    r"""(?<![\w'"/\\.-])(?<!--set )(\w+)(=(?:"\w+"|'\w+'|\w*))?(?![\w'/-]|\.\w)"""
)


def say(message: str) -> None:
    """Print to standard error."""
    print(message, file=sys.stderr, flush=True)


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that have a value."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def flat(lists: list[list[str]] | None) -> list[str]:
    """Join the lists of an option that can be repeated."""
    return [name for names in lists or () for name in names]


def layout_of(args: Namespace) -> Layout:
    """Return what the options say about the data file."""
    options = given(args, *_LAYOUT_OPTIONS, *_FORMAT_OPTIONS, "n_jobs")
    return Layout(given(args, *ROLES), **options)


def check_outputs(args: Namespace) -> None:
    """Raise before any work if an output cannot be written, or would replace a file in use."""
    used = []
    for paths in given(args, *_INPUTS).values():
        used += [Path(path).resolve() for path in (paths if isinstance(paths, list) else [paths])]
    for path in given(args, "output", "json", "report").values():
        check_writable(path)
        if Path(path).resolve() in used:
            raise ValueError(
                f"This command already uses {path}. Choose another name for the output."
            )
        used.append(Path(path).resolve())


def with_flags(message: str, args: Namespace) -> str:
    """Rewrite the Python arguments that a message names as this command's flags."""

    def rewrite(match: re.Match[str]) -> str:
        name, assignment = match.groups("")
        option = _OPTION_OF_ARGUMENT.get(name, name)
        value = assignment.removeprefix("=").strip("'\"")
        if "_" not in name and not assignment:  # An ordinary word, such as "position".
            return match[0]
        if option in vars(args) and value != "None":
            flag = "--" + option.replace("_", "-")
            return flag if value in ("", "True") else f"{flag} {value}"
        if value and "set" in vars(args):
            return f"--set {'objective__gain' if name == 'gain' else name}={value}"
        return match[0]

    # Some messages give the flag too, in brackets.
    return re.sub(r"(--[\w-]+) \(\1\)", r"\1", _ARGUMENT.sub(rewrite, message))
