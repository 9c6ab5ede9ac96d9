"""Group rows by ids of any type, in any order."""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.checks import check_length, finite_array
from boostrank.core.cuda.arrays import on_host
from boostrank.core.runtime.jit import kernel


class Grouping(NamedTuple):
    """Queries in order of first appearance. ``order`` is None if rows are already together."""

    offsets: np.ndarray
    order: np.ndarray | None
    ids: np.ndarray


def id_array(ids: Any, name: str = "qid") -> Any:
    """Return ids as a flat NumPy or pandas array, with no id changed."""
    if isinstance(ids, list | tuple):  # NumPy would turn [1, "1"] into two equal strings.
        return np.fromiter(ids, object, len(ids))
    if hasattr(ids, "factorize") and not isinstance(ids.dtype, np.dtype):
        return getattr(ids, "array", ids)
    array = np.asarray(on_host(ids))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one id per row, but has shape {array.shape}.")
    return array


def number_ids(ids: Any, name: str = "qid") -> tuple[np.ndarray, np.ndarray]:
    """Number ids from 0 by first appearance. Return each row's number and the distinct ids."""
    codes, distinct = number_values(ids, name)
    _refuse_rounded_ids(distinct, name)
    return codes, distinct


def number_values(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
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


def group_ids(ids: Any, n_rows: int | None = None) -> Grouping:
    """Find the queries in one id per row."""
    ids = id_array(ids)
    check_length("qid", ids, n_rows)
    if not len(ids):
        raise ValueError("There are no rows.")
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iuSU":
        offsets = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
        heads = ids[offsets[:-1]]
        if (heads[1:] > heads[:-1]).all():  # Sorted ids need neither hashing nor pandas.
            return Grouping(offsets, None, heads)
    codes, distinct = number_ids(ids)
    offsets = offsets_of(np.bincount(codes))
    if (codes[1:] >= codes[:-1]).all():
        return Grouping(offsets, None, distinct)
    order = np.empty(len(codes), np.int64)
    _deal_rows(np.require(codes, np.int64, "W"), offsets.copy(), order)
    return Grouping(offsets, order, distinct)


@kernel
def _deal_rows(codes: np.ndarray, next_slot: np.ndarray, order: np.ndarray) -> None:
    for row, code in enumerate(codes):
        order[next_slot[code]] = row
        next_slot[code] += 1


def group_by_sizes(group: Any, n_rows: int) -> Grouping:
    """Find the queries in their sizes, as the hosts give them. Empty ones are dropped."""
    sizes = finite_array("group", group)
    whole = ((sizes >= 0) & (sizes == np.floor(sizes))).all()
    if not whole or sizes.sum() != n_rows or (len(sizes) == n_rows and not sizes.all()):
        raise ValueError(
            f"group must hold the size of each query, adding up to the {n_rows} rows, but its "
            f"{len(sizes)} values add up to {sizes.sum():g}. For one id per row, use qid=."
        )
    return Grouping(offsets_of(sizes[sizes > 0].astype(np.int64)), None, np.flatnonzero(sizes))


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Return where each query starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def group_sizes(qid: Any) -> np.ndarray:
    """Turn one query id per row into the ``group`` that LightGBM and XGBoost take.

    Raises `ValueError` if a query's rows are not next to each other.

    Examples
    --------
    >>> group_sizes(["b", "b", "a"])
    array([2, 1])
    """
    offsets, order, ids = group_ids(qid)
    if order is not None:
        query = np.searchsorted(offsets, np.argmax(order != np.arange(len(order))), "right") - 1
        raise ValueError(
            f"The rows of query {ids.item(query)!r} are not contiguous. "
            "Sort the rows by query id, or use boostrank.Ranker, which takes any order."
        )
    return np.diff(offsets)
