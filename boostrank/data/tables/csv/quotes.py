"""Quoted cells: where they end, and how a stray quote shows itself."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from boostrank.data.tables.spelled_numbers import may_hold


def end_outside_quotes(text: bytearray, line_end: int) -> int:
    """Return the last line end, at or before this one, that is not within quotes, or else 0."""
    if b'"' not in text:
        return line_end
    n_quotes = text.count(b'"', 0, line_end)
    while n_quotes % 2 == 1:
        last_quote = text.rfind(b'"', 0, line_end)
        earlier_end = text.rfind(b"\n", 0, last_quote) + 1
        n_quotes -= text.count(b'"', earlier_end, line_end)
        line_end = earlier_end
    return line_end


def unquoted(cells: pa.Array) -> pa.Array:
    """Take the quotes off cells that are quoted whole."""
    if not may_hold(cells, b'"'):
        return cells
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)


def find_unclosed_quote(batch: pa.RecordBatch, column: str, separator: str) -> str | None:
    """Return the first line of a cell in which a stray quote has joined rows, if there is one."""
    cells = batch[column]
    if not may_hold(cells, b"\r\n"):
        return None
    place = batch.schema.get_field_index(column)
    # Such a cell starts with the rest of its own row.
    first_lines = pc.replace_substring_regex(cells, r"(?s)[\r\n].*", "")
    n_cells_after = batch.num_columns - place - 1
    is_suspect = pc.and_(
        pc.equal(pc.count_substring(first_lines, separator), n_cells_after),
        pc.match_substring_regex(cells, r"[\r\n]"),
    )
    for row in batch.filter(is_suspect).to_pylist():
        lines = iter(re.findall(r"[^\r\n]+", row[column]))
        first = next(lines, "")
        second = next(lines, "")
        if _are_rows(first.split(separator), second.split(separator), list(row.values()), place):
            return first
    return None


def _are_rows(first: list[str], second: list[str], row: list[object], place: int) -> bool:
    """Whether the first two lines of the cell at ``place`` have numbers where its row has them.

    The second line is a whole row, or ends where the quote was closed.
    """
    if len(second) not in (place + 1, len(row)):
        return False
    numeric_places = {at for at, cell in enumerate(row) if re.match(r"-?\d", str(cell))} - {place}
    expected_numbers = [cell for at, cell in enumerate(first, place) if at in numeric_places]
    expected_numbers += [cell for at, cell in enumerate(second) if at in numeric_places]
    if not expected_numbers:
        return len(row) > 1 and len(second) == len(row)
    return all(re.fullmatch(r"[-+\d.,eE ]*", cell) for cell in expected_numbers)
