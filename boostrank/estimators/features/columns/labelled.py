"""Give a result for each row in the kind of container that the rows came in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_polars_dataframe

from boostrank.core.typing import Features


def labelled_like(X: Features, values: np.ndarray, names: Sequence[str]) -> Any:
    """Return the matrix with named columns if ``X`` is a data frame, and otherwise as it is."""
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(values, X.index, list(names))
    if is_polars_dataframe(X):
        return type(X)(values, schema=list(names), orient="row")
    if isinstance(X, pa.Table | pa.RecordBatch):
        return type(X).from_arrays(list(values.T), names=list(names))
    return values
