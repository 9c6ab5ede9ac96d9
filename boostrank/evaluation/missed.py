"""Add the judged items that retrieval never found, as rows that were not retrieved."""

from dataclasses import replace
from numbers import Number
from typing import TypeAlias

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import finite_array
from boostrank.core.ids import number_ids, offsets_of
from boostrank.core.queries import Queries
from boostrank.core.typing import Column
from boostrank.evaluation.arguments import QuerySegments
from boostrank.evaluation.missed_ids import check_column_order, find_queries

Missed: TypeAlias = "tuple[Column, Column | float]"  # Each item's query id, and its label

_IDS = "missed[0], the query ids,"
_LABELS = "missed[1], the labels,"


def with_missed(
    candidates: Queries, missed: "Missed | None", qid: "Column | None" = None
) -> Queries:
    """Return the queries with a row for each missed item.

    These rows are numbered after the caller's own, and come last in their queries. Queries that
    have no candidate come after all the others. ``qid`` is the candidates' ids as they were given.
    """
    if missed is None:
        return candidates
    candidates.require_groups("missed=")
    codes, distinct_ids, labels = _clean(missed)
    if not len(labels):
        return candidates
    if qid is not None:
        check_column_order(missed[0], qid)
    if candidates.positions is not None:
        raise ValueError(
            "A missed item was never shown, so it has no position to correct for. Remove missed= "
            "or position=."
        )
    query_of_id, ids = find_queries(candidates.ids, distinct_ids)
    query_of_row = np.append(candidates.query_numbers(), query_of_id[codes])
    in_query_order = np.argsort(query_of_row, kind="stable")
    rows = np.append(candidates.rows, candidates.n_rows + np.arange(len(labels)))
    queries = Queries(
        offsets=offsets_of(np.bincount(query_of_row)),
        order=rows[in_query_order],
        ids=ids,
        labels=np.append(candidates.labels, labels)[in_query_order],
    )
    return _with_weights_and_pairs(queries, candidates)


def with_own_groups(groups: np.ndarray | None, queries: Queries) -> np.ndarray | None:
    """Extend the candidates' group numbers. A query with no candidate is a group by itself."""
    if groups is None:
        return None
    return np.append(groups, groups.max() + 1 + np.arange(len(queries) - len(groups)))


def with_unknown_segment(segments: QuerySegments, queries: Queries) -> QuerySegments:
    """Extend the candidates' segments. For a query with no candidate, the value is missing."""
    n_new = len(queries) - len(segments.codes)
    if not n_new:
        return segments
    names = np.asarray(segments.names, object)
    if not pd.isna(names[-1]):  # A missing value sorts last.
        names = np.append(names, np.nan)
    return QuerySegments(np.append(segments.codes, np.full(n_new, len(names) - 1)), names)


def describe_missed(candidates: Queries, queries: Queries) -> str:
    """Say what `with_missed` added, if anything. Wrong ids show as too many new queries."""
    n_items = queries.n_rows - candidates.n_rows
    n_new = len(queries) - len(candidates)
    return f"missed items: {n_items:,}, queries with no candidate: {n_new:,}" if n_items else ""


def _clean(missed: Missed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each item's number among the distinct ids, those ids, and each item's label."""
    if not isinstance(missed, tuple | list) or len(missed) != 2 or np.isscalar(missed[0]):
        raise TypeError(
            "missed must be a pair: the query id of each item that retrieval never found, and the "
            'labels of those items, as in missed=(lost["user"], lost["label"]).'
        )
    ids, labels = missed
    check_aligned(**{"missed[0]": ids, "missed[1]": labels})
    codes, distinct_ids = number_ids(ids, _IDS)
    if isinstance(labels, Number):
        labels = np.full(len(codes), labels)
    return codes, distinct_ids, finite_array(_LABELS, labels, len(codes))


def _with_weights_and_pairs(queries: Queries, candidates: Queries) -> Queries:
    """Carry both over. Pairs count rows from the start of their query, so they still hold."""
    n_new = len(queries) - len(candidates)
    if candidates.weights is not None:
        if n_new:
            raise ValueError(
                f"missed names {queries.name_of(queries.n_rows - 1)}, which has no candidate, and "
                "so no weight. Give such queries' items as rows, each with its weight and with "
                "retrieved=False."
            )
        queries = replace(queries, weights=queries.spread(candidates.query_weights))
    pairs = candidates.pairs
    if pairs is not None:
        offsets = np.pad(pairs.offsets, (0, n_new), "edge")
        distinct = np.pad(pairs.distinct, (0, n_new))
        queries = replace(queries, pairs=pairs._replace(offsets=offsets, distinct=distinct))
    return queries
