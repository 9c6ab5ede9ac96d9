"""Divide the queries into the segments that are each tested on their own."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_float, is_integer

from boostrank.core.queries import Queries
from boostrank.core.typing import Column, Features
from boostrank.evaluation.arguments import query_segments
from boostrank.evaluation.missed import with_unknown_segment

MOST_SEGMENTS = 10_000


class Segment(NamedTuple):
    """The queries that have one value in a column. A column that was given alone has no name."""

    column: Hashable | None
    value: Hashable
    queries: np.ndarray

    @property
    def value_text(self) -> str:
        return "(missing)" if pd.isna(self.value) is True else str(self.value)

    def holds(self, query: int) -> bool:
        """Whether a query, given by its number, is in this segment."""
        return bool((self.queries == query).any())

    def __str__(self) -> str:
        return self.value_text if self.column is None else f"{self.column} = {self.value_text}"


def named_columns(
    given: "Column | Features | Mapping[str, Column] | None",
) -> Mapping[Hashable | None, Column]:
    """Return the columns of a dict or a frame by name, or a single column under None."""
    if given is None:
        return {}
    if isinstance(given, pd.DataFrame) and given.columns.has_duplicates:
        name = given.columns[given.columns.duplicated()][0]
        raise ValueError(f"The frame has more than one column named {name!r}. Rename or drop one.")
    if isinstance(given, Mapping | pd.DataFrame):
        return dict(given.items())
    frame = nw.from_native(given, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return {name: frame[name].to_native() for name in frame.columns}
    return {None: given}


def index_values(segments: Sequence[Segment]) -> list[Hashable]:
    """Return the values for one level of an index, which cannot tell True from 1."""
    values = [segment.value for segment in segments]
    if any(value in (0, 1) for value in values if is_integer(value) or is_float(value)):
        return [str(value) if isinstance(value, bool | np.bool_) else value for value in values]
    return values


def argument_name(argument: str, column: Hashable | None) -> str:
    """Name one of an argument's columns as the caller would write it."""
    return argument if column is None else f"{argument}[{column!r}]"


def find_segments(
    columns: Mapping[Hashable | None, Column], candidates: Queries, queries: Queries
) -> list[Segment]:
    """Return a segment for each value of each column. ``queries`` has any missed items too."""
    segments: list[Segment] = []
    for column, values in columns.items():
        name = argument_name("segments", column)
        if isinstance(values, list | tuple) and len(values) != candidates.n_rows:
            raise ValueError(
                f"{name} has {len(values)} values for {candidates.n_rows} rows. Give one per row. "
                "For several columns, give a frame or a dict of them."
            )
        found = with_unknown_segment(query_segments(values, candidates, name), queries)
        if len(segments) + len(found.names) > MOST_SEGMENTS:
            raise ValueError(
                f"{name} has {len(found.names):,} different values, and there can be at most "
                f"{MOST_SEGMENTS:,} segments. Merge rare values, or cut numbers into bands."
            )
        names = pd.Index(found.names, tupleize_cols=False)  # It yields dates as dates.
        for value, members in zip(names, found.members(), strict=True):
            segments.append(Segment(column, value, members))
    return segments
