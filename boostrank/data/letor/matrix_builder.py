"""Join blocks of rows into one matrix, when neither its height nor its width is known yet.

Blocks wait in large slabs of memory, and each is copied into the matrix once. Growing one array
instead leaves every page fault to one thread, and moves all the rows when a wider block arrives.
"""

import threading
from collections import deque

import numpy as np

# An array of 32 MB gets huge pages, and goes back to the system as soon as it is freed.
_SLAB_CELLS = 1 << 23


class Slabs:
    """Hands out parts of large arrays to any thread. An array is freed with its last part."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free_cells = np.empty(0, np.float32)

    def copy_of(self, block: np.ndarray) -> np.ndarray:
        """Return a copy of a block that lies in a slab."""
        with self._lock:
            if block.size > len(self._free_cells):
                self._free_cells = np.empty(max(_SLAB_CELLS, block.size), np.float32)
            cells = self._free_cells[: block.size]
            self._free_cells = self._free_cells[block.size :]
        copy = cells.reshape(block.shape)
        copy[:] = block
        return copy


class MatrixBuilder:
    """Collects blocks in their order. Rows that are narrower than others will end in zeros."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.n_rows = 0
        self._blocks: deque[np.ndarray] = deque()

    def append(self, block: np.ndarray) -> None:
        """Add some rows below the others."""
        self._blocks.append(block)
        self.n_rows += block.shape[0]
        self.width = max(self.width, block.shape[1])

    def build(self) -> np.ndarray:
        """Return the matrix. Each block is let go once it is copied, so nothing is held twice."""
        matrix = np.empty((self.n_rows, self.width), np.float32)
        first_row = 0
        while self._blocks:
            block = self._blocks.popleft()
            n_rows, n_columns = block.shape
            rows = matrix[first_row : first_row + n_rows]
            rows[:, :n_columns] = block
            rows[:, n_columns:] = 0
            first_row += n_rows
        return matrix
