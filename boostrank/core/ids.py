"""Group rows by ids of any type, in any order."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import check_length, finite_array
from boostrank.core.cuda.arrays import on_host
from boostrank.core.runtime.jit import kernel
from boostrank.core.typing import Column

if TYPE_CHECKING:
    from pandas.api.extensions import ExtensionArray


class Grouping(NamedTuple):
    """Queries in order of first appearance. ``order`` is None if rows are already together."""

    offsets: np.ndarray
    order: np.ndarray | None
    ids: np.ndarray


def id_array(ids: Column, name: str = "qid") -> np.ndarray | ExtensionArray:
    """Return ids as a flat NumPy or pandas array, with no id changed."""
    if isinstance(ids, list | tuple):  # NumPy would turn [1, "1"] into two equal strings.
        return np.fromiter(ids, object, len(ids))
    is_pandas = hasattr(ids, "factorize")
    if is_pandas and not isinstance(getattr(ids, "dtype", None), np.dtype):
        return getattr(ids, "array", ids)  # NumPy would round nullable integers to floats.
    array = np.asarray(on_host(ids))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one id per row, but has shape {array.shape}.")
    return array


def number_ids(ids: Column, name: str = "qid") -> tuple[np.ndarray, np.ndarray]:
    """Number ids from 0 by first appearance. Return each row's number and the distinct ids."""
    codes, distinct = number_values(ids, name)
    _refuse_rounded_ids(distinct, name)
    return codes, distinct


def number_values(values: Column, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Like `number_ids`, for values such as times, which rounding does not spoil."""
    import pandas as pd

    codes, distinct = pd.factorize(id_array(values, name))
    if len(codes) and codes.min() < 0:
        raise ValueError(f"{name} is null in row {codes.argmin()}. Fill it in or drop that row.")
    return codes, np.asarray(distinct)


def _refuse_rounded_ids(ids: np.ndarray, name: str) -> None:
    """Raise for floats so large that neighbouring whole numbers have become one."""
    import pandas as pd

    if ids.dtype == object and pd.api.types.infer_dtype(ids) == "floating":
        ids = np.array(ids.tolist())
    if ids.dtype.kind != "f":
        return
    exact_below = 2.0 ** (np.finfo(ids.dtype).nmant + 1)
    rounded = np.abs(ids) >= exact_below
    if rounded.any():
        raise ValueError(
            f"{name} holds {ids[rounded.argmax()]:.0f}, which is too large for {ids.dtype} to tell "
            "from its neighbours, so different ids may have merged. Keep ids as integers or text "
            "from the moment they are read."
        )


def group_ids(qid: Column, n_rows: int | None = None) -> Grouping:
    """Find the queries in one id per row."""
    ids = id_array(qid)
    check_length("qid", ids, n_rows)
    if not len(ids):
        raise ValueError("There are no rows.")
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iuSU":
        changes = np.flatnonzero(ids[1:] != ids[:-1]) + 1
        offsets = np.concatenate([[0], changes, [len(ids)]])
        run_ids = ids[offsets[:-1]]
        if (run_ids[1:] > run_ids[:-1]).all():  # Sorted ids need neither hashing nor pandas.
            return Grouping(offsets, None, run_ids)
    codes, distinct = number_ids(ids)
    offsets = offsets_of(np.bincount(codes))
    if (codes[1:] >= codes[:-1]).all():
        return Grouping(offsets, None, distinct)
    order = np.empty(len(codes), np.int64)
    _counting_sort(np.require(codes, np.int64, "W"), offsets.copy(), order)
    return Grouping(offsets, order, distinct)


@kernel
def _counting_sort(codes: np.ndarray, next_slot: np.ndarray, order: np.ndarray) -> None:
    """Fill ``order`` with the rows, stably sorted by code. ``next_slot`` starts as the offsets."""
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
    qid : array-like
        One query id per row. Ids can be of any type, and need not be sorted.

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
