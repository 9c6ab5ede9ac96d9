"""Refuse per-row arguments that cannot be paired by position."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_IDS = ("qid", "groups", "row_id")  # The arguments that may span columns, also with _val.
_MOST_ID_COLUMNS = 8


def check_aligned(**arguments: object) -> None:
    """Raise if two pandas arguments hold the same index labels in different orders.

    Such rows could be paired by label or by position, and either may be meant: a frame may have
    been sorted without its labels, or scores may have been given a fresh index. Indexes with
    different labels, such as a reset one beside a filtered one, can only mean position.

    Each keyword is the name by which the user knows the argument. A column's name in place of its
    values raises too.
    """
    indexes: dict[str, pd.Index] = {}
    for name, values in arguments.items():
        if isinstance(values, str):
            raise ValueError(
                f"{name} must hold one value per row, but is the text {values!r}. If that names "
                f"a column, pass the column itself, as in frame[{values!r}]."
            )
        if type(values) is list and name.startswith(_IDS):
            _refuse_list_of_columns(name, values, arguments.values())
        index = _pandas_index(values)
        if index is not None and not any(index.equals(known) for known in indexes.values()):
            indexes[name] = index
    for first, second in combinations(indexes, 2):
        if _same_labels(indexes[first], indexes[second]):
            raise ValueError(
                f"{first} and {second} have the same index labels in different orders, so it is "
                "unclear which rows belong together. To pair them by label, reorder one with "
                ".loc[other.index]. To pair them by position, pass .to_numpy() or call "
                ".reset_index(drop=True) on both."
            )


def _refuse_list_of_columns(name: str, ids: list[object], others: Iterable[object]) -> None:
    """Raise for columns, or their names, in a list as ``groupby`` would take them."""
    if not 0 < len(ids) <= _MOST_ID_COLUMNS:
        return
    are_columns = all(getattr(each, "shape", ()) for each in ids)
    are_names = all(isinstance(each, str) for each in ids) and any(
        _has_columns(other, ids) for other in others
    )
    if are_columns or are_names:
        example = ids if are_names else ["user", "week"]
        raise ValueError(
            f"{name} must hold one id per row, but lists columns. Pass them as one frame, as in "
            f"frame[{example!r}]."
        )


def column_names(frame: object) -> list[object] | None:
    """Return the names of a frame's columns, or None for anything that is not a frame."""
    if isinstance(frame, Mapping):
        return list(frame)
    attribute = "column_names" if hasattr(type(frame), "column_names") else "columns"  # Arrow's
    names = getattr(frame, attribute, None)
    return None if names is None else list(names)


def _has_columns(frame: object, names: list[object]) -> bool:
    """Whether a frame has these columns, and too many rows for the names to be its ids."""
    shape: tuple[int, ...] = getattr(frame, "shape", ())
    if len(shape) != 2 or shape[0] == len(names):
        return False
    return set(names).issubset(column_names(frame) or ())


def _pandas_index(values: object) -> pd.Index | None:
    """Return the index of a Series or DataFrame, without importing pandas."""
    if hasattr(type(values), "dask"):  # Its index has not been computed.
        return None
    index = getattr(values, "index", None)
    return index if hasattr(index, "factorize") else None


def _same_labels(first: pd.Index, second: pd.Index) -> bool:
    """Whether two indexes hold each label equally often."""
    if len(first) != len(second) or first.nlevels != second.nlevels:
        return False
    codes, labels = first.append(second).factorize(use_na_sentinel=False)
    first_counts = np.bincount(codes[: len(first)], minlength=len(labels))
    second_counts = np.bincount(codes[len(first) :], minlength=len(labels))
    return np.array_equal(first_counts, second_counts)
