"""One view of NumPy, SciPy sparse, pandas, polars and Arrow input."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from boostrank.core.alignment import check_aligned
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import DeviceArray, device_of

_DEVICE_CELLS_AT_ONCE = 1 << 25  # Keeps temporary copies small beside the matrix.
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEXT_OBJECTS = {"string", "bytes", "mixed-integer", "mixed"}


class Columns:
    """A two-dimensional array or sparse matrix. ``names`` is None."""

    names: list[str] | None = None

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows, self.width = data.shape

    def label(self, index: int) -> str:
        """Name a column for a message."""
        return repr(self.names[index]) if self.names else str(index)

    @cached_property
    def kinds(self) -> list[str]:
        """For each column, "number", "text", or the name of another type."""
        return self._find_kinds()

    @property
    def array_type(self) -> np.dtype | None:
        """The type of a numeric array or sparse matrix, and None for anything else."""
        return self.data.dtype if type(self) in (Columns, DeviceColumns) else None

    def is_categorical(self, index: int) -> bool:
        """Whether a column's own type says that it holds categories."""
        return False

    def is_float32(self, index: int) -> bool:
        """Whether a column's type is float32."""
        return self._type_name(index) in ("float32", "Float32", "float[pyarrow]")

    def filled(self, least: int = 1) -> list[int]:
        """Return the columns that may hold something other than 0 in at least so many rows."""
        if sparse.issparse(self.data):
            indices, counts = np.unique(self.data.indices, return_counts=True)
            return indices[counts >= least].tolist()
        return list(range(self.width))

    def take(self, rows: np.ndarray) -> Self:
        """Return a few rows. Their columns keep the kinds that they have in the whole."""
        part = copy(self)
        part.data = self._rows(rows)
        part.n_rows = len(rows)
        part.kinds = self.kinds
        return part

    def sample(self, most: int) -> Self:
        """Return some rows at random, the same ones on every call."""
        if self.n_rows <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(self.n_rows, most, replace=False)))

    def values(self, index: int) -> Any:
        """Return one column."""
        if sparse.issparse(self.data):
            return self.data[:, [index]].toarray()[:, 0]
        return self.data[:, index]

    def distinct(self, index: int) -> tuple[np.ndarray, list[Any]]:
        """Return each row's place among a column's distinct values, or -1, and those values."""
        codes, values = pd.factorize(self.values(index))
        return codes, values.tolist()

    def exact(self, indices: Sequence[int]) -> np.ndarray:
        """Return every row of some numeric columns, as float64."""
        return self.numbers(slice(0, self.n_rows), indices, np.float64)

    def numbers(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        """Return some rows of some numeric columns, with NaN for missing values."""
        if not indices:
            return np.empty((len(range(self.n_rows)[rows]), 0), dtype)
        try:
            with np.errstate(over="ignore"):
                block = self._convert(rows, indices, dtype)
        except (TypeError, ValueError) as error:
            if len(indices) > 1:  # Find the column at fault.
                return np.hstack([self.numbers(rows, [index], dtype) for index in indices])
            kind = TypeError if "argument must be" in str(error) else ValueError
            raise kind(f"Column {self.label(indices[0])} must hold numbers: {error}") from None
        if np.isinf(block).any():
            raise infinity_error(self, indices[np.isinf(block).any(axis=0).argmax()])
        return block

    def release(self) -> None:
        """Called once training has its own matrix, and will read these columns no more."""

    def _find_kinds(self) -> list[str]:
        return ["number"] * self.width

    def _type_name(self, index: int) -> str:
        return str(self.data.dtype)

    def _rows(self, rows: np.ndarray) -> Any:
        return self.data[rows]

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data[rows] if len(indices) == self.width else self.data[rows, indices]
        return np.ascontiguousarray(block.toarray() if sparse.issparse(block) else block, dtype)


def column_name(names: list[str] | None, index: int) -> str:
    """Return a column's name. Those of an array are x0, x1, ..."""
    return names[index] if names else f"x{index}"


def infinity_error(columns: Columns, index: int) -> ValueError:
    """Return the error for a column that holds infinity."""
    return ValueError(
        f"Column {columns.label(index)} holds infinity, or a value too large for float32. "
        "Clip it, or use NaN for a missing value."
    )


class DeviceColumns(Columns):
    """A CuPy matrix. Only the rows and columns that are looked at are copied to main memory."""

    def values(self, index: int) -> Any:
        return np.asarray(on_host(self.data[:, index]))

    def matrix(self, indices: list[int], order: np.ndarray | None, dtype: type) -> DeviceArray:
        """Return some columns on the device, with the rows in some order."""
        device = device_of(self.data)
        is_ready = order is None and len(indices) == self.width and self.data.dtype == dtype
        step = max(_DEVICE_CELLS_AT_ONCE // self.width, 1)
        with device.active():
            shape = self.n_rows, len(indices)
            matrix = self.data if is_ready else device.arrays.empty(shape, dtype)
            for first in range(0, self.n_rows, step):
                rows = slice(first, first + step)
                if not is_ready:
                    matrix[rows] = self.data[rows if order is None else order[rows]][:, indices]
                is_infinite = np.isinf(matrix[rows])
                if is_infinite.any():
                    raise infinity_error(self, indices[int(is_infinite.any(axis=0).argmax())])
        return matrix

    def _rows(self, rows: np.ndarray) -> Any:
        with device_of(self.data).active():
            return self.data[rows]

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        with device_of(self.data).active():
            return np.ascontiguousarray(on_host(self.data[rows, list(indices)]), dtype)


class _PandasColumns(Columns):
    def __init__(self, data: pd.DataFrame, named: bool = True) -> None:
        super().__init__(data)
        self.names = list(map(str, data.columns.tolist())) if named else None

    def is_categorical(self, index: int) -> bool:
        return self.values(index).dtype.type is pd.CategoricalDtype.type

    def values(self, index: int) -> Any:
        column = self.data.iloc[:, index]
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array

    def _find_kinds(self) -> list[str]:
        return [_pandas_kind(self.values(index)) for index in range(self.width)]

    def _type_name(self, index: int) -> str:
        return str(self.values(index).dtype)

    def _rows(self, rows: np.ndarray) -> Any:
        return self.data.iloc[rows]

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data if rows.stop - rows.start >= self.n_rows else self.data.iloc[rows]
        if list(indices) != list(range(self.width)):
            block = block.take(indices, axis=1)
        kinds = {column_type.kind for column_type in set(block.dtypes.tolist())}
        if kinds & set("Mmc"):
            raise TypeError("dates, durations and complex numbers are not features")
        if "O" in kinds:
            block = block.astype(object).where(block.notna(), np.nan)
        return block.to_numpy(dtype)


class DisposableFrame(_PandasColumns):
    """A data frame that nothing else refers to. `fit` frees it before the host starts to train."""

    def release(self) -> None:
        self.data = None


def _pandas_kind(values: Any) -> str:
    if values.dtype.kind in "biuf":
        return "number"
    if values.dtype.type is pd.CategoricalDtype.type:  # Arrow's dictionaries too.
        return "text"
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith("mixed") and not any(isinstance(value, str) for value in values):
        if any(hasattr(value, "__float__") for value in values):
            return "number"  # Converting it says what is wrong with it, if anything.
        # Objects such as UUIDs and tuples are no features, but can serve as ids.
        return " and ".join(sorted({type(value).__name__ for value in values}))
    if inferred in _NUMERIC_OBJECTS:
        return "number"
    return "text" if inferred in _TEXT_OBJECTS else inferred


class _PolarsColumns(Columns):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.names = data.columns

    def is_categorical(self, index: int) -> bool:
        return self._type_name(index).startswith(("Categorical", "Enum"))

    def values(self, index: int) -> Any:
        return self.data.to_series(index).to_numpy()

    def _find_kinds(self) -> list[str]:
        return [_polars_kind(dtype) for dtype in self.data.dtypes]

    def _type_name(self, index: int) -> str:
        return str(self.data.to_series(index).dtype)

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = (
            self.data if list(indices) == list(range(self.width)) else self.data[:, list(indices)]
        )
        block = block[rows] if rows.stop - rows.start < self.n_rows else block
        if any(_polars_kind(column_type) != "number" for column_type in set(block.dtypes)):
            raise TypeError("it is not numeric")
        return block.to_numpy(order="c").astype(dtype, copy=False)


def _polars_kind(dtype: Any) -> str:
    name = dtype.base_type().__name__
    if dtype.is_numeric() or name in ("Boolean", "Null"):
        return "number"
    return "text" if name in ("String", "Categorical", "Enum") else name


def _arrow_frame(table: Any) -> pd.DataFrame:
    """Convert a pyarrow Table or RecordBatch, without the unnamed index that pandas adds to one."""
    names = table.column_names
    kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
    return table.select(kept).to_pandas(ignore_metadata=True, split_blocks=True)


def columns_of(X: Any) -> Columns:
    """Wrap a matrix or a data frame, without copying it."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return Columns(X)
    if isinstance(X, DisposableFrame):
        return X
    if is_on_device(X):
        X = device_of(X).put(X)
        if X.ndim == 2 and X.size and X.dtype.kind in "biuf":
            return DeviceColumns(X)
        X = on_host(X)  # The checks below say what is wrong with it.
    if hasattr(X, "dask"):
        raise TypeError(
            "This would gather the Dask data on one machine. Use DaskRanker's fit, predict and "
            "score, or call compute() first."
        )
    if isinstance(X, pd.DataFrame):
        columns: Columns = _PandasColumns(X)
    elif type(X).__module__.startswith("polars") and hasattr(X, "to_series"):
        columns = _PolarsColumns(X)
    elif hasattr(X, "column_names") and hasattr(X, "to_pandas"):
        columns = _PandasColumns(_arrow_frame(X))
    elif hasattr(X, "columns"):
        raise TypeError(
            f"X is a {type(X).__name__}, whose column names would be lost. Convert it to a pandas "
            "or polars DataFrame, or a pyarrow Table."
        )
    else:
        if isinstance(X, list) and np.asarray(X).dtype.kind in "SU":
            X = np.array(X, object)  # NumPy alone would turn the numbers into text too.
        array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        numeric = array.dtype.kind in "biuf"
        columns = Columns(array) if numeric else _PandasColumns(pd.DataFrame(array), named=False)
    if not columns.n_rows:
        raise ValueError("X has no rows.")
    if columns.names and len(set(columns.names)) < columns.width:
        name = Counter(columns.names).most_common(1)[0][0]
        raise ValueError(f"X has more than one column named {name!r}. Rename or drop one.")
    return columns


def find_column(columns: Columns, column: str | int) -> int:
    """Return the index of ``qid_column``, which is a name, or an index if there is no such name."""
    if columns.names and str(column) in columns.names:
        return columns.names.index(str(column))
    if isinstance(column, str) or not -columns.width <= column < columns.width:
        raise ValueError(
            f"X has no column {column!r}, which qid_column names. After a ColumnTransformer, pass "
            'it through, with verbose_feature_names_out=False and set_output(transform="pandas").'
        )
    return column % columns.width


def query_ids(X: Any, qid: Any, qid_column: str | int | None) -> Any:
    """Return ``qid`` if it is given, or else the id column, or else None."""
    if qid is not None or qid_column is None:
        check_aligned(X=X, qid=qid)
        return qid
    columns = X if isinstance(X, Columns) else columns_of(X)
    ids = columns.values(find_column(columns, qid_column))
    if ids.dtype.kind == "f":
        numbers = np.asarray(ids)
        if (numbers % 1 > 0).any() or (np.spacing(np.abs(numbers)) > 1).any():
            raise ValueError(
                f"The ids in column {qid_column!r} are fractional, or too large for {ids.dtype} to "
                "tell apart. Keep that column out of scalers and of float arrays."
            )
    return ids


def require_ids(ids: Any, who: str) -> Any:
    """Return ids, or say how to supply them."""
    if ids is None:
        raise ValueError(
            f"{who} needs query ids. Pass qid=, or keep them in X and set qid_column=. In "
            "scikit-learn's searches, qid= needs enable_metadata_routing=True; their predict, and "
            "cross_val_predict, cannot route ids at all, so use qid_column there."
        )
    return ids
