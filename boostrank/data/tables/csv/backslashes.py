r"""Recognise CSV in which a quote within a cell is written \", as Spark does, and not doubled."""

import re

# The separator is not yet known when the first lines are looked at, so any of them ends a cell.
_IN_CELL = rb"[^\t,;|\r\n]"
_DOUBLED_BODY = rb'(?:[^"]++|"")*+'
_ESCAPED_BODY = rb'(?:[^"\\]++|\\.|"")*+'
_ESCAPE = re.compile(rb'\\(["\\])')


def uses_backslashes(rows: bytes | bytearray) -> bool:
    r"""Whether more of these rows are well formed if \" is a quote within a cell.

    In ordinary CSV it is the end of a cell such as "C:\", or the start of a doubled quote.
    """
    if b"\\" not in rows or b'\\"' not in rows:  # The search for one byte is far quicker.
        return False
    return _sound_lengths(rows, _ESCAPED_BODY) > _sound_lengths(rows, _DOUBLED_BODY)


def with_doubled_quotes(rows: bytes | memoryview) -> bytes:
    """Rewrite the quoted cells as ordinary CSV. Elsewhere a backslash is only a backslash."""
    return re.sub(_quoted_cell(_ESCAPED_BODY), _unescaped, rows, flags=re.DOTALL)


def without_escapes(rows: bytearray) -> bytearray:
    """Blank out the escapes, so that each quote that is left opens or closes a cell."""
    return rows.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")


def _quoted_cell(body: bytes) -> bytes:
    return rb'"(?<!%b")%b"(?!%b)' % (_IN_CELL, body, _IN_CELL)


def _sound_lengths(rows: bytes | bytearray, body: bytes) -> tuple[int, int]:
    """Return how far the quoting is sound: first if unquoted cells may hold quotes, then if not."""
    strict = _quoted_cell(body)
    lenient = rb'%b|(?<=%b)"' % (strict, _IN_CELL)
    return _sound_length(rows, lenient), _sound_length(rows, strict)


def _sound_length(rows: bytes | bytearray, allowed_quoting: bytes) -> int:
    sound = re.match(rb'(?:[^"]++|%b)*+' % allowed_quoting, rows, re.DOTALL)
    return sound.end() if sound else 0


def _unescaped(cell: re.Match[bytes]) -> bytes:
    return _ESCAPE.sub(lambda escape: b'""' if escape[1] == b'"' else b"\\", cell[0])
