"""Give each feature the id that it has in RankLib's log, which is a LETOR file."""

import re

from boostrank.estimators.features.categories import WRITTEN_NUMBER
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving.export_terms import (
    ExportOptions,
    chosen_names,
    refuse_shared_names,
)

_FEATURE_NUMBER = re.compile(r"[1-9][0-9]*")


def feature_numbers(schema: Schema, options: ExportOptions, read: set[int]) -> dict[int, str]:
    """Return the ids, by feature. ``read`` are the features that the trees split on."""
    chosen = _chosen_numbers(schema, options)
    needs_numbers = bool(read - chosen.keys())
    # A LETOR file that boostrank read itself has told how it counts, and where each feature is.
    known_from_file = None if schema.by_name else schema.read_as.get("zero_based")
    columns = range(len(schema.names)) if known_from_file is None else schema.indices
    zero_based = known_from_file if options.zero_based is None else options.zero_based
    may_be_from_file = schema.imported_from is not None and not schema.by_name and 0 not in read
    if zero_based is None and may_be_from_file and needs_numbers:
        raise ValueError(
            "The model never uses its feature 0, so RankLib's feature 1 could be its feature 0 or "
            f"its feature 1. Pass zero_based=True (--zero-based) if {schema.imported_from} itself "
            "read the training file, and otherwise zero_based=False (--no-zero-based)."
        )

    first_id = 0 if zero_based else 1
    numbers = {feature: str(column + first_id) for feature, column in enumerate(columns)} | chosen
    if numbers[0] == "0":
        if 0 in read:
            raise ValueError(
                f"The model uses {schema.names[0]!r}, whose id is 0, but RankLib numbers its "
                "features from 1. Raise every id in the log by one, and pass zero_based=False "
                "(--no-zero-based). Or give that feature another number with names=."
            )
        del numbers[0]
    refuse_shared_names(schema, numbers)
    return numbers


def _chosen_numbers(schema: Schema, options: ExportOptions) -> dict[int, str]:
    numbers = {}
    for feature, name in chosen_names(schema, options.names).items():
        if WRITTEN_NUMBER.fullmatch(name) is None:
            continue  # It appears only in the file's comments.
        if not _FEATURE_NUMBER.fullmatch(name):
            raise ValueError(
                f"RankLib numbers its features from 1, so {schema.names[feature]!r} cannot be "
                f"number {name}."
            )
        numbers[feature] = name
    return numbers
