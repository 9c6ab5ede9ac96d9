"""Turn one piece of LETOR text into a block of rows."""

from typing import NamedTuple

import numpy as np

from boostrank.data.letor.matrix_builder import Slabs
from boostrank.data.letor.parser import MAX_FEATURE_ID, Fault, allocate_buffers, count_lines, parse

# A dense matrix may always have this many cells, and this many more for each byte of its text.
_ALWAYS_ALLOWED_CELLS = 1 << 26
_ALLOWED_CELLS_PER_BYTE = 25
_SHORTEST_ROW_BYTES = 2  # A label of one digit, and a newline.
_QUOTED_BYTES = 30

_ADVICE = {
    Fault.BAD_LABEL: (
        "a line starts with a finite numeric label. Put # before any other text, or if this is a "
        "table, end its name in .csv or .tsv"
    ),
    Fault.EMPTY_QID: "the query id is missing. Write qid:7, with no space",
    Fault.HASH_IN_QID: "# may be part of this id or start a comment. Put a space before a comment",
    Fault.BAD_FEATURE: "features are written id:value, with a decimal point and no commas",
    Fault.BAD_VALUE: "a value must be a number within float32's range, or nan",
    Fault.HUGE_ID: f"feature ids go up to {MAX_FEATURE_ID:,}. Renumber the features",
    Fault.ZERO_ID: "feature ids count from 1. If yours count from 0, pass zero_based=True",
    Fault.REPEATED_ID: "this feature is already on the line. Keep one value",
}


class RowBlock(NamedTuple):
    """The rows of one piece of text. A run is a stretch of rows that share a query id."""

    features: np.ndarray | None  # None if they are too sparse to hold.
    n_columns: int
    n_written: np.ndarray  # For each column, the number of rows that do not omit it.
    labels: np.ndarray
    run_first_rows: np.ndarray
    run_ids: list[bytes]
    n_lines: int  # If there is an error, the lines before it.
    n_bytes: int
    error: str | None


def parse_block(
    piece: bytearray, first_feature_id: int, likely_width: int, slabs: Slabs
) -> RowBlock:
    """Parse whole lines. If they are wider than ``likely_width``, they are parsed twice."""
    if not piece.endswith((b"\n", b"\r")):  # Only a line end stops the parser's scans.
        piece += b"\n"
    text = np.frombuffer(piece, np.uint8)
    n_lines = count_lines(text)
    max_rows = min(n_lines, len(text) // _SHORTEST_ROW_BYTES)

    # Most of the lines may be blank. With no room for features, the parser only counts the rows.
    width = 0 if is_too_sparse(max_rows * likely_width, len(text)) else likely_width
    buffers = allocate_buffers(max_rows, width)
    result = parse(text, first_feature_id, buffers)

    error = None
    if result.fault != Fault.NONE:
        offset = int(result.offset)
        n_lines = count_lines(text[:offset])
        token = piece[offset : offset + _QUOTED_BYTES].split()[0].decode(errors="replace")
        error = f"cannot read {token!r}: {_ADVICE[result.fault]}."

    features = None
    if error is None and not is_too_sparse(result.n_rows * result.n_columns, len(text)):
        if result.n_columns > width:
            buffers = allocate_buffers(result.n_rows, result.n_columns)
            parse(text, first_feature_id, buffers)
        features = slabs.copy_of(buffers.features[: result.n_rows, : result.n_columns])

    id_starts = buffers.run_id_start[: result.n_runs].tolist()
    id_ends = buffers.run_id_end[: result.n_runs].tolist()
    return RowBlock(
        features=features,
        n_columns=result.n_columns,
        n_written=buffers.n_written[: result.n_columns],
        labels=buffers.labels[: result.n_rows],
        run_first_rows=buffers.run_first_row[: result.n_runs],
        run_ids=[bytes(piece[start:end]) for start, end in zip(id_starts, id_ends, strict=True)],
        n_lines=n_lines,
        n_bytes=len(text),
        error=error,
    )


def is_too_sparse(n_cells: int, n_bytes: int) -> bool:
    """Whether a dense matrix would be out of all proportion to the text that it comes from."""
    return n_cells > _ALWAYS_ALLOWED_CELLS + _ALLOWED_CELLS_PER_BYTE * n_bytes
