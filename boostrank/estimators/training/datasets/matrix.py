"""All the training rows as one matrix, from which training and validation sets are taken."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import working_beside
from boostrank.core.queries import Queries
from boostrank.core.typing import Matrix
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.matrices import encode_queries, feature_type
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.text.encodings import (
    blank_dropped,
    check_same_encodings,
    encode_text,
)
from boostrank.estimators.training.text.target_statistics import history_of
from boostrank.estimators.training.value_loss import promises_values
from boostrank.hosts.contract import Encoded
from boostrank.hosts.row_subset import RowSubset, subset_of


@dataclass(frozen=True)
class QueryMatrix:
    """Encoded rows in query order. Text is rewritten in place, so its plain codes are kept too."""

    X: Matrix | RowSubset
    queries: Queries
    query_times: np.ndarray | None
    plain_codes: dict[int, np.ndarray]  # Of each text feature

    @classmethod
    def of(cls, rows: LocalRows, schema: Schema, options: Options, is_split: bool) -> Self:
        """Encode the rows. They stay on a GPU only to be trained there.

        ``is_split`` says that parts will be taken, each of which may need a copy of its own.
        """
        queries = rows.queries
        dtype = feature_type(options.backend)
        relative = options.relative_features
        is_readable_as_given = not relative and schema.needs_no_copy(rows.columns, dtype)
        if is_split and is_readable_as_given and queries.order is not None:
            in_query_order = RowSubset(schema.encode(rows.columns, dtype), queries.order)
            return cls(in_query_order, queries, rows.query_times, plain_codes={})
        X = encode_queries(schema, rows.columns, queries, dtype, relative, options.n_jobs)
        if options.device is None:
            X = on_host(X)
        plain_codes = {feature: X[:, feature].copy() for feature in schema.vocabularies}
        return cls(X, queries, rows.query_times, plain_codes)

    def without_positions(self) -> Self:
        """Return the same rows, as if no positions had been given."""
        return replace(self, queries=replace(self.queries, positions=None))

    def part(self, is_kept: np.ndarray | None = None) -> Encoded:
        """Return the queries that are marked, or all. A dense matrix is shared, not copied."""
        if is_kept is None or is_kept.all():
            return Encoded(self.X, self.queries)
        rows = self._rows_of(is_kept)
        queries = self.queries.select(is_kept)
        if not is_on_device(self.X):
            return Encoded(subset_of(self.X, rows), queries)
        with working_beside(self.X):
            return Encoded(cast(Matrix, self.X)[rows], queries)

    def write_text(
        self, schema: Schema, options: Options, is_training: np.ndarray, validation: Self | None
    ) -> Schema:
        """Rewrite the text features for a training on the marked queries, and return its schema.

        The parts that were taken for an earlier training change too.
        """
        if not self.plain_codes:
            return schema
        history = history_of(
            self.queries.select(is_training),
            self._rows_of(is_training),
            None if self.query_times is None else self.query_times[is_training],
            within_queries=not promises_values(options.objective),
        )
        X_val = None if validation is None else validation.with_text(validation.plain_codes)
        return encode_text(schema, options, history, self.with_text(self.plain_codes), X_val)

    def keep_text(self, schema: Schema, options: Options) -> None:
        """Leave the text features as the model with this schema reads them, to add rounds to it."""
        check_same_encodings(schema, options)
        blank_dropped(schema, cast(np.ndarray, self.X), is_linear=False)

    def copy_of_text(self, features: list[int]) -> dict[int, np.ndarray]:
        """Return some text features as they are now, for `with_text` to bring back."""
        return {feature: cast(np.ndarray, self.X)[:, feature].copy() for feature in features}

    def with_text(self, columns: dict[int, np.ndarray]) -> np.ndarray:
        """Overwrite some text features, and return the matrix."""
        X = cast(np.ndarray, self.X)  # Only frames have text, and they become plain arrays.
        for feature, values in columns.items():
            X[:, feature] = values
        return X

    def _rows_of(self, is_kept: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.queries.spread(is_kept))
