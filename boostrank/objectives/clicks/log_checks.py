"""Recognise click logs whose rows would give a confident curve that is wrong."""

import numpy as np

from boostrank.core.queries import Queries

_FEWEST_LISTS = 20  # Fewer could all end in a click by chance.
_MOST_CLICKED_ENDS = 0.95
_SAMPLED_MOVES = 200


def missing_skips(queries: Queries, positions: np.ndarray) -> str | None:
    """Say, in a clause, if rows seem to have been dropped for not being clicked.

    The click rate of a rank then tells how the log was cut, and not where users looked.
    """
    is_clicked = queries.labels > 0
    if is_clicked.all():
        return "every row is clicked (has a label above 0)"
    is_last = (positions == queries.spread(queries.maxima(positions))) & (positions > 1)
    ends = is_clicked[is_last & queries.spread(queries.maxima(is_clicked))]
    if len(ends) >= _FEWEST_LISTS and ends.mean() > _MOST_CLICKED_ENDS:
        return "the lists end at their last click"
    return None


def moves_between_unrelated_lists(
    items: np.ndarray, queries: Queries, positions: np.ndarray
) -> bool:
    """Whether most changes of rank are between two lists that have no other item in common.

    The lists of one search term share many items. Lists that share just one answer different
    terms, to which it may not be equally relevant, or they hold two items that only look alike.
    """
    partners = _one_row_of_each(items)[items]
    moved_rows = np.flatnonzero(positions != positions[partners])
    stride = max(len(moved_rows) // _SAMPLED_MOVES, 1)
    sample = moved_rows[::stride]
    n_unrelated = 0
    for row in sample:
        first, second = queries.query_of([row, partners[row]])
        if first != second:
            shared = np.intersect1d(
                _of_query(items, queries, first), _of_query(items, queries, second)
            )
            n_unrelated += len(shared) == 1
    return n_unrelated > len(sample) / 2


def moved_share(items: np.ndarray, positions: np.ndarray) -> float:
    """Return the share of the rows whose item was shown at several ranks."""
    differs = positions != positions[_one_row_of_each(items)[items]]
    has_moved = np.bincount(items, differs) > 0
    return float(has_moved[items].mean())


def _one_row_of_each(items: np.ndarray) -> np.ndarray:
    rows = np.zeros(items.max() + 1, np.int64)
    rows[items] = np.arange(len(items))
    return rows


def _of_query(values: np.ndarray, queries: Queries, query: int) -> np.ndarray:
    return values[queries.offsets[query] : queries.offsets[query + 1]]
