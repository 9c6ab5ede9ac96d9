"""The columns of a list of dicts, which is how a web request brings its rows."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import TypeAlias, TypeGuard

import numpy as np

from boostrank.estimators.features.columns.base import Columns
from boostrank.estimators.features.columns.cells import Cell, as_numbers
from boostrank.estimators.features.columns.frames import kind_of_values, refuse_repeated

Record: TypeAlias = Mapping[Hashable, Cell]


class RecordColumns(Columns):
    """Rows that map names to values. A key that only some rows have is missing in the others."""

    names: list[str]

    def __init__(self, rows: Sequence[Record]) -> None:
        are_plain_dicts = set(map(type, rows)) == {dict}
        self.data = rows if are_plain_dicts else list(_as_plain_dicts(rows))
        self._keys = _keys_of(self.data)
        self._has_gaps = min(map(len, self.data)) < len(self._keys)
        self.names = list(map(str, self._keys))
        refuse_repeated(self.names)
        self.n_rows = len(rows)
        self.width = len(self._keys)

    def is_float32(self, index: int) -> bool:
        return np.float32 in map(type, self.cells(index))

    def cells(self, index: int) -> list[Cell]:
        key = self._keys[index]
        return [row.get(key) for row in self.data]

    def values(self, index: int) -> np.ndarray:
        return np.fromiter(self.cells(index), object, self.n_rows)

    def absence_error(self, names: list[str]) -> ValueError:
        message = f"No row has the keys {names}, which the model was fitted on."
        similar = get_close_matches(names[0], self.names, n=1)
        if similar:
            message += f" Is {similar[0]!r} meant to be {names[0]!r}?"
        return ValueError(f"{message} If a value is unknown in every row, give it as None.")

    def refuse_misspellings(self, indices: Sequence[int]) -> None:
        """Raise if a row lacks one of these keys but has it in another spelling."""
        if not self._has_gaps or len(indices) == self.width:
            return
        key_by_letters = {_letters(self.names[index]): self._keys[index] for index in indices}
        for other in set(range(self.width)).difference(indices):
            key = key_by_letters.get(_letters(self.names[other]))
            if key is None:
                continue
            misspelled = self._keys[other]
            for number, row in enumerate(self.data):
                if misspelled in row and key not in row:
                    raise ValueError(
                        f"Row {number} has the key {misspelled!r} where other rows have {key!r}. "
                        "Spell it one way."
                    )

    def _find_kinds(self) -> list[str]:
        return [kind_of_values(self.values(index)) for index in range(self.width)]

    def _take_rows(self, rows: np.ndarray) -> list[Record]:
        return [self.data[row] for row in rows.tolist()]

    def _convert(self, rows: slice, indices: Sequence[int], dtype: type) -> np.ndarray:
        keys = [self._keys[index] for index in indices]
        records = self.data[rows]
        if self._has_gaps or len(keys) == 1:
            cells = [record.get(key) for record in records for key in keys]
        else:  # This is twice as fast, but returns a tuple only for several keys.
            cells = list(chain.from_iterable(map(itemgetter(*keys), records)))
        return as_numbers(cells).reshape(len(records), len(keys)).astype(dtype, copy=False)


def is_records(X: object) -> TypeGuard[Sequence[Record]]:
    """Whether ``X`` is a list of dicts, to judge by its first row."""
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def take_records(records: Sequence[Record], rows: np.ndarray) -> list[Record]:
    """Return some rows, with None for each key that only other rows have."""
    blank = dict.fromkeys(_keys_of(records))
    return [{**blank, **records[row]} for row in rows.tolist()]


def _as_plain_dicts(rows: Sequence[Record]) -> Iterator[dict[Hashable, Cell]]:
    """Copy other mappings, since looking into some, such as a defaultdict, changes them."""
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"Row {number} of X is a {type(row).__name__}, but row 0 is a dict. Give every "
                "row as a dict."
            )
        yield dict(row)


def _keys_of(rows: Sequence[Record]) -> list[Hashable]:
    """Return every key, in the order of first appearance."""
    n_keys = len(set().union(*rows))  # A set is filled much faster, but has no order.
    keys: dict[Hashable, Cell] = {}
    for row in rows:
        keys.update(row)
        if len(keys) == n_keys:
            break
    return list(keys)


@lru_cache(maxsize=1024)
def _letters(name: str) -> str:
    """Return a name without its case, spaces and other separators."""
    return re.sub(r"[\s_.-]", "", name).casefold()
