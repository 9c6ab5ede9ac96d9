"""One view of NumPy, SciPy sparse, pandas and polars input."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEXT_OBJECTS = {"string", "bytes", "mixed-integer", "mixed", "categorical"}


class Columns:
    """A two-dimensional array or sparse matrix. ``names`` is None."""

    names: list[str] | None = None

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows, self.width = data.shape

    def label(self, index: int) -> str:
        """Name a column for a message."""
        return repr(self.names[index]) if self.names else str(index)

    def kinds(self) -> list[str]:
        """Return "number", "text", or the name of another type, for each column."""
        return ["number"] * self.width

    def values(self, index: int) -> Any:
        """Return one column."""
        return (
            self.data[:, [index]].toarray()[:, 0]
            if sparse.issparse(self.data)
            else self.data[:, index]
        )

    def numbers(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        """Return some rows of some numeric columns, with NaN for missing values."""
        block = self.data[rows] if len(indices) == self.width else self.data[rows, indices]
        return np.ascontiguousarray(block, dtype)

    def distinct(self, index: int) -> tuple[np.ndarray, list[Any]]:
        """Return a column's distinct values, and each row's place among them or -1."""
        codes, values = pd.factorize(self.values(index))
        return codes, values.tolist()


class _PandasColumns(Columns):
    def __init__(self, data: pd.DataFrame, named: bool = True) -> None:
        super().__init__(data)
        self.names = list(map(str, data.columns.tolist())) if named else None

    def kinds(self) -> list[str]:
        return [_pandas_kind(self.values(index)) for index in range(self.width)]

    def values(self, index: int) -> Any:
        column = self.data.iloc[:, index]
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array

    def numbers(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data if rows.stop - rows.start >= self.n_rows else self.data.iloc[rows]
        if list(indices) != list(range(self.width)):
            block = block.take(indices, axis=1)
        kinds = {column_type.kind for column_type in set(block.dtypes.tolist())}
        if kinds & set("Mmc"):
            raise TypeError("dates, durations and complex numbers are not features")
        if "O" in kinds:
            block = block.astype(object).where(block.notna(), np.nan)
        return block.to_numpy(dtype)


def _pandas_kind(values: Any) -> str:
    if values.dtype.kind in "biuf":
        return "number"
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith("mixed") and not any(isinstance(value, str) for value in values):
        return "number"  # Converting it says what is wrong with it, if anything.
    return (
        "number"
        if inferred in _NUMERIC_OBJECTS
        else "text"
        if inferred in _TEXT_OBJECTS
        else inferred
    )


class _PolarsColumns(Columns):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.names = data.columns

    def kinds(self) -> list[str]:
        return [_polars_kind(dtype) for dtype in self.data.dtypes]

    def values(self, index: int) -> Any:
        return self.data.to_series(index).to_numpy()

    def numbers(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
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


def columns_of(X: Any) -> Columns:
    """Wrap a matrix or a data frame, without copying it."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return Columns(X)
    if hasattr(X, "dask"):
        raise TypeError(
            "This would gather the Dask data on one machine. Use DaskRanker's fit, predict and "
            "score, or call compute() first."
        )
    if isinstance(X, pd.DataFrame):
        columns: Columns = _PandasColumns(X)
    elif type(X).__module__.startswith("polars") and hasattr(X, "to_series"):
        columns = _PolarsColumns(X)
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
