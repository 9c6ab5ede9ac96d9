"""Score made-up rows, so that the first real request finds everything ready.

That first call would otherwise read the trees, load kernels, build the vocabularies and import
parts of pandas. The rows are too few for any thread to start, so the process can still fork.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.estimators.base import ranks_within
from boostrank.estimators.features.columns import ArrayColumns, Columns, columns_of
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import Model
from boostrank.hosts.trees import BoostedTrees

# Text ids that are out of order take the longest route through the grouping of rows.
_IDS = ["a", "b", "a"]
_MOST_FRAME_COLUMNS = 1000  # A wider model would make loading slow, and is not served by frames.


def warm_up(
    schema: Schema, model: Model, predict: Callable[[Columns, Sequence[str]], object]
) -> None:
    """Call ``predict`` with rows of every common kind, and their query ids."""
    if isinstance(model, BoostedTrees):
        model.prepare()
        if schema.imported_from == "lightgbm":
            model.prepare(np.float64)
    names = schema.names if schema.by_name else None
    width = len(schema.names) if schema.by_name else schema.input_width
    for dtype in (np.float64,) if schema.knots else (np.float32, np.float64):
        predict(ArrayColumns(np.full((len(_IDS), width), np.nan, dtype), names), _IDS)
    if width <= _MOST_FRAME_COLUMNS:
        rows = [_made_up_row(schema)] * len(_IDS)
        tables = [pd.DataFrame(rows), pa.Table.from_pylist(rows)] if schema.by_name else []
        for X in [*tables, rows]:
            predict(columns_of(X), _IDS)
    ranks_within(np.zeros(len(_IDS)), _IDS)


def _made_up_row(schema: Schema) -> dict[str, object]:
    row: dict[str, object] = dict.fromkeys(schema.names, 0.0)
    for feature, categories in schema.vocabularies.items():
        # A word that is no category has the other spellings of the categories prepared too.
        row[schema.names[feature]] = "a new category" if categories else None
    return row
