"""The columns of a numeric matrix: dense, sparse, or on a GPU."""

from collections.abc import Sequence

import numpy as np

from boostrank.core.cuda.arrays import on_host
from boostrank.core.cuda.device import DeviceArray, device_of
from boostrank.estimators.features.columns.base import NUMBER, Columns, Container

_DEVICE_CELLS_AT_ONCE = 1 << 25  # Keeps temporary copies small beside the matrix.


class ArrayColumns(Columns):
    """A NumPy matrix of numbers, and the base of the other matrices."""

    @property
    def dtype(self) -> np.dtype:
        """The one type of all the columns."""
        return self.data.dtype

    def is_float32(self, index: int) -> bool:
        return self.dtype.type is np.float32

    def values(self, index: int) -> np.ndarray:
        return self.data[:, index]

    def _find_kinds(self) -> list[str]:
        return [NUMBER] * self.width

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        return np.ascontiguousarray(self._dense_block(rows, indices), dtype)

    def _dense_block(self, rows: slice, indices: Sequence[int]) -> np.ndarray:
        return self._block(rows, indices)

    def _block(self, rows: slice, indices: Sequence[int]) -> Container:
        return self.data[rows] if len(indices) == self.width else self.data[rows, indices]


class SparseColumns(ArrayColumns):
    """A SciPy matrix in CSR form."""

    def nonzero_columns(self, min_rows: int = 1) -> list[int]:
        indices, counts = np.unique(self.data.indices, return_counts=True)
        return indices[counts >= min_rows].tolist()

    def values(self, index: int) -> np.ndarray:
        return self.data[:, [index]].toarray()[:, 0]

    def _dense_block(self, rows: slice, indices: Sequence[int]) -> np.ndarray:
        return self._block(rows, indices).toarray()


class DeviceColumns(ArrayColumns):
    """A CuPy matrix. Only the rows and columns that are looked at are copied to main memory."""

    def values(self, index: int) -> np.ndarray:
        return np.asarray(on_host(self.data[:, index]))

    def matrix(self, indices: list[int], order: np.ndarray | None, dtype: type) -> DeviceArray:
        """Return some columns on the device, with the rows in some order."""
        device = device_of(self.data)
        needs_copy = order is not None or len(indices) != self.width or self.dtype != dtype
        rows_at_once = max(_DEVICE_CELLS_AT_ONCE // self.width, 1)
        with device.active():
            matrix = self.data
            if needs_copy:
                matrix = device.arrays.empty((self.n_rows, len(indices)), dtype)
            for first in range(0, self.n_rows, rows_at_once):
                rows = slice(first, first + rows_at_once)
                if needs_copy:
                    source_rows = rows if order is None else order[rows]
                    matrix[rows] = self.data[source_rows][:, indices]
                self.refuse_infinity(matrix[rows], indices)
        return matrix

    def _take_rows(self, rows: np.ndarray) -> DeviceArray:
        with device_of(self.data).active():
            return self.data[rows]

    def _dense_block(self, rows: slice, indices: Sequence[int]) -> np.ndarray:
        with device_of(self.data).active():
            return on_host(self.data[rows, list(indices)])
