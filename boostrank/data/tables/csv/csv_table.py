"""Read CSV and TSV as people save them."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import SIGNATURE_BYTES, require_text
from boostrank.data.layout import Layout
from boostrank.data.pieces import Pieces, end_of_lines, map_ahead
from boostrank.data.tables.batches import Gathered, gather_rows
from boostrank.data.tables.csv.backslashes import (
    uses_backslashes,
    with_doubled_quotes,
    without_escapes,
)
from boostrank.data.tables.csv.csv_header import TITLE_ROWS, find_header
from boostrank.data.tables.csv.quotes import end_outside_quotes, find_unclosed_quote, unquoted
from boostrank.data.tables.decimal_marks import MarkEvidence, choose_notation, find_evidence
from boostrank.data.tables.spelled_numbers import MISSING, Notation, as_floats, may_hold
from boostrank.data.tables.table import ColumnRequest, Table

_PIECE_BYTES = 1 << 22
_FIRST_LINES = TITLE_ROWS + 20
_UNNAMED = "\0"  # It starts the key of a column that has no name.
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
        first_rows = lines[header.n_lines :]
        # The second half of a doubled line end after the header looks like a row, but is none.
        if first_rows and (heading + first_rows[0]).endswith(_DOUBLED_RETURN):
            heading += first_rows[0]
        self._header_bytes = len(heading.encode())
        self._first_bytes = len("".join(first_rows)) + 1
        self._likely_rows = Path(path).stat().st_size * len(first_rows) // self._first_bytes

        # Arrow needs a distinct name for each column, even for those that have none.
        self._keys = [name or f"{_UNNAMED}{place}" for place, name in enumerate(self.columns)]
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
                require_text(stream.read(SIGNATURE_BYTES), self.path)
            with io.TextIOWrapper(self._open(), encoding="utf-8", newline="") as text:
                return list(islice(text, _FIRST_LINES))
        except (UnicodeDecodeError, OSError) as error:
            raise self._unreadable(error) from None

    def _gather(self, request: ColumnRequest) -> tuple[Gathered | None, Notation]:
        """Read the table, and start again if a row shows that its quoting was misjudged."""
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

    def _gather_typed(self, request: ColumnRequest) -> tuple[Gathered | None, Notation]:
        """Take the columns' types from the first rows, or if those mislead, from all of them."""
        first_rows = self._first_text_batches()
        evidence = self._find_evidence(first_rows, request.maybe_numbers)
        if not evidence.doubts:
            with suppress(pa.ArrowInvalid):  # A later cell is no plain number.
                return self._gather_like(first_rows, evidence, request)
        evidence = self._find_evidence(self._text_batches(), request.maybe_numbers)
        return self._gather_like(self._text_batches(), evidence, request)

    def _gather_like(
        self, texts: Iterable[pa.RecordBatch], evidence: MarkEvidence, request: ColumnRequest
    ) -> tuple[Gathered | None, Notation]:
        """Read the table, and let Arrow parse the columns that are plain numbers in ``texts``."""
        names = request.maybe_numbers
        notation = choose_notation(evidence, self._separator, self.layout, self.path)
        parsable = [name for name in names if name not in request.verbatim]
        plain = _plain_numbers(texts, parsable, notation.mark)
        text = [key for key in self._keys if key not in plain]
        batches = (self._cleaned(batch, text) for batch in self._batches(plain, notation.mark))
        # With no ids or labels, a row of missing values is a row like any other. Its score is
        # matched to it by order alone.
        if request.verbatim or request.measures:
            batches = (_without_blank_rows(batch) for batch in batches)
        gathered = gather_rows(
            batches, request.names, request.float32_candidates, self._likely_rows
        )
        if gathered and not evidence.proven and not evidence.doubts:
            # Later rows of the columns that stayed text may still show the decimal mark.
            unparsed = [name for name in names if name in gathered.arrays and name not in plain]
            rest = pa.table({name: gathered.arrays[name] for name in unparsed}).combine_chunks()
            evidence = self._find_evidence(rest.to_batches(), unparsed)
            notation = choose_notation(evidence, self._separator, self.layout, self.path)
        return gathered, notation

    def _find_evidence(self, texts: Iterable[pa.RecordBatch], names: list[str]) -> MarkEvidence:
        columns = ((name, unquoted(batch[name])) for batch in texts for name in names)
        return find_evidence(columns, self._separator, self.layout)

    def _first_text_batches(self) -> list[pa.RecordBatch]:
        """Return the first rows, with every column as text."""
        piece = next(self._pieces(self._first_bytes), None)
        return [] if piece is None else self._parse(piece, self._options(numeric=[], mark="."))

    def _text_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield all the rows, with every column as text."""
        return self._batches(numeric=[], mark=".")

    def _batches(self, numeric: list[str], mark: str) -> Iterator[pa.RecordBatch]:
        """Yield the rows, with the columns that are not ``numeric`` as text."""
        parse = partial(self._parse, converting=self._options(numeric, mark))
        for batches in map_ahead(parse, self._pieces(_PIECE_BYTES), self.n_threads):
            yield from batches

    def _pieces(self, size: int) -> Iterator[memoryview]:
        """Cut the rows into pieces that threads can parse. Arrow's own streaming uses only one."""
        with self._open() as stream:
            stream.read(self._header_bytes)
            pieces = Pieces(stream, size, self._end_of_piece)
            for piece in pieces:
                yield memoryview(piece)
            if pieces.unfinished:
                self._watch_for_backslashes(pieces.unfinished)
                yield memoryview(pieces.unfinished)

    def _end_of_piece(self, text: bytearray) -> int:
        last_line_end = end_of_lines(text)
        if b"\\" in text:
            self._watch_for_backslashes(text[:last_line_end])
            if self._uses_backslashes:
                text = without_escapes(text)
        if not self._uses_quotes:
            return last_line_end
        end = end_outside_quotes(text, last_line_end)
        # A lone inch mark upsets the count of quotes for good. No real cell is this long.
        if end == 0 and len(text) >= _PIECE_BYTES:
            return last_line_end
        return end

    def _watch_for_backslashes(self, rows: bytearray) -> None:
        if not self._uses_backslashes and uses_backslashes(rows):
            raise _BackslashesFoundError

    def _options(self, numeric: list[str], mark: str) -> csv.ConvertOptions:
        types = dict.fromkeys(self._keys, pa.string()) | dict.fromkeys(numeric, pa.float64())
        return csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=mark)

    def _parse(self, piece: memoryview, converting: csv.ConvertOptions) -> list[pa.RecordBatch]:
        uneven: list[csv.InvalidRow] = []

        def skip_if_blank(row: csv.InvalidRow) -> str:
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
            invalid_row_handler=skip_if_blank,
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
                cells = unquoted(cells)
            batch = batch.set_column(self._keys.index(key), key, pc.utf8_trim_whitespace(cells))
        self._refuse_extra_cells(batch)
        return batch

    def _refuse_extra_cells(self, batch: pa.RecordBatch) -> None:
        """Raise for a row that has something after the last named column."""
        for key in reversed(self._keys):
            if not key.startswith(_UNNAMED):
                break
            row = pc.index(pc.not_equal(batch[key], ""), True).as_py()
            if row >= 0:
                start = self._separator.join(str(cells[row]) for cells in batch.columns[:3])
                raise self._uneven(start, len(self._keys))

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch, key: str) -> None:
        text = find_unclosed_quote(batch, key, self._separator)
        if text is not None:
            raise ValueError(
                f"{self.path}: a quote before {text[:40]!r} is not closed on its line, so the "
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


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_filled = pa.scalar(False)
    for place in range(batch.num_columns):
        cells = batch.column(place)
        has_cell = pc.not_equal(cells, "") if cells.type == pa.string() else pc.is_valid(cells)
        is_filled = pc.or_(is_filled, has_cell)
        if pc.all(is_filled).as_py():
            return batch
    return batch.filter(is_filled)
