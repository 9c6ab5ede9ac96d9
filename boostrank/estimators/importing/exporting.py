"""Refuse to export an imported model to a runtime that would read its rows differently."""

import math

from boostrank.estimators.features.schema import Schema

_READERS_OF_FLOAT64 = ("lightgbm", "vespa", "eland")


def refuse_unlike_host(schema: Schema, to: str, codes: bool) -> None:
    """Raise for what no file can record. ``codes`` says that the user will prepare the rows."""
    if schema.imported_from is None or codes:
        return
    if schema.missing_value is not None and not math.isnan(schema.missing_value):
        raise ValueError(
            f"The model reads {schema.missing_value:g} as a missing value, but an exported model "
            "would read it as a number. Pass codes=True (--codes), and give the exported model "
            "missing values in its place, as encode() does."
        )
    if schema.large and to not in _READERS_OF_FLOAT64:
        too_fine = [schema.names[feature] for feature in schema.large]
        raise ValueError(
            f"The model splits {too_fine} more finely than float32 can hold, and {to} reads "
            "float32, so rows near a threshold would score differently. Subtract a base from those "
            "features and train again, or pass codes=True (--codes) to accept that."
        )
