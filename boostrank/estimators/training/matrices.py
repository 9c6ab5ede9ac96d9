"""Turn columns into the matrices that a host takes, with their rows in query order."""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.relative import encode_with_percentiles
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import Encoded
from boostrank.hosts.row_subset import RowSubset


def feature_type(backend: str) -> type:
    """Return float32 for trees, as ONNX and XGBoost use. Standardising needs more digits."""
    return np.float64 if backend == "linear" else np.float32


def encode(
    schema: Schema,
    columns: Columns,
    sets: list[Queries],
    dtype: type,
    relative: bool,
    n_jobs: int | None = None,
) -> list[Encoded]:
    """Encode sets that together cover the rows, as parts of a single matrix."""
    if len(sets) > 1 and not relative and schema.needs_no_copy(columns, dtype):
        matrix = schema.encode(columns, dtype)
        return [Encoded(RowSubset(matrix, queries.rows), queries) for queries in sets]
    is_in_order = len(sets) == 1 and sets[0].order is None
    order = None if is_in_order else np.concatenate([queries.rows for queries in sets])
    if relative:
        sizes = np.concatenate([queries.sizes for queries in sets])
        matrix = encode_with_percentiles(schema, columns, dtype, order, sizes, Threads(n_jobs))
    else:
        matrix = schema.encode(columns, dtype, order)
    if len(sets) == 1:  # Slicing would copy a sparse matrix.
        return [Encoded(matrix, sets[0])]
    encoded = []
    start = 0
    for queries in sets:
        stop = start + queries.n_rows
        encoded.append(Encoded(matrix[start:stop], queries))
        start = stop
    return encoded
