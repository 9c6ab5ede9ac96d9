"""Find the columns that are the labels, but for scale, rounding or a few cleaned rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.precision import as_float32

_CLEANED_SHARE = 0.05
_MAX_DECIMALS = 6
_MAX_GRADES = 32


class Likeness(NamedTuple):
    """How well a column matches the labels, in numbers of rows."""

    present: int
    missing: int
    different: int
    uncommon: int  # The rows that a column of nothing but the commonest label would get wrong.

    @property
    def share_different(self) -> float:
        """Measured against the uncommon rows, or a column of zeros would match rare clicks."""
        return self.different / self.uncommon if self.uncommon else np.inf


def are_the_labels(parts: Sequence[Likeness]) -> bool:
    """Whether a column differs from the labels in only a few rows of all these parts."""
    total = Likeness(*np.sum(parts, axis=0))
    return total.present >= total.missing and total.share_different < _CLEANED_SHARE


def likenesses(
    columns: Columns, queries: Queries, sample: Columns, screened: np.ndarray, indices: list[int]
) -> dict[int, Likeness]:
    """Compare some columns with the labels on a sample, and those that do well on every row.

    ``sample`` has the rows ``screened``, whose two halves pair up rows with different labels.
    """
    block = _as_numbers(sample, indices)
    both_present = np.logical_and(*np.split(~np.isnan(block), 2))
    is_suspect = np.zeros(len(indices), bool)
    for copy in _possible_copies(queries.labels[screened], block):
        is_tried = both_present & np.not_equal(*np.split(copy, 2))
        is_matched = is_tried & np.logical_and(*np.split(block == copy, 2))
        is_suspect |= is_matched.sum(axis=0) > is_tried.sum(axis=0) / 2
    found = {}
    for place in np.flatnonzero(is_suspect):
        column = _as_numbers(columns, [indices[place]])[queries.rows]
        options = [_likeness(column, copy) for copy in _possible_copies(queries.labels, column)]
        found[indices[place]] = min(options, key=lambda option: option.share_different)
    return found


def _possible_copies(labels: np.ndarray, block: np.ndarray) -> Iterator[np.ndarray]:
    """Yield what the columns of a block would hold, were they the labels in some disguise.

    Both sides are rounded to float32, as either may have been already.
    """
    yield as_float32(labels)[:, None]
    if (labels % 1).any():
        yield as_float32(np.trunc(labels))[:, None]
        for decimals in range(_MAX_DECIMALS + 1):
            yield as_float32(labels.round(decimals))[:, None]
    grades, grade_of_row = np.unique(labels, return_inverse=True)
    if len(grades) <= _MAX_GRADES:
        # A scaler or a lookup gives each grade a value of its own.
        usual = pd.DataFrame(block).groupby(grade_of_row).median().to_numpy(np.float32)
        is_shared = (np.diff(np.sort(usual, axis=0), axis=0) == 0).any(axis=0)
        yield np.where(is_shared, 0, usual)[grade_of_row]


def _likeness(values: np.ndarray, labels: np.ndarray) -> Likeness:
    is_present = ~np.isnan(values)
    labels = labels[is_present]
    _, counts = np.unique(labels, return_counts=True)
    return Likeness(
        present=len(labels),
        missing=len(values) - len(labels),
        different=int(np.count_nonzero(values[is_present] != labels)),
        uncommon=len(labels) - int(counts.max()),
    )


def _as_numbers(columns: Columns, indices: list[int]) -> np.ndarray:
    """Return some columns as float32. Text becomes codes."""
    block = np.empty((columns.n_rows, len(indices)))
    is_text = np.array([columns.kinds[index] == "text" for index in indices], bool)
    block[:, ~is_text] = columns.exact([indices[place] for place in np.flatnonzero(~is_text)])
    for place in np.flatnonzero(is_text):
        codes, _ = columns.distinct(indices[place])
        block[:, place] = np.where(codes < 0, np.nan, codes)
    return as_float32(block)
