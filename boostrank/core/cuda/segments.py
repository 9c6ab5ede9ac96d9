"""Runs of items, such as each query's rows, and sums over them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from boostrank.core.cuda.program import Program
from boostrank.core.cuda.tracing import Buffer, Number, Symbol, cast, fold
from boostrank.core.ids import offsets_of

MAX_ITEMS = 2**31 - 2**20  # Steps count in int32, and some look a little past their item.
_SHORTEST_PIECE = 16


class Segments:
    """Consecutive runs of items. Segment ``s`` owns the items ``offsets[s]:offsets[s + 1]``."""

    def __init__(self, program: Program, sizes: np.ndarray) -> None:
        self.program = program
        self.sizes = sizes
        self.n_items = int(sizes.sum())
        self.offsets = program.constant(offsets_of(sizes), np.int32)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def owner(self) -> Buffer:
        """Each item's segment."""
        numbers = np.arange(len(self), dtype=np.int32)
        return self.program.constant(np.repeat(numbers, self.sizes), np.int32)

    def bounds(self, segment: Symbol) -> tuple[Symbol, Symbol]:
        """Return a segment's first item, and the one after its last."""
        return self.offsets[segment], self.offsets[segment + 1]

    def sums(
        self, term: Callable[[Symbol, Symbol], Number], dtype: DTypeLike = np.float64
    ) -> Buffer:
        """Add steps that sum ``term(item, segment)`` over each segment."""
        return self._reduce(term, np.add, 0, dtype)

    def maxima(self, term: Callable[[Symbol, Symbol], Number]) -> Buffer:
        """Add steps that find the largest ``term(item, segment)`` of each segment."""
        return self._reduce(term, np.maximum, -np.inf, np.float64)

    @cached_property
    def _pieces(self) -> "Segments":
        """Cut a segment of n items into about sqrt(n) pieces, which keeps both loops short."""
        lengths = np.maximum(np.sqrt(self.sizes), _SHORTEST_PIECE)
        return Segments(self.program, np.ceil(self.sizes / lengths).astype(np.int64))

    def _reduce(
        self,
        term: Callable[[Symbol, Symbol], Number],
        combine: np.ufunc,
        initial: float,
        dtype: DTypeLike,
    ) -> Buffer:
        """Add two steps: one combines each piece's terms, and one each segment's pieces."""
        pieces = self._pieces
        by_piece = self.program.buffer(pieces.n_items, dtype)
        by_segment = self.program.buffer(len(self), dtype)

        def combined(first: Number, stop: Number, value: Callable[[Symbol], Number]) -> Symbol:
            def include(index: Symbol, result: Symbol) -> list[Symbol]:
                return [combine(result, cast(value(index), dtype))]

            (result,) = fold(first, stop, [cast(initial, dtype)], include)
            return result

        @self.program.for_each(pieces.n_items)
        def reduce_piece(piece: Symbol) -> None:
            segment = pieces.owner[piece]
            start, stop = self.bounds(segment)
            first_piece, stop_piece = pieces.bounds(segment)
            # A piece takes every n-th item, so that neighbouring threads read neighbouring items.
            stride = stop_piece - first_piece
            first = start + (piece - first_piece)
            count = (stop - first + stride - 1) // stride  # Rounded up
            by_piece[piece] = combined(0, count, lambda turn: term(first + turn * stride, segment))

        @self.program.for_each(len(self))
        def reduce_segment(segment: Symbol) -> None:
            first_piece, stop_piece = pieces.bounds(segment)
            by_segment[segment] = combined(first_piece, stop_piece, lambda piece: by_piece[piece])

        return by_segment
