"""Evaluate one system's scores."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from boostrank.core.checks import check_length, finite_array, job_count, number
from boostrank.core.ids import id_array
from boostrank.core.pairs import judged_queries
from boostrank.core.queries import Queries
from boostrank.core.threads import Threads
from boostrank.evaluation.statistics import Estimate
from boostrank.metrics.definitions import Run, rank_run
from boostrank.metrics.metric import Metric, metric

PerQuery = tuple[np.ndarray, np.ndarray]  # Values and weights.


class Evaluation(Mapping[str, float]):
    """The result of `evaluate`: a mapping from each metric's name to its mean.

    Attributes
    ----------
    table : DataFrame
        Per metric: the ``mean``, its interval from ``low`` to ``high``, and how many queries were
        ``scored`` and ``skipped``.
    per_query : DataFrame
        Values by query id. A skipped query has NaN.
    by_segment : DataFrame
        ``table`` for each segment, if ``segment=`` was given.
    conventions : dict
        Each metric's `Conventions`.
    """

    def __init__(
        self, results: dict[Metric, PerQuery], ids: np.ndarray, segments: Any, confidence: float
    ) -> None:
        self._results = {measure.name: result for measure, result in results.items()}
        self._estimates = {name: Estimate.of(*result) for name, result in self._results.items()}
        self._ids, self._segments, self.confidence = ids, segments, confidence
        self.conventions = {measure.name: measure.conventions for measure in results}

    def __getitem__(self, name: str) -> float:
        return self._estimates[name.lower()].mean

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [self._summary(name, slice(None)) for name in self]
        return pd.DataFrame(rows).set_index("metric")

    @cached_property
    def per_query(self) -> pd.DataFrame:
        columns = {name: values for name, (values, _) in self._results.items()}
        return pd.DataFrame(columns, pd.Index(self._ids, name="qid", tupleize_cols=False))

    @cached_property
    def by_segment(self) -> pd.DataFrame:
        if self._segments is None:
            raise ValueError("Pass segment= to evaluate for a breakdown by segment.")
        codes, names = self._segments
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        rows = [
            {"segment": segment, **self._summary(name, queries)}
            for segment, queries in zip(names, members, strict=True)
            for name in self
        ]
        return pd.DataFrame(rows).set_index(["segment", "metric"])

    def _summary(self, name: str, queries: Any) -> dict[str, Any]:
        values, weights = (column[queries] for column in self._results[name])
        estimate, skipped = Estimate.of(values, weights), int(np.isnan(values).sum())
        low, high = estimate.interval(self.confidence)
        counts = {"scored": len(values) - skipped, "skipped": skipped}
        return {"metric": name, "mean": estimate.mean, "low": low, "high": high, **counts}

    def __repr__(self) -> str:
        stated = "; ".join(dict.fromkeys(map(str, self.conventions.values())))
        table = self.table.to_string(float_format="{:.4f}".format, index_names=False)
        return f"{table}\n{self.confidence:.0%} intervals; {stated}"


def evaluate(
    y: Any,
    scores: Any,
    *,
    qid: Any = None,
    group: Any = None,
    metrics: str | Metric | Sequence[str | Metric] = "ndcg@10",
    weight: Any = None,
    segment: Any = None,
    retrieved: Any = None,
    position: Any = None,
    pairs: Any = None,
    row_id: Any = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    **conventions: Any,
) -> Evaluation:
    """Score a ranking.

    Parameters
    ----------
    y, scores : array-like
        One label and one score per row.
    qid, group : array-like
        One query id per row, or the size of each query.
    metrics : str or list, default "ndcg@10"
        Names as in `metric`, or metrics.
    weight : array-like, optional
        One per row. A query weighs the mean of its rows.
    segment : array-like, optional
        One value per row, constant in each query, for ``by_segment``.
    retrieved : array-like of bool, optional
        False marks a judged row that the system never returned. Its score is ignored.
    position : array-like, optional
        Display ranks from 1. With ``propensities=``, clicks are corrected for them.
    pairs, row_id : optional
        Explicit `Pairs` for ``pair_accuracy``. ``y`` may then be None.
    confidence : float, default 0.95
        The level of the intervals.
    **conventions
        ``gain``, ``ties``, ``empty``, ``preset`` and the other `Conventions`.

    Examples
    --------
    >>> round(evaluate([1, 0, 0], [0.5, 0.5, 0.5], qid=["q"] * 3)["ndcg@10"], 4)
    0.7103
    """
    queries = judged_queries(
        y, qid, group=group, weight=weight, position=position, row_id=row_id, pairs=pairs
    )
    names = [metrics] if isinstance(metrics, str | Metric) else metrics
    measures = list(dict.fromkeys(metric(name, **conventions) for name in names))
    if not measures or len({measure.name for measure in measures}) < len(measures):
        raise ValueError("metrics must name at least one metric, and none under two conventions.")
    results = score_queries(measures, queries, scores, retrieved, Threads(job_count(n_jobs)))
    for measure, (_, weights) in results.items():
        if not weights.any():
            warnings.warn(f"{measure.name} is NaN: every query was skipped as empty.", stacklevel=2)
    segments = None if segment is None else _segments(segment, queries)
    return Evaluation(results, queries.ids, segments, clean_confidence(confidence))


def clean_confidence(confidence: Any) -> float:
    """Return a confidence level."""
    return number("confidence", confidence, most=0.9999)


def score_queries(
    measures: Sequence[Metric], queries: Queries, scores: Any, retrieved: Any, threads: Threads
) -> dict[Metric, PerQuery]:
    """Return each metric's values and weights, for scores in the caller's row order."""
    queries.require_groups("A ranking metric")
    if retrieved is not None:
        retrieved = finite_array("retrieved", retrieved, queries.n_rows) != 0
        check_length("Scores", scores, queries.n_rows)
        scores, retrieved = np.where(retrieved, scores, 0), queries.arrange(retrieved)
    scores = queries.arrange(finite_array("Scores", scores, queries.n_rows))
    runs: dict[Any, Run] = {}
    for conventions in {measure.conventions for measure in measures}:
        runs[conventions] = rank_run(queries, scores, conventions, threads, retrieved)
    return {measure: measure.per_query(runs[measure.conventions]) for measure in measures}


def _segments(segment: Any, queries: Queries) -> tuple[np.ndarray, Any]:
    codes, names = pd.factorize(id_array(segment, "segment"), sort=True, use_na_sentinel=False)
    check_length("segment", codes, queries.n_rows)
    return queries.one_per_query(queries.arrange(codes), "segment"), names
