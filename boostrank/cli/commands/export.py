"""``boostrank export``"""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import cast

from boostrank.estimators.loading import load_any_model
from boostrank.estimators.ranker import Ranker


def run(args: Namespace) -> None:
    """Export, and print what the exported model takes and returns."""
    names = _names(args.names)
    model = cast(Ranker, load_any_model(args.model))  # A cascade says why it cannot be exported.
    exported = model.export(
        args.output,
        args.to,
        names=names,
        codes=args.codes,
        version=args.version,
        missing_as_zero=args.missing_as_zero,
        store=args.store,
        zero_based=args.zero_based,
    )
    print(json.dumps({"features": list(exported.names), **asdict(exported)}))


def _names(arguments: list[str]) -> dict[str, str]:
    """Join the values of ``--names``. Each is ``COLUMN=NAME``, a JSON object, or a file of one."""
    pairs: list[tuple[str, str]] = []
    for argument in arguments:
        if argument.lstrip().startswith("{"):
            pairs += _json_pairs(argument, "The value of --names")
        elif "=" in argument and not Path(argument).is_file():
            column, _, name = argument.partition("=")
            pairs.append((column, name))
        else:
            pairs += _json_pairs(Path(argument).read_bytes(), argument)
    counts = Counter(column for column, _ in pairs)
    repeated = [column for column, count in counts.items() if count > 1]
    if repeated:
        raise ValueError(f"--names renames {repeated} more than once.")
    return dict(pairs)


def _json_pairs(content: str | bytes, source: str) -> tuple[tuple[str, str], ...]:
    try:
        pairs = json.loads(content, object_pairs_hook=tuple)  # A dict would hide a repeated key.
    except ValueError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise ValueError(f'{source} must be a JSON object such as {{"column": "new name"}}.')
    return pairs
