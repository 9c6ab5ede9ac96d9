"""Read CSV and TSV as people save them."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import require_text
from boostrank.data.layout import Layout
from boostrank.data.tables.batches import Gathered, gather_rows, map_ahead
from boostrank.data.tables.csv.backslashes import (
    uses_backslashes,
    with_doubled_quotes,
    without_escapes,
)
from boostrank.data.tables.csv.csv_header import TITLE_ROWS, find_header
from boostrank.data.tables.csv.decimal_marks import Evidence, examine, settle
from boostrank.data.tables.spelled_numbers import MISSING, Notation, as_floats, may_hold
from boostrank.data.tables.table import Request, Table

_PIECE_BYTES = 1 << 22
_FIRST_LINES = TITLE_ROWS + 20
_DOUBLED_RETURN = "\r\r\n"  # One line end, as Python's csv module may write it on Windows.


class _UnevenRowError(ValueError):
    """A row has more or fewer cells than the header."""


class _BackslashesFoundError(Exception):
    """Only a later row showed that a backslash escapes quotes, so reading must start again."""


class CsvTable(Table):
    """Arrow parses the columns that hold only plain numbers. The others are read as text."""

    def __init__(self, path: PathLike, layout: Layout, described: Mapping[int, str]) -> None:
        self.path = path
        lines = self._first_lines()
        start = "".join(line.lstrip("\ufeff") for line in lines).encode()
        self._uses_backslashes = uses_backslashes(start)
        if self._uses_backslashes:
            start = with_doubled_quotes(start)
        plain_lines = [line.decode() for line in start.splitlines(keepends=True)]
        header = find_header(plain_lines, layout, described, path)
        super().__init__(path, header.columns, layout)
        self.has_header = header.is_written
        self._separator = header.separator
        heading = "".join(lines[: header.n_lines])
        if (heading + "".join(lines[header.n_lines :][:1])).endswith(_DOUBLED_RETURN):
            heading += lines[header.n_lines]
        self._header_bytes = len(heading.encode())
        self._first_bytes = sum(map(len, lines[header.n_lines :])) + 1
        n_first_rows = len(lines) - header.n_lines
        self._likely_rows = Path(path).stat().st_size * n_first_rows // self._first_bytes
        self._keys = [name or f"\0{place}" for place, name in enumerate(self.columns)]
        # Most programs write TSV without quoting, so a quote may be part of a cell. One that
        # quotes even the header leaves no doubt.
        quotes_header = header.is_written and '\t"' in lines[header.n_lines - 1]
        self._uses_quotes = header.separator != "\t" or quotes_header

    def _open(self) -> pa.NativeFile:
        is_zipped = Path(self.path).suffix.lower() == ".gz"
        return pa.input_stream(pa.OSFile(str(self.path)), "gzip" if is_zipped else None)

    def _first_lines(self) -> list[str]:
        try:
            with self._open() as stream:
                require_text(stream.read(4), self.path)
            with io.TextIOWrapper(self._open(), encoding="utf-8", newline="") as text:
                return list(islice(text, _FIRST_LINES))
        except (UnicodeDecodeError, OSError) as error:
            raise self._unreadable(error) from None

    def _gather(self, request: Request) -> tuple[Gathered | None, Notation]:
        try:
            return self._gather_typed(request)
        except _BackslashesFoundError:
            self._uses_backslashes = True
        except _UnevenRowError:
            if self._uses_quotes:
                raise
            self._uses_quotes = True  # A quoted cell may hold a tab or a line break.
        except (pa.ArrowInvalid, OSError) as error:
            raise self._unreadable(error) from None
        return self._gather(request)

    def _gather_typed(self, request: Request) -> tuple[Gathered | None, Notation]:
        """Take the columns' types from the first rows, or if those mislead, from all of them."""
        start = islice(self._pieces(self._first_bytes), 1)
        first = [batch for piece in start for batch in self._parse(piece, self._options([], "."))]
        evidence = self._examine(first, request.maybe_numbers)
        if not evidence.doubts:
            with suppress(pa.ArrowInvalid):
                return self._gather_like(first, evidence, request)
        evidence = self._examine(self._batches([], "."), request.maybe_numbers)
        return self._gather_like(self._batches([], "."), evidence, request)

    def _gather_like(
        self, texts: Iterable[pa.RecordBatch], evidence: Evidence, request: Request
    ) -> tuple[Gathered | None, Notation]:
        names = request.maybe_numbers
        notation = settle(evidence, self._separator, self.layout, self.path)
        parsable = [name for name in names if name not in request.verbatim]
        plain = _plain_numbers(texts, parsable, notation.mark)
        text = [key for key in self._keys if key not in plain]
        batches = (self._cleaned(batch, text) for batch in self._batches(plain, notation.mark))
        # With no ids or labels, a row of missing values is a row like any other. Its score is
        # matched to it by order alone.
        if request.verbatim or request.measures:
            batches = (_without_blank_rows(batch) for batch in batches)
        gathered = gather_rows(batches, request.names, request.may_narrow, self._likely_rows)
        if gathered and not evidence.proven and not evidence.doubts:
            unparsed = [name for name in names if name in gathered.arrays and name not in plain]
            rest = pa.table({name: gathered.arrays[name] for name in unparsed}).combine_chunks()
            evidence = self._examine(rest.to_batches(), unparsed)
            notation = settle(evidence, self._separator, self.layout, self.path)
        return gathered, notation

    def _examine(self, texts: Iterable[pa.RecordBatch], names: list[str]) -> Evidence:
        columns = ((name, _unquoted(batch[name])) for batch in texts for name in names)
        return examine(columns, self._separator, self.layout)

    def _batches(self, numeric: list[str], mark: str) -> Iterator[pa.RecordBatch]:
        """Yield the rows, with the columns that are not ``numeric`` as text."""
        parse = partial(self._parse, converting=self._options(numeric, mark))
        for batches in map_ahead(parse, self._pieces(_PIECE_BYTES), self.n_threads):
            yield from batches

    def _pieces(self, size: int) -> Iterator[memoryview]:
        """Cut the rows into pieces that threads can parse. Arrow's own streaming uses only one."""
        with self._open() as stream:
            stream.read(self._header_bytes)
            rest = bytearray()
            while True:
                # Reading in behind the unfinished row spares a copy of every piece.
                text = bytearray(len(rest) + max(size, len(rest)))
                text[: len(rest)] = rest
                n_read = stream.readinto(memoryview(text)[len(rest) :])
                if not n_read:
                    break
                del text[len(rest) + n_read :]
                end = self._end_of_piece(text)
                rest = text[end:]
                if end:
                    yield memoryview(text)[:end]
            if rest:
                self._watch_for_backslashes(rest)
                yield memoryview(rest)

    def _end_of_piece(self, text: bytearray) -> int:
        if b"\\" in text:
            self._watch_for_backslashes(text[: _end_of_rows(text, uses_quotes=False)])
            if self._uses_backslashes:
                text = without_escapes(text)
        return _end_of_rows(text, self._uses_quotes)

    def _watch_for_backslashes(self, rows: bytearray) -> None:
        if not self._uses_backslashes and uses_backslashes(rows):
            raise _BackslashesFoundError

    def _options(self, numeric: list[str], mark: str) -> csv.ConvertOptions:
        types = dict.fromkeys(self._keys, pa.string()) | dict.fromkeys(numeric, pa.float64())
        return csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=mark)

    def _parse(self, piece: memoryview, converting: csv.ConvertOptions) -> list[pa.RecordBatch]:
        uneven: list[csv.InvalidRow] = []

        def judge(row: csv.InvalidRow) -> str:
            if not row.text.strip(f' \t"{self._separator}'):
                return "skip"
            uneven.append(row)
            return "error"

        if self._uses_backslashes:
            piece = memoryview(with_doubled_quotes(piece))
        # In a table of one column, an empty line is a row with a missing value.
        has_one_column = len(self._keys) == 1
        if has_one_column:
            piece = memoryview(bytes(piece).replace(_DOUBLED_RETURN.encode(), b"\n"))
        reading = csv.ReadOptions(
            column_names=self._keys, block_size=len(piece) + 1, use_threads=False
        )
        parsing = csv.ParseOptions(
            delimiter=self._separator,
            quote_char='"' if self._uses_quotes else False,
            ignore_empty_lines=not has_one_column,
            invalid_row_handler=judge,
        )
        try:
            return csv.read_csv(pa.py_buffer(piece), reading, parsing, converting).to_batches()
        except pa.ArrowInvalid:
            if uneven:
                raise self._uneven(uneven[0].text, uneven[0].actual_columns) from None
            raise

    def _cleaned(self, batch: pa.RecordBatch, text: list[str]) -> pa.RecordBatch:
        """Return a batch with its text trimmed. Raise for cells that show a row to be malformed."""
        for key in text:
            cells = batch[key]
            if self._uses_quotes:
                self._refuse_swallowed_rows(batch, key)
            else:
                cells = _unquoted(cells)
            batch = batch.set_column(self._keys.index(key), key, pc.utf8_trim_whitespace(cells))
        for key in reversed(self._keys):
            if not key.startswith("\0"):
                break
            if (row := pc.index(pc.not_equal(batch[key], ""), True).as_py()) >= 0:
                start = self._separator.join(str(cells[row]) for cells in batch.columns[:3])
                raise self._uneven(start, len(self._keys))
        return batch

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch, key: str) -> None:
        """Raise for a cell in which a stray quote has joined lines that are rows of their own."""
        cells = batch[key]
        if not may_hold(cells, b"\r\n"):
            return
        place = self._keys.index(key)
        # Such a cell starts with the rest of its own row.
        n_separators = pc.count_substring(
            pc.replace_substring_regex(cells, r"(?s)[\r\n].*", ""), self._separator
        )
        is_suspect = pc.and_(
            pc.equal(n_separators, len(self._keys) - place - 1),
            pc.match_substring_regex(cells, r"[\r\n]"),
        )
        for row in batch.filter(is_suspect).to_pylist():
            first, second = [*filter(None, re.split("[\r\n]", row[key])), "", ""][:2]
            lines = first.split(self._separator), second.split(self._separator)
            if _are_rows(*lines, list(row.values()), place):
                raise ValueError(
                    f"{self.path}: a quote before {first[:40]!r} is not closed on its line, so the "
                    "rows after it would be lost. Remove it, or double it and quote the whole cell."
                )

    def _uneven(self, row: str, n_cells: int) -> _UnevenRowError:
        width = max(place for place, name in enumerate(self.columns) if name) + 1
        return _UnevenRowError(
            f"{self.path}: the row that starts {row[:40]!r} has {n_cells} cells, but the "
            f"{'header' if self.has_header else 'first row'} has {width}. Complete it, quote cells "
            "that hold the separator, close its quotes, or delete it."
        )

    def _unreadable(self, error: Exception) -> ValueError:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            return ValueError(f"{self.path} is not UTF-8 text. Save it as UTF-8.")
        return ValueError(f"Cannot read {self.path}: {error}")


def _end_of_rows(text: bytearray, uses_quotes: bool) -> int:
    """Return the end of the last line that is not within quotes, or 0 if there is none yet."""
    last = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
    if not uses_quotes or b'"' not in text:
        return last
    end = last
    n_quotes = text.count(b'"', 0, end)
    while n_quotes % 2:
        before = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
        n_quotes -= text.count(b'"', before, end)
        end = before
    # A lone inch mark upsets the count for good. No real cell is this long.
    return end if end or len(text) < _PIECE_BYTES else last


def _plain_numbers(texts: Iterable[pa.RecordBatch], names: list[str], mark: str) -> list[str]:
    """Return the columns in which Arrow can parse every cell as a number, or as missing."""
    plain = names
    for batch in texts:
        plain = [name for name in plain if _is_plain(batch[name], mark)]
    return plain


def _is_plain(cells: pa.Array, mark: str) -> bool:
    if mark == ",":
        if may_hold(cells, b"."):
            return False
        cells = pc.replace_substring(cells, ",", ".")
    if as_floats(cells) is not None:
        return True
    filled = cells.filter(pc.invert(pc.is_in(cells, pa.array(MISSING))))
    return as_floats(pc.ascii_trim(filled, " \t")) is not None


def _unquoted(cells: pa.Array) -> pa.Array:
    """Take the quotes off cells that are quoted whole."""
    if not may_hold(cells, b'"'):
        return cells
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_filled = pa.scalar(False)
    for cells in map(batch.column, range(batch.num_columns)):
        has_cell = pc.not_equal(cells, "") if cells.type == pa.string() else pc.is_valid(cells)
        is_filled = pc.or_(is_filled, has_cell)
        if pc.all(is_filled).as_py():
            return batch
    return batch.filter(is_filled)


def _are_rows(first: list[str], second: list[str], row: list[object], place: int) -> bool:
    """Whether the first two lines of the cell at ``place`` have numbers where its row has them.

    The second line is a whole row, or ends where the quote was closed.
    """
    if len(second) not in (place + 1, len(row)):
        return False
    numeric = {at for at, cell in enumerate(row) if at != place and re.match(r"-?\d", str(cell))}
    cells = [cell for at, cell in [*enumerate(first, place), *enumerate(second)] if at in numeric]
    if not cells:
        return len(second) == len(row) > 1
    return all(re.fullmatch(r"[-+\d.,eE ]*", cell) for cell in cells)
