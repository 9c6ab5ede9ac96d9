"""One view of NumPy, SciPy sparse, CuPy, pandas, polars and Arrow input."""

from boostrank.estimators.features.columns.arrays import ArrayColumns, DeviceColumns, SparseColumns
from boostrank.estimators.features.columns.base import NUMBER, TEXT, Columns, column_name
from boostrank.estimators.features.columns.frames import DisposableFrame
from boostrank.estimators.features.columns.id_column import find_column, query_ids, require_ids
from boostrank.estimators.features.columns.wrapping import columns_of

__all__ = [
    "NUMBER",
    "TEXT",
    "ArrayColumns",
    "Columns",
    "DeviceColumns",
    "DisposableFrame",
    "SparseColumns",
    "column_name",
    "columns_of",
    "find_column",
    "query_ids",
    "require_ids",
]
