"""Find a text table's separator and header."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from boostrank.data.layout import USUAL_NAMES, Layout

TITLE_ROWS = 100
_SEPARATORS = "\t,;|"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_LONGEST_CHANCE_COUNT = 5  # A row of data may be 0,1,2,3,4, but hardly goes on.


class Header(NamedTuple):
    """A table's columns, and the number of lines before its first row of data."""

    separator: str
    columns: list[str]
    n_lines: int
    is_written: bool


class _Row(NamedTuple):
    cells: list[str]
    last_line: int

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def n_numbers(self) -> int:
        return len([cell for cell in self.cells if _NUMBER.fullmatch(cell)])


def find_header(
    lines: Sequence[str], layout: Layout, described: Mapping[int, str], path: object
) -> Header:
    """Return the header: the row that names the most of the expected columns.

    A table with no such row is read by column number, if the layout or a column description, whose
    names are ``described``, gives numbers.
    """
    splits = {separator: _rows(lines, separator) for separator in _SEPARATORS}
    if not all(splits.values()):
        raise ValueError(f"{path} is empty.")
    expected = _expected_names(layout)
    roles_are_numbers = any(name.replace(",", "").isdecimal() for name in layout.roles.values())
    is_numbered = bool(roles_are_numbers or described or layout.remembered.columns)
    # A model's features may be named 1, 2, 3, and then so are the cells of its header.
    names_are_numerals = not is_numbered and any(name.isdecimal() for name in expected)
    if layout.header is not False:
        header = _named_header(splits, expected, names_are_numerals)
        if header:
            return header
    if layout.header is None and not (is_numbered or names_are_numerals):
        raise _no_header(path, expected, layout.is_for_model)

    separator = max(splits, key=lambda separator: _evenness(splits[separator]))
    rows = splits[separator]
    has_header = layout.header
    if has_header is None:
        is_known = not described and _has_known_numerals(rows[0], layout)
        has_header = is_known or _starts_with_names(rows, path)
    if has_header:
        return _written_header(separator, rows, 0)
    columns = _names_without_header(len(rows[0].cells), layout, described, path)
    return Header(separator, columns, n_lines=0, is_written=False)


def _no_header(path: object, expected: list[str], is_for_model: bool) -> ValueError:
    if is_for_model:
        advice = "The model finds its features by name, so give the file a header that names them."
    else:
        advice = (
            "Name yours with --qid and --label. If there is no header, give their numbers, from 0."
        )
    return ValueError(
        f"No row of {path} is a header with any of the columns {expected[:10]}. {advice}"
    )


def _names_without_header(
    width: int, layout: Layout, described: Mapping[int, str], path: object
) -> list[str]:
    """Name columns as the description does, or as in a model's training file, or by number."""
    remembered = list(layout.remembered.columns)
    if described or not remembered:
        return [described.get(number, str(number)) for number in range(width)]
    if len(remembered) != width:
        raise ValueError(
            f"{path} has no header and {width} columns, but the model's training file had "
            f"{len(remembered)}. Give it the same columns, the label's too, or a header."
        )
    return remembered


def _expected_names(layout: Layout) -> list[str]:
    names = []
    for role in ("qid", "label"):
        if role in layout.roles:
            names.append(layout.roles[role])
        else:
            names += layout.remembered.roles.get(role, ())
            names += USUAL_NAMES[role]
    parts = [part for name in names for part in name.split(",")]  # Ids may span columns.
    return list(dict.fromkeys([*names, *parts, *(layout.features or ())]))


def _rows(lines: Sequence[str], separator: str) -> list[_Row]:
    """Return the rows that are not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # A cell beyond the module's limit ends the search.
        for cells in reader:
            row = _Row([cell.strip() for cell in cells], reader.line_num)
            if row.n_filled:
                rows.append(row)
    return rows


def _named_header(
    splits: dict[str, list[_Row]], expected: Collection[str], names_are_numerals: bool
) -> Header | None:
    """Return the row, under any separator, with the most expected names, if one has any."""
    words = {name.strip().casefold() for name in expected if not _NUMBER.fullmatch(name)}
    fits = {}
    for separator, rows in splits.items():
        for at, row in enumerate(rows[:TITLE_ROWS]):
            n_matches = len(words.intersection(cell.casefold() for cell in row.cells))
            fits[separator, at] = (n_matches, row.n_filled)  # The fuller row wins a tie.
    separator, at = max(fits, key=lambda candidate: fits[candidate])
    rows = splits[separator]
    n_matches, n_filled = fits[separator, at]
    if n_matches == 0:
        return None
    # A row of data may hold a word such as "grade". Then it has numbers, as do its neighbours.
    if n_matches == 1 and rows[at].n_numbers and not names_are_numerals:
        for neighbour in rows[:at] + rows[at + 1 : at + 2]:
            if neighbour.n_filled == n_filled and neighbour.n_numbers == rows[at].n_numbers:
                return None
    return _written_header(separator, rows, at)


def _written_header(separator: str, rows: list[_Row], at: int) -> Header:
    names = rows[at].cells
    n_named = max(place for place, name in enumerate(names) if name) + 1
    # Separators may trail the header, or the rows, or both.
    widths = [len(row.cells) for row in rows[at + 1 :] if len(row.cells) >= n_named]
    width = statistics.mode(widths) if widths else n_named
    columns = names[:n_named] + [""] * (width - n_named)
    return Header(separator, columns, n_lines=rows[at].last_line, is_written=True)


def _evenness(rows: list[_Row]) -> tuple[bool, float, int]:
    """Rate a separator. It must cut the rows at all, and best into equal numbers of cells."""
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0]
    return width > 1, count / len(rows), rows[0].n_numbers


def _has_known_numerals(first: _Row, layout: Layout) -> bool:
    """Whether the first row holds the numerals that the user or the model knows as names."""
    cells = [cell for cell in first.cells if cell]
    if layout.remembered.columns or len(set(cells)) < len(cells):
        return False
    if layout.is_for_model and layout.features:
        return set(layout.features) <= set(cells)
    # A number beyond the last column can only be a name.
    numerals = [name for name in layout.roles.values() if name.isdecimal()]
    is_beyond = any(int(name) >= len(first.cells) for name in numerals)
    return is_beyond and set(numerals) <= set(cells)


def _starts_with_names(rows: list[_Row], path: object) -> bool:
    """Whether the first row is a header, though it has none of the expected names."""
    first, *others = rows
    if first.n_numbers == 0:
        return any(row.n_numbers for row in others)
    # pandas writes 0, 1, 2, ... for columns that have no names, after a blank for its index.
    cells = first.cells if first.cells[0] else first.cells[1:]
    start = 1 if cells[0] == "1" else 0  # Other programs count from 1.
    if cells != [str(start + place) for place in range(len(cells))]:
        return any(_heads_numbers(first, others, place) for place in range(len(first.cells)))
    are_counts = all(cell.isdecimal() for row in others for cell in row.cells)
    if (are_counts or start == 1) and len(first.cells) <= _LONGEST_CHANCE_COUNT:
        raise ValueError(
            f"The first row of {path} may be column numbers or data. Pass --header or --no-header."
        )
    return True


def _heads_numbers(first: _Row, others: list[_Row], place: int) -> bool:
    """Whether the first row has the name of a role above a column of numbers."""
    is_role = any(first.cells[place].casefold() in names for names in USUAL_NAMES.values())
    below = [row.cells[place] for row in others if place < len(row.cells)]
    return is_role and all(map(_NUMBER.fullmatch, below))
