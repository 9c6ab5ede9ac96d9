"""Find the columns of a table that a model must not learn from: ids, and other outcomes."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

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
_CONVINCING = math.log(1e9)


def find_identifiers(X: pd.DataFrame, names: Sequence[str], query: np.ndarray) -> dict[str, str]:
    """Return the reason for each of the named columns that identifies rows or queries.

    ``query`` numbers each row's query from 0.
    """
    reasons = {}
    sample = _sample(X, np.arange(min(len(X), _SCREENED_ROWS)))
    text = set(X.columns[X.dtypes == "category"])
    for name in names:
        is_named = bool(_ID_NAME.fullmatch(_words(name)))
        is_text = name in text
        may_name_queries = is_named or is_text or _TIME_NAME.fullmatch(_words(name))
        if not (may_name_queries or _may_count_rows(sample[name])):
            continue
        codes, values = pd.factorize(X[name])
        if len(values) < 2 or not (is_text or (values % 1 == 0).all()):
            continue
        known = codes >= 0
        n_rows = known.sum()
        n_queries = len(pd.unique(query[known]))
        n_pairs = len(pd.unique(query[known] * len(values) + codes[known]))
        all_differ = len(values) >= max(_NEARLY_ALL * n_rows, _ENOUGH_TO_TELL)
        queries_differ = len(values) >= max(_NEARLY_ALL * n_queries, 2 * _MIN_QUERIES)
        if is_named and n_pairs >= _NEARLY_ALL * n_rows and n_rows > n_queries:
            reasons[name] = "it is named like an id, and tells the rows of each query apart"
        elif all_differ and (is_named or is_text):
            reasons[name] = "nearly every row has its own value"
        elif len(values) == n_rows and all_differ and _counts_rows(values.to_numpy(), query[known]):
            reasons[name] = "it numbers the rows"
        elif may_name_queries and n_pairs == n_queries < n_rows and queries_differ:
            reasons[name] = "nearly every query has its own value"
    return reasons


def find_label_copies(X: pd.DataFrame, names: Sequence[str], labels: np.ndarray) -> list[str]:
    """Return those of the named columns that repeat the labels."""
    if len(labels) < _ENOUGH_TO_TELL or labels.min() == labels.max():
        return []
    top = labels.argmax()
    row = X.iloc[top]
    return [name for name in names if row[name] == labels[top] and np.array_equal(X[name], labels)]


def find_outcomes(
    X: pd.DataFrame, names: Sequence[str], labels: np.ndarray, query: np.ndarray
) -> dict[str, str]:
    """Return the reason for each of the named columns that is known only once the label is."""
    is_relevant = labels > max(labels.min(), 0)
    if not is_relevant.any():
        return {}
    irrelevant = np.flatnonzero(~is_relevant)
    sample = _sample(X, irrelevant[:: len(irrelevant) // _SCREENED_ROWS + 1])
    # The chance that a row is relevant if its query is all that is known.
    chance = np.bincount(query, is_relevant) / np.bincount(query)
    reasons = {}
    for name in names:
        if len(_levels(sample[name])) <= 1:
            values = _as_numbers(X[name])
            unset = _levels(values[irrelevant])
            is_set = ~np.isnan(values) & ~np.isin(values, unset)
            if len(unset) <= 1 and _is_convincing(query[is_set], chance):
                reasons[name] = f"is set on {is_set.sum():,} relevant rows and on no other"
        elif _OUTCOME_NAME.fullmatch(_words(name)):
            # A step on the way to the label, as a click is to a booking.
            values = _as_numbers(X[name])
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
    if np.ptp(values) >= 4 * len(values):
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
    return columns | {name: _as_numbers(part[name]) for name in part if name not in columns}


def _as_numbers(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
    return column.to_numpy()


def _levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def _is_convincing(queries: np.ndarray, chance: np.ndarray) -> bool:
    """Whether it cannot be luck that rows of these queries were all relevant."""
    return len(np.unique(queries)) >= _MIN_QUERIES and -np.log(chance[queries]).sum() > _CONVINCING
