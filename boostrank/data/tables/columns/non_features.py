"""Find the columns of a table that a model must not learn from: ids, and other outcomes."""

import math
import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from boostrank.core.tabular.copies import MIN_ROWS_FOR_COPY, equal_columns

_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|docno|pid|asin|sku|isbn|url|uri)"
    r"|(doc|document|item|product|movie|row|listing|passage|url)(id)?"
    r"|(doc|document|item|product|row) (no|num|number|key|code|index|idx)|index|idx"
    r"|rownum|level \d"
)
_OUTCOME_NAME = re.compile(
    r"((is|was|has) )?(click(ed|s)?|book(ed|ing)|purchased?|bought|converted|add(ed)? to cart)"
    r"( bool| flag)?"
)
_TIME_NAME = re.compile(r"time( ?stamp)?")
_NEARLY_ALL = 0.95
_ENOUGH_TO_TELL = 50  # Among fewer values, those of any feature may all differ.
_SCREENED_ROWS = 256
_MIN_QUERIES = 10
_CONVINCING_LOG_ODDS = math.log(1e9)
_MAX_SPAN_PER_ROW = 4  # Row numbers have gaps once rows are dropped, but not wider ones.


def find_identifiers(X: pd.DataFrame, names: Sequence[str], query: np.ndarray) -> dict[str, str]:
    """Return the reason for each of the named columns that identifies rows or queries.

    ``query`` numbers each row's query from 0.
    """
    reasons = {}
    sample = _sample(X, np.arange(min(len(X), _SCREENED_ROWS)))
    text = set(X.columns[X.dtypes == "category"])
    for name in names:
        words = _words(name)
        is_named = bool(_ID_NAME.fullmatch(words))
        is_text = name in text
        may_name_queries = is_named or is_text or bool(_TIME_NAME.fullmatch(words))
        if may_name_queries or _may_count_rows(sample[name]):
            reason = _why_identifier(X[name], query, is_named, is_text, may_name_queries)
            if reason:
                reasons[name] = reason
    return reasons


def _why_identifier(
    column: pd.Series, query: np.ndarray, is_named: bool, is_text: bool, may_name_queries: bool
) -> str | None:
    """Read a whole column, and say why it identifies rows or queries, if it does."""
    codes, values = pd.factorize(column)
    n_values = len(values)
    if n_values < 2 or not (is_text or (values % 1 == 0).all()):
        return None
    is_filled = codes >= 0
    codes = codes[is_filled]
    query = query[is_filled]
    n_rows = len(codes)
    n_queries = len(pd.unique(query))
    n_query_value_pairs = len(pd.unique(query * n_values + codes))

    differs_within_queries = n_query_value_pairs >= _NEARLY_ALL * n_rows and n_rows > n_queries
    if is_named and differs_within_queries:
        return "it is named like an id, and tells the rows of each query apart"
    differs_by_row = n_values >= max(_NEARLY_ALL * n_rows, _ENOUGH_TO_TELL)
    if differs_by_row and (is_named or is_text):
        return "nearly every row has its own value"
    if differs_by_row and n_values == n_rows and _counts_rows(values.to_numpy(), query):
        return "it numbers the rows"
    is_constant_within_queries = n_query_value_pairs == n_queries < n_rows
    differs_by_query = n_values >= max(_NEARLY_ALL * n_queries, 2 * _MIN_QUERIES)
    if may_name_queries and is_constant_within_queries and differs_by_query:
        return "nearly every query has its own value"
    return None


def find_label_copies(X: pd.DataFrame, names: Sequence[str], labels: np.ndarray) -> list[str]:
    """Return those of the named columns that repeat the labels."""
    if len(labels) < MIN_ROWS_FOR_COPY or labels.min() == labels.max():
        return []
    # The row with the top label rules out most columns at once, and the first rows most others.
    top = labels.argmax()
    top_row = _as_floats(X.iloc[top].loc[list(names)])
    is_suspect = equal_columns(top_row.reshape(1, -1), labels[[top]])
    first_rows = slice(_SCREENED_ROWS)
    return [
        name
        for name in compress(names, is_suspect)
        if _repeats(X[name].iloc[first_rows], labels[first_rows]) and _repeats(X[name], labels)
    ]


def _repeats(column: pd.Series, labels: np.ndarray) -> bool:
    return equal_columns(_as_floats(column).reshape(-1, 1), labels).item()


def _as_floats(cells: pd.Series) -> np.ndarray:
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)


def find_outcomes(
    X: pd.DataFrame, names: Sequence[str], labels: np.ndarray, query: np.ndarray
) -> dict[str, str]:
    """Return the reason for each of the named columns that is known only once the label is."""
    is_relevant = labels > max(labels.min(), 0)
    if not is_relevant.any():
        return {}
    irrelevant = np.flatnonzero(~is_relevant)
    step = len(irrelevant) // _SCREENED_ROWS + 1
    sample = _sample(X, irrelevant[::step])
    # The chance that a row is relevant if its query is all that is known.
    chance = np.bincount(query, is_relevant) / np.bincount(query)
    reasons = {}
    for name in names:
        if len(_levels(sample[name])) <= 1:
            values = _numbers_or_codes(X[name])
            unset = _levels(values[irrelevant])
            is_set = ~np.isnan(values) & ~np.isin(values, unset)
            if len(unset) <= 1 and _is_convincing(query[is_set], chance):
                reasons[name] = f"is set on {is_set.sum():,} relevant rows and on no other"
        elif _OUTCOME_NAME.fullmatch(_words(name)):
            # A step on the way to the label, as a click is to a booking.
            values = _numbers_or_codes(X[name])
            is_needed = len(_levels(values)) == 2 and len(_levels(values[is_relevant])) == 1
            if is_needed and len(np.unique(query[is_relevant])) >= _MIN_QUERIES:
                reasons[name] = "is named like an outcome, and is set on every relevant row"
    return reasons


def _words(name: str) -> str:
    """Spell ``docId`` and ``doc_id`` alike."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()


def _may_count_rows(values: np.ndarray) -> bool:
    return bool((np.floor(values) == values).all()) and len(np.unique(values)) == len(values)


def _counts_rows(values: np.ndarray, query: np.ndarray) -> bool:
    """Whether distinct whole numbers follow the order of the rows, now or before a shuffle.

    A catalogue's sales rank is just as dense, but follows neither the rows nor the queries.
    """
    if np.ptp(values) >= _MAX_SPAN_PER_ROW * len(values):
        return False
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        return True
    n_queries = len(pd.unique(query))
    n_runs = 1 + np.count_nonzero(np.diff(query[np.argsort(values)]))
    return n_runs == n_queries and _MIN_QUERIES <= n_queries <= len(values) / 2


def _sample(X: pd.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return some rows of each column, with codes for categories."""
    part = X.iloc[rows]
    numeric = part.select_dtypes("number")
    columns = dict(zip(numeric.columns, numeric.to_numpy().T, strict=True))
    for name in part.columns:
        if name not in columns:
            columns[name] = _numbers_or_codes(part[name])
    return columns


def _numbers_or_codes(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
    return column.to_numpy()


def _levels(values: np.ndarray) -> np.ndarray:
    """Return the distinct values that are not missing."""
    return np.unique(values[~np.isnan(values)])


def _is_convincing(queries: np.ndarray, chance: np.ndarray) -> bool:
    """Whether it cannot be luck that rows of these queries were all relevant."""
    if len(np.unique(queries)) < _MIN_QUERIES:
        return False
    return -np.log(chance[queries]).sum() > _CONVINCING_LOG_ODDS
