"""Cut a text file into pieces of whole rows, so that several threads can parse it."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Protocol, TypeVar

from boostrank.core.runtime.threads import thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# One thread reads the file, and it cannot keep more parsers than this busy.
MAX_PARSING_THREADS = 8


class ByteStream(Protocol):
    """An open file, of Python's or of Arrow's."""

    def read(self, size: int, /) -> bytes: ...

    def readinto(self, buffer: memoryview, /) -> int: ...


class Pieces:
    """Iterates once over a stream, in pieces of about ``size`` bytes.

    ``end_of_rows`` returns where the last whole row of some text ends, or 0 if it has none.
    ``start`` holds any bytes that were already read. Each piece holds whole rows, and whatever
    follows the last of them is left in ``unfinished``.
    """

    def __init__(
        self,
        stream: ByteStream,
        size: int,
        end_of_rows: Callable[[bytearray], int],
        start: bytes = b"",
    ) -> None:
        self._stream = stream
        self._size = size
        self._end_of_rows = end_of_rows
        self.unfinished = bytearray(start)
        self._spare_buffers: deque[bytearray] = deque()

    def __iter__(self) -> Iterator[bytearray]:
        while True:
            # Reading in behind the unfinished row spares a copy of every piece.
            n_carried = len(self.unfinished)
            text = self._buffer(n_carried + max(self._size, n_carried))
            text[:n_carried] = self.unfinished
            n_read = self._stream.readinto(memoryview(text)[n_carried:])
            if not n_read:
                break
            del text[n_carried + n_read :]
            end = self._end_of_rows(text)
            self.unfinished = text[end:]
            del text[end:]
            if text:
                yield text

    def recycle(self, piece: bytearray) -> None:
        """Take back a piece that nothing refers to any more. New memory would cost page faults."""
        self._spare_buffers.append(piece)

    def _buffer(self, length: int) -> bytearray:
        if not self._spare_buffers:
            return bytearray(length)
        buffer = self._spare_buffers.pop()
        del buffer[length:]
        buffer += bytes(length - len(buffer))
        return buffer


def end_of_lines(text: bytearray) -> int:
    """Return where the last whole line ends, or 0 if there is none."""
    end = text.rfind(b"\n") + 1
    if end == 0:
        # Old Macs end lines with a return. In the last byte, it may be half of Windows' line end.
        end = text.rfind(b"\r", 0, -1) + 1
    return end


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """Like `map`, with threads that work a few items ahead, so that few are held at once."""
    with thread_pool(n_threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()
