"""Run a command, and turn any failure into one line."""

import gc
import importlib
import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from boostrank.cli.arguments import build_parser
from boostrank.cli.messages import say, with_flags
from boostrank.cli.options import check_outputs

# A shell reports a process that a signal ended as 128 plus the number of that signal.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in ``argv``, or else the process's own, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words)
    args.command_line = shlex.join(["boostrank", *words])

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    def show_warning(message: object, *_: object, **__: object) -> None:
        say(f"boostrank: warning: {with_flags(str(message), args)}")

    try:
        check_outputs(args)
        command = _import_command(args.command, owns_process=argv is None)
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            return command.run(args) or 0
    except KeyboardInterrupt:
        say("boostrank: interrupted.")
        return _EXIT_INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        # Python flushes standard output as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except Exception as error:
        from boostrank.core.checks import one_line

        message = with_flags(one_line(error), args)
        if isinstance(error, FileNotFoundError) and error.filename:
            message = f"There is no file {error.filename}."
        say(f"boostrank: error: {message}")
        return 1


def _import_command(name: str, owns_process: bool) -> ModuleType:
    """Import a command's module.

    Imports make a great many objects that live to the end. Searching them for garbage, as they
    load and again at exit, would take a fifth of a short command's time.
    """
    if owns_process:
        gc.disable()
    command = importlib.import_module(f"boostrank.cli.commands.{name}")
    if owns_process:
        gc.freeze()
        gc.enable()
    return command
