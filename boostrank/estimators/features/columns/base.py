"""What a ranker can ask of ``X``, whichever library holds it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from boostrank.estimators.features.columns.cells import Cell, factorize_cells

# The kinds of column that can be features.
NUMBER = "number"
TEXT = "text"

# The array or frame itself. Each subclass of `Columns` knows its own library's type.
Container: TypeAlias = Any
ColumnValues: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

_FEW_ROWS = 256  # Up to here, plain Python finds distinct values faster than pandas.


class Columns(ABC):
    """The columns of ``X``, by index. ``names`` is None for an array."""

    def __init__(self, data: Container, names: list[str] | None = None) -> None:
        self.data = data
        self.names = names
        self.n_rows, self.width = data.shape

    @cached_property
    def kinds(self) -> list[str]:
        """For each column, `NUMBER`, `TEXT`, or the name of another type."""
        return self._find_kinds()

    def quoted_name(self, index: int) -> str:
        """Name a column for a message."""
        return repr(self.names[index]) if self.names else str(index)

    def categorical_columns(self) -> list[int]:
        """Return the columns whose own type says that they hold categories."""
        return []

    def absence_error(self, names: list[str]) -> ValueError:
        """Return the error for features that are not among the columns."""
        return ValueError(f"X lacks the columns {names}, which the model was fitted on.")

    @abstractmethod
    def is_float32(self, index: int) -> bool:
        """Whether a column's type is float32."""

    def nonzero_columns(self, min_rows: int = 1) -> list[int]:
        """Return the columns that may hold something other than 0 in at least so many rows."""
        return list(range(self.width))

    def take(self, rows: np.ndarray) -> "Columns":
        """Return some rows. Their columns keep the kinds that they have in the whole."""
        part = copy(self)
        part.data = self._take_rows(rows)
        part.n_rows = len(rows)
        part.kinds = self.kinds
        return part

    def sample(self, max_rows: int) -> "Columns":
        """Return some rows at random, the same ones on every call."""
        if self.n_rows <= max_rows:
            return self
        rows = np.random.default_rng(0).choice(self.n_rows, max_rows, replace=False)
        return self.take(np.sort(rows))

    @abstractmethod
    def values(self, index: int) -> ColumnValues:
        """Return one column."""

    def ids(self, index: int) -> Container:
        """Return one column, in the form in which its rows are grouped fastest."""
        return self.values(index)

    def cells(self, index: int) -> list[Cell]:
        """Return one column as Python objects."""
        return self.values(index).tolist()

    def factorize(self, index: int) -> tuple[np.ndarray, list[Cell]]:
        """Return each row's index among a column's distinct values, or -1, and those values."""
        try:
            if self.n_rows <= _FEW_ROWS:
                return factorize_cells(self.cells(index))
            codes, distinct = pd.factorize(self.values(index))
        except TypeError as error:  # Such as for a list.
            name = self.quoted_name(index)
            raise TypeError(f"Column {name} must hold one value in each row: {error}") from None
        return codes, distinct.tolist()

    def distinct(self, index: int) -> list[Cell]:
        """Return a column's distinct values, other than missing ones."""
        _, distinct = self.factorize(index)
        return distinct

    def float64_column(self, index: int) -> np.ndarray:
        """Return one numeric column, with NaN for missing values."""
        return self.float64_columns([index])[:, 0]

    def float64_columns(self, indices: Sequence[int]) -> np.ndarray:
        """Return some numeric columns, with NaN for missing values."""
        return self.numbers(slice(0, self.n_rows), indices, np.float64)

    def numbers(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        """Return a run of rows of some numeric columns, with NaN for missing values."""
        if not indices:
            n_rows = min(rows.stop, self.n_rows) - rows.start
            return np.empty((n_rows, 0), dtype)
        try:
            with np.errstate(over="ignore"):
                block = self._convert(rows, indices, dtype)
        except (TypeError, ValueError) as error:
            if len(indices) > 1:  # Go one by one, so that the error names the column at fault.
                return np.hstack([self.numbers(rows, [index], dtype) for index in indices])
            # scikit-learn's checks expect NumPy's own TypeError for an object such as a dict.
            error_type = TypeError if "argument must be" in str(error) else ValueError
            name = self.quoted_name(indices[0])
            raise error_type(f"Column {name} must hold numbers: {error}") from None
        self.refuse_infinity(block, indices)
        return block

    def refuse_infinity(self, block: np.ndarray, indices: Sequence[int]) -> None:
        """Raise if a block of these columns holds infinity."""
        is_infinite = np.isinf(block)
        if np.count_nonzero(is_infinite):  # On a few rows, this is twice as fast as `any`.
            raise self.infinity_error(indices[int(is_infinite.any(axis=0).argmax())])

    def infinity_error(self, index: int) -> ValueError:
        """Return the error for a column that holds infinity."""
        return ValueError(
            f"Column {self.quoted_name(index)} holds infinity, or a value too large for float32. "
            "Clip it, or use NaN for a missing value."
        )

    def release(self) -> None:  # noqa: B027
        """Note that training has its own matrix, and will read these columns no more."""

    @abstractmethod
    def _find_kinds(self) -> list[str]: ...

    def _take_rows(self, rows: np.ndarray) -> Container:
        return self.data[rows]

    @abstractmethod
    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        """Return a block as numbers, or raise `TypeError` or `ValueError`."""


def column_name(names: list[str] | None, index: int) -> str:
    """Return a column's name. Those of an array are x0, x1, ..."""
    return names[index] if names else f"x{index}"
