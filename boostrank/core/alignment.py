"""Refuse per-row arguments that cannot be paired by position."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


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
