"""Group rows by ids of any type, in any order. An id that spans columns becomes a tuple."""

from __future__ import annotations

from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from boostrank.core.checks import check_length, finite_array
from boostrank.core.runtime.jit import kernel
from boostrank.core.tabular.id_columns import FlatArray, IdColumns, flat_array, spans_columns
from boostrank.core.tabular.numbering import first_rows, is_plain, number_rows, run_starts
from boostrank.core.typing import Column

if TYPE_CHECKING:
    import pandas as pd


class Grouping(NamedTuple):
    """Queries in order of first appearance. ``order`` is None if rows are already together."""

    offsets: np.ndarray
    order: np.ndarray | None
    ids: np.ndarray


def id_array(ids: Column, name: str = "qid") -> FlatArray:
    """Return ids as a flat NumPy or pandas array, with no id changed.

    Ids that span columns become categories, so that there is one tuple for each distinct id.
    """
    if not spans_columns(ids):
        return flat_array(ids.columns[0] if isinstance(ids, IdColumns) else ids, name)
    import pandas as pd

    codes, distinct = number_ids(ids, name)
    return pd.Categorical.from_codes(codes, pd.Index(distinct, tupleize_cols=False))


def id_index(distinct: np.ndarray, given: Column | None, name: str = "qid") -> pd.Index:
    """Return distinct ids as an index, with a level for each column of the ``given`` ids."""
    import pandas as pd

    if given is None or not spans_columns(given):
        return pd.Index(distinct, name=name, tupleize_cols=False)
    return pd.MultiIndex.from_tuples(distinct, names=IdColumns.of(given, name).names)


def id_parts(distinct: np.ndarray) -> list[np.ndarray]:
    """Return each column that distinct ids span. Ids that are not all tuples are one column."""
    if distinct.dtype != object or not all(isinstance(each, tuple) for each in distinct):
        return [distinct]
    width = min(map(len, distinct), default=0)
    return [np.fromiter(map(itemgetter(index), distinct), object) for index in range(width)]


def number_ids(ids: Column, name: str = "qid") -> tuple[np.ndarray, np.ndarray]:
    """Number ids from 0 by first appearance. Return each row's number and the distinct ids."""
    columns = IdColumns.of(ids, name)
    n_rows = len(columns)
    starts = run_starts(columns)
    if starts is not None:
        columns = columns.take(starts)
    codes = number_rows(columns, name, starts)
    distinct = columns.to_numpy(first_rows(codes))
    if starts is not None:
        codes = np.repeat(codes, np.diff(starts, append=n_rows))
    return codes, distinct


def group_ids(qid: Column, n_rows: int | None = None) -> Grouping:
    """Find the queries in one id per row."""
    ids = IdColumns.of(qid)
    check_length("qid", ids, n_rows)
    if not len(ids):
        raise ValueError("There are no rows.")
    offsets, codes = count_queries(ids)
    if codes is None:
        return Grouping(offsets, None, ids.to_numpy(offsets[:-1]))
    order = query_order(codes, offsets)
    return Grouping(offsets, order, ids.to_numpy(order[offsets[:-1]]))


def count_queries(ids: IdColumns) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the offsets and each row's query, or None for that if rows are already together."""
    starts = run_starts(ids)
    if starts is None:
        codes = number_rows(ids, "qid")
    else:
        run_offsets = np.append(starts, len(ids))
        run_ids = ids.take(starts)
        if _are_rising(run_ids):  # Sorted ids need neither hashing nor pandas.
            return run_offsets, None
        run_codes = number_rows(run_ids, "qid", starts)
        if run_codes[-1] == len(starts) - 1:  # Every run has a new id.
            return run_offsets, None
        codes = np.repeat(run_codes, np.diff(run_offsets))
    are_together = (codes[1:] >= codes[:-1]).all()
    return offsets_of(np.bincount(codes)), None if are_together else codes


def _are_rising(ids: IdColumns) -> bool:
    values = ids.columns[0]
    return is_plain(ids) and bool((values[1:] > values[:-1]).all())


def query_order(codes: np.ndarray, offsets: np.ndarray, dtype: DTypeLike = np.int64) -> np.ndarray:
    """Return the rows, stably sorted by their query's number."""
    order = np.empty(len(codes), dtype)
    _counting_sort(np.require(codes, np.int64, "W"), offsets.copy(), order)
    return order


@kernel
def _counting_sort(codes: np.ndarray, next_slot: np.ndarray, order: np.ndarray) -> None:
    """``next_slot`` starts as the offsets."""
    for row, code in enumerate(codes):
        order[next_slot[code]] = row
        next_slot[code] += 1


def group_by_sizes(group: Column, n_rows: int) -> Grouping:
    """Find the queries in their sizes, as the hosts give them. Empty ones are dropped."""
    sizes = finite_array("group", group)
    are_counts = ((sizes >= 0) & (sizes == np.floor(sizes))).all()
    # Ids such as [0, 0, 2, 2] can add up to the number of rows by chance.
    look_like_ids = len(sizes) == n_rows and (sizes == 0).any()
    if not are_counts or sizes.sum() != n_rows or look_like_ids:
        raise ValueError(
            f"group must hold the size of each query, adding up to the {n_rows} rows, but its "
            f"{len(sizes)} values add up to {sizes.sum():g}. For one id per row, use qid=."
        )
    with_rows = np.flatnonzero(sizes)
    return Grouping(offsets_of(sizes[with_rows].astype(np.int64)), None, with_rows)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Return where each query starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def query_of(offsets: np.ndarray, rows: ArrayLike) -> np.ndarray:
    """Return the number of the query that owns a row, or each of several, in query order."""
    return np.searchsorted(offsets, rows, "right") - 1


def group_sizes(qid: Column) -> np.ndarray:
    """Turn one query id per row into the ``group`` that LightGBM and XGBoost take.

    Parameters
    ----------
    qid : array-like or data frame
        One query id per row. Ids can be of any type, may span columns, and need not be sorted.

    Returns
    -------
    numpy.ndarray
        The number of rows in each query, in the order in which the queries appear.

    Raises
    ------
    ValueError
        If a query's rows are not next to each other, or an id is missing.

    Examples
    --------
    >>> group_sizes(["b", "b", "a"])
    array([2, 1])
    """
    offsets, order, ids = group_ids(qid)
    if order is not None:
        first_moved = np.argmax(order != np.arange(len(order)))
        query = query_of(offsets, first_moved)
        raise ValueError(
            f"The rows of query {ids.item(query)!r} are not contiguous. "
            "Sort the rows by query id, or use boostrank.Ranker, which takes any order."
        )
    return np.diff(offsets)
