"""Preferences that name their rows by id, so that they survive sorting and splitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, check_rows, finite_array
from boostrank.core.ids import id_array, number_ids, offsets_of
from boostrank.core.queries import Queries, RowPairs


class Pairs:
    """Judgments that, within a query, one row is better than another.

    Repeated pairs add up their weights. Contradictions and cycles are allowed. This is not a
    sequence, on purpose: cross-validation would slice one that was as long as ``X``.

    Parameters
    ----------
    qid, winner, loser : array-like
        For each pair, its query's id and the ``row_id`` of its two rows.
    weight : array-like, optional
        How much each pair counts.
    target : array-like, optional
        The probability that the winner is the better row. 0.5 is a tie; the default is 1.

    Examples
    --------
    >>> Pairs(qid=["q", "q"], winner=["a", "b"], loser=["b", "c"], target=[1, 0.5])
    Pairs(2 pairs)
    """

    def __init__(
        self, qid: Any, winner: Any, loser: Any, *, weight: Any = None, target: Any = None
    ) -> None:
        check_aligned(qid=qid, winner=winner, loser=loser, weight=weight, target=target)
        self.qid, self.winner, self.loser = (
            np.asarray(id_array(ids, "Pairs' ids")) for ids in (qid, winner, loser)
        )
        count = len(self.qid)
        for name in ("qid", "winner", "loser"):
            check_length(name, getattr(self, name), count)
            number_ids(getattr(self, name), f"Pairs' {name}")
        self.weight = np.ones(count) if weight is None else finite_array("weight", weight, count)
        self.target = np.ones(count) if target is None else finite_array("target", target, count)
        check_rows("weight", self.weight, self.weight >= 0, "0 or more")
        check_rows("target", self.target, (self.target >= 0) & (self.target <= 1), "from 0 to 1")
        if (alone := self.winner == self.loser).any():
            raise ValueError(f"{self._describe(alone.argmax())} pairs a row with itself. Drop it.")

    def __repr__(self) -> str:
        return f"Pairs({len(self.qid):,} pairs)"

    def attach(self, queries: Queries, row_id: Any) -> Queries:
        """Return the queries with their pairs. Pairs of other queries are left out."""
        numbers, winners, losers = self._locate(queries, row_id)
        # A soft target is the pair with part of the weight, and its reverse with the rest.
        weights, targets = self.weight[numbers], self.target[numbers]
        forward = np.where(winners < losers, targets, 1 - targets)
        keys = np.minimum(winners, losers) * queries.n_rows + np.maximum(winners, losers)
        keys, merged = np.unique(keys, return_inverse=True)
        both = np.column_stack([np.bincount(merged, weights * s) for s in (forward, 1 - forward)])
        ends = np.column_stack(np.divmod(keys, queries.n_rows))
        query = queries.spread(np.arange(len(queries)))[ends[:, 0]]
        ends, live = (ends - queries.offsets[query, None]).astype(np.int32), both > 0
        counts = np.bincount(query, live.sum(axis=1), len(queries)).astype(np.int64)
        distinct = np.bincount(query, live.any(axis=1), len(queries))
        pairs = RowPairs(offsets_of(counts), distinct, ends[live], ends[:, ::-1][live], both[live])
        return replace(queries, pairs=pairs)

    def _locate(self, queries: Queries, row_id: Any) -> tuple[np.ndarray, ...]:
        """The numbers of the pairs that apply, and their two rows in query order."""
        import pandas as pd

        if row_id is None:
            raise ValueError("Pairs name rows by id. Pass row_id= with one id per row.")
        codes, names = number_ids(row_id, "row_id")
        check_length("row_id", codes, queries.n_rows)
        rows = pd.Index(
            queries.spread(np.arange(len(queries))) * len(names) + queries.arrange(codes)
        )
        if not rows.is_unique:
            row = rows.duplicated().argmax()
            raise ValueError(
                f"row_id {names.item(rows[row] % len(names))!r} appears twice in "
                f"{queries.name_of(row)}. Make row ids unique within each query."
            )
        query = pd.Index(queries.ids).get_indexer(self.qid)
        numbers = np.flatnonzero(query >= 0)
        if not len(numbers):
            raise ValueError("No pair belongs to these queries. Check that the ids have one type.")
        found = []
        for ids in (self.winner[numbers], self.loser[numbers]):
            code = pd.Index(names).get_indexer(ids)
            found.append(
                np.where(code < 0, -1, rows.get_indexer(query[numbers] * len(names) + code))
            )
            if found[-1].min() < 0:
                first = found[-1].argmin()
                raise ValueError(
                    f"{self._describe(numbers[first])} names row {ids.item(first)!r}, which its "
                    "query lacks. Add the row or drop the pair."
                )
        return numbers, *found

    def _describe(self, number: Any) -> str:
        query, winner, loser = (ids.item(number) for ids in (self.qid, self.winner, self.loser))
        return f"Pair {number} ({winner!r} over {loser!r} in query {query!r})"


def judged_queries(
    y: Any,
    qid: Any,
    *,
    group: Any = None,
    weight: Any = None,
    position: Any = None,
    row_id: Any = None,
    pairs: Any = None,
) -> Queries:
    """Build `Queries` from labels, pairs or both."""
    if pairs is not None and not isinstance(pairs, Pairs):
        raise TypeError("pairs must be boostrank.Pairs(qid, winner, loser), not a table or array.")
    if y is None and (pairs is None or qid is None):
        raise ValueError(
            "Ranking requires y to be passed, but the target y is None. Give y or pairs=."
        )
    labels = np.zeros(len(qid)) if y is None else y
    queries = Queries.build(labels, group=group, qid=qid, weight=weight, position=position)
    return queries if pairs is None else pairs.attach(queries, row_id)
