"""What an export must allow for, because an imported model reads its rows as its host does."""

import math

import numpy as np

from boostrank.estimators.features.schema import Schema


def missing_number(schema: Schema) -> float | None:
    """Return the float32 that an XGBoost model reads as missing, unless that is only NaN."""
    if schema.missing_value is None or math.isnan(schema.missing_value):
        return None
    return float(np.float32(schema.missing_value))


def refuse_missing_number(schema: Schema) -> None:
    """Raise if the model has such a number, which neither its host's file nor ONNX records."""
    number = missing_number(schema)
    if number is not None:
        raise ValueError(
            f"The model reads {number:g} as a missing value, but an exported model "
            "would read it as a number. Pass codes=True (--codes), and give the exported model "
            "missing values in its place, as encode() does."
        )


def refuse_lost_digits(schema: Schema, runtime: str) -> None:
    """Raise if the model needs more digits of a feature than a runtime of float32 has."""
    if schema.reads_float64 and schema.large:
        too_fine = [schema.names[feature] for feature in schema.large]
        raise ValueError(
            f"The model splits {too_fine} more finely than float32 can hold, and {runtime} reads "
            "float32, so rows near a threshold would score differently. Subtract a base from those "
            "features, or cast them to float32, and train again."
        )
