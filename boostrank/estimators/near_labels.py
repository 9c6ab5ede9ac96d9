"""Find the columns that are the labels, but for rounding, missing values or a few cleaned rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.estimators.columns import Columns

_CLEANED_SHARE = 0.05
_ROUNDINGS: list[Callable[[np.ndarray], np.ndarray]] = [
    *(partial(np.round, decimals=decimals) for decimals in range(7)),
    np.trunc,
]


class Likeness(NamedTuple):
    """How well a column matches the labels, in numbers of rows."""

    present: int
    missing: int
    different: int
    uncommon: int  # The rows that a column of nothing but the commonest label would get wrong.


def are_the_labels(parts: Sequence[Likeness]) -> bool:
    """Whether a column differs from the labels in only a few rows of all these parts.

    Few means beside the uncommon labels, or a column of zeros would match rare clicks.
    """
    total = Likeness(*np.sum(parts, axis=0))
    return total.present >= total.missing and total.different < _CLEANED_SHARE * total.uncommon


def likenesses(
    columns: Columns, queries: Queries, sample: Columns, screened: np.ndarray, indices: list[int]
) -> dict[int, Likeness]:
    """Compare some columns with the labels on a sample, and those that do well on every row.

    ``sample`` has the rows ``screened``, whose two halves pair up rows with different labels.
    """
    block = _as_numbers(sample, indices)
    both_present = np.logical_and(*np.split(~np.isnan(block), 2))
    labels = queries.labels[screened]
    roundings = [rounding for rounding in _ROUNDINGS if (rounding(labels) != labels).any()]
    found: dict[int, Likeness] = {}
    for rounding in (np.asarray, *roundings):
        rounded = _as_float32(rounding(labels))
        is_telling = np.not_equal(*np.split(rounded, 2))
        both_equal = np.logical_and(*np.split(block == rounded[:, None], 2))
        n_matched = both_equal[is_telling].sum(axis=0)
        n_tried = both_present[is_telling].sum(axis=0)
        for place in np.flatnonzero(n_matched > n_tried / 2):
            index = indices[place]
            values = _as_numbers(columns, [index])[queries.rows, 0]
            likeness = _likeness(values, _as_float32(rounding(queries.labels)))
            if index not in found or likeness.different < found[index].different:
                found[index] = likeness
    return found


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
    """Return some columns as float32. Text that is no number is missing."""
    block = np.empty((columns.n_rows, len(indices)))
    is_text = np.array([columns.kinds[index] == "text" for index in indices], bool)
    block[:, ~is_text] = columns.exact([indices[place] for place in np.flatnonzero(~is_text)])
    for place in np.flatnonzero(is_text):
        codes, categories = columns.distinct(indices[place])
        numbers = pd.to_numeric([str(category) for category in categories], errors="coerce")
        block[:, place] = np.append(numbers, np.nan)[codes]
    return _as_float32(block)


def _as_float32(values: np.ndarray) -> np.ndarray:
    """Round as either side may have been rounded already."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
