"""Find a model's features among named columns."""

from contextlib import suppress

from boostrank.estimators.features.columns.base import Columns
from boostrank.estimators.features.columns.records import RecordColumns

MAX_NAMES_SHOWN = 20  # In an error


def find_by_name(columns: Columns, wanted: list[str], spaces_were_replaced: bool) -> list[int]:
    """Return the index of each wanted name, or raise.

    With ``spaces_were_replaced``, a wanted name may have underscores where its column has spaces.
    """
    indices = _indices(columns, wanted, spaces_were_replaced)
    if isinstance(columns, RecordColumns):
        columns.refuse_misspellings(indices)
    return indices


def _indices(columns: Columns, wanted: list[str], spaces_were_replaced: bool) -> list[int]:
    index_of = {name: index for index, name in enumerate(columns.names or ())}
    with suppress(KeyError):
        return [index_of[name] for name in wanted]
    if spaces_were_replaced:
        index_of = {name.replace(" ", "_"): index for name, index in index_of.items()} | index_of
    missing = [name for name in wanted if name not in index_of]
    if missing:
        raise columns.absence_error(missing[:MAX_NAMES_SHOWN])
    return [index_of[name] for name in wanted]
