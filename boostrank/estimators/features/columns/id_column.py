"""Find the query ids: in the ``qid`` argument, or in the column that ``qid_column`` names."""

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns.base import Columns
from boostrank.estimators.features.columns.records import RecordColumns
from boostrank.estimators.features.columns.wrapping import columns_of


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


def query_ids(
    X: "Features | Columns", qid: "Column | None", qid_column: str | int | None
) -> "Column | None":
    """Return ``qid`` if it is given, or else the id column, or else None."""
    if qid is not None or qid_column is None:
        check_aligned(X=X.data if isinstance(X, Columns) else X, qid=qid)
        return qid
    columns = columns_of(X)
    ids = columns.values(find_column(columns, qid_column))
    if ids.dtype.kind == "f" and not _are_exact_whole_numbers(np.asarray(ids)):
        raise ValueError(
            f"The ids in column {qid_column!r} are fractional, or too large for {ids.dtype} to "
            "tell apart. Keep that column out of scalers and of float arrays."
        )
    return ids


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
