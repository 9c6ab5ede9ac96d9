"""Settle a file's decimal mark: by what the user says, by its cells, or by a model's memory."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from boostrank.data.layout import Layout, Remembered
from boostrank.data.tables.spelled_numbers import Notation, TextColumn

PARQUET = ""  # It stands in for the separator, since a Parquet file has none.
_BOTH_MARKS = (",", ".")
_DECISIVE_VOTES = 3  # So many columns settle a file's mark.
# The semicolon is the separator of countries that write 1.250,5. A tab tells nothing.
_CUSTOMARY_MARKS = {";": ",", ",": ".", PARQUET: "."}


class MarkEvidence(NamedTuple):
    """What the cells show."""

    proven: str | None = None  # The mark that most columns prove.
    doubts: tuple[tuple[str, str], ...] = ()  # A mark that may separate thousands, and where.


def expected_mark(separator: str, layout: Layout) -> str:
    """Return the decimal mark to expect where the cells show none."""
    if layout.decimal:
        return layout.decimal
    if _CUSTOMARY_MARKS.get(separator) == "," or layout.remembered.mark == ",":
        return ","
    return "."


def find_evidence(
    columns: Iterable[tuple[str, pa.Array]], separator: str, layout: Layout
) -> MarkEvidence:
    """Look for the decimal mark in columns of text, unless the user has stated it."""
    if layout.decimal:
        return MarkEvidence()
    # A comma may always separate thousands. A point may do so where commas are expected.
    suspects = _BOTH_MARKS if expected_mark(separator, layout) == "," else (",",)
    votes: Counter[str] = Counter()
    doubts = {}
    for name, cells in columns:
        if not pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
            continue
        column = TextColumn(cells)
        if not column.holds_numbers():
            continue
        mark = column.proven_mark()
        if mark:
            votes[mark] += 1
            if votes[mark] >= _DECISIVE_VOTES:  # One that disagrees is reported when it is read.
                break
        column_suspects = _BOTH_MARKS if column.mixes_formats() else suspects
        for suspect in column_suspects:
            cell = column.doubtful_cell(suspect)
            if cell:
                doubts[suspect] = f"{cell!r} in column {name!r}"
    if votes:
        return MarkEvidence(proven=max(votes, key=lambda mark: votes[mark]))
    return MarkEvidence(doubts=tuple(doubts.items()))


def choose_notation(
    evidence: MarkEvidence, separator: str, layout: Layout, source: object
) -> Notation:
    """Return the notation. Raise if a cell such as 1,250 could still be read in two ways."""
    if layout.decimal:
        return Notation(layout.decimal, separator, is_stated=True)
    remembered = layout.remembered
    if layout.is_format_1 and not remembered.mark:
        # Such a model kept no record, but it was trained with every point read as a decimal mark.
        remembered = Remembered(found_decimal=".", separator=separator)
    for suspect, where in evidence.doubts:
        if not _memory_decides(remembered, suspect, separator):
            raise ValueError(
                f"{source}: {where} may have a decimal mark or a thousands separator. "
                "Pass --decimal , or --decimal ."
            )
    if evidence.doubts and remembered.mark:
        return Notation(remembered.mark, separator, is_stated=True, is_recalled=True)
    mark = evidence.proven or expected_mark(separator, layout)
    is_same_kind = separator == remembered.separator
    has_comma_again = is_same_kind and mark == "," and remembered.found_decimal == ","
    is_stated = mark == remembered.decimal or has_comma_again
    return Notation(mark, separator, is_stated, is_proven=bool(evidence.proven))


def _memory_decides(remembered: Remembered, suspect: str, separator: str) -> bool:
    """Whether the training file's mark holds here too. Another kind of file has another source."""
    is_same_kind = remembered.separator == separator
    if remembered.decimal:
        customary = _CUSTOMARY_MARKS.get(separator)
        return is_same_kind or customary in (None, remembered.decimal)
    # Nearly every program writes points, so they say nothing of what a comma would mean.
    if remembered.found_decimal == ".":
        return is_same_kind and suspect == "."
    return is_same_kind and remembered.found_decimal == ","
