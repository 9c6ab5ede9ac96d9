"""Turn the columns of ``X`` into the matrix of numbers that a model reads."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from boostrank.core.typing import Matrix
from boostrank.estimators.features.categories import Vocabulary
from boostrank.estimators.features.columns import (
    ArrayColumns,
    Columns,
    DeviceColumns,
    RecordColumns,
    SparseColumns,
)
from boostrank.estimators.features.precision import KnotScale

_CELLS_AT_ONCE = 1 << 19  # Keeps temporary copies small beside the matrix.


class Encoder:
    """Makes matrices of one type for one model.

    Most features are copied as they are. A text feature is replaced by its codes, and one that
    float32 would blur by its places on a scale. Both dictionaries are keyed by feature. The text
    features that are ``dropped`` are not read, and become missing values. In each method,
    ``sources`` holds the index of each feature among the ``columns``.
    """

    def __init__(
        self,
        names: Sequence[str],
        vocabularies: dict[int, Vocabulary],
        scales: dict[int, KnotScale],
        dtype: type,
        dropped: Collection[int] = (),
    ) -> None:
        self._names = names
        self._vocabularies = vocabularies
        self._scales = scales
        self._dtype = dtype
        self._dropped = dropped
        self._is_numeric = np.ones(len(names), bool)
        self._is_numeric[list(vocabularies)] = False

    @cached_property
    def _numeric(self) -> list[int]:
        """The features that are not text. Sparse rows, which can be very wide, never need them."""
        return np.flatnonzero(self._is_numeric).tolist()

    def check(self, columns: Columns, sources: list[int]) -> None:
        """Raise for columns whose type cannot hold what the model learned from."""
        if self._vocabularies and isinstance(columns, SparseColumns):
            raise ValueError("The model has text columns, which a sparse matrix cannot hold.")
        for feature in self._scales:
            if columns.is_float32(sources[feature]):
                raise ValueError(
                    f"X has {self._names[feature]!r} as float32, which cannot hold the differences "
                    "that the model learned from. Pass its original values, as float64 or "
                    "integers. To serve float32, cast the column to float32 before fit."
                )
        if self._vocabularies and self._is_array_of_own_type(columns):
            self._refuse_codes(columns, sources)

    def encode(
        self, columns: Columns, sources: list[int], order: np.ndarray | None, n_blank: int
    ) -> Matrix:
        """Return the matrix by the cheapest route. The arguments are those of `Schema.encode`."""
        if isinstance(columns, SparseColumns):
            return self._encode_sparse(columns, sources, order)
        if self._vocabularies or self._scales or n_blank:
            return self._encode_in_blocks(columns, sources, order, n_blank)
        if isinstance(columns, DeviceColumns):
            return columns.matrix(sources, order, self._dtype)
        is_one_block = columns.n_rows * len(sources) <= _CELLS_AT_ONCE
        if order is None and self.needs_no_copy(columns):
            for rows in [slice(None)] if is_one_block else self._row_blocks(columns):
                columns.refuse_infinity(columns.data[rows], sources)
            return columns.data
        if order is None and is_one_block:
            return columns.numbers(slice(0, columns.n_rows), sources, self._dtype)
        return self._encode_in_blocks(columns, sources, order, n_blank)

    def needs_no_copy(self, columns: Columns) -> bool:
        """Whether ``X`` is already the matrix that the model reads."""
        return (
            not (self._vocabularies or self._scales)
            and isinstance(columns.data, np.ndarray)
            and self._is_array_of_own_type(columns)
            and columns.width == len(self._names)
            and columns.data.flags.c_contiguous
        )

    def _is_array_of_own_type(self, columns: Columns) -> bool:
        return isinstance(columns, ArrayColumns) and columns.dtype == self._dtype

    def _row_blocks(self, columns: Columns) -> list[slice]:
        size = max(_CELLS_AT_ONCE // len(self._names), 1)
        return [slice(first, first + size) for first in range(0, columns.n_rows, size)]

    def _encode_in_blocks(
        self, columns: Columns, sources: list[int], order: np.ndarray | None, n_blank: int
    ) -> np.ndarray:
        """Read ``X`` in its own order, and write each row to where ``order`` wants it."""
        replaced = self._replaced_features(columns, sources)
        numeric_sources = [sources[feature] for feature in self._numeric]
        n_features = len(sources)
        matrix = np.empty((columns.n_rows, n_features + n_blank), self._dtype)
        destinations = None if order is None else _inverse_permutation(order)
        for rows in self._row_blocks(columns):
            block = columns.numbers(rows, numeric_sources, self._dtype)
            if replaced:
                block = self._with_replacements(block, replaced, rows)
            target_rows = rows if destinations is None else destinations[rows]
            matrix[target_rows, :n_features] = block
        return matrix

    def _replaced_features(self, columns: Columns, sources: list[int]) -> dict[int, np.ndarray]:
        """Return the values of the features that the model does not read as they are given."""
        replaced = {}
        for feature, vocabulary in self._vocabularies.items():
            if feature in self._dropped:
                replaced[feature] = np.full(columns.n_rows, np.nan, np.float32)
                continue
            value_of_row, distinct = columns.factorize(sources[feature])
            if vocabulary.is_exact or isinstance(columns, RecordColumns):
                vocabulary.refuse_any_code(distinct)
            # A missing value has the index -1, and so takes the NaN at the end.
            codes = np.array([*vocabulary.codes(distinct), np.nan], np.float32)
            replaced[feature] = codes[value_of_row]
        for feature, scale in self._scales.items():
            replaced[feature] = scale.places(columns.float64_column(sources[feature]))
        return replaced

    def _with_replacements(
        self, numbers: np.ndarray, replaced: dict[int, np.ndarray], rows: slice
    ) -> np.ndarray:
        block: np.ndarray = np.empty((len(numbers), len(self._names)), self._dtype)
        block[:, self._is_numeric] = numbers
        for feature, values in replaced.items():
            block[:, feature] = values[rows]
        return block

    def _encode_sparse(
        self, columns: SparseColumns, sources: list[int], order: np.ndarray | None
    ) -> sparse.csr_matrix:
        matrix = columns.data
        if type(matrix) is not sparse.csr_matrix:
            matrix = sparse.csr_matrix(matrix)
        if order is not None:
            matrix = matrix[order]
        if len(sources) != columns.width:
            matrix = matrix[:, sources]
        if self._scales:
            matrix = matrix.astype(np.float64)
            matrix.sum_duplicates()
            for feature, scale in self._scales.items():
                entries = (matrix.indices == feature) & np.isfinite(matrix.data)
                matrix.data[entries] = scale.places(matrix.data[entries])
        if matrix.dtype != self._dtype or not matrix.has_canonical_format:
            with np.errstate(over="ignore"):
                matrix = matrix.astype(self._dtype)  # It is a copy, so the caller's stays as it is.
            matrix.sum_duplicates()
        is_infinite = np.isinf(matrix.data)
        if np.count_nonzero(is_infinite):
            feature = matrix.indices[is_infinite.argmax()]
            raise columns.infinity_error(sources[feature])
        return matrix

    def _refuse_codes(self, columns: Columns, sources: list[int]) -> None:
        """Raise for an array that `encode` may have returned, since it would be encoded twice."""
        misread = []
        for feature, vocabulary in self._vocabularies.items():
            numbers = columns.distinct(sources[feature])
            if not vocabulary.are_codes(numbers):
                return
            if vocabulary.codes_differ_from_categories(numbers):
                misread.append(self._names[feature])
        if misread:
            raise ValueError(
                f"X seems to be encoded already: it holds codes for {misread[0]!r}, in place of "
                "categories. Pass the original data. What encode() returns is for booster_ or an "
                "export."
            )


def _inverse_permutation(order: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse
