"""Number rows by their ids, from 0 and in order of first appearance."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import kernel
from boostrank.core.tabular.id_columns import FlatArray, IdColumns

_MANY_ROWS = 100_000  # For fewer, hashing every row takes less time than loading a kernel.
_SAMPLED_ROWS = 1000
_TABLE_SLOTS_PER_ROW = 2  # A table with a slot for every possible key may be this large.
_MOST_KEYS = 2**62


class _Keys(NamedTuple):
    """For each row, a whole number from 0 that is equal where the ids are."""

    values: np.ndarray
    limit: int  # All are below it.


def run_starts(ids: IdColumns) -> np.ndarray | None:
    """Return the rows whose id is not that of the row before, or None if that saves no work.

    A query's rows usually lie together, and then only the first of them needs to be looked up.
    """
    if len(ids) >= _MANY_ROWS:
        if any(column.dtype == object for column in ids.columns):
            return None
        sampled = np.random.default_rng(0).integers(1, len(ids), _SAMPLED_ROWS)
        if _differ(ids.take(sampled).columns, ids.take(sampled - 1).columns).mean() > 0.5:
            return None
    elif not (len(ids) and is_plain(ids)):
        return None
    later = [column[1:] for column in ids.columns]
    earlier = [column[:-1] for column in ids.columns]
    return np.concatenate([[0], np.flatnonzero(_differ(later, earlier)) + 1])


def is_plain(ids: IdColumns) -> bool:
    """Whether the ids are one NumPy array of integers or text, which has no nulls."""
    first = ids.columns[0]
    return ids.width == 1 and isinstance(first, np.ndarray) and first.dtype.kind in "iuSU"


def _differ(these: list[FlatArray], those: list[FlatArray]) -> np.ndarray:
    """Mark the rows that differ in any column. A null differs from everything."""
    differs = np.zeros(len(these[0]), bool)
    for this, that in zip(these, those, strict=True):
        is_unequal = this != that
        if not isinstance(is_unequal, np.ndarray):
            is_unequal = np.asarray(is_unequal.fillna(True), bool)
        differs |= is_unequal
    return differs


def number_rows(ids: IdColumns, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    """Return each row's number. Raise for an id that is null or rounded.

    If these are only some of the user's ids, ``rows`` has the number by which the user knows each.
    """
    if ids.width == 1 and _integer_range(ids.columns[0]) is None:
        return _hashed(ids.columns[0], name, rows).values
    keys = _keys(ids.columns[0], ids.describe(0, name), rows)
    for index in range(1, ids.width):
        further = _keys(ids.columns[index], ids.describe(index, name), rows)
        if keys.limit * further.limit > _MOST_KEYS:  # Different ids would wrap round to one key.
            keys = _renumbered(keys)
        combined = keys.values * further.limit
        combined += further.values
        keys = _Keys(combined, keys.limit * further.limit)
    return _renumbered(keys).values


def _keys(column: FlatArray, name: str, rows: np.ndarray | None) -> _Keys:
    bounds = _integer_range(column)
    if bounds is None:
        return _hashed(column, name, rows)
    # Large unsigned numbers wrap round as they are cast, but their differences stay exact.
    lowest = np.array(bounds.start, column.dtype).astype(np.int64)
    above_lowest = np.subtract(column, lowest, dtype=np.int64, casting="unsafe")
    return _Keys(above_lowest, len(bounds))


def _integer_range(column: FlatArray) -> range | None:
    """Return the range of many integers that lie close enough to be their own keys, or None."""
    if len(column) < _MANY_ROWS or not isinstance(column, np.ndarray):
        return None
    if column.dtype.kind not in "iu":
        return None
    lowest = int(column.min())
    highest = int(column.max())
    is_narrow = highest - lowest < _TABLE_SLOTS_PER_ROW * len(column)
    return range(lowest, highest + 1) if is_narrow else None


def _renumbered(keys: _Keys) -> _Keys:
    """Number the keys that occur, by first appearance. The keys' array may be reused."""
    n_rows = len(keys.values)
    if n_rows >= _MANY_ROWS and keys.limit <= _TABLE_SLOTS_PER_ROW * n_rows:
        values = np.require(keys.values, np.int64, "W")
        count = _renumber_by_table(values, np.zeros(keys.limit, np.int64))
        return _Keys(values, count)
    import pandas as pd

    codes, distinct = pd.factorize(keys.values)
    return _Keys(codes, len(distinct))


@kernel
def _renumber_by_table(keys: np.ndarray, count_at_key: np.ndarray) -> int:
    """Replace each key by its number, and return how many there are. The table starts as zeros."""
    count = 0
    for row, key in enumerate(keys):
        if count_at_key[key] == 0:
            count += 1
            count_at_key[key] = count
        keys[row] = count_at_key[key] - 1
    return count


def _hashed(column: FlatArray, name: str, rows: np.ndarray | None) -> _Keys:
    """Number the values of any column by first appearance, and check them."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"{name} must hold one id in each row, such as a tuple: {error}") from None
    if len(codes) and codes.min() < 0:
        raise _null_error(name, codes.argmin(), rows)
    if distinct.dtype == object and len(distinct) and isinstance(distinct[0], tuple):
        _check_tuples(distinct, codes, name, rows)
    else:
        _refuse_rounded(distinct, name)
    return _Keys(codes, len(distinct))


def _check_tuples(ids: np.ndarray, codes: np.ndarray, name: str, rows: np.ndarray | None) -> None:
    """Hold the values inside distinct tuples to the rules for columns."""
    import pandas as pd

    tuples = [each if isinstance(each, tuple) else (each,) for each in ids]
    values = np.fromiter(chain.from_iterable(tuples), object)
    is_null = pd.isna(values)
    if is_null.any():
        starts = np.cumsum([0, *map(len, tuples)])
        code = np.searchsorted(starts, is_null.argmax(), "right") - 1
        column = is_null.argmax() - starts[code]
        raise _null_error(f"Column {column} of {name}", np.argmax(codes == code), rows)
    width = len(tuples[0])
    for column in range(width):
        _refuse_rounded(values[column::width], f"Column {column} of {name}")


def _null_error(name: str, index: np.intp, rows: np.ndarray | None) -> ValueError:
    row = index if rows is None else rows[index]
    return ValueError(f"{name} is null in row {row}. Fill it in or drop that row.")


def _refuse_rounded(distinct: FlatArray, name: str) -> None:
    """Raise for floats so large that neighbouring whole numbers have become one."""
    import pandas as pd

    if isinstance(distinct, pd.Categorical):
        distinct = np.asarray(distinct)
    if distinct.dtype == object and pd.api.types.infer_dtype(distinct) == "floating":
        distinct = np.array(distinct.tolist())
    if distinct.dtype.kind != "f":
        return
    ids = np.asarray(distinct)
    exact_below = 2.0 ** (np.finfo(ids.dtype).nmant + 1)
    rounded = np.abs(ids) >= exact_below
    if rounded.any():
        raise ValueError(
            f"{name} holds {ids[rounded.argmax()]:.0f}, which is too large for {ids.dtype} to tell "
            "from its neighbours, so different ids may have merged. Keep ids as integers or text "
            "from the moment they are read."
        )
