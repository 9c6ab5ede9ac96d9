"""Speak to the user in the command line's terms."""

import re
import sys
from argparse import Namespace

from boostrank.cli.arguments import flag_of

_OPTION_OF_ARGUMENT = {"X_val": "validation", "sample_weight": "weight", "random_state": "seed"}
_SETTING_OF_ARGUMENT = {"gain": "objective__gain"}
_ARGUMENT = re.compile(
    r"""
    (?<![\w'"/\\.-])                     # It is neither quoted, nor part of a path or a flag,
    (?<!--set[ ])                        # nor given as a setting already.
    (?P<name>\w+)
    (?P<assignment>=(?:"\w+"|'\w+'|\w*))?
    (?![\w'/-]|\.\w)                     # Nor does a path or a file's suffix follow.
    """,
    re.VERBOSE,
)
_REPEATED_FLAG = re.compile(r"(--[\w-]+) \(\1\)")


def say(message: str) -> None:
    """Print to standard error."""
    print(message, file=sys.stderr, flush=True)


def with_flags(message: str, args: Namespace) -> str:
    """Rewrite the Python arguments that a message names as this command's flags."""
    rewritten = _ARGUMENT.sub(lambda match: _as_flag(match, args), message)
    # Some messages give the flag too, in brackets after the argument.
    return _REPEATED_FLAG.sub(r"\1", rewritten)


def _as_flag(match: re.Match[str], args: Namespace) -> str:
    """Return the flag for ``name`` or ``name=value``, or the same text if the command has none."""
    name = match["name"]
    assignment = match["assignment"] or ""
    if "_" not in name and not assignment:  # An ordinary word, such as "position".
        return match.group()
    option = _OPTION_OF_ARGUMENT.get(name, name)
    value = assignment.removeprefix("=").strip("'\"")
    if option == "zero_based" and value == "False":
        return "--no-zero-based"
    if option in args and value != "None":
        return flag_of(option) if value in ("", "True") else f"{flag_of(option)} {value}"
    if value and "set" in args:
        return f"--set {_SETTING_OF_ARGUMENT.get(name, name)}={value}"
    return match.group()
