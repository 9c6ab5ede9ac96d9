"""Find the columns of ``X`` that hold the labels, the query ids or the positions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.estimators.features.categories import as_text
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.leaks import unequal_neighbours
from boostrank.estimators.features.schema import Exclusion

LABELS = "labels"
IDS = "query ids"
POSITIONS = "positions"

_MIN_ROWS = 20  # In a toy example, a feature may equal the labels by chance.
_SCREENED_ROWS = 32


def named_source(given: Any, role: str, columns: Columns) -> dict[int, Exclusion]:
    """Return the column that has the name and the values of a Series or a one-column frame.

    The name alone is not enough, since it survives arithmetic.
    """
    index = named_column(given, columns)
    if index is None or not same_values(columns.values(index), given):
        return {}
    return {index: Exclusion(role, is_named=isinstance(getattr(given, "name", None), str))}


def named_column(given: Any, columns: Columns) -> int | None:
    """Return the index of the column that a Series or a one-column frame is named after."""
    if len(getattr(given, "shape", ())) == 2 and hasattr(given, "columns"):
        name = next(iter(getattr(given, "column_names", given.columns)))
    else:
        name = getattr(given, "name", None)
    if name is None or not columns.names or str(name) not in columns.names:
        return None
    return columns.names.index(str(name))


def same_values(first: Any, second: Any) -> bool:
    """Whether two columns are equal, row by row."""
    return bool(pd.Index(id_array(first)).equals(pd.Index(id_array(second))))


def copies(columns: Columns, queries: Queries) -> dict[str, set[int]]:
    """Return, for each role, the columns that hold its values under any name and type."""
    roles = {LABELS: queries.labels, IDS: queries.spread(queries.ids)}
    if queries.positions is not None:
        roles[POSITIONS] = queries.positions
        roles[f"{POSITIONS} from 0"] = queries.positions - 1
    # Where labels are rare, evenly spaced rows alone would match every column of mostly zeros.
    neighbours = unequal_neighbours(queries, _SCREENED_ROWS)
    spaced = np.linspace(0, queries.n_rows - 1, _SCREENED_ROWS).astype(np.int64)
    screened = np.concatenate([neighbours, neighbours + 1, spaced])
    sample = columns.take(queries.rows[screened])
    found = {}
    for role, values in roles.items():
        suspects = _equal_columns(sample, slice(None), values[screened], sample.filled())
        found[role] = {
            index for index in suspects if _equal_columns(columns, queries.rows, values, [index])
        }
    return found


def with_copies(
    excluded: Mapping[int, Exclusion],
    found: dict[str, set[int]],
    *,
    width: int,
    n_rows: int,
    n_queries: int,
    labels_vary: bool,
    kept: set[int],
) -> dict[int, Exclusion]:
    """Add to the excluded columns those `copies` that cannot be chance, and spare the ``kept``."""
    named = {index: why for index, why in excluded.items() if index not in kept}
    if n_rows < _MIN_ROWS:
        return named
    constant = set()
    if n_queries == 1:
        constant.add(IDS)
    if not labels_vary:
        constant.add(LABELS)
    extended = dict(named)
    for role, indices in found.items():
        if role not in constant:
            for index in sorted(indices - kept):
                extended.setdefault(index, Exclusion(role, is_named=False))
    # With nothing else to learn from, the user means it. The check for leaks has the last word.
    return extended if len(extended) < width else named


def _equal_columns(
    columns: Columns, rows: np.ndarray | slice, values: np.ndarray, indices: list[int]
) -> list[int]:
    """Return those of the columns that hold these values in these rows."""
    numeric = [index for index in indices if columns.kinds[index] == "number"]
    text = [index for index in indices if columns.kinds[index] == "text"]
    equal: list[int] = []
    if numeric:
        is_equal = _equal_numbers(columns.exact(numeric)[rows], values)
        equal += [numeric[place] for place in np.flatnonzero(is_equal)]
    if text:
        codes, distinct = pd.factorize(values)
        spelled = _spelled(codes, distinct.tolist())
        equal += [i for i in text if np.array_equal(_spelled(*columns.distinct(i))[rows], spelled)]
    return equal


def _equal_numbers(block: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the columns that equal the values, even if either side has been through float32."""
    try:
        wanted = values.astype(np.float64)[:, None]
    except (TypeError, ValueError, OverflowError):  # The ids are not numbers.
        return np.zeros(block.shape[1], bool)
    with np.errstate(over="ignore"):
        return (
            (block == wanted).all(axis=0)
            | (block == wanted.astype(np.float32)).all(axis=0)
            | (block.astype(np.float32) == wanted).all(axis=0)
        )


def _spelled(codes: np.ndarray, distinct: list[object]) -> np.ndarray:
    """Return each row's text, or None where its code is -1."""
    return np.array([*map(as_text, distinct), None], object)[codes]
