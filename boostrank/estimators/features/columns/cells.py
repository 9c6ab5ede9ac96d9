"""Read values that come as Python objects. For a few rows, this is faster than pandas."""

from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

# One value of a column, which may be any Python object.
Cell: TypeAlias = Any

NOT_FEATURES = "dates, durations and complex numbers are not features"

_COMMON_TYPES = {float, int, bool, type(None), np.float64, np.float32, np.int64}
# NumPy would turn some of these into numbers, in a unit of its own choice.
_REFUSED_TYPES = (date, time, timedelta, np.datetime64, np.timedelta64, complex, np.complexfloating)


def as_numbers(cells: Sequence[Cell]) -> np.ndarray:
    """Return float64, with NaN for missing values. Raise `TypeError` or `ValueError` otherwise."""
    if not _COMMON_TYPES.issuperset(map(type, cells)):
        cells = [_as_number(cell) for cell in cells]
    try:
        return np.fromiter(cells, np.float64, len(cells))
    except OverflowError as error:
        raise ValueError(str(error)) from None


def factorize_cells(cells: Sequence[Cell]) -> tuple[np.ndarray, list[Cell]]:
    """Return each cell's index among the distinct values, or -1 if missing, and those values."""
    index_of = dict.fromkeys(cells, -1)
    distinct: list[Cell] = []
    for value in index_of:
        if isinstance(value, str) or not _is_missing(value):
            index_of[value] = len(distinct)
            distinct.append(value.item() if isinstance(value, np.number | np.bool_) else value)
    return np.fromiter(map(index_of.__getitem__, cells), np.intp, len(cells)), distinct


def _is_missing(cell: Cell) -> bool:
    return cell is None or pd.isna(cell) is True


def _as_number(cell: Cell) -> Cell:
    if type(cell) in _COMMON_TYPES:
        return cell
    if cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, _REFUSED_TYPES):
        raise TypeError(NOT_FEATURES)
    if isinstance(cell, bytes):
        cell = cell.decode()
    if isinstance(cell, str) and "_" in cell:  # Python would read the age band 18_24 as 1824.
        raise ValueError(f"could not convert string to float: {cell!r}")
    return float(cell)
