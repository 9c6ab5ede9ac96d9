"""One view of NumPy, SciPy sparse, CuPy, pandas, polars and Arrow input, and of dicts."""

from boostrank.estimators.features.columns.arrays import ArrayColumns, DeviceColumns, SparseColumns
from boostrank.estimators.features.columns.base import NUMBER, TEXT, Columns, column_name
from boostrank.estimators.features.columns.by_name import MAX_NAMES_SHOWN, find_by_name
from boostrank.estimators.features.columns.frames import DisposableFrame
from boostrank.estimators.features.columns.id_column import (
    QidColumn,
    find_column,
    find_id_columns,
    find_time_column,
    listed_id_columns,
    query_ids,
    require_ids,
)
from boostrank.estimators.features.columns.records import RecordColumns, is_records, take_records
from boostrank.estimators.features.columns.wrapping import columns_of, has_no_rows

__all__ = [
    "MAX_NAMES_SHOWN",
    "NUMBER",
    "TEXT",
    "ArrayColumns",
    "Columns",
    "DeviceColumns",
    "DisposableFrame",
    "QidColumn",
    "RecordColumns",
    "SparseColumns",
    "column_name",
    "columns_of",
    "find_by_name",
    "find_column",
    "find_id_columns",
    "find_time_column",
    "has_no_rows",
    "is_records",
    "listed_id_columns",
    "query_ids",
    "require_ids",
    "take_records",
]
