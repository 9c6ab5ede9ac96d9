"""Take ids apart into the columns that they span, whichever library holds them.

The columns are never cast to one type or joined as text, since either could merge different ids.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from boostrank.core.cuda.arrays import on_host
from boostrank.core.typing import Column

if TYPE_CHECKING:
    from pandas.api.extensions import ExtensionArray

FlatArray: TypeAlias = "np.ndarray | ExtensionArray"
Container: TypeAlias = Any  # A frame or a column. Its library is imported only by the user.

_ROWS_WORTH_ARROW = 1000  # For fewer, making a Python object of each text is faster.
_FEW_ROWS = 200  # pandas converts so many values in the time that it needs to take some.


@dataclass(frozen=True, eq=False)
class IdColumns:
    """One id for each row, as one or more columns. It is accepted wherever ids are.

    Attributes
    ----------
    columns : list of arrays
        A flat NumPy or pandas array for each column. polars' text stays as it is until some rows
        are taken, since to convert it all takes longer than to group it.
    names : list
        The name of each column, or None if it has none.
    """

    columns: list[FlatArray]
    names: list[Hashable]

    @classmethod
    def of(cls, ids: Column | IdColumns, name: str = "qid") -> IdColumns:
        """Take apart a frame, a 2-d array, a MultiIndex or a struct. Other ids are one column."""
        if isinstance(ids, IdColumns):
            return ids
        if type(ids) is np.ndarray and ids.ndim == 1 and not ids.dtype.names:
            return cls([ids], [None])  # A request of a few rows would notice the other checks.
        return cls.of_named(_named_columns(ids), name)

    @classmethod
    def of_named(cls, named: Iterable[tuple[Hashable, Container]], name: str = "qid") -> Self:
        """Put together columns, each of which comes after its name."""
        names = []
        columns = []
        for column_name, column in named:
            names.append(column_name)
            stays = is_polars_text(column) and len(column) > _ROWS_WORTH_ARROW
            columns.append(column if stays else flat_array(_without_python_text(column), name))
        if not columns:
            raise ValueError(f"{name} must hold one id per row, but has no columns.")
        return cls(columns, names)

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns)

    def take(self, rows: np.ndarray) -> IdColumns:
        """Return the ids of some rows."""
        return IdColumns([as_pandas(column[rows]) for column in self.columns], self.names)

    def to_numpy(self, rows: np.ndarray) -> np.ndarray:
        """Return the ids of some rows in one array. Those that span columns are tuples."""
        if self.width == 1 and len(self) <= _FEW_ROWS:
            return np.asarray(self.columns[0])[rows]
        columns = self.take(rows).columns
        if self.width == 1:
            return np.asarray(columns[0])
        return np.fromiter(zip(*map(_python_values, columns), strict=True), object, len(rows))

    def describe(self, index: int, name: str) -> str:
        """Name a column for a message. ``name`` is that of the argument."""
        if self.width == 1:
            return name
        column_name = self.names[index]
        return f"Column {index if column_name is None else column_name!r} of {name}"


def flat_array(values: Container, name: str) -> FlatArray:
    """Return one column as a NumPy or pandas array, with no value changed."""
    if isinstance(values, list | tuple):
        return _array_of_list(values, name)
    if has_time_zone(values):
        values = values.to_pandas()
    is_pandas = hasattr(type(values), "factorize")
    if is_pandas and not isinstance(getattr(values, "dtype", None), np.dtype):
        return getattr(values, "array", values)  # NumPy would round nullable integers to floats.
    array = np.asarray(on_host(values))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per row, but has shape {array.shape}.")
    return array


def spans_columns(ids: Column | IdColumns) -> bool:
    """Whether the ids come as several columns."""
    if isinstance(ids, IdColumns):
        return ids.width > 1
    return len(_named_columns(ids)) > 1


def is_polars_text(column: Container) -> bool:
    """Whether this is a polars Series of strings."""
    return _library_of(column) == "polars" and _polars_type(column) == "String"


def as_pandas(column: Container) -> FlatArray:
    """Return one of the ``columns`` of `IdColumns` as a NumPy or pandas array."""
    return flat_array(column.to_arrow().to_pandas(), "ids") if is_polars_text(column) else column


def _named_columns(ids: Container) -> list[tuple[Hashable, Container]]:
    """Return each column after its name."""
    library = _library_of(ids)
    if library == "polars":
        return _polars_columns(ids)
    if library == "pyarrow":
        return _arrow_columns(ids)
    if hasattr(type(ids), "iloc") and ids.ndim == 2:
        return list(ids.items())
    if hasattr(type(ids), "levels"):
        return [(name, ids.get_level_values(level)) for level, name in enumerate(ids.names)]
    ids = on_host(ids)
    if getattr(ids, "ndim", 1) == 2:
        return [(None, column) for column in np.asarray(ids).T]
    if isinstance(ids, np.ndarray) and ids.dtype.names:
        return [(name, ids[name]) for name in ids.dtype.names]
    return [(getattr(ids, "name", None), ids)]


def _polars_columns(ids: Container) -> list[tuple[Hashable, Container]]:
    if hasattr(type(ids), "get_columns"):
        return [named for column in ids.get_columns() for named in _polars_columns(column)]
    if _polars_type(ids) == "Struct":
        return _polars_columns(ids.struct.unnest())
    return [(getattr(ids, "name", None), ids)]


def _arrow_columns(ids: Container) -> list[tuple[Hashable, Container]]:
    import pyarrow as pa

    if isinstance(ids, pa.Table | pa.RecordBatch):
        named = zip(ids.column_names, ids.columns, strict=True)
        # pandas adds its unnamed index to a table, and that would make each row a query.
        return [(name, column) for name, column in named if not name.startswith("__index_level_")]
    if pa.types.is_struct(ids.type):
        return [(field.name, column) for field, column in zip(ids.type, ids.flatten(), strict=True)]
    return [(None, ids)]


def _without_python_text(column: Container) -> Container:
    """Hand categories, and Arrow's text, to pandas, which can keep them packed.

    NumPy would make an object of each row's text, and give a value to the nulls of a dictionary.
    """
    if _library_of(column) == "polars":
        is_categorical = _polars_type(column) in ("Categorical", "Enum")
        return column.to_pandas() if is_categorical and len(column) > _ROWS_WORTH_ARROW else column
    if _library_of(column) == "pyarrow":
        is_text = "string" in str(column.type) and len(column) > _ROWS_WORTH_ARROW
        return column.to_pandas() if is_text or _is_dictionary(column.type) else column
    if _is_dictionary(getattr(getattr(column, "dtype", None), "pyarrow_dtype", None)):
        # pandas would number these by their dictionary, whose values need not all be in use.
        import pyarrow as pa

        return pa.array(column).to_pandas()
    return column


def _polars_type(column: Container) -> str:
    return type(getattr(column, "dtype", None)).__name__


def has_time_zone(column: Container) -> bool:
    """Whether a column of polars or Arrow has a time zone, which NumPy would drop."""
    if _library_of(column) == "polars":
        return _polars_type(column) == "Datetime" and column.dtype.time_zone is not None
    arrow_type = getattr(column, "type", None) if _library_of(column) == "pyarrow" else None
    return getattr(arrow_type, "tz", None) is not None


def _is_dictionary(arrow_type: object) -> bool:
    return hasattr(arrow_type, "index_type")


def _library_of(values: object) -> str:
    library, _, _ = type(values).__module__.partition(".")
    return library


def _array_of_list(values: list[Any] | tuple[Any, ...], name: str) -> np.ndarray:
    """Keep each value as it is, since NumPy would turn [1, "1"] into two equal strings."""
    first = values[0] if values else None
    if isinstance(first, list):  # Such as the rows of frame.to_numpy().tolist().
        return np.fromiter(map(tuple, values), object, len(values))
    if getattr(first, "shape", ()):
        raise ValueError(
            f"{name} must hold one value per row, but is a list of arrays. For ids that span "
            'columns, pass them as one frame, as in frame[["user", "week"]].'
        )
    return np.fromiter(values, object, len(values))


def _python_values(column: FlatArray) -> list[Hashable]:
    if column.dtype.kind not in "mM" or column.dtype == "datetime64[D]":
        return column.tolist()
    import pandas as pd

    # NumPy would turn nanoseconds into plain numbers. pandas is slow to make each time's object.
    codes, distinct = pd.factorize(column)
    return pd.Index(distinct).to_numpy(object)[codes].tolist()
