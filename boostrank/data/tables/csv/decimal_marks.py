"""Settle a file's decimal mark: by what the user says, by its cells, or by a model's memory."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from boostrank.data.layout import Layout, Remembered
from boostrank.data.tables.spelled_numbers import Notation, TextColumn

PARQUET = ""  # Its "separator".
# The semicolon is the separator of countries that write 1.250,5. A tab tells nothing.
_CUSTOMARY_MARKS = {";": ",", ",": ".", PARQUET: "."}


class Evidence(NamedTuple):
    """What the cells show."""

    proven: str | None = None  # The mark that most columns prove.
    doubts: tuple[tuple[str, str], ...] = ()  # A mark that may separate thousands, and where.


def expected_mark(separator: str, layout: Layout) -> str:
    """Return the decimal mark to expect where the cells show none."""
    marks = (_CUSTOMARY_MARKS.get(separator), layout.remembered.mark)
    return layout.decimal or ("," if "," in marks else ".")


def examine(columns: Iterable[tuple[str, pa.Array]], separator: str, layout: Layout) -> Evidence:
    """Look for the decimal mark in columns of text, unless the user has stated it."""
    if layout.decimal:
        return Evidence()
    suspects = ",." if expected_mark(separator, layout) == "," else ","
    votes: Counter[str] = Counter()
    doubts = {}
    for name, cells in columns:
        if not pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
            continue
        column = TextColumn(cells)
        if not column.holds_numbers():
            continue
        if mark := column.proven_mark():
            votes[mark] += 1
            if votes[mark] >= 3:  # A column that disagrees is reported when it is read.
                break
        for suspect in ",." if column.mixes_formats() else suspects:
            if cell := column.doubtful_cell(suspect):
                doubts[suspect] = f"{cell!r} in column {name!r}"
    if votes:
        return Evidence(proven=votes.most_common(1)[0][0])
    return Evidence(doubts=tuple(doubts.items()))


def settle(evidence: Evidence, separator: str, layout: Layout, source: object) -> Notation:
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
    has_comma_again = mark == remembered.found_decimal == "," and separator == remembered.separator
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
