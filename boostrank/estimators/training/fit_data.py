"""Turn the arguments of ``fit`` into encoded training and validation sets."""

from typing import Any, NamedTuple

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length
from boostrank.core.cuda.arrays import on_host
from boostrank.core.pairs import judged_queries
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.estimators.features.columns import (
    Columns,
    columns_of,
    find_column,
    query_ids,
    require_ids,
)
from boostrank.estimators.features.leaks import gather_evidence, listed_columns, refuse_leaks
from boostrank.estimators.features.relative import encode_with_standings
from boostrank.estimators.features.role_columns import (
    IDS,
    LABELS,
    POSITIONS,
    copies,
    named_source,
    with_copies,
)
from boostrank.estimators.features.schema import Exclusion, Schema
from boostrank.estimators.selection.splitting import hold_out, split_units


class Rows(NamedTuple):
    """One set of per-row arguments, as the user gave them."""

    X: Any
    y: Any
    qid: Any
    sample_weight: Any
    position: Any
    row_id: Any
    pairs: Any
    groups: Any

    def with_only_X_on_device(self) -> "Rows":
        """Copy the other arguments from a GPU. They are read once, and are small beside ``X``."""
        return Rows(self.X, *map(on_host, self[1:]))

    def check_aligned(self, suffix: str = "") -> None:
        """Raise if the arguments, whose names end in ``suffix``, may not pair up by position."""
        arguments = self._asdict()
        del arguments["pairs"]
        check_aligned(**{name + suffix: values for name, values in arguments.items()})


class Checked(NamedTuple):
    """`Rows`, checked and arranged by query."""

    columns: Columns
    queries: Queries
    groups: Any
    not_features: dict[int, Exclusion]
    id_column: int | None

    @classmethod
    def of(cls, rows: Rows, qid_column: str | int | None, who: str) -> "Checked":
        columns = columns_of(rows.X)
        if rows.groups is not None:
            _check_one_id_per_row("groups", rows.groups, columns.n_rows)
        qid = require_ids(query_ids(columns, rows.qid, qid_column), who)
        _check_one_id_per_row("qid", qid, columns.n_rows)
        if rows.y is not None:
            check_length("y", np.asarray(rows.y), columns.n_rows)
        known = {"weight": rows.sample_weight, "position": rows.position, "row_id": rows.row_id}
        queries = judged_queries(rows.y, qid, pairs=rows.pairs, **known)
        # A column that was also passed as the label, id or position must not be learned from.
        excluded: dict[int, Exclusion] = {}
        for role, given in ((LABELS, rows.y), (IDS, rows.qid), (POSITIONS, rows.position)):
            excluded |= named_source(given, role, columns)
        id_column = None
        if qid_column is not None:
            id_column = find_column(columns, qid_column)
            excluded[id_column] = Exclusion(IDS, is_named=True)
        return cls(columns, queries, rows.groups, excluded, id_column)

    def schema(self, earlier: Schema | None, allow_perfect_features: object) -> Schema:
        """Choose the features, or keep those of the model that training continues.

        Raises if one of them gives the labels away.
        """
        if earlier is None:
            excluded = with_copies(
                self.not_features,
                copies(self.columns, self.queries),
                width=self.columns.width,
                n_rows=self.queries.n_rows,
                n_queries=len(self.queries),
                labels_vary=bool(np.ptp(self.queries.labels) > 0),
                kept=listed_columns(allow_perfect_features, self.columns) - {self.id_column},
            )
            schema = Schema.learn(self.columns, excluded)
        else:
            schema = earlier.extended(self.columns)
        evidence = gather_evidence(schema, self.columns, self.queries)
        refuse_leaks(schema, [evidence], allow_perfect_features)
        return schema

    def held_out(self, fraction: float, seed: int) -> np.ndarray:
        """Mark a share of the queries, keeping groups whole."""
        queries = self.queries
        if self.groups is None:
            return hold_out(np.arange(len(queries)), fraction, seed)
        units = split_units(queries.restore(queries.spread(queries.ids)), self.groups)
        return hold_out(queries.arrange(units)[queries.offsets[:-1]], fraction, seed)


def _check_one_id_per_row(name: str, ids: Any, n_rows: int) -> None:
    """Raise for the wrong number of ids, which are often the hosts' query sizes."""
    if len(ids) != n_rows:
        sizes = np.asarray(ids)
        if sizes.dtype.kind in "iuf" and sizes.sum() == n_rows:
            raise ValueError(
                f"{name} has {len(ids)} values for {n_rows} rows, and they look like the sizes of "
                "queries. Pass one id per row, as in qid=numpy.repeat(range(len(sizes)), sizes)."
            )
    check_length(name, ids, n_rows)


class Encoded(NamedTuple):
    """A matrix and its queries, in the same row order."""

    X: Any
    queries: Queries


def encode(
    schema: Schema,
    columns: Columns,
    sets: list[Queries],
    dtype: type,
    relative: bool,
    n_jobs: int | None = None,
) -> list[Encoded]:
    """Encode sets that together cover the rows, as slices of a single matrix."""
    in_order = len(sets) == 1 and sets[0].order is None
    order = None if in_order else np.concatenate([queries.rows for queries in sets])
    if relative:
        matrix = encode_with_standings(
            schema, columns, dtype, order, np.concatenate([q.sizes for q in sets]), Threads(n_jobs)
        )
    else:
        matrix = schema.encode(columns, dtype, order)
    if len(sets) == 1:
        return [Encoded(matrix, sets[0])]
    return [Encoded(matrix[: sets[0].n_rows], sets[0]), Encoded(matrix[sets[0].n_rows :], sets[1])]
