"""Score made-up rows, so that the first real request finds everything ready.

That first call would otherwise read the trees, load kernels, build the vocabularies and import
parts of pandas. No thread is left running, so the process can still fork.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Features
from boostrank.estimators.base import ranks_within
from boostrank.estimators.features.columns import ArrayColumns, SparseColumns
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import Model
from boostrank.hosts.trees import BoostedTrees

# Text ids that are out of order take the longest route through the grouping of rows.
_IDS = ["a", "b"] * 16
_REPEATS = 10  # Python optimises a function only after several calls.
# A wider model is not served by frames, and many rows of it would take much time and memory.
_MOST_NARROW_COLUMNS = 1000
_MOST_DENSE_COLUMNS = 1 << 16


def warm_up(
    schema: Schema, model: Model, predict: Callable[[Features, Sequence[str]], object]
) -> None:
    """Call ``predict`` with rows of every common kind, and their query ids."""
    if isinstance(model, BoostedTrees):
        model.prepare()
        if schema.reads_float64:
            model.prepare(np.float64)
    _ = Threads().count  # The first count searches the loaded libraries.
    ranks_within(np.zeros(len(_IDS)), _IDS)
    if _width(schema) <= _MOST_NARROW_COLUMNS:
        for X in _made_up_requests(schema, len(_IDS)):
            predict(X, _IDS)
    # One row is so quick that it feels even a cold processor cache, so it comes last.
    for X in _made_up_requests(schema, 1):
        for _ in range(_REPEATS):
            predict(X, _IDS[:1])


def _width(schema: Schema) -> int:
    return len(schema.names) if schema.by_name else schema.input_width


def _made_up_requests(schema: Schema, n_rows: int) -> list[Features]:
    width = _width(schema)
    names = schema.names if schema.by_name else None  # Without them, the ranker would warn.
    requests: list[Features] = []
    if width <= _MOST_NARROW_COLUMNS:
        rows = [_made_up_row(schema)] * n_rows
        if schema.by_name:
            requests += [pa.Table.from_pylist(rows), pd.DataFrame(rows)]
        requests.append(rows)
    elif not schema.vocabularies:
        requests.append(SparseColumns(sparse.eye(n_rows, width, format="csr"), names))
    if width <= _MOST_DENSE_COLUMNS:
        for dtype in (np.float64,) if schema.knots else (np.float64, np.float32):
            array = np.full((n_rows, width), np.nan, dtype)
            requests.append(array if names is None else ArrayColumns(array, names))
    return requests


def _made_up_row(schema: Schema) -> dict[str, object]:
    row: dict[str, object] = dict.fromkeys(schema.names, 0.0)
    for feature, categories in schema.vocabularies.items():
        # A word that is no category has the other spellings of the categories prepared too.
        row[schema.names[feature]] = "a new category" if categories else None
    return row
