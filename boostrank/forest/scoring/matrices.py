"""Hand any matrix to the kernel, copying only what must be copied, and a part at a time."""

import numpy as np
from scipy import sparse

from boostrank.core.typing import Matrix
from boostrank.forest.scoring.binning import Rows
from boostrank.forest.scoring.vectors import BLOCK_ROWS

_CELLS_AT_ONCE = 1 << 18
_MOST_BLOCKS = 64
_UNUSED = -1


class SparseWithMissing(sparse.csr_matrix):
    """Sparse rows whose omitted entries are missing values and not zeros, as XGBoost reads them."""

    def toarray(self, order: str | None = None, out: np.ndarray | None = None) -> np.ndarray:
        """Return an array with NaN for each omitted entry."""
        array = super().toarray(order, out)
        is_omitted = np.ones(self.shape, bool)
        entries = self.tocoo()
        is_omitted[entries.row, entries.col] = False
        array[is_omitted] = np.nan
        return array


class MatrixReader:
    """Reads the features that a forest's scales use."""

    def __init__(self, feature_of_scale: np.ndarray) -> None:
        self._feature_of_scale = feature_of_scale
        # A copy holds only the features that are used.
        self._used, self._copied_column_of_scale = np.unique(feature_of_scale, return_inverse=True)
        # The last entry stands for all the later features.
        self._copied_column_of_feature = np.full(self._used.max(initial=0) + 2, _UNUSED)
        self._copied_column_of_feature[self._used] = np.arange(len(self._used))
        n_blocks = _CELLS_AT_ONCE // (BLOCK_ROWS * max(len(self._used), 1))
        self.most_rows = BLOCK_ROWS * min(max(n_blocks, 1), _MOST_BLOCKS)

    def rows(self, X: Matrix, first: int, n_rows: int, dtype: np.dtype) -> Rows:
        """Return up to `most_rows` rows as the kernel takes them."""
        if not isinstance(X, np.ndarray):
            copy = self._dense_copy(X.tocsr(), first, n_rows, dtype)
            return _rows_of(copy, 0, self._copied_column_of_scale)
        flags = X.flags
        if first == 0 and type(X) is np.ndarray and X.dtype is dtype and flags.carray:
            # The usual request. For one row, the general case would take as long as small trees.
            return Rows(X.ravel(), X.shape[1], 1, self._feature_of_scale)
        if X.dtype == dtype and flags.forc and flags.aligned:
            return _rows_of(X, first, self._feature_of_scale)
        with np.errstate(over="ignore"):  # The hosts, too, read such a value as infinite.
            copy = np.asfortranarray(X[first : first + n_rows, self._used], dtype)
        return _rows_of(copy, 0, self._copied_column_of_scale)

    def _dense_copy(
        self, X: sparse.csr_matrix, first: int, n_rows: int, dtype: np.dtype
    ) -> np.ndarray:
        """Return the used features of some rows. SciPy would take time for every other, too."""
        row_starts = X.indptr[first : first + n_rows + 1]
        entries = slice(row_starts[0], row_starts[-1])
        row = np.repeat(np.arange(n_rows), np.diff(row_starts))
        column = self._copied_column_of_feature.take(X.indices[entries], mode="clip")
        is_used = column != _UNUSED
        cell = column[is_used] * n_rows + row[is_used]
        copy = np.zeros(len(self._used) * n_rows, dtype)
        if isinstance(X, SparseWithMissing):
            copy.fill(np.nan)
            copy[cell] = 0
        np.add.at(copy, cell, X.data[entries][is_used].astype(dtype))  # Repeated entries add up.
        return copy.reshape((n_rows, len(self._used)), order="F")


def _rows_of(X: np.ndarray, first: int, column_of_scale: np.ndarray) -> Rows:
    n_rows, n_columns = X.shape
    row_step, column_step = (n_columns, 1) if X.flags.c_contiguous else (1, n_rows)
    values = np.asarray(X).ravel("K")[first * row_step :]  # A `numpy.matrix` would stay 2-D.
    return Rows(values, row_step, column_step, column_of_scale)
