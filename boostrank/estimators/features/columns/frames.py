"""The columns of a data frame.

narwhals tells `fit` the kinds of the columns of Arrow tables and polars frames, and takes their
rows. All that `predict` needs is read directly, for speed: only to wrap a frame takes narwhals
longer than the rest of `predict` on a few rows. pandas is read directly throughout, since narwhals
does not look into its columns of Python objects.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.core.tabular.id_columns import has_time_zone
from boostrank.estimators.features.columns.base import NUMBER, TEXT, Columns, ColumnValues
from boostrank.estimators.features.columns.cells import NOT_FEATURES, Cell, as_numbers

if TYPE_CHECKING:
    import polars as pl

# What pandas' infer_dtype calls the contents of a column of Python objects.
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEXT_OBJECTS = {"string", "bytes", "mixed-integer", "mixed"}
# Up to this size, one call that converts a whole frame is faster than a look at each column.
_FEW_CELLS = 2048
_FEW_ARROW_ROWS = 256


class NarwhalsColumns(Columns):
    """What an Arrow table and a polars frame share."""

    names: list[str]

    def __init__(self, frame: "pa.Table | pl.DataFrame", names: list[str]) -> None:
        refuse_repeated(names)
        super().__init__(frame, names)

    @cached_property
    def _frame(self) -> nw.DataFrame:
        return nw.from_native(self.data, eager_only=True)

    def take(self, rows: np.ndarray) -> Columns:
        part = type(self)(self._frame[rows].to_native(), self.names)
        part.kinds = self.kinds
        return part

    def _find_kinds(self) -> list[str]:
        return [self._kind(index, dtype) for index, dtype in enumerate(self._frame.schema.values())]

    def _kind(self, index: int, dtype: nw.dtypes.DType) -> str:
        if dtype.is_numeric() or dtype == nw.Boolean:
            return NUMBER
        if isinstance(dtype, nw.String | nw.Categorical | nw.Enum | nw.Binary):
            return TEXT
        if dtype == nw.Unknown:  # Such as the type of a column with nothing but nulls.
            return kind_of_values(self.values(index))
        return type(dtype).__name__


class ArrowColumns(NarwhalsColumns):
    """An Arrow table."""

    def categorical_columns(self) -> list[int]:
        types = self.data.schema.types
        return [index for index in range(self.width) if pa.types.is_dictionary(types[index])]

    def is_float32(self, index: int) -> bool:
        return pa.types.is_float32(self.data.field(index).type)

    def cells(self, index: int) -> list[Cell]:
        return self.data.column(index).to_pylist()

    def take(self, rows: np.ndarray) -> Columns:
        try:
            return super().take(rows)
        except pa.ArrowNotImplementedError:  # Such as for string_view, which polars exports.
            frame = self.data.to_pandas(ignore_metadata=True, split_blocks=True)
            return PandasColumns(frame).take(rows)

    def values(self, index: int) -> ColumnValues:
        return _values_of(self.data.column(index).to_pandas())

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data
        if list(indices) != list(range(self.width)):
            block = block.select(indices)
        if rows.stop - rows.start < self.n_rows:
            block = block[rows]
        if block.num_rows <= _FEW_ARROW_ROWS:
            # A tensor takes only integers and floats, and in float16 it has no NaN for a null.
            with suppress(pa.ArrowTypeError, pa.ArrowNotImplementedError):
                (batch,) = block.combine_chunks().to_batches()
                numbers = batch.to_tensor(null_to_nan=True).to_numpy()
                if numbers.dtype != np.float16:
                    return numbers.astype(dtype)
        arrays = []
        for index, column in zip(indices, block.columns, strict=True):
            if _is_plain_number(column.type) or self.kinds[index] == NUMBER:
                arrays.append(column.to_numpy())
            elif self.kinds[index] == TEXT:
                # Arrow's own conversion gives a value to the nulls of a dictionary.
                cells = column.to_pandas().to_numpy(object, na_value=np.nan)
                arrays.append(as_numbers(cells.tolist()))
            else:
                raise TypeError("it is not numeric")
        return np.array(arrays, dtype).T


class PolarsColumns(NarwhalsColumns):
    """A polars frame."""

    def categorical_columns(self) -> list[int]:
        type_names = [type(column_type).__name__ for column_type in self.data.dtypes]
        return [index for index, name in enumerate(type_names) if name in ("Categorical", "Enum")]

    def cells(self, index: int) -> list[Cell]:
        return self.data.to_series(index).to_list()

    def is_float32(self, index: int) -> bool:
        return str(self.data.to_series(index).dtype) == "Float32"

    def values(self, index: int) -> ColumnValues:
        column = self.data.to_series(index)
        return column.to_pandas().array if has_time_zone(column) else column.to_numpy()

    def ids(self, index: int) -> "pl.Series":
        return self.data.to_series(index)

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data
        if list(indices) != list(range(self.width)):
            block = block[:, [self.names[index] for index in indices]]
        if rows.stop - rows.start < self.n_rows:
            block = block[rows]
        for column_type in set(block.dtypes):
            if not column_type.is_numeric() and str(column_type) not in ("Boolean", "Null"):
                raise TypeError("it is not numeric")
        return block.to_numpy(order="c").astype(dtype, copy=False)


class PandasColumns(Columns):
    """A pandas frame, or an array of Python objects that was put in one."""

    def __init__(self, frame: pd.DataFrame, is_named: bool = True) -> None:
        names = None
        if is_named:
            names = list(map(str, frame.columns.tolist()))
            refuse_repeated(names)
        super().__init__(frame, names)

    def categorical_columns(self) -> list[int]:
        types = self.data.dtypes.tolist()
        return [index for index in range(self.width) if _is_categorical(types[index])]

    def is_float32(self, index: int) -> bool:
        return str(self.values(index).dtype) in ("float32", "Float32", "float[pyarrow]")

    def values(self, index: int) -> ColumnValues:
        return _values_of(self.data.iloc[:, index])

    def _find_kinds(self) -> list[str]:
        return [kind_of_values(self.values(index)) for index in range(self.width)]

    def _take_rows(self, rows: np.ndarray) -> pd.DataFrame:
        return self.data.iloc[rows]

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        block = self.data
        if self.n_rows * self.width <= _FEW_CELLS:
            whole = block.to_numpy()
            if whole.dtype.kind in "biufO":
                return _as_block_of_numbers(whole[rows].take(indices, axis=1), dtype)
        if rows.stop - rows.start < self.n_rows:
            block = block.iloc[rows]
        if list(indices) != list(range(self.width)):
            block = block.take(indices, axis=1)
        numpy_kinds = {column_type.kind for column_type in set(block.dtypes.tolist())}
        if not numpy_kinds.isdisjoint("Mmc"):
            raise TypeError(NOT_FEATURES)
        if not numpy_kinds.isdisjoint("OSU"):  # It may hold text, or pandas.NA.
            return _as_block_of_numbers(block.to_numpy(object), dtype)
        return block.to_numpy(dtype)


class DisposableFrame(PandasColumns):
    """A data frame that nothing else refers to. `fit` frees it before the host starts to train."""

    def release(self) -> None:
        self.data = None


def refuse_repeated(names: list[str]) -> None:
    """Raise if two columns have one name."""
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise ValueError(f"X has more than one column named {name!r}. Rename or drop one.")


def _values_of(column: pd.Series) -> ColumnValues:
    """Return a column's own array, since NumPy would round large integers beside a null."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _as_block_of_numbers(cells: np.ndarray, dtype: type) -> np.ndarray:
    if cells.dtype == object:
        cells = as_numbers(cells.ravel().tolist()).reshape(cells.shape)
    return cells.astype(dtype, copy=False)


def _is_plain_number(column_type: pa.DataType) -> bool:
    is_number = pa.types.is_floating(column_type) or pa.types.is_integer(column_type)
    return is_number or pa.types.is_boolean(column_type) or pa.types.is_null(column_type)


def _is_categorical(column_type: np.dtype | pd.api.extensions.ExtensionDtype) -> bool:
    """Whether the type is pandas' categorical, or Arrow's dictionary."""
    return column_type.type is pd.CategoricalDtype.type


def kind_of_values(values: ColumnValues) -> str:
    """Tell a column's kind from its type or, where that is ``object``, from what it holds."""
    if values.dtype.kind in "biuf" or str(values.dtype) == "null[pyarrow]":
        return NUMBER
    if _is_categorical(values.dtype):
        return TEXT
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith("mixed") and not any(isinstance(value, str) for value in values):
        if any(hasattr(value, "__float__") for value in values):
            return NUMBER  # Converting it says what is wrong with it, if anything.
        # Objects such as UUIDs and tuples are no features, but can serve as ids.
        return " and ".join(sorted({type(value).__name__ for value in values}))
    if inferred in _NUMERIC_OBJECTS:
        return NUMBER
    return TEXT if inferred in _TEXT_OBJECTS else inferred
