"""Number rows by their ids, from 0 and in order of first appearance."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from boostrank.core.tabular.hashing import fingerprints, renumber
from boostrank.core.tabular.id_columns import (
    Container,
    FlatArray,
    IdColumns,
    as_pandas,
    is_polars_text,
)

_MANY_ROWS = 100_000  # For fewer, hashing every row takes less time than loading a kernel.
_SAMPLED_ROWS = 1000
_PIECE_ROWS = 1 << 17  # Their temporary arrays stay in the cache.
_TABLE_SLOTS_PER_ROW = 2  # A table with a slot for every possible key may be this large.
_MOST_KEYS = 2**62


class _Keys(NamedTuple):
    """For each row, an int64 that is equal where the ids are."""

    values: np.ndarray
    limit: int  # All are from 0 up to it, unless it is above `_MOST_KEYS`.


def run_starts(ids: IdColumns) -> np.ndarray | None:
    """Return the rows whose id is not that of the row before, or None if that saves no work.

    A query's rows usually lie together, and then only the first of them needs to be looked up.
    """
    if len(ids) >= _MANY_ROWS:
        if any(isinstance(column, np.ndarray) and column.dtype == object for column in ids.columns):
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
        if is_polars_text(this):
            is_unequal = is_unequal.fill_null(True).to_numpy()
        elif not isinstance(is_unequal, np.ndarray):
            is_unequal = np.asarray(is_unequal.fillna(True), bool)
        differs |= is_unequal
    return differs


def number_rows(ids: IdColumns, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    """Return each row's number. Raise for an id that is null or rounded.

    If these are only some of the user's ids, ``rows`` has the number by which the user knows each.
    """
    if ids.width == 1 and not _are_many_integers(ids.columns[0]):
        return _hashed(ids.columns[0], name, rows).values
    keys = _keys(ids.columns[0], ids.describe(0, name), rows)
    for index in range(1, ids.width):
        further = _keys(ids.columns[index], ids.describe(index, name), rows)
        if keys.limit * further.limit > _MOST_KEYS:  # Different ids would wrap round to one key.
            keys = _renumbered(keys)
            further = _renumbered(further)
        combined = keys.values
        combined *= further.limit
        combined += further.values
        keys = _Keys(combined, keys.limit * further.limit)
    return _renumbered(keys).values


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Return the row in which each number first appears."""
    if not len(codes):
        return codes
    highest_so_far = np.maximum.accumulate(codes[: codes.argmax() + 1])
    return np.searchsorted(highest_so_far, np.arange(highest_so_far[-1] + 1))


def _keys(column: FlatArray, name: str, rows: np.ndarray | None) -> _Keys:
    """Return keys in an array of their own. Integers need only be counted from their lowest."""
    if not _are_many_integers(column):
        return _hashed(column, name, rows)
    lowest = column.min()
    # Large numbers may wrap round here, but different ones stay different.
    above_lowest = np.subtract(column, lowest.astype(np.int64), dtype=np.int64, casting="unsafe")
    return _Keys(above_lowest, int(column.max()) - int(lowest) + 1)


def _are_many_integers(column: FlatArray) -> bool:
    is_integer = isinstance(column, np.ndarray) and column.dtype.kind in "iu"
    return is_integer and len(column) >= _MANY_ROWS


def _renumbered(keys: _Keys) -> _Keys:
    """Number the keys that occur, by first appearance. Their array may be overwritten."""
    n_rows = len(keys.values)
    if n_rows >= _MANY_ROWS:
        is_narrow = keys.limit <= _TABLE_SLOTS_PER_ROW * n_rows
        return _Keys(keys.values, renumber(keys.values, keys.limit if is_narrow else None))
    import pandas as pd

    codes, distinct = pd.factorize(keys.values)
    return _Keys(codes, len(distinct))


def _by_fingerprint(column: Container) -> _Keys | None:
    """Number packed text. Return None if it has a null, or two texts share a fingerprint."""
    pieces = [slice(first, first + _PIECE_ROWS) for first in range(0, len(column), _PIECE_ROWS)]
    codes = np.empty(len(column), np.int64)
    for piece in pieces:
        codes[piece] = fingerprints(column[piece])
    count = renumber(codes, None)
    distinct = column[first_rows(codes)]
    for piece in pieces:
        if _differ([column[piece]], [distinct[codes[piece]]]).any():
            return None
    return _Keys(codes, count)


def _is_packed_text(column: FlatArray) -> bool:
    """Whether this is text that is not held as Python objects."""
    if is_polars_text(column):
        return True
    is_in_arrow = getattr(column.dtype, "storage", None) == "pyarrow"
    return column.dtype.type is str if is_in_arrow else column.dtype.type in (np.str_, np.bytes_)


def _hashed(column: FlatArray, name: str, rows: np.ndarray | None) -> _Keys:
    """Number the values of any column by first appearance, and check them."""
    import pandas as pd

    if len(column) >= _MANY_ROWS and _is_packed_text(column):
        keys = _by_fingerprint(column)
        if keys is not None:
            return keys
    try:
        codes, distinct = pd.factorize(as_pandas(column))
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


def refuse_nulls(ids: IdColumns, name: str, rows: np.ndarray) -> None:
    """Raise for a null, as `number_rows` does, in ids that need no numbers."""
    import pandas as pd

    for index, column in enumerate(ids.columns):
        is_null = pd.isna(column)
        if is_null.any():
            raise _null_error(ids.describe(index, name), is_null.argmax(), rows)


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
