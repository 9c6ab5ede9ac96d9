"""Run a command, and turn any failure into one line."""

import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence

from boostrank.cli.arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words)
    args.command_line = shlex.join(["boostrank", *words])

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    from boostrank.cli import commands
    from boostrank.core.checks import one_line

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: commands.say(
                f"boostrank: warning: {message}"
            )
            commands.check_outputs(args)
            return getattr(commands, args.command)(args) or 0
    except KeyboardInterrupt:
        commands.say("boostrank: interrupted.")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        commands.say(f"boostrank: error: {one_line(error)}")
        return 1
