"""Encode rows for an imported model, where its host reads them otherwise than boostrank does."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from boostrank.core.cuda.device import working_beside
from boostrank.core.typing import Matrix
from boostrank.estimators.features.categories import Vocabulary
from boostrank.estimators.features.columns import ArrayColumns, Columns
from boostrank.estimators.features.encoding import Encoder
from boostrank.forest.scoring.matrices import SparseWithMissing
from boostrank.hosts.plain_model import HOW_TO_GIVE_CATEGORIES


class HostEncoder:
    """An `Encoder` with a host's own rules.

    Both hosts look up the categories of a frame, but take an array of numbers to hold their codes.
    XGBoost rounds everything to float32, and LightGBM only an array that is not float64.
    ``widest`` is the type that the host reads a frame in.
    """

    def __init__(
        self,
        names: Sequence[str],
        vocabularies: dict[int, Vocabulary],
        host: str,
        widest: type,
        missing_value: float | None,
    ) -> None:
        self._host = host
        self._missing_value = missing_value
        self._text_features = set(vocabularies)
        self._for_frames = Encoder(names, vocabularies, {}, widest)
        self._for_float64_arrays = Encoder(names, {}, {}, widest)
        self._for_other_arrays = Encoder(names, {}, {}, np.float32)

    def check(self, columns: Columns, sources: list[int]) -> None:
        """Raise for a categorical column that the model has no categories for.

        The host would have read such a column's codes, which depend on the frame.
        """
        for index in columns.categorical_columns():
            if index in sources and sources.index(index) not in self._text_features:
                raise ValueError(
                    f"Column {columns.quoted_name(index)} is categorical, but the imported model "
                    f"has no categories for it. {HOW_TO_GIVE_CATEGORIES} If it held plain numbers "
                    "in training, convert it to those."
                )

    def encode(
        self, columns: Columns, sources: list[int], order: np.ndarray | None, n_blank: int
    ) -> Matrix:
        """Return the matrix, in which a value is missing wherever the host would take it to be."""
        matrix = self._encoder_for(columns).encode(columns, sources, order, n_blank)
        if self._host == "xgboost" and sparse.issparse(matrix):
            matrix = SparseWithMissing(matrix)
        if self._missing_value is None:
            return matrix
        with working_beside(matrix):
            matrix = matrix.copy()  # It may be the caller's own.
            values: Matrix = matrix.data if sparse.issparse(matrix) else matrix
            values[values == np.float32(self._missing_value)] = np.nan
        return matrix

    def needs_no_copy(self, columns: Columns) -> bool:
        """Whether ``X`` is already the matrix that the model reads."""
        return self._missing_value is None and self._encoder_for(columns).needs_no_copy(columns)

    def _encoder_for(self, columns: Columns) -> Encoder:
        if not isinstance(columns, ArrayColumns):
            return self._for_frames
        is_float64 = columns.dtype.type is np.float64  # In either order of bytes
        return self._for_float64_arrays if is_float64 else self._for_other_arrays
