"""Find the columns that are the labels, but for scale, rounding or a few cleaned rows."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.core.tabular.float32 import as_float32
from boostrank.estimators.features.columns import TEXT, Columns
from boostrank.estimators.features.pair_sample import PairSample

_CLEANED_SHARE = 0.05
_MAX_DECIMALS = 6
_MAX_GRADES = 32


class Agreement(NamedTuple):
    """How well a column matches the labels, in numbers of rows."""

    present: int
    missing: int
    different: int
    uncommon: int  # The rows that a column of nothing but the commonest label would get wrong.

    @property
    def share_different(self) -> float:
        """Measured against the uncommon rows, or a column of zeros would match rare clicks."""
        return self.different / self.uncommon if self.uncommon else np.inf


def are_the_labels(parts: Sequence[Agreement]) -> bool:
    """Whether a column differs from the labels in only a few rows of all these parts."""
    total = Agreement(*np.sum(parts, axis=0))
    return total.present >= total.missing and total.share_different < _CLEANED_SHARE


def compare_with_labels(
    columns: Columns, queries: Queries, pairs: PairSample, indices: list[int]
) -> dict[int, Agreement]:
    """Compare some columns with the labels on a sample, and those that do well on every row."""
    agreements = {}
    for index in compress(indices, _match_most_pairs(pairs, indices)):
        column = _as_numbers(columns, [index])[queries.rows]
        candidates = [_agreement(column, copy) for copy in _possible_copies(queries.labels, column)]
        agreements[index] = min(candidates, key=lambda candidate: candidate.share_different)
    return agreements


def _match_most_pairs(pairs: PairSample, indices: list[int]) -> np.ndarray:
    """Mark the columns that equal some copy of the labels in both rows of most pairs."""
    block = _as_numbers(pairs.columns, indices)
    is_present = pairs.in_both_rows(~np.isnan(block))
    matches_most = np.zeros(len(indices), bool)
    for copy in _possible_copies(pairs.labels, block):
        lower, higher = pairs.halves(copy)
        is_tried = is_present & (lower != higher)  # Rounding may have made the two labels equal.
        is_matched = is_tried & pairs.in_both_rows(block == copy)
        matches_most |= is_matched.sum(axis=0) > is_tried.sum(axis=0) / 2
    return matches_most


def _possible_copies(labels: np.ndarray, block: np.ndarray) -> Iterator[np.ndarray]:
    """Yield what the columns of a block would hold, were they the labels rounded or rescaled.

    Both sides are rounded to float32, as either may have been already.
    """
    yield as_float32(labels)[:, None]
    if (labels % 1).any():
        yield as_float32(np.trunc(labels))[:, None]
        for decimals in range(_MAX_DECIMALS + 1):
            yield as_float32(labels.round(decimals))[:, None]
    grades, grade_of_row = np.unique(labels, return_inverse=True)
    if len(grades) <= _MAX_GRADES:
        # A scaler or a lookup gives each grade a value of its own. A column in which two grades
        # share theirs is no such copy, and is compared with a constant, which never counts.
        value_of_grade = pd.DataFrame(block).groupby(grade_of_row).median().to_numpy(np.float32)
        shares_a_value = (np.diff(np.sort(value_of_grade, axis=0), axis=0) == 0).any(axis=0)
        yield np.where(shares_a_value, 0, value_of_grade)[grade_of_row]


def _agreement(values: np.ndarray, labels: np.ndarray) -> Agreement:
    is_present = ~np.isnan(values)
    labels = labels[is_present]
    _, counts = np.unique(labels, return_counts=True)
    return Agreement(
        present=len(labels),
        missing=len(values) - len(labels),
        different=int(np.count_nonzero(values[is_present] != labels)),
        uncommon=len(labels) - int(counts.max()),
    )


def _as_numbers(columns: Columns, indices: list[int]) -> np.ndarray:
    """Return some columns as float32. Text becomes codes."""
    block = np.empty((columns.n_rows, len(indices)))
    is_text = np.array([columns.kinds[index] == TEXT for index in indices], bool)
    block[:, ~is_text] = columns.float64_columns(list(compress(indices, ~is_text)))
    for place in np.flatnonzero(is_text):
        codes, _ = columns.factorize(indices[place])
        block[:, place] = np.where(codes < 0, np.nan, codes)
    return as_float32(block)
