"""Some rows of a matrix, which a host can read without their being copied first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostrank.core.typing import Matrix

_CELLS_AT_ONCE = 1 << 22  # Keeps temporary copies small beside the matrix.
_FEWEST_CELLS_PER_RUN = 4096  # Shorter runs take more time to handle one by one than to copy.


@dataclass(frozen=True)
class RowSubset:
    """It stands for ``matrix[rows]``."""

    matrix: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.rows), self.matrix.shape[1]

    def pieces(self) -> list[np.ndarray]:
        """Return arrays that hold the rows in order: views of long runs, or else a single copy."""
        starts = np.flatnonzero(np.diff(self.rows) != 1) + 1
        starts = np.append(0, starts)
        n_rows, n_columns = self.shape
        if n_rows * n_columns < len(starts) * _FEWEST_CELLS_PER_RUN:
            return [gathered(self)]
        lengths = np.diff(starts, append=n_rows)
        runs = zip(self.rows[starts], lengths, strict=True)
        return [self.matrix[first : first + length] for first, length in runs]

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield copies of the rows in order, a few megabytes at a time."""
        n_rows, n_columns = self.shape
        block_size = max(_CELLS_AT_ONCE // n_columns, 1)
        for first in range(0, n_rows, block_size):
            yield self.matrix.take(self.rows[first : first + block_size], axis=0)


def subset_of(X: Matrix | RowSubset, rows: np.ndarray) -> Matrix | RowSubset:
    """Return some rows. Only those of a sparse matrix are copied."""
    if isinstance(X, RowSubset):
        return RowSubset(X.matrix, X.rows[rows])
    return RowSubset(X, rows) if isinstance(X, np.ndarray) else X[rows]


def gathered(X: Matrix | RowSubset) -> Matrix:
    """Return a subset as a matrix of its own, and any other matrix as it is."""
    return X.matrix.take(X.rows, axis=0) if isinstance(X, RowSubset) else X
