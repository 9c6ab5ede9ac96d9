"""Recognise a column that repeats the labels, the ids or some other values."""

import numpy as np

from boostrank.core.tabular.float32 import as_float32

MIN_ROWS_FOR_COPY = 20  # In a toy example, a feature may equal the labels by chance.


def equal_columns(block: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the columns that equal the values, even if either side has been through float32."""
    try:
        wanted = values.astype(np.float64)[:, None]
    except (TypeError, ValueError, OverflowError):  # Ids need not be numbers.
        return np.zeros(block.shape[1], bool)
    return (
        (block == wanted).all(axis=0)
        | (block == as_float32(wanted)).all(axis=0)
        | (as_float32(block) == wanted).all(axis=0)
    )
