"""Scan characters and numbers in compiled code.

Compiled code has no bounds checks. The text must end in a newline, which stops every scan.
Offsets are unsigned, which spares numba's check for negative indices.
"""

import numpy as np

from boostrank.core.runtime.jit import inlined

ONE = np.uint64(1)  # Adding a plain 1 would make an offset signed.

# Each byte is part of a token, a gap between tokens, or the end of a line's data.
_TOKEN, _GAP, _END = range(3)
_KIND_OF_BYTE = np.full(256, _TOKEN, np.uint8)
_KIND_OF_BYTE[list(b' \t,;"')] = _GAP
_KIND_OF_BYTE[list(b"\n\r#")] = _END

MAX_EXACT_DIGITS = 18  # An int64 holds every number of this length.

_DOT = ord(".")
_PLUS = ord("+")
_MINUS = ord("-")
_ZERO = ord("0")
_NINE = ord("9")
_E = ord("e")
_LOWER_CASE_BIT = 32
_NAN = tuple(b"nan")
_NULL = tuple(b"null")
_INF = tuple(b"inf")
_MAX_EXPONENT = 308
_MAX_EXPONENT_DIGITS = 9
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_EXPONENT + 1)
_HUGE = 1e308
_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Istella writes float64's largest value, 1.79769...e308, for "infinitely far".
_FLOAT64_MAX_MANTISSA = 1.79769


@inlined
def read_number(text: np.ndarray, start: np.uint64) -> tuple[float, np.uint64]:
    """Return a number and its end. If the token is no number, the end is ``start``."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    first = _skip_sign(text, start)
    digits, end = read_digits(text, first, 0)
    n_digits = np.int64(end - first)
    n_decimals = np.int64(0)
    if text[end] == _DOT:
        first_decimal = end + ONE
        digits, end = read_digits(text, first_decimal, digits)
        n_decimals = np.int64(end - first_decimal)
        n_digits += n_decimals
    if 0 < n_digits <= MAX_EXACT_DIGITS and ends_token(text, end):
        return sign * digits / _POWERS_OF_TEN[np.uint64(n_decimals)], end

    if n_digits == 0:
        value, end = _read_word(text, first)
    else:
        value, end = _read_long_number(text, first, end, n_decimals)
    if end == first or not ends_token(text, end):
        return np.nan, start
    return sign * value, end


@inlined
def _read_long_number(
    text: np.ndarray, first: np.uint64, end: np.uint64, n_decimals: np.int64
) -> tuple[float, np.uint64]:
    """Finish a number that has an exponent, or more digits than an integer holds.

    Its digits lie from ``first`` to ``end``. If its exponent is malformed, the end is ``first``.
    """
    digits = 0
    exponent = -n_decimals
    for character in text[first:end]:
        if character == _DOT:
            continue
        if digits < 10 ** (MAX_EXACT_DIGITS - 1):
            digits = digits * 10 + (int(character) - _ZERO)
        else:
            exponent += 1  # The digit is dropped.
    if text[end] | _LOWER_CASE_BIT == _E:
        is_negative = text[end + ONE] == _MINUS
        exponent_start = _skip_sign(text, end + ONE)
        written, end = read_digits(text, exponent_start, 0)
        if not 0 < end - exponent_start <= _MAX_EXPONENT_DIGITS:
            return np.nan, first
        exponent += -written if is_negative else written
    return _times_power_of_ten(digits, exponent), end


@inlined
def _times_power_of_ten(digits: int, exponent: np.int64) -> float:
    """Return ``digits * 10**exponent``. It stays finite, so that an overflow is not read as inf."""
    if exponent < -_MAX_EXPONENT:
        return 0.0
    if exponent < 0:
        return digits / _POWERS_OF_TEN[-exponent]
    if _MAX_EXPONENT - MAX_EXACT_DIGITS <= exponent <= _MAX_EXPONENT:
        mantissa = digits / _POWERS_OF_TEN[_MAX_EXPONENT - exponent]
        if abs(mantissa - _FLOAT64_MAX_MANTISSA) < 1e-5:
            return _FLOAT32_MAX
    if exponent > _MAX_EXPONENT:
        return 0.0 if digits == 0 else _HUGE
    return min(digits * _POWERS_OF_TEN[exponent], _HUGE)


@inlined
def _read_word(text: np.ndarray, at: np.uint64) -> tuple[float, np.uint64]:
    """Return the value of null, nan or inf, and its end. For any other word the end is ``at``."""
    if starts_with(text, at, _NULL):
        return np.nan, at + np.uint64(len(_NULL))
    if starts_with(text, at, _NAN):
        return np.nan, at + np.uint64(len(_NAN))
    if starts_with(text, at, _INF):
        return np.inf, at + np.uint64(len(_INF))
    return np.nan, at


@inlined
def read_digits(text: np.ndarray, at: np.uint64, value: int) -> tuple[int, np.uint64]:
    """Append the digits at an offset to those of ``value``. Return the result and their end."""
    while _ZERO <= text[at] <= _NINE:
        value = value * 10 + (int(text[at]) - _ZERO)
        at += ONE
    return value, at


@inlined
def _skip_sign(text: np.ndarray, at: np.uint64) -> np.uint64:
    is_sign = (text[at] == _MINUS) | (text[at] == _PLUS)
    return at + ONE if is_sign else at


@inlined
def skip_gaps(text: np.ndarray, at: np.uint64) -> np.uint64:
    """Return the offset of the next token, or of the end of the line's data."""
    while _KIND_OF_BYTE[text[at]] == _GAP:
        at += ONE
    return at


@inlined
def ends_token(text: np.ndarray, at: np.uint64) -> bool:
    """Whether the byte at an offset is no part of a token."""
    return _KIND_OF_BYTE[text[at]] != _TOKEN


@inlined
def ends_data(text: np.ndarray, at: np.uint64) -> bool:
    """Whether the byte at an offset ends the line, or starts a comment."""
    return _KIND_OF_BYTE[text[at]] == _END


@inlined
def starts_with(text: np.ndarray, at: np.uint64, word: tuple[int, ...]) -> bool:
    """Whether the text at an offset starts with a lower-case word, in either case."""
    for character in word:
        if text[at] | _LOWER_CASE_BIT != character:
            return False
        at += ONE
    return True
