"""Parse lines such as ``2 qid:7 1:0.5 3:1e-2 # comment``, in compiled code.

Compiled code has no bounds checks. The text must end in a newline, which stops every scan.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined, kernel
from boostrank.data.letor.tokens import (
    MAX_EXACT_DIGITS,
    ONE,
    ends_data,
    ends_token,
    read_digits,
    read_number,
    skip_gaps,
    starts_with,
)

MAX_FEATURE_ID = 100_000

_NEWLINE = ord("\n")
_RETURN = ord("\r")
_COLON = ord(":")
_HASH = ord("#")
_QID = tuple(b"qid:")
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # The least number that float32 rounds to infinity.


class Fault(IntEnum):
    """What stopped the parser."""

    NONE = 0
    BAD_LABEL = 1
    EMPTY_QID = 2
    HASH_IN_QID = 3
    BAD_FEATURE = 4
    BAD_VALUE = 5
    HUGE_ID = 6
    ZERO_ID = 7
    REPEATED_ID = 8


class ParseBuffers(NamedTuple):
    """The arrays that `parse` fills. A run is a stretch of rows that share a query id."""

    features: np.ndarray
    labels: np.ndarray
    run_first_row: np.ndarray
    run_id_start: np.ndarray  # The offsets of the run's id in the text.
    run_id_end: np.ndarray
    last_row_of_column: np.ndarray  # It is counted from 1, so that 0 means no row yet.
    n_written: np.ndarray  # For each column, the number of rows that do not omit it.


class ParseResult(NamedTuple):
    """How far `parse` got, and what it found on the way."""

    fault: Fault
    offset: np.uint64  # Of the token that is at fault.
    n_rows: int
    n_runs: int
    n_columns: int


def allocate_buffers(max_rows: int, width: int) -> ParseBuffers:
    """Return room for parsing text of at most ``max_rows`` rows."""
    return ParseBuffers(
        features=np.zeros((max_rows, width), np.float32),
        labels=np.empty(max_rows),
        run_first_row=np.empty(max_rows, np.int64),
        run_id_start=np.empty(max_rows, np.int64),
        run_id_end=np.empty(max_rows, np.int64),
        last_row_of_column=np.zeros(MAX_FEATURE_ID + 1, np.int32),
        n_written=np.zeros(MAX_FEATURE_ID + 1, np.int32),
    )


@kernel
def parse(text: np.ndarray, first_feature_id: int, out: ParseBuffers) -> ParseResult:
    """Parse whole lines into ``out``, up to the first fault.

    Features beyond the width of ``out.features`` are counted, but not stored.
    """
    at = np.uint64(0)
    n_rows = 0
    n_runs = 0
    n_columns = 0
    while at < len(text):
        at = skip_gaps(text, at)
        if ends_data(text, at):
            at = _next_line(text, at)
            continue

        label, label_end = read_number(text, at)
        if label_end == at or not np.isfinite(label):
            return ParseResult(Fault.BAD_LABEL, at, n_rows, n_runs, n_columns)
        out.labels[n_rows] = label

        at = skip_gaps(text, label_end)
        fault, id_start, id_end = _find_query_id(text, at)
        if fault != Fault.NONE:
            return ParseResult(fault, at, n_rows, n_runs, n_columns)
        if n_runs == 0 or not _is_id_of_run(text, id_start, id_end, out, n_runs - 1):
            out.run_first_row[n_runs] = n_rows
            out.run_id_start[n_runs] = id_start
            out.run_id_end[n_runs] = id_end
            n_runs += 1

        fault, at, row_width = _read_features(text, id_end, first_feature_id, n_rows, out)
        if fault != Fault.NONE:
            return ParseResult(fault, at, n_rows, n_runs, n_columns)
        n_rows += 1
        n_columns = max(n_columns, row_width)
        at = _next_line(text, at)
    return ParseResult(Fault.NONE, at, n_rows, n_runs, n_columns)


@inlined
def _find_query_id(text: np.ndarray, at: np.uint64) -> tuple[Fault, np.uint64, np.uint64]:
    """Return any fault, and the start and end of the id. Without ``qid:``, the id is empty."""
    if not starts_with(text, at, _QID):
        return Fault.NONE, at, at
    start = at + np.uint64(len(_QID))
    end = start
    has_inner_hash = False
    while text[end] == _HASH or not ends_token(text, end):  # An id may hold a #, as c# does.
        if text[end] == _HASH and not ends_token(text, end + ONE):
            has_inner_hash = True
        end += ONE
    if end == start:
        return Fault.EMPTY_QID, start, end
    if has_inner_hash and ends_data(text, skip_gaps(text, end)):
        return Fault.HASH_IN_QID, start, end
    return Fault.NONE, start, end


@inlined
def _is_id_of_run(
    text: np.ndarray, start: np.uint64, end: np.uint64, out: ParseBuffers, run: int
) -> bool:
    row_id = text[start:end]
    run_id = text[out.run_id_start[run] : out.run_id_end[run]]
    if len(row_id) != len(run_id):
        return False
    n_equal = 0
    while n_equal < len(row_id) and row_id[n_equal] == run_id[n_equal]:
        n_equal += 1
    return n_equal == len(row_id)


@inlined
def _read_features(
    text: np.ndarray, at: np.uint64, first_feature_id: int, row: int, out: ParseBuffers
) -> tuple[Fault, np.uint64, int]:
    """Store one row's features. Return any fault, the offset reached, and the row's width."""
    values = out.features[row]
    width = 0
    while True:
        at = skip_gaps(text, at)
        if ends_data(text, at):
            return Fault.NONE, at, width

        feature_id, colon = read_digits(text, at, 0)
        if colon == at or text[colon] != _COLON:
            return Fault.BAD_FEATURE, at, width
        if colon - at > MAX_EXACT_DIGITS or feature_id > MAX_FEATURE_ID:
            return Fault.HUGE_ID, at, width
        column = feature_id - first_feature_id
        if column < 0:
            return Fault.ZERO_ID, at, width
        if out.last_row_of_column[np.uint64(column)] == row + 1:
            return Fault.REPEATED_ID, at, width
        out.last_row_of_column[np.uint64(column)] = row + 1
        out.n_written[np.uint64(column)] += 1

        value, end = read_number(text, colon + ONE)
        if end == colon + ONE or _FLOAT32_OVERFLOW <= abs(value) < np.inf:
            return Fault.BAD_VALUE, at, width
        if column < len(values):
            values[np.uint64(column)] = value
        width = max(width, column + 1)
        at = end


@inlined
def _next_line(text: np.ndarray, at: np.uint64) -> np.uint64:
    while text[at] != _NEWLINE and text[at] != _RETURN:
        at += ONE
    return at + ONE


@kernel
def count_lines(text: np.ndarray) -> int:
    """Count line ends of the Unix, Windows and old Mac kinds."""
    following = text[1:]
    count = 0
    for at in range(len(following)):
        # With & and | in place of "and" and "or", the loop has no branches and is vectorised.
        is_lone_return = (text[at] == _RETURN) & (following[at] != _NEWLINE)
        if (text[at] == _NEWLINE) | is_lone_return:
            count += 1
    if len(text) > 0 and (text[-1] == _NEWLINE or text[-1] == _RETURN):
        count += 1
    return count
