"""Choose the `Columns` that suit what a user passed as ``X``."""

import reprlib
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_polars_dataframe
from scipy import sparse
from sklearn.utils import check_array

from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import device_of
from boostrank.core.typing import Features, Matrix
from boostrank.estimators.features.columns.arrays import ArrayColumns, DeviceColumns, SparseColumns
from boostrank.estimators.features.columns.base import Columns
from boostrank.estimators.features.columns.frames import (
    ArrowColumns,
    PandasColumns,
    PolarsColumns,
)
from boostrank.estimators.features.columns.records import RecordColumns, is_records


def columns_of(X: "Features | Columns") -> Columns:
    """Wrap a matrix, a data frame or a list of dicts, without copying it."""
    if type(X) is np.ndarray and _is_numeric_matrix(X):
        return ArrayColumns(X)
    if isinstance(X, Columns):
        return X
    if isinstance(X, sparse.csr_matrix | sparse.csr_array) and _is_numeric_matrix(X):
        return SparseColumns(X)
    if is_records(X):
        return RecordColumns(X)
    if is_on_device(X):
        on_device = device_of(X).put(X)
        if _is_numeric_matrix(on_device):
            return DeviceColumns(on_device)
        X = on_host(on_device)  # The checks below say what is wrong with it.
    columns = _frame_columns(X) or _array_columns(X)
    if not columns.n_rows:
        raise ValueError("X has no rows.")
    return columns


def has_no_rows(X: "Features | Columns") -> bool:
    """Whether ``X`` is empty, as when a search found nothing. It need then have no columns."""
    if isinstance(X, list | tuple):
        return not X
    shape = getattr(X, "shape", None)
    if not shape:
        return False
    # The number of rows of Dask data is not known until it is computed.
    return isinstance(shape[0], int) and shape[0] == 0


def _is_numeric_matrix(array: Matrix) -> bool:
    return array.ndim == 2 and 0 not in array.shape and array.dtype.kind in "biuf"


def _frame_columns(X: Features) -> Columns | None:
    """Return None for what is not a data frame."""
    if isinstance(X, pd.DataFrame):
        return PandasColumns(X)
    if is_polars_dataframe(X):
        return PolarsColumns(X, X.columns)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return _arrow_columns(X)
    if hasattr(X, "dask"):
        raise TypeError(
            "This would gather the Dask data on one machine. Use DaskRanker's fit, predict and "
            "score, or call compute() first."
        )
    if isinstance(X, Mapping) and not sparse.issparse(X):  # One of SciPy's formats is a dict.
        raise TypeError(
            "X is a single dict, but must be a list with a dict for each row. For one row, pass "
            "[X]. For a dict of columns, pass pandas.DataFrame(X)."
        )
    if hasattr(X, "columns"):
        raise TypeError(
            f"X is a {type(X).__name__}, whose column names would be lost. Convert it to a pandas "
            "or polars DataFrame, or a pyarrow Table."
        )
    return None


def _arrow_columns(table: pa.Table | pa.RecordBatch) -> Columns:
    """Leave out the unnamed index that pandas adds to a table."""
    if isinstance(table, pa.RecordBatch):
        table = pa.Table.from_batches([table])
    names = table.schema.names
    indexes = [name for name in names if name.startswith("__index_level_")]
    if indexes:
        table = table.drop_columns(indexes)
        names = table.schema.names
    return ArrowColumns(table, names)


def _require_rows(X: object) -> None:
    """Raise for the likely mistakes in a request. scikit-learn would say to reshape them."""
    if X is None or isinstance(X, str | bytes | int | float | Iterator):
        found = "None" if X is None else f"of type {type(X).__name__}"
        raise TypeError(f"X is {found}, but must be an array, a data frame or a list of dicts.")
    if isinstance(X, list | tuple) and X and _is_one_value(X[0]):
        raise ValueError(
            f"Row 0 of X is {reprlib.repr(X[0])}, but each row must be a dict or a list of values. "
            "If X is a single row, pass [X]."
        )


def _is_one_value(row: object) -> bool:
    return row is None or np.isscalar(row)


def _array_columns(X: Features) -> Columns:
    _require_rows(X)
    if isinstance(X, list) and np.asarray(X).dtype.kind in "SU":
        X = np.array(X, object)  # NumPy alone would turn the numbers into text too.
    array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if sparse.issparse(array):
        return SparseColumns(array)
    if array.dtype.kind in "biuf":
        return ArrayColumns(array)
    return PandasColumns(pd.DataFrame(array), is_named=False)
