"""Find the query ids: in the ``qid`` argument, or in the columns that ``qid_column`` names."""

from numbers import Integral
from typing import TypeAlias

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.tabular.id_columns import IdColumns
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns.base import Columns
from boostrank.estimators.features.columns.records import RecordColumns
from boostrank.estimators.features.columns.wrapping import columns_of

# The name or the index of a column of ``X``, or of each column that the ids span.
QidColumn: TypeAlias = str | int | list[str] | list[int] | tuple[str | int, ...]


def listed_id_columns(qid_column: QidColumn | None) -> list[str | int]:
    """Return each name or index in ``qid_column``."""
    if qid_column is None:
        return []
    listed = list(qid_column) if isinstance(qid_column, list | tuple) else [qid_column]
    if not listed or not all(isinstance(each, str | Integral) for each in listed):
        raise ValueError(
            "qid_column must be the name or the index of a column of X, or a list of them, not "
            f"{qid_column!r:.60}. Pass the ids themselves as qid=."
        )
    return listed


def find_id_columns(columns: Columns, qid_column: QidColumn | None) -> list[int]:
    """Return the index of each column that ``qid_column`` names."""
    if isinstance(qid_column, tuple) and str(qid_column) in (columns.names or ()):
        return [find_column(columns, str(qid_column))]  # pandas may name one column by a tuple.
    indices = [find_column(columns, each) for each in listed_id_columns(qid_column)]
    if len(set(indices)) < len(indices):
        raise ValueError(f"qid_column={qid_column!r} names a column twice. List each once.")
    return indices


def find_column(columns: Columns, qid_column: str | int) -> int:
    """Return the index of ``qid_column``, which is a name, or an index if there is no such name."""
    if columns.names and str(qid_column) in columns.names:
        return columns.names.index(str(qid_column))
    if isinstance(columns, RecordColumns):  # Its keys are in no order that could be counted.
        raise ValueError(f"No row has the key {qid_column!r}, which qid_column names.")
    if isinstance(qid_column, str) or not -columns.width <= qid_column < columns.width:
        raise ValueError(
            f"X has no column {qid_column!r}, which qid_column names. After a ColumnTransformer, "
            "pass it through, with verbose_feature_names_out=False and "
            'set_output(transform="pandas").'
        )
    return qid_column % columns.width


def find_time_column(columns: Columns, time_column: str | int) -> int:
    """Return the index of ``time_column``."""
    try:
        return find_column(columns, time_column)
    except ValueError:
        raise ValueError(f"X has no column {time_column!r}, which time_column names.") from None


def query_ids(
    X: "Features | Columns", qid: "Column | None", qid_column: QidColumn | None
) -> "Column | None":
    """Return ``qid`` if it is given, or else the id columns, or else None."""
    if qid is not None or qid_column is None:
        check_aligned(X=X.data if isinstance(X, Columns) else X, qid=qid)
        return qid
    columns = columns_of(X)
    indices = find_id_columns(columns, qid_column)
    ids = IdColumns.of_named(
        (columns.names[index] if columns.names else index, columns.ids(index)) for index in indices
    )
    for name, values in zip(ids.names, ids.columns, strict=True):
        is_float = getattr(values.dtype, "kind", None) == "f"
        if is_float and not _are_exact_whole_numbers(np.asarray(values)):
            raise ValueError(
                f"The ids in column {name!r} are fractional, or too large for {values.dtype} to "
                "tell apart. Keep that column out of scalers and of float arrays."
            )
    return ids if ids.width > 1 else ids.columns[0]


def require_ids(ids: "Column | None", caller: str) -> Column:
    """Return the ids, or say how to supply them."""
    if ids is None:
        raise ValueError(
            f"{caller} needs query ids. Pass qid=, or keep them in X and set qid_column=. "
            "(In a search, qid= needs enable_metadata_routing=True, and never reaches predict.)"
        )
    return ids


def _are_exact_whole_numbers(floats: np.ndarray) -> bool:
    """Missing values pass, since grouping the rows reports them."""
    is_fractional = floats % 1 > 0
    skips_whole_numbers = np.spacing(np.abs(floats)) > 1
    return not (is_fractional | skips_whole_numbers).any()
