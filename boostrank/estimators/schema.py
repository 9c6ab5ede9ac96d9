"""Which columns a model reads, and how they become a matrix of numbers."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from boostrank.estimators.columns import Columns

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Schema:
    """A model's features: found by name if it was fitted on a data frame, or else by index."""

    names: list[str]
    by_name: bool
    indices: list[int]
    input_width: int
    vocabularies: dict[int, list[str]]  # For each text feature, the value of each code.
    # The defaults below are what a model saved without these fields has always done.
    input_names: list[str] | None = None  # Every column given to fit, features or not.
    matches_spellings: bool = False  # Whether "Yes" finds the category "yes", and 2 finds "002".
    knots: dict[int, list[float]] = field(default_factory=dict)  # See precision.py.
    large: list[int] = field(default_factory=list)  # Features with more digits than float32.
    deciles: list[list[float]] = field(default_factory=list)  # See column_order.py.

    @classmethod
    def learn(cls, columns: Columns, excluded: Collection[int]) -> Self:
        """Describe training data."""
        indices = [index for index in range(columns.width) if index not in excluded]
        if not indices:
            raise ValueError("X has no feature columns.")
        kinds = columns.kinds()
        for index in indices:
            if kinds[index] not in ("number", "text"):
                raise ValueError(
                    f"Column {columns.label(index)} holds {kinds[index]} values, which cannot be a "
                    "feature. Convert it to numbers or text, or drop it."
                )
        names = [columns.names[index] if columns.names else f"x{index}" for index in indices]
        empty: dict[int, list[str]] = {f: [] for f, i in enumerate(indices) if kinds[i] == "text"}
        return cls(names, bool(columns.names), indices, columns.width, empty).extended(columns)

    def extended(self, columns: Columns) -> Self:
        """Add the categories that are new in this data. Existing codes keep their meaning."""
        sources = self.locate(columns)
        vocabularies = {
            feature: known
            + sorted({*map(as_text, columns.distinct(sources[feature])[1])} - {*known})
            for feature, known in self.vocabularies.items()
        }
        return replace(self, vocabularies=vocabularies)

    @cached_property
    def numeric(self) -> list[int]:
        return [feature for feature in range(len(self.names)) if feature not in self.vocabularies]

    @cached_property
    def _codes(self) -> dict[int, dict[str, int]]:
        return {
            f: {text: code for code, text in enumerate(v)} for f, v in self.vocabularies.items()
        }

    def locate(self, columns: Columns) -> list[int]:
        """Return the index of each feature in this data."""
        if self.by_name and columns.names == self.names:
            return list(range(len(self.names)))
        if self.by_name and columns.names:
            index_of = {name: index for index, name in enumerate(columns.names)}
            if missing := [name for name in self.names if name not in index_of]:
                raise ValueError(
                    f"X lacks the columns {missing[:20]}, which the model was fitted on."
                )
            return [index_of[name] for name in self.names]
        if self.by_name and columns.width == len(self.names):
            return list(range(columns.width))
        if columns.width != self.input_width:
            raise ValueError(
                f"X has {columns.width} features, but Ranker is expecting {self.input_width} "
                "features as input."
            )
        if columns.names:
            warnings.warn(
                "The model was fitted without names, so columns are taken in order.", stacklevel=4
            )
        return self.indices

    def encode(
        self, columns: Columns, dtype: type, order: np.ndarray | None = None, spare: int = 0
    ) -> Any:
        """Return the features as a matrix, making at most one copy.

        ``order`` is a permutation of the rows. ``spare`` columns are left blank on the right.
        Unknown categories become missing values.
        """
        if order is None and not spare and self._takes_as_is(columns.data, dtype):
            return columns.data
        sources = self.locate(columns)
        if sparse.issparse(columns.data):
            return self._encode_sparse(columns, sources, dtype, order)
        numeric = [sources[feature] for feature in self.numeric]
        step = max(_CELLS_AT_ONCE // len(sources), 1)
        blocks = [slice(first, first + step) for first in range(0, columns.n_rows, step)]
        if order is None and not spare and not self.vocabularies and len(blocks) == 1:
            return self._numbers(columns, blocks[0], numeric, dtype)
        matrix = np.empty((columns.n_rows, len(sources) + spare), dtype)
        slots = None if order is None else np.empty_like(order)
        if slots is not None:
            slots[order] = np.arange(len(slots))
        text = {
            feature: self._encode_text(columns, feature, sources[feature])
            for feature in self._codes
        }
        for rows in blocks:
            block = self._numbers(columns, rows, numeric, dtype)
            if text:
                block, numbers = np.empty((len(block), len(sources)), dtype), block
                block[:, self.numeric] = numbers
                for feature, codes in text.items():
                    block[:, feature] = codes[rows]
            matrix[rows if slots is None else slots[rows], : len(sources)] = block
        return matrix

    def _takes_as_is(self, X: Any, dtype: type) -> bool:
        if self.vocabularies or type(X) is not np.ndarray or X.dtype != dtype:
            return False
        if not (X.flags.c_contiguous and X.shape[1] == self.input_width == len(self.names)):
            return False
        cells = X.ravel()
        return not any(
            np.isinf(cells[at : at + _CELLS_AT_ONCE]).any()
            for at in range(0, len(cells), _CELLS_AT_ONCE)
        )

    def _encode_text(self, columns: Columns, feature: int, source: int) -> np.ndarray:
        places, values = columns.distinct(source)
        codes = [self._codes[feature].get(as_text(value), np.nan) for value in values]
        return np.array([*codes, np.nan], np.float32)[places]

    def _numbers(
        self, columns: Columns, rows: slice, indices: list[int], dtype: type
    ) -> np.ndarray:
        if not indices:
            return np.empty((len(range(columns.n_rows)[rows]), 0), dtype)
        try:
            with np.errstate(over="ignore"):
                block = columns.numbers(rows, indices, dtype)
        except (TypeError, ValueError) as error:
            if len(indices) > 1:  # Find the column at fault.
                return np.hstack(
                    [self._numbers(columns, rows, [index], dtype) for index in indices]
                )
            kind = TypeError if "argument must be" in str(error) else ValueError
            raise kind(f"Column {columns.label(indices[0])} must hold numbers: {error}") from None
        if np.isinf(block).any():
            raise _infinite(columns, indices[np.isinf(block).any(axis=0).argmax()])
        return block

    def _encode_sparse(
        self, columns: Columns, sources: list[int], dtype: type, order: np.ndarray | None
    ) -> Any:
        if self.vocabularies:
            raise ValueError("The model has text columns, which a sparse matrix cannot hold.")
        matrix = sparse.csr_matrix(columns.data)
        matrix = matrix if order is None else matrix[order]
        matrix = matrix if len(sources) == columns.width else matrix[:, sources]
        with np.errstate(over="ignore"):
            matrix = matrix.astype(dtype, copy=not matrix.has_canonical_format)
        matrix.sum_duplicates()
        if np.isinf(matrix.data).any():
            raise _infinite(columns, sources[matrix.indices[np.isinf(matrix.data).argmax()]])
        return matrix


def as_text(value: Any) -> str:
    """Spell a category. 7, 7.0 and " 7" are one, since files and missing values change types."""
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )


def _infinite(columns: Columns, index: int) -> ValueError:
    return ValueError(
        f"Column {columns.label(index)} holds infinity, or a value too large for float32. "
        "Clip it, or use NaN for a missing value."
    )
