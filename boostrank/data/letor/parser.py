"""Parse lines such as ``2 qid:7 1:0.5 3:1e-2 # comment``.

Compiled code has no bounds checks. The text must end in a newline, which stops every scan.
"""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.runtime.jit import kernel, part

MAX_FEATURE_ID = 100_000

OK, BAD_LABEL, BAD_QID, BAD_FEATURE, BAD_VALUE, HUGE_ID, ZERO_ID, REPEATED_ID, HASH_IN_QID = range(
    9
)

_GAP, _END = 1, 2
_KINDS = np.zeros(256, np.uint8)
_KINDS[list(b' \t,;"')] = _GAP
_KINDS[list(b"\n\r#")] = _END
_NEWLINE, _RETURN, _COLON, _DOT, _PLUS, _MINUS, _ZERO, _E, _HASH = b"\n\r:.+-0e#"
_LOWER_CASE = 32
_QID, _NAN, _NULL, _INF = (tuple(word) for word in (b"qid:", b"nan", b"null", b"inf"))
_POWERS = 10.0 ** np.arange(309)
_LARGEST = float(np.finfo(np.float32).max)
_ROUNDS_TO_LARGEST = 2.0**128 - 2.0**103
# Istella writes float64's largest value, to 12 digits, for "infinitely far".
_SENTINEL_DIGITS, _SENTINEL_EXPONENT = 1.79769, 308
_ONE = np.uint64(1)  # Unsigned offsets spare numba's check for negative indices.


class Parsed(NamedTuple):
    """Room for the results. ``ids`` holds the row, start and end of each change of query id."""

    features: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    last_seen: np.ndarray


@kernel
def parse(text: np.ndarray, first_id: int, out: Parsed) -> tuple[int, Any, int, int, int]:
    """Return a status, the offset of any fault, and the counts of rows, id changes and columns.

    Features beyond the width of ``out.features`` are counted and not stored.
    """
    at, row, changes, columns = np.uint64(0), 0, 0, 0
    while at < len(text):
        at = _skip_gaps(text, at)
        if _KINDS[text[at]] != _END:
            label, end = _number(text, at)
            if end == at or not np.isfinite(label):
                return BAD_LABEL, np.int64(at), row, changes, columns
            out.labels[row], at = label, _skip_gaps(text, end)
            start = end = at
            if _starts_with(text, at, _QID):
                start = at + np.uint64(len(_QID))
                status, end = _query_id(text, start)
                if status != OK:
                    return status, np.int64(at), row, changes, columns
            if changes == 0 or not _same_text(text, start, end, out.ids[changes - 1]):
                out.ids[changes, 0], out.ids[changes, 1], out.ids[changes, 2] = row, start, end
                changes += 1
            status, at, width = _features(text, end, first_id, row, out)
            if status != OK:
                return status, np.int64(at), row, changes, columns
            row, columns = row + 1, max(columns, width)
        while text[at] != _NEWLINE and text[at] != _RETURN:
            at += _ONE
        at += _ONE
    return OK, 0, row, changes, columns


@part
def _query_id(text: np.ndarray, start: np.uint64) -> tuple[int, np.uint64]:
    """Return a status and the end of an id, which may hold a #, as ``c#`` does."""
    end = start
    has_inner_hash = False
    while not _KINDS[text[end]] or text[end] == _HASH:
        if text[end] == _HASH and not _KINDS[text[end + _ONE]]:
            has_inner_hash = True
        end += _ONE
    if end == start:
        return BAD_QID, end
    if has_inner_hash and _KINDS[text[_skip_gaps(text, end)]] == _END:
        return HASH_IN_QID, end
    return OK, end


@part
def _features(
    text: np.ndarray, at: np.uint64, first_id: int, row: int, out: Parsed
) -> tuple[int, np.uint64, int]:
    values, width = out.features[row], 0
    while True:
        at = _skip_gaps(text, at)
        if _KINDS[text[at]] == _END:
            return OK, at, width
        feature, colon = _digits(text, at, 0)
        if colon == at or text[colon] != _COLON:
            return BAD_FEATURE, at, width
        if colon - at > 18 or feature > MAX_FEATURE_ID:
            return HUGE_ID, at, width
        column = feature - first_id
        if column < 0:
            return ZERO_ID, at, width
        if out.last_seen[np.uint64(column)] == row + 1:
            return REPEATED_ID, at, width
        out.last_seen[np.uint64(column)] = row + 1
        value, end = _number(text, colon + _ONE)
        if end == colon + _ONE or _ROUNDS_TO_LARGEST <= abs(value) < np.inf:
            return BAD_VALUE, at, width
        if column < len(values):
            values[np.uint64(column)] = value
        at, width = end, max(width, column + 1)


@part
def _number(text: np.ndarray, start: np.uint64) -> tuple[float, np.uint64]:
    """Return a number and its end, which is its start if the token is no number."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    first = start + np.uint64((text[start] == _MINUS) | (text[start] == _PLUS))
    whole, at = _digits(text, first, 0)
    count, exponent = np.int64(at - first), np.int64(0)
    if text[at] == _DOT:
        whole, end = _digits(text, at + _ONE, whole)
        exponent = 1 - np.int64(end - at)
        count, at = count - exponent, end
    if 0 < count <= 18 and _KINDS[text[at]]:
        return sign * whole / _POWERS[np.uint64(-exponent)], at
    value, at = _word(text, first) if count == 0 else _long_number(text, first, at, exponent)
    return sign * value, at if at > first and _KINDS[text[at]] else start


@part
def _long_number(
    text: np.ndarray, first: np.uint64, at: np.uint64, exponent: Any
) -> tuple[float, np.uint64]:
    """Finish a number that has an exponent, or more digits than an integer holds."""
    whole = 0
    for character in text[first:at]:
        if character != _DOT:
            if whole < 10**17:
                whole = whole * 10 + (character - _ZERO)
            else:
                exponent += 1
    if text[at] | _LOWER_CASE == _E:
        negative = text[at + _ONE] == _MINUS
        digits = at + _ONE + np.uint64(negative | (text[at + _ONE] == _PLUS))
        power, at = _digits(text, digits, 0)
        if not 0 < at - digits < 10:
            return 0.0, first
        exponent += -power if negative else power
    if exponent < 0:
        return (whole / _POWERS[-exponent] if -exponent < len(_POWERS) else 0.0), at
    if _SENTINEL_EXPONENT - 18 <= exponent <= _SENTINEL_EXPONENT:
        digits_before = whole / _POWERS[_SENTINEL_EXPONENT - exponent]
        if abs(digits_before - _SENTINEL_DIGITS) < 1e-5:
            return _LARGEST, at
    return min(whole * _POWERS[min(exponent, len(_POWERS) - 1)], 1e308), at


@part
def _word(text: np.ndarray, at: np.uint64) -> tuple[float, np.uint64]:
    if _starts_with(text, at, _NULL):
        return np.nan, at + np.uint64(4)
    if _starts_with(text, at, _NAN):
        return np.nan, at + np.uint64(3)
    return np.inf, at + np.uint64(3 * _starts_with(text, at, _INF))


@part
def _digits(text: np.ndarray, at: np.uint64, whole: Any) -> tuple[int, np.uint64]:
    while _ZERO <= text[at] <= _ZERO + 9:
        whole = whole * 10 + (np.int64(text[at]) - _ZERO)
        at += _ONE
    return whole, at


@part
def _skip_gaps(text: np.ndarray, at: np.uint64) -> np.uint64:
    while _KINDS[text[at]] == _GAP:
        at += _ONE
    return at


@part
def _starts_with(text: np.ndarray, at: np.uint64, word: tuple[int, ...]) -> bool:
    for character in word:
        if text[at] | _LOWER_CASE != character:
            return False
        at += _ONE
    return True


@part
def _same_text(text: np.ndarray, start: np.uint64, end: np.uint64, known: np.ndarray) -> bool:
    new, old = text[start:end], text[known[1] : known[2]]
    matched = 0
    while matched < min(len(new), len(old)) and new[matched] == old[matched]:
        matched += 1
    return matched == len(new) == len(old)


@kernel
def count_lines(text: np.ndarray) -> int:
    """Count line ends of the Unix, Windows and old Mac kinds."""
    following = text[1:]
    count = int(len(text) > 0 and (text[-1] == _NEWLINE or text[-1] == _RETURN))
    for at in range(len(following)):
        count += (text[at] == _NEWLINE) | ((text[at] == _RETURN) & (following[at] != _NEWLINE))
    return count
