"""Put times in order, whichever type they have."""

import numpy as np
import pandas as pd

from boostrank.core.tabular.id_columns import flat_array
from boostrank.core.typing import Column


def time_ranks(time: Column, name: str = "time") -> np.ndarray:
    """Number the distinct times from the earliest, and return each row's number."""
    times = comparable_times(time, name)
    try:
        ranks, _ = pd.factorize(times, sort=True)
    except TypeError as error:
        raise ValueError(
            f"{name} holds values that cannot be put in order: {error}. Use pandas.to_datetime."
        ) from None
    return ranks


def comparable_times(time: Column, name: str = "time") -> pd.Series:
    """Return values that sort as the times do. Raise for a missing time, or for unclear text."""
    times = pd.Series(flat_array(time, name))
    _refuse_missing(times, name)
    if isinstance(times.dtype, pd.CategoricalDtype):
        if times.cat.ordered:
            return times.cat.codes
        times = times.astype(times.cat.categories.dtype)
    if _holds_text(times):
        times = _parsed(times, name)
        _refuse_missing(times, name)  # Such as "" or "NaT".
    return times


def _refuse_missing(times: pd.Series, name: str) -> None:
    is_missing = times.isna().to_numpy()
    if is_missing.any():
        raise ValueError(
            f"{name} is null in row {is_missing.argmax()}. Fill it in or drop that row."
        )


def _holds_text(times: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(times)
    if kind.startswith("mixed"):
        return any(isinstance(value, str | bytes) for value in times)
    return kind in ("string", "bytes")


def _parsed(text: pd.Series, name: str) -> pd.Series:
    """Read dates that start with the year. In any other, the day could be taken for the month."""
    try:
        return pd.to_datetime(text.astype(str), format="ISO8601", utc=True)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} is text, which may not sort by date. Use pandas.to_datetime, or write every "
            "time as ISO 8601 does, such as 2024-03-31 or 2024-03-31 18:05:00. Convert Unix times "
            "to numbers."
        ) from None
