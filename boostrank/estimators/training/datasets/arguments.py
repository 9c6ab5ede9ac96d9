"""Check the per-row arguments of ``Ranker.fit``, and arrange them by query."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length
from boostrank.core.cuda.arrays import on_host
from boostrank.core.pairs import Pairs
from boostrank.core.queries import Queries
from boostrank.core.tabular.splits import SplitUnits, end_of_training
from boostrank.core.tabular.times import time_ranks
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import (
    Columns,
    QidColumn,
    columns_of,
    find_id_columns,
    find_time_column,
    query_ids,
    require_ids,
)
from boostrank.estimators.features.role_columns import (
    LABELS,
    POSITIONS,
    TIMES,
    named_id_sources,
    named_source,
    reserved_columns,
    time_copies,
)
from boostrank.estimators.features.schema import Exclusion
from boostrank.estimators.training.datasets.labels import labelled_queries
from boostrank.objectives.goals.labels import GoalWeights, goal_columns
from boostrank.objectives.goals.merging import Merger

T = TypeVar("T")


class FitArguments(NamedTuple):
    """The arguments that describe the training set or the validation set, as they were given."""

    X: Features | None
    y: Column | None
    qid: Column | None
    sample_weight: Column | None
    position: Column | None
    row_id: Column | None
    pairs: Pairs | None
    groups: Column | None
    time: Column | None

    def with_only_X_on_device(self) -> Self:
        """Copy the other arguments from a GPU. They are read once, and are small beside ``X``."""
        others = {name: on_host(value) for name, value in self._asdict().items() if name != "X"}
        return self._replace(**others)

    def check_aligned(self, suffix: str = "") -> None:
        """Raise if the arguments, whose names end in ``suffix``, may not pair up by position."""
        arguments = self._asdict()
        del arguments["pairs"]
        check_aligned(**{name + suffix: values for name, values in arguments.items()})


@dataclass(frozen=True)
class LocalRows:
    """`FitArguments`, checked and arranged by query. To a survey they are a single part."""

    columns: Columns
    queries: Queries
    # These three are in the caller's order of rows.
    groups: Column | None
    row_id: Column | None
    time_ranks: np.ndarray | None
    not_features: dict[int, Exclusion]
    reserved_columns: set[int]

    @classmethod
    def of(
        cls,
        given: FitArguments,
        qid_column: QidColumn | None,
        time_column: str | int | None,
        who: str,
        merger: Merger | None = None,
    ) -> Self:
        """Check the arguments. ``who`` is named in the error if there are no query ids."""
        columns = columns_of(given.X)
        if given.groups is not None:
            _check_one_id_per_row("groups", given.groups, columns.n_rows)
        if given.row_id is not None:
            check_length("row_id", cast(Sized, given.row_id), columns.n_rows)
        qid = require_ids(query_ids(columns, given.qid, qid_column), who)
        _check_one_id_per_row("qid", qid, columns.n_rows)
        goals = None if merger is None else merger.weights
        queries = labelled_queries(
            given.X,
            given.y,
            qid,
            goals,
            n_rows=columns.n_rows,
            weight=given.sample_weight,
            position=given.position,
            row_id=given.row_id,
            pairs=given.pairs,
        )
        if merger is not None:
            queries = merger.merged(queries)
        # A column that was also passed as the label, id, position or time must not be learned from.
        not_features = {
            **_label_sources(given.y, goals, columns),
            **named_id_sources(given.qid, columns),
            **named_source(given.position, POSITIONS, columns),
            **named_source(given.time, TIMES, columns),
        }
        time = given.time
        time_index = None if time_column is None else find_time_column(columns, time_column)
        if time is None and time_index is not None:
            time = columns.values(time_index)
        reserved = reserved_columns(find_id_columns(columns, qid_column), time_index)
        ranks = None
        if time is not None:
            ranks = time_ranks(time)
            check_length("time", ranks, columns.n_rows)
            if given.time is not None and ranks.any():  # Any constant column could equal one time.
                not_features = time_copies(given.time, columns) | not_features
        return cls(
            columns,
            queries,
            groups=given.groups,
            row_id=given.row_id,
            time_ranks=ranks,
            not_features=not_features | reserved,
            reserved_columns=set(reserved),
        )

    def map_parts(self, function: Callable[[Columns, Queries], T]) -> list[T]:
        """Return the function's result for the one part."""
        return [function(self.columns, self.queries)]

    @cached_property
    def query_times(self) -> np.ndarray | None:
        """For each query, the rank of the time of its last row."""
        if self.time_ranks is None:
            return None
        return self.queries.maxima(self.queries.arrange(self.time_ranks))

    @cached_property
    def query_units(self) -> np.ndarray:
        """For each query, the number of what a split must keep whole: its group, or itself."""
        queries = self.queries
        if self.groups is None:
            return np.arange(len(queries))
        qid = queries.restore(queries.spread(queries.ids))
        first_rows = queries.rows[queries.offsets[:-1]]
        return SplitUnits(qid, self.groups).of_row[first_rows]

    def hold_out(self, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Mark the queries to validate on, the latest if there is a time, and those to train on."""
        rng = np.random.RandomState(seed)
        units = SplitUnits(self.query_units)
        is_held_out = units.hold_out_validation(fraction, self.query_times, rng)
        return self.in_time_order(is_held_out, ~is_held_out, fraction)

    def in_time_order(
        self, is_held_out: np.ndarray, is_training: np.ndarray, fraction: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Unmark queries so that none that is held out is earlier than one that trains."""
        times = self.query_times
        if times is None:
            return is_held_out, is_training
        end = end_of_training(times[is_held_out], times[is_training], fraction)
        return is_held_out & (times >= end), is_training & (times <= end)


def _label_sources(
    y: Column | None, goals: GoalWeights | None, columns: Columns
) -> dict[int, Exclusion]:
    if goals is None:
        return named_source(y, LABELS, columns)
    sources: dict[int, Exclusion] = {}
    for goal, labels in goal_columns(y, goals).items():
        sources |= named_source(labels, LABELS, columns, goal)
    return sources


def _check_one_id_per_row(name: str, ids: Column, n_rows: int) -> None:
    """Raise for the wrong number of ids, which are often the hosts' query sizes."""
    sized = cast(Sized, ids)
    if len(sized) != n_rows:
        sizes = np.asarray(ids)
        if sizes.dtype.kind in "iuf" and sizes.sum() == n_rows:
            raise ValueError(
                f"{name} has {len(sized)} values for {n_rows} rows, and they look like the sizes "
                "of queries. Pass one id per row, as in qid=numpy.repeat(range(len(sizes)), sizes)."
            )
    check_length(name, sized, n_rows)
