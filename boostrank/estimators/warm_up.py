"""Score made-up rows, so that the first real request finds everything ready.

That first call would otherwise read the trees, load kernels, build the vocabularies and import
parts of pandas. No thread is left running, so the process can still fork.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Features
from boostrank.estimators.base import ranks_within
from boostrank.estimators.features.columns import ArrayColumns
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import Model
from boostrank.hosts.trees import BoostedTrees

# Text ids that are out of order take the longest route through the grouping of rows.
_IDS = ["a", "b"] * 16
_REPEATS = 10  # Python optimises a function only after several calls.
_MOST_FRAME_COLUMNS = 1000  # A wider model would make loading slow, and is not served by frames.


def warm_up(
    schema: Schema, model: Model, predict: Callable[[Features, Sequence[str]], object]
) -> None:
    """Call ``predict`` with rows of every common kind, and their query ids."""
    if isinstance(model, BoostedTrees):
        model.prepare()
        if schema.imported_from == "lightgbm":
            model.prepare(np.float64)
    _ = Threads().count  # The first count searches the loaded libraries.
    ranks_within(np.zeros(len(_IDS)), _IDS)
    for X in _made_up_requests(schema, len(_IDS)):
        predict(X, _IDS)
    # One row is so quick that it feels even a cold processor cache, so it comes last.
    for X in _made_up_requests(schema, 1):
        for _ in range(_REPEATS):
            predict(X, _IDS[:1])


def _made_up_requests(schema: Schema, n_rows: int) -> list[Features]:
    requests: list[Features] = []
    if len(schema.names) <= _MOST_FRAME_COLUMNS:
        rows = [_made_up_row(schema)] * n_rows
        if schema.by_name:
            requests += [pa.Table.from_pylist(rows), pd.DataFrame(rows)]
        requests.append(rows)
    width = len(schema.names) if schema.by_name else schema.input_width
    for dtype in (np.float64,) if schema.knots else (np.float64, np.float32):
        array = np.full((n_rows, width), np.nan, dtype)
        # Without the names, a model that has them would warn.
        requests.append(ArrayColumns(array, schema.names) if schema.by_name else array)
    return requests


def _made_up_row(schema: Schema) -> dict[str, object]:
    row: dict[str, object] = dict.fromkeys(schema.names, 0.0)
    for feature, categories in schema.vocabularies.items():
        # A word that is no category has the other spellings of the categories prepared too.
        row[schema.names[feature]] = "a new category" if categories else None
    return row
