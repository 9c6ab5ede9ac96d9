"""Read Universal Binary JSON, as XGBoost writes it. Its arrays of numbers need no parsing."""

import struct
from typing import Any

import numpy as np

_NUMBERS = {
    ord(marker): struct.Struct(layout)
    for marker, layout in {
        "i": ">b",
        "U": ">B",
        "I": ">h",
        "l": ">i",
        "L": ">q",
        "d": ">f",
        "D": ">d",
    }.items()
}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}


def loads(content: bytes) -> Any:
    """Return what `json.loads` would, but with NumPy arrays for the arrays of one type."""
    return _Reader(content).value()


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._position = 0

    def value(self) -> Any:
        marker = self._marker()
        if marker in _NUMBERS:
            layout = _NUMBERS[marker]
            return layout.unpack(self._take(layout.size))[0]
        if marker == ord("["):
            return self._array()
        if marker == ord("{"):
            return self._object()
        if marker == ord("S"):
            return self._string()
        return _CONSTANTS[marker]

    def _object(self) -> dict[str, Any]:
        members = {}
        while not self._skips("}"):
            name = self._string()
            members[name] = self.value()
        return members

    def _array(self) -> np.ndarray | list[Any]:
        if self._skips("$"):  # The type of every element follows, and then their number.
            layout = _NUMBERS[self._marker()]
            self._skips("#")
            return np.frombuffer(self._take(self._length() * layout.size), layout.format)
        if self._skips("#"):
            return [self.value() for _ in range(self._length())]
        elements = []
        while not self._skips("]"):
            elements.append(self.value())
        return elements

    def _string(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        """Read a count of bytes or of elements. A negative one would lead back, and never end."""
        length = self.value()
        if not isinstance(length, int) or not 0 <= length <= len(self._content) - self._position:
            raise ValueError(f"The length before byte {self._position} is impossible.")
        return length

    def _marker(self) -> int:
        self._position += 1
        return self._content[self._position - 1]

    def _skips(self, marker: str) -> bool:
        """Pass over the next byte if it is this marker, and say whether it was."""
        is_next = self._content[self._position] == ord(marker)
        if is_next:
            self._position += 1
        return is_next

    def _take(self, n_bytes: int) -> bytes:
        start = self._position
        self._position += n_bytes
        if self._position > len(self._content):
            raise ValueError("The content ends early.")
        return self._content[start : self._position]
