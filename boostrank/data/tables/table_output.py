"""Write results as a table."""

import csv
import io
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from boostrank.core.atomic_write import PathLike, replacing
from boostrank.data.file_kinds import WORKBOOKS, is_parquet

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[-+]?\d+\.?\d*([eE][-+]?\d+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'
_OTHER_FORMATS = (
    *WORKBOOKS,
    ".json",
    ".jsonl",
    ".feather",
    ".arrow",
    ".npy",
    ".zip",
    ".bz2",
    ".xz",
)


def check_table_name(path: PathLike | None) -> None:
    """Raise if a file's name promises a format that `write_table` does not write."""
    if path is None:
        return
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(
            f"Cannot write {path} as {suffix}. End its name in .csv, .tsv or .parquet."
        )


def write_table(rows: pa.Table | pd.DataFrame, path: PathLike | None) -> int:
    """Write Parquet, TSV or CSV by the file's name, or CSV to standard output.

    Return the number of cells that were escaped because a spreadsheet would run them as formulas.
    """
    table = pa.table(rows)
    if path is None:
        sys.stdout.flush()
        n_escaped = _write_text(table, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return n_escaped
    with replacing(path) as draft:
        if is_parquet(path):
            import pyarrow.parquet as pq

            with draft.open("wb") as file:
                pq.write_table(table, file)
            return 0
        name = Path(path).name.lower()
        compression = "gzip" if name.endswith(".gz") else None
        separator = "\t" if ".tsv" in name else ","
        with draft.open("wb") as file, pa.output_stream(file, compression) as stream:
            return _write_text(table, stream, separator)


def _write_text(table: pa.Table, stream: BinaryIO, separator: str) -> int:
    n_escaped = 0
    needs_quotes = False
    columns = []
    for cells in table.columns:
        if pa.types.is_floating(cells.type):
            cells = _with_points(cells)
        elif not pa.types.is_integer(cells.type):
            cells, count = _escape_formulas(_as_text(cells))
            n_escaped += count
            if pc.any(pc.match_substring_regex(cells, _NEEDS_QUOTES)).as_py():
                needs_quotes = True
        columns.append(cells)
    names, _ = _escape_formulas(pa.array(table.column_names))
    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(names.to_pylist())
    stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    # Arrow quotes either all text or none.
    quoting = "needed" if needs_quotes else "none"
    options = WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    write_csv(pa.table(columns, table.column_names), stream, options)
    return n_escaped


def _with_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write 2.0 where Arrow would write 2, so that a column is not read back as integers."""
    if not pc.any(pc.equal(cells, pc.floor(cells))).as_py():
        return cells
    return pc.replace_substring_regex(cells.cast(pa.string()), r"^(-?\d+)$", r"\1.0")


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(cells.type):  # Arrow would pad every one with a fraction of zeros.
        distinct = pc.unique(cells).drop_null()
        texts = pa.array(map(str, distinct.to_pylist()), pa.string())
        return pc.take(texts, pc.index_in(cells, distinct))
    if not isinstance(cells.type, pa.BaseExtensionType):  # A UUID's bytes may pass for text.
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Binary ids, lists and so on.
            return cells.cast(pa.string())
    values = (value.hex() if isinstance(value, bytes) else value for value in cells.to_pylist())
    return pa.chunked_array([["" if value is None else str(value) for value in values]])


def _escape_formulas(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """Put an apostrophe before text that a spreadsheet would run as a formula, and count it."""
    is_risky = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(is_risky).as_py():
        return cells, 0
    is_risky = pc.and_not(is_risky, pc.match_substring_regex(cells, _NUMBER))
    escaped = pc.if_else(is_risky, pc.binary_join_element_wise("'", cells, ""), cells)
    return escaped, pc.sum(is_risky).as_py()
