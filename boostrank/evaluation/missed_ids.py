"""Match the query ids of missed items with those of the candidates.

An id that matches nothing stands for a query with no candidate, which scores 0. So an id that fails
to match by mistake lowers the result, and these checks look for such mistakes.
"""

import datetime
import warnings
from collections.abc import Hashable
from numbers import Number

import numpy as np
import pandas as pd

from boostrank.core.tabular.id_columns import IdColumns, spans_columns
from boostrank.core.typing import Column

_FEW_QUERIES = 20  # Fewer than this may all lack candidates by chance.


def check_column_order(ids: Column, qid: Column) -> None:
    """Raise for ids that span the columns of ``qid`` in another order."""
    if not spans_columns(ids):
        return
    names = IdColumns.of(ids).names
    expected = IdColumns.of(qid).names
    if names != expected and set(names) == set(expected) and None not in names:
        raise ValueError(f"missed has the id columns {names}. Order them as qid does: {expected}.")


def find_queries(known: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of each given id's query, and the known ids followed by the new ones."""
    if known.dtype != given.dtype:  # A common type, such as float for int64 and uint64, may round.
        known = _as_objects(known)
        given = _as_objects(given)
    query_of_id = _places(known, given)
    stranger = _of_another_kind(known, given[query_of_id < 0])
    if stranger is not None:  # polars has dates where pandas has timestamps at midnight.
        known = _with_timestamps(known)
        given = _with_timestamps(given)
        query_of_id = _places(known, given)
        stranger = _of_another_kind(known, given[query_of_id < 0])
    if stranger is not None:
        raise ValueError(
            f"missed has query ids such as {stranger!r}, but qid has such as {known[0]!r}. Give "
            "both the same types, and any columns in the same order."
        )
    is_new = query_of_id < 0
    new = given[is_new]
    if len(new) >= _FEW_QUERIES and (is_new.all() or len(new) > len(known)):
        warnings.warn(
            f"{len(new):,} of the {len(given):,} queries in missed have no candidate, and score 0. "
            f"One is {_as_objects(new[:1])[0]!r}, while qid has such as "
            f"{_as_objects(known[:1])[0]!r}. Check that missed covers only the period that is "
            "measured, and that both write their ids alike.",
            stacklevel=4,  # The caller of evaluate or compare.
        )
    query_of_id[is_new] = len(known) + np.arange(len(new))
    return query_of_id, np.concatenate([known, new])


def _as_objects(ids: np.ndarray) -> np.ndarray:
    """Return Python's values. NumPy would turn times in nanoseconds into plain numbers."""
    return pd.Index(ids).to_numpy(object) if ids.dtype.kind in "mM" else ids.astype(object)


def _places(known: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Return the place of each given id among the known ones, or -1."""
    # With its own type left to infer, pandas would parse text and cast numbers.
    dtype = object if known.dtype == object else None
    index = pd.Index(known, dtype, tupleize_cols=False)
    return index.get_indexer(pd.Index(given, dtype, tupleize_cols=False))


def _of_another_kind(known: np.ndarray, unmatched: np.ndarray) -> Hashable | None:
    """Return an unmatched id of a kind that no known id has, if there is one."""
    if known.dtype != object:
        return None
    examples = {_kind_of(each): each for each in unmatched}
    for each in known:
        if not examples:
            break
        examples.pop(_kind_of(each), None)
    return next(iter(examples.values()), None)


def _kind_of(id_: Hashable) -> Hashable:
    """Return something that differs for ids that can never be equal."""
    if isinstance(id_, tuple):
        return tuple(map(_kind_of, id_))
    for kind in (str, bytes, Number):
        if isinstance(id_, kind):
            return kind
    if isinstance(id_, pd.Period):
        return pd.Period, id_.freqstr
    return type(id_), getattr(id_, "tzinfo", None) is None


def _with_timestamps(ids: np.ndarray) -> np.ndarray:
    """Give dates and times one type, inside tuples too."""

    def converted(id_: Hashable) -> Hashable:
        if isinstance(id_, tuple):
            return tuple(map(converted, id_))
        return pd.Timestamp(id_) if isinstance(id_, datetime.date | np.datetime64) else id_

    return np.fromiter(map(converted, ids), object, len(ids))
