"""Find the columns of ``X`` that hold the labels, the query ids, the positions or the times."""

from collections.abc import Iterable, Mapping
from itertools import compress

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_into_dataframe

from boostrank.core.ids import id_array, id_parts
from boostrank.core.queries import Queries
from boostrank.core.tabular.copies import MIN_ROWS_FOR_COPY, equal_columns
from boostrank.core.tabular.id_columns import IdColumns, spans_columns
from boostrank.core.typing import Column
from boostrank.estimators.features.categories import as_text
from boostrank.estimators.features.columns import NUMBER, TEXT, Columns, column_name
from boostrank.estimators.features.pair_sample import unequal_neighbours
from boostrank.estimators.features.schema import Exclusion
from boostrank.objectives.goals.actions import can_be_action
from boostrank.objectives.goals.labels import GoalWeights, each_goal

LABELS = "labels"
IDS = "query ids"
POSITIONS = "positions"
TIMES = "times"

_SCREENED_ROWS = 32


def named_source(
    given: "Column | None", role: str, columns: Columns, known_name: str | None = None
) -> dict[int, Exclusion]:
    """Return the column that has the name and the values of a Series or a one-column frame.

    The name alone is not enough, since it survives arithmetic.
    """
    index = _namesake(known_name or _name_of(given), given, columns)
    if index is None:
        return {}
    is_named = isinstance(known_name or getattr(given, "name", None), str)
    return {index: Exclusion(role, is_named)}


def named_id_sources(qid: "Column | None", columns: Columns) -> dict[int, Exclusion]:
    """Return the `named_source` of the ids, or of each column that they span."""
    if qid is None or not spans_columns(qid):
        return named_source(qid, IDS, columns)
    ids = IdColumns.of(qid)
    named = zip(ids.names, ids.columns, strict=True)
    indices = [_namesake(name, values, columns) for name, values in named]
    return {index: Exclusion(IDS, is_named=True) for index in indices if index is not None}


def _namesake(name: object, values: "Column | None", columns: Columns) -> int | None:
    """Return the index of the column that has this name and these values."""
    if name is None or not columns.names or str(name) not in columns.names:
        return None
    index = columns.names.index(str(name))
    return index if same_values(columns.ids(index), values) else None


def reserved_columns(qid_indices: Iterable[int], time_index: int | None) -> dict[int, Exclusion]:
    """Return the columns that ``qid_column`` and ``time_column`` name, if they are set."""
    roles = {time_index: TIMES} | dict.fromkeys(qid_indices, IDS)
    return {
        index: Exclusion(role, is_named=True) for index, role in roles.items() if index is not None
    }


def same_values(first: Column, second: Column) -> bool:
    """Whether two columns are equal, row by row."""
    return bool(pd.Index(id_array(first)).equals(pd.Index(id_array(second))))


def copies(columns: Columns, queries: Queries) -> dict[str, set[int]]:
    """Return, for each role, the columns that hold its values under any name and type."""
    if queries.goals is not None:
        return _copies_of_any_goal(columns, queries)
    roles = [(LABELS, queries.labels)]
    roles += [(IDS, queries.spread(part)) for part in id_parts(queries.ids)]
    if queries.positions is not None:
        roles.append((POSITIONS, queries.positions))
        roles.append((f"{POSITIONS} from 0", queries.positions - 1))
    # Where labels are rare, evenly spaced rows alone would match every column of mostly zeros.
    neighbours = unequal_neighbours(queries, _SCREENED_ROWS)
    spaced = np.linspace(0, queries.n_rows - 1, _SCREENED_ROWS).astype(np.int64)
    screened = np.concatenate([neighbours, neighbours + 1, spaced])
    sample = columns.take(queries.rows[screened])
    found: dict[str, set[int]] = {role: set() for role, _ in roles}
    for role, values in roles:
        suspects = _holding(values[screened], sample, sample.nonzero_columns())
        found[role] |= {
            index for index in suspects if _holding(values, columns, [index], queries.rows)
        }
    return found


def _copies_of_any_goal(columns: Columns, queries: Queries) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for labelled in each_goal(queries).values():
        if np.ptp(labelled.labels) > 0:  # Any constant column could equal a constant goal.
            for role, indices in copies(columns, labelled).items():
                found[role] = found.get(role, set()) | indices
    return found


def refuse_dropped_goals(
    goals: GoalWeights, excluded: Mapping[int, Exclusion], columns: Columns, queries: Queries
) -> None:
    """Raise if ``X`` would lose a goal that may be known when the user predicts, such as a margin.

    Without that feature the goal's weight might do nothing. With it, a grade would leak.
    """
    for goal, labelled in each_goal(queries).items():
        if goals[goal] == 0 or can_be_action(labelled.labels):
            continue
        for index in copies(columns, labelled)[LABELS] & excluded.keys():
            name = column_name(columns.names, index)
            raise ValueError(
                f"The column {name!r} of X holds the goal {goal!r}. If you will know it when you "
                "predict, as you would a margin, let the ranker use it with "
                f"allow_perfect_features={[name]}. If not, drop it from X."
            )


def time_copies(time: Column, columns: Columns) -> dict[int, Exclusion]:
    """Return the columns that hold these times under any name, unless that could be chance."""
    if columns.n_rows < MIN_ROWS_FOR_COPY or columns.width == 1:
        return {}
    values = id_array(time)
    if pd.api.types.infer_dtype(values) in ("integer", "floating", "string"):
        plain = np.asarray(values)
        screened = np.linspace(0, columns.n_rows - 1, _SCREENED_ROWS).astype(np.int64)
        sample = columns.take(screened)
        suspects = _holding(plain[screened], sample, sample.nonzero_columns())
        found = [index for index in suspects if _holding(plain, columns, [index])]
    else:
        suspects = [index for index, kind in enumerate(columns.kinds) if kind != NUMBER]
        found = [index for index in suspects if same_values(columns.values(index), time)]
    return dict.fromkeys(found, Exclusion(TIMES, is_named=False))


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
    """Add to the excluded columns those `copies` that cannot be chance.

    The columns in ``kept`` stay features, whatever they hold. The sizes are those of all the data.
    """
    named = {index: why for index, why in excluded.items() if index not in kept}
    if n_rows < MIN_ROWS_FOR_COPY:
        return named
    constant_roles = set()  # Any constant column could equal these.
    if n_queries == 1:
        constant_roles.add(IDS)
    if not labels_vary:
        constant_roles.add(LABELS)
    extended = dict(named)
    for role, indices in found.items():
        if role not in constant_roles:
            for index in sorted(indices - kept):
                extended.setdefault(index, Exclusion(role, is_named=False))
    # With nothing else to learn from, the user means it. The check for leaks has the last word.
    return extended if len(extended) < width else named


def _name_of(given: object) -> object:
    """Return the name of a Series or of a one-column frame, or None."""
    if isinstance(given, pa.RecordBatch):  # narwhals takes only Arrow's tables.
        return given.column_names[0]
    if is_into_dataframe(given):
        return nw.from_native(given, eager_only=True).columns[0]
    return getattr(given, "name", None)


def _holding(
    values: np.ndarray, columns: Columns, indices: list[int], rows: np.ndarray | slice = slice(None)
) -> list[int]:
    """Return those of the columns that hold these values in these rows."""
    numeric = [index for index in indices if columns.kinds[index] == NUMBER]
    text = [index for index in indices if columns.kinds[index] == TEXT]
    found: list[int] = []
    if numeric:
        found += compress(numeric, equal_columns(columns.float64_columns(numeric)[rows], values))
    if text:
        codes, distinct = pd.factorize(values)
        wanted = _text_of_rows(codes, distinct.tolist())
        for index in text:
            if np.array_equal(_text_of_rows(*columns.factorize(index))[rows], wanted):
                found.append(index)
    return found


def _text_of_rows(codes: np.ndarray, distinct: list[object]) -> np.ndarray:
    """Return each row's text, or None where its code is -1."""
    return np.array([*map(as_text, distinct), None], object)[codes]
