"""Turn columns into the matrices that a host takes, with their rows in query order."""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Matrix
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.relative import encode_with_percentiles
from boostrank.estimators.features.schema import Schema


def feature_type(backend: str) -> type:
    """Return float32 for trees, as ONNX and XGBoost use. Standardising needs more digits."""
    return np.float64 if backend == "linear" else np.float32


def encode_queries(
    schema: Schema,
    columns: Columns,
    queries: Queries,
    dtype: type,
    relative: bool,
    n_jobs: int | None = None,
) -> Matrix:
    """Return the features of all the rows, with those of each query together."""
    if not relative:
        return schema.encode(columns, dtype, queries.order)
    threads = Threads(n_jobs)
    return encode_with_percentiles(schema, columns, dtype, queries.order, queries.sizes, threads)
