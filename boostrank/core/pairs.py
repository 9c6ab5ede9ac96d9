"""Preferences that name their rows by id, so that they survive sorting and splitting."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, check_rows, finite_array
from boostrank.core.ids import id_array, number_ids, offsets_of
from boostrank.core.queries import Queries, RowPairs
from boostrank.core.typing import Column


class Pairs:
    """Judgments that, within a query, one row is better than another.

    Pass it as ``pairs=``, together with ``row_id=``, which gives each row the id that the pairs
    call it by. Pairs of queries that are not in the data are left out, so one object serves a
    training set and a test set. Repeated pairs add up their weights. Contradictions and cycles are
    allowed.

    Parameters
    ----------
    qid : array-like
        The id of each pair's query.
    winner : array-like
        The ``row_id`` of each pair's better row.
    loser : array-like
        The ``row_id`` of each pair's worse row.
    weight : array-like, optional
        How much each pair counts, as a number of 0 or more. By default each counts 1.
    target : array-like, optional
        The probability that the winner really is the better row, so 0.5 is a tie. By default it
        is 1.

    Notes
    -----
    The object has no length and cannot be indexed. If it had as many pairs as ``X`` has rows,
    scikit-learn's cross-validation would otherwise slice it like a column.

    Examples
    --------
    >>> Pairs(qid=["q", "q"], winner=["a", "b"], loser=["b", "c"], target=[1, 0.5])
    Pairs(2 pairs)
    """

    def __init__(
        self,
        qid: Column,
        winner: Column,
        loser: Column,
        *,
        weight: Column | None = None,
        target: Column | None = None,
    ) -> None:
        check_aligned(qid=qid, winner=winner, loser=loser, weight=weight, target=target)
        self.qid = _clean_ids("qid", qid)
        count = len(self.qid)
        self.winner = _clean_ids("winner", winner, count)
        self.loser = _clean_ids("loser", loser, count)
        self.weight = np.ones(count) if weight is None else finite_array("weight", weight, count)
        self.target = np.ones(count) if target is None else finite_array("target", target, count)
        check_rows("weight", self.weight, self.weight >= 0, "0 or more")
        check_rows("target", self.target, (self.target >= 0) & (self.target <= 1), "from 0 to 1")
        is_one_row = self.winner == self.loser
        if is_one_row.any():
            pair = _describe(self, is_one_row.argmax())
            raise ValueError(f"{pair} pairs a row with itself. Drop it.")

    def __repr__(self) -> str:
        return f"Pairs({len(self.qid):,} pairs)"


def _clean_ids(name: str, values: Column, count: int | None = None) -> np.ndarray:
    ids = np.asarray(id_array(values, "Pairs' ids"))
    check_length(name, ids, count)
    number_ids(ids, f"Pairs' {name}")  # It raises for ids that are missing or rounded.
    return ids


def _describe(pairs: Pairs, number: int | np.intp) -> str:
    """Name a pair for an error message."""
    winner = pairs.winner.item(number)
    loser = pairs.loser.item(number)
    return f"Pair {number} ({winner!r} over {loser!r} in query {pairs.qid.item(number)!r})"


def build_queries(
    y: Column | None,
    qid: Column | None,
    *,
    group: Column | None = None,
    weight: Column | None = None,
    position: Column | None = None,
    row_id: Column | None = None,
    pairs: Pairs | None = None,
) -> Queries:
    """Build `Queries` from labels, pairs or both. Pairs of other queries are left out."""
    if pairs is not None and not isinstance(pairs, Pairs):
        raise TypeError("pairs must be boostrank.Pairs(qid, winner, loser), not a table or array.")
    if y is None:
        if pairs is None or qid is None:
            raise ValueError(
                "Ranking requires y to be passed, but the target y is None. Give y or pairs=."
            )
        y = np.zeros(len(id_array(qid)))  # Equal labels imply no pairs of their own.
    queries = Queries.build(y, group=group, qid=qid, weight=weight, position=position)
    if pairs is None:
        return queries
    if row_id is None:
        raise ValueError("Pairs name rows by id. Pass row_id= with one id per row.")
    located = _locate(pairs, queries, row_id)
    return replace(queries, pairs=_merge(located, queries))


class _LocatedPairs(NamedTuple):
    """Pairs whose winners and losers are row numbers, in query order."""

    winners: np.ndarray
    losers: np.ndarray
    weights: np.ndarray
    targets: np.ndarray


def _locate(pairs: Pairs, queries: Queries, row_id: Column) -> _LocatedPairs:
    """Find the rows of the pairs that belong to these queries."""
    import pandas as pd

    codes, distinct_ids = number_ids(row_id, "row_id")
    check_length("row_id", codes, queries.n_rows)
    codes = queries.arrange(codes)
    # An id may recur in other queries, so a row's key combines its query with its id.
    row_keys = pd.Index(queries.query_numbers() * len(distinct_ids) + codes)
    if not row_keys.is_unique:
        row = row_keys.duplicated().argmax()
        raise ValueError(
            f"row_id {distinct_ids.item(codes[row])!r} appears twice in "
            f"{queries.name_of(row)}. Make row ids unique within each query."
        )
    query_of_pair = pd.Index(queries.ids).get_indexer(pairs.qid)  # It gives -1 for an unknown id.
    kept = np.flatnonzero(query_of_pair >= 0)
    if not len(kept):
        raise ValueError("No pair belongs to these queries. Check that the ids have one type.")

    def rows_named(ids: np.ndarray) -> np.ndarray:
        id_codes = pd.Index(distinct_ids).get_indexer(ids[kept])
        rows = row_keys.get_indexer(query_of_pair[kept] * len(distinct_ids) + id_codes)
        is_unknown = (id_codes < 0) | (rows < 0)
        if is_unknown.any():
            number = kept[is_unknown.argmax()]
            raise ValueError(
                f"{_describe(pairs, number)} names row {ids.item(number)!r}, which its "
                "query lacks. Add the row or drop the pair."
            )
        return rows

    return _LocatedPairs(
        rows_named(pairs.winner), rows_named(pairs.loser), pairs.weight[kept], pairs.target[kept]
    )


def _merge(pairs: _LocatedPairs, queries: Queries) -> RowPairs:
    """Add up repeated pairs, and sort them by query.

    A pair with a soft target becomes the pair with part of its weight, and its reverse with the
    rest. So each two rows have one weight for the earlier row winning, and one for the later.
    """
    earlier = np.minimum(pairs.winners, pairs.losers)
    later = np.maximum(pairs.winners, pairs.losers)
    earlier_wins = np.where(pairs.winners == earlier, pairs.targets, 1 - pairs.targets)
    keys, merged_into = np.unique(earlier * queries.n_rows + later, return_inverse=True)

    # In these tables, the earlier row wins in column 0 and the later row in column 1.
    weights = np.column_stack(
        [
            np.bincount(merged_into, pairs.weights * earlier_wins),
            np.bincount(merged_into, pairs.weights * (1 - earlier_wins)),
        ]
    )
    winning_rows = np.column_stack(np.divmod(keys, queries.n_rows))
    query = queries.query_of(winning_rows[:, 0])
    winners = (winning_rows - queries.offsets[query, None]).astype(np.int32)
    losers = np.fliplr(winners)

    has_weight = weights > 0
    counts = np.bincount(query, np.count_nonzero(has_weight, axis=1), len(queries))
    distinct = np.bincount(query[has_weight.any(axis=1)], minlength=len(queries))
    return RowPairs(
        offsets=offsets_of(counts.astype(np.int64)),
        distinct=distinct.astype(np.float64),
        winners=winners[has_weight],
        losers=losers[has_weight],
        weights=weights[has_weight],
    )
