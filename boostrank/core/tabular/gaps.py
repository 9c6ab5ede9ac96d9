"""Measure the gap between training and testing in the times' own terms."""

import datetime
import re
from bisect import bisect_left
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BaseOffset

from boostrank.core.checks import number
from boostrank.core.tabular.id_columns import flat_array
from boostrank.core.tabular.times import comparable_times
from boostrank.core.typing import Column

Gap: TypeAlias = float | str | datetime.timedelta | np.timedelta64 | BaseOffset
Moment: TypeAlias = Any  # One time, of a type from which a suitable gap can be subtracted.

_ANY_DAY = pd.Timestamp("2000-01-01")
_ONE_DAY = pd.Timedelta(days=1)
_POLARS_UNITS = re.compile(r"(?<=\d)[dw](?![a-z])")  # Days and weeks, which pandas capitalises


def clean_gap(gap: Gap | None) -> Gap | None:
    """Return a number, a Timedelta or an offset, or None if there is no gap."""
    if gap is None:
        return None
    if isinstance(gap, str | datetime.timedelta | np.timedelta64 | BaseOffset):
        duration = _duration(gap)
        if duration is None or not _ANY_DAY - duration <= _ANY_DAY:
            raise ValueError(
                f'gap must be a number, or a duration of 0 or more with its unit, such as "7D" or '
                f'"12h", not {gap!r}. For calendar months, use pandas.DateOffset(months=1).'
            )
        return None if duration == datetime.timedelta(0) else duration
    size = number("gap", gap, zero=True)
    # Subtracting a float would round times in nanoseconds.
    return (int(size) if size.is_integer() else size) or None


def _duration(gap: Gap) -> pd.Timedelta | BaseOffset | None:
    """Return None for what has no unit, which pandas would take for nanoseconds."""
    if isinstance(gap, BaseOffset):
        return gap
    if isinstance(gap, str):
        if not any(letter.isalpha() or letter == ":" for letter in gap):
            return None
        gap = _POLARS_UNITS.sub(lambda unit: unit[0].upper(), gap)
    if isinstance(gap, np.timedelta64) and np.datetime_data(gap.dtype)[0] == "generic":
        return None
    with suppress(ValueError):
        return pd.Timedelta(gap)
    return None


def starts_of_gaps(time: Column, ranks: np.ndarray, cuts: list[int], gap: Gap) -> list[int]:
    """For each cut, return the rank of the first time that is no more than ``gap`` before it."""
    times = pd.Series(flat_array(time, "time"))
    row_of_rank = np.empty(ranks.max() + 1, np.int64)
    row_of_rank[ranks] = np.arange(len(ranks))

    def moment(rank: int) -> Moment:
        return _moment(times.iloc[row_of_rank[rank]])

    return [bisect_left(range(cut), _earlier_by(gap, moment(cut)), key=moment) for cut in cuts]


def _moment(value: object) -> Moment:
    if isinstance(value, str | bytes):
        return comparable_times([value]).iloc[0]
    if isinstance(value, datetime.date | np.datetime64):  # A date would ignore a gap's hours.
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value  # NumPy's could wrap round.


def _earlier_by(gap: Gap, moment: Moment) -> Moment:
    try:
        if getattr(moment, "tzinfo", None) is not None and _counts_days(gap):
            return _earlier_on_the_clock(gap, moment)
        return moment - gap
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"A gap of {gap} cannot be taken from a time such as {moment}. For dates, give the gap "
            'a unit, as in "7D". For numbers or periods, give a plain number of their units.'
        ) from None


def _counts_days(gap: Gap) -> bool:
    """Whether the gap is a whole number of days, or a calendar offset."""
    if isinstance(gap, pd.Timedelta | pd.offsets.Tick):
        return not pd.Timedelta(gap) % _ONE_DAY
    return isinstance(gap, BaseOffset)


def _earlier_on_the_clock(gap: Gap, moment: pd.Timestamp) -> pd.Timestamp:
    """Count local days. When summer time ends, 168 hours would not reach last week's midnight."""
    local = moment.tz_localize(None) - gap
    # Where the clocks repeat or skip this time, take the earlier reading, which lengthens the gap.
    return local.tz_localize(moment.tzinfo, ambiguous=True, nonexistent="shift_backward")
