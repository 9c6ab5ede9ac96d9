"""A few pairs of rows with different labels, on which to try every column cheaply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.features.columns import Columns


@dataclass(frozen=True)
class PairSample:
    """The row with the lower label of every pair, followed by the row with the higher."""

    columns: Columns
    labels: np.ndarray

    @classmethod
    def draw(cls, columns: Columns, queries: Queries, max_pairs: int) -> Self:
        """Take pairs of neighbouring rows from all over the data."""
        first = unequal_neighbours(queries, max_pairs)
        second = first + 1
        rises = queries.labels[second] > queries.labels[first]
        lower = np.where(rises, first, second)
        higher = np.where(rises, second, first)
        rows = np.concatenate([lower, higher])
        return cls(columns.take(queries.rows[rows]), queries.labels[rows])

    @property
    def n_pairs(self) -> int:
        return len(self.labels) // 2

    def halves(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Divide per-row values into those of the lower and those of the higher rows."""
        return values[: self.n_pairs], values[self.n_pairs :]

    def in_both_rows(self, marks: np.ndarray) -> np.ndarray:
        """Mark the pairs whose rows are both marked."""
        lower, higher = self.halves(marks)
        return lower & higher


def unequal_neighbours(queries: Queries, max_rows: int) -> np.ndarray:
    """Return evenly spread rows, in query order, whose query's next row has another label."""
    differs_from_next = queries.labels[1:] != queries.labels[:-1]
    last_rows = queries.offsets[1:-1] - 1
    differs_from_next[last_rows] = False
    rows = np.flatnonzero(differs_from_next)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), max_rows)).astype(np.int64)]
