"""Check the per-row arguments of ``Ranker.fit``, and arrange them by query."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length
from boostrank.core.cuda.arrays import on_host
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.queries import Queries
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import (
    Columns,
    columns_of,
    find_column,
    query_ids,
    require_ids,
)
from boostrank.estimators.features.role_columns import IDS, LABELS, POSITIONS, named_source
from boostrank.estimators.features.schema import Exclusion
from boostrank.estimators.selection.splitting import hold_out_queries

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
    groups: Column | None
    not_features: dict[int, Exclusion]
    id_column: int | None

    @classmethod
    def of(cls, given: FitArguments, qid_column: str | int | None, who: str) -> Self:
        """Check the arguments. ``who`` is named in the error if there are no query ids."""
        columns = columns_of(given.X)
        if given.groups is not None:
            _check_one_id_per_row("groups", given.groups, columns.n_rows)
        qid = require_ids(query_ids(columns, given.qid, qid_column), who)
        _check_one_id_per_row("qid", qid, columns.n_rows)
        if given.y is not None:
            check_length("y", np.asarray(given.y), columns.n_rows)
        queries = build_queries(
            given.y,
            qid,
            weight=given.sample_weight,
            position=given.position,
            row_id=given.row_id,
            pairs=given.pairs,
        )
        # A column that was also passed as the label, id or position must not be learned from.
        not_features = {
            **named_source(given.y, LABELS, columns),
            **named_source(given.qid, IDS, columns),
            **named_source(given.position, POSITIONS, columns),
        }
        id_column = None
        if qid_column is not None:
            id_column = find_column(columns, qid_column)
            not_features[id_column] = Exclusion(IDS, is_named=True)
        return cls(columns, queries, given.groups, not_features, id_column)

    def map_parts(self, function: Callable[[Columns, Queries], T]) -> list[T]:
        """Return the function's result for the one part."""
        return [function(self.columns, self.queries)]

    def split(self, fraction: float, seed: int) -> tuple[Queries, Queries]:
        """Return the queries to train on, and a share to hold out, keeping groups whole."""
        is_held_out = hold_out_queries(self.queries, self.groups, fraction, seed)
        return self.queries.select(~is_held_out), self.queries.select(is_held_out)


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
