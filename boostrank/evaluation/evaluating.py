"""Evaluate one system's scores."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import job_count
from boostrank.core.ids import id_index
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column
from boostrank.evaluation.arguments import (
    QuerySegments,
    check_keywords,
    clean_confidence,
    distinct_metrics,
    query_groups,
    query_segments,
)
from boostrank.evaluation.intervals import Estimate, count_groups, describe_intervals
from boostrank.evaluation.missed import (
    Missed,
    describe_missed,
    with_missed,
    with_own_groups,
    with_unknown_segment,
)
from boostrank.evaluation.pages.notebook import notebook_html
from boostrank.evaluation.per_query import score_queries
from boostrank.metrics.conventions import ConventionOptions
from boostrank.metrics.definitions import value_range
from boostrank.metrics.metric import Metric, PerQuery
from boostrank.metrics.metric import metric as make_metric


class Evaluation(Mapping[str, float]):
    """The result of `evaluate`: a mapping from each metric's name to its mean.

    Print it to see the means, their intervals and the conventions.

    Attributes
    ----------
    conventions : dict
        The `Conventions` that each metric was computed under, by the metric's name.
    confidence : float
        The level of the intervals.
    """

    def __init__(
        self,
        results: dict[Metric, PerQuery],
        ids: pd.Index,
        segments: QuerySegments | None,
        groups: np.ndarray | None,
        confidence: float,
        missed_note: str,
    ) -> None:
        self._results = {metric.name: result for metric, result in results.items()}
        self._ranges = {
            metric.name: value_range(metric.kind, metric.conventions) for metric in results
        }
        self._ids = ids
        self._segments = segments
        self._groups = groups
        self._missed_note = missed_note
        self.confidence = confidence
        self.conventions = {metric.name: metric.conventions for metric in results}

    def __getitem__(self, name: str) -> float:
        result = self._results[name.lower()]
        return Estimate.of(result.values, result.weights).mean

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each metric's mean and its interval.

        Returns
        -------
        DataFrame
            One row for each metric. ``mean`` is the weighted mean over queries, and ``low`` and
            ``high`` are the ends of its interval. ``scored`` counts the queries in the mean, and
            ``skipped`` counts those that were left out for having no relevant row.
        """
        rows = [self._summary(name, slice(None)) for name in self]
        return pd.DataFrame(rows).set_index("metric")

    @cached_property
    def per_query(self) -> pd.DataFrame:
        """Each query's value of each metric.

        Returns
        -------
        DataFrame
            One row for each query id and one column for each metric. A skipped query has NaN.
        """
        columns = {name: result.values for name, result in self._results.items()}
        return pd.DataFrame(columns, self._ids)

    @cached_property
    def by_segment(self) -> pd.DataFrame:
        """Each metric's mean and its interval within each segment.

        Returns
        -------
        DataFrame
            The columns of `table`, with one row for each segment and metric.

        Raises
        ------
        ValueError
            If `evaluate` was not given ``segment=``.
        """
        if self._segments is None:
            raise ValueError("Pass segment= to evaluate for a breakdown by segment.")
        members = self._segments.members()
        rows = [
            {"segment": segment, **self._summary(name, queries)}
            for segment, queries in zip(self._segments.names, members, strict=True)
            for name in self
        ]
        return pd.DataFrame(rows).set_index(["segment", "metric"])

    def _summary(self, name: str, queries: np.ndarray | slice) -> dict[str, str | float]:
        """Return a row of the table, for one metric over some of the queries."""
        values = self._results[name].values[queries]
        weights = self._results[name].weights[queries]
        groups = None if self._groups is None else self._groups[queries]
        estimate = Estimate.of(values, weights, groups)
        low, high = estimate.interval(self.confidence, self._ranges[name])
        n_skipped = int(np.isnan(values).sum())
        return {
            "metric": name,
            "mean": estimate.mean,
            "low": low,
            "high": high,
            "scored": len(values) - n_skipped,
            "skipped": n_skipped,
        }

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4f}".format, index_names=False)
        return f"{table}\n{self._footnote()}"

    def _repr_html_(self) -> str:
        return notebook_html(self.table, self._footnote())

    def _footnote(self) -> str:
        intervals = describe_intervals(self.confidence, count_groups(self._groups))
        distinct_conventions = dict.fromkeys(map(str, self.conventions.values()))
        return "; ".join(filter(None, [intervals, *distinct_conventions, self._missed_note]))


def evaluate(
    y: Column | None,
    scores: Column,
    *,
    qid: Column | None = None,
    group: Column | None = None,
    groups: Column | None = None,
    metrics: str | Metric | Sequence[str | Metric] = "ndcg@10",
    weight: Column | None = None,
    segment: Column | None = None,
    retrieved: Column | None = None,
    missed: Missed | None = None,
    position: Column | None = None,
    pairs: Pairs | None = None,
    row_id: Column | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    **conventions: Unpack[ConventionOptions],
) -> Evaluation:
    """Measure how well scores rank the rows of each query.

    Parameters
    ----------
    y : array-like or None
        One label per row, where higher is better. It may be None if ``pairs`` is given.
    scores : array-like
        One score per row. The highest score in a query ranks first.
    qid : array-like, optional
        One query id per row, or a frame of the columns that it spans. The rows may be in any order.
        Give either this or ``group``.
    group : array-like, optional
        The number of rows in each query, as in LightGBM, for rows that are in query order.
    groups : array-like, optional
        One id per row for a unit that holds several queries, such as a search term or a user. The
        intervals then treat these units as independent, and not the queries. Means do not change.
    metrics : str, Metric or list of them, default "ndcg@10"
        What to measure. The names are ``ndcg``, ``dcg``, ``map``, ``mrr``, ``err``, ``precision``,
        ``recall`` and ``hit_rate``, each with an optional cut-off as in ``map@5``, and
        ``pair_accuracy``, ``auc``, ``kendall_tau``, ``spearman`` and ``winner_log_loss``. For the
        last, the scores are logits, or chances that add up to 1 in every query.
    weight : array-like, optional
        One weight per row. A query weighs the mean of its rows. By default all weigh the same.
    segment : array-like, optional
        One value per row, such as a country, that is the same throughout each query. The result's
        ``by_segment`` then has the figures for each value.
    retrieved : array-like of bool, optional
        False marks a labelled row that the system never returned, and whose score is ignored. By
        default it returned every row.
    missed : tuple of (ids, labels), optional
        The relevant items that retrieval never found, and that so have no row: each one's query
        id, and its label, or one label for all. They count as rows that were not retrieved. An id
        that is not in ``qid`` adds a query that had no candidate.
    position : array-like, optional
        The rank at which each row was shown, from 1. With ``propensities=``, clicks are corrected
        for it.
    pairs : Pairs, optional
        Explicit preferences between rows, which ``pair_accuracy`` counts.
    row_id : array-like, optional
        The id by which ``pairs`` names each row within its query.
    confidence : float, default 0.95
        The level of the intervals.
    n_jobs : int, optional
        How many threads to use, where -1 means all cores. By default all are used, unless
        ``OMP_NUM_THREADS`` sets a limit.
    **conventions : dict
        How the metrics that are given by name are computed. `metric` describes each option. The
        defaults are ``gain="grades"``, ``ties="average"``, ``empty="skip"``, ``threshold=None``,
        ``max_grade=4``, ``propensities=None``, ``clip=0.02`` and ``preset=None``.

    Returns
    -------
    Evaluation
        A mapping from each metric's name to its mean over queries. Its ``table`` has the
        intervals, and its ``per_query`` has each query's values.

    See Also
    --------
    compare : Test whether one system is better than another.

    Examples
    --------
    >>> round(evaluate([1, 0, 0], [0.5, 0.5, 0.5], qid=["q"] * 3)["ndcg@10"], 4)
    0.7103
    """
    check_keywords(evaluate, conventions)
    check_aligned(
        y=y,
        scores=scores,
        qid=qid,
        groups=groups,
        weight=weight,
        segment=segment,
        retrieved=retrieved,
        position=position,
        row_id=row_id,
    )
    candidates = build_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    queries = with_missed(candidates, missed, qid)
    if isinstance(metrics, str | Metric):
        metrics = [metrics]
    chosen = distinct_metrics([make_metric(name, **conventions) for name in metrics])
    threads = Threads(job_count(n_jobs))
    results = score_queries(chosen, queries, scores, retrieved, threads, candidates.n_rows)
    for metric, result in results.items():
        if not result.weights.any():
            warnings.warn(f"{metric.name} is NaN: every query was skipped as empty.", stacklevel=2)
    segments = None
    if segment is not None:
        segments = with_unknown_segment(query_segments(segment, candidates), queries)
    return Evaluation(
        results,
        id_index(queries.ids, qid),
        segments,
        with_own_groups(query_groups(groups, candidates), queries),
        clean_confidence(confidence),
        describe_missed(candidates, queries),
    )
