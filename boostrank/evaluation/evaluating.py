"""Evaluate one system's scores."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, finite_array, job_count, number
from boostrank.core.cuda.arrays import on_host
from boostrank.core.ids import id_array, number_ids
from boostrank.core.pairs import Pairs, judged_queries
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.evaluation.intervals import Estimate
from boostrank.metrics.conventions import check_option_names
from boostrank.metrics.definitions import Run, rank_run, value_range
from boostrank.metrics.metric import Metric, metric


class PerQuery(NamedTuple):
    """A metric's value and weight for each query. A skipped query has NaN and 0."""

    values: np.ndarray
    weights: np.ndarray


class Segments(NamedTuple):
    """Each query's segment, as an index into ``names``."""

    codes: np.ndarray
    names: Sequence[Any]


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
        self,
        results: dict[Metric, PerQuery],
        ids: np.ndarray,
        segments: Segments | None,
        groups: np.ndarray | None,
        confidence: float,
    ) -> None:
        self._results = {measure.name: result for measure, result in results.items()}
        self._ranges = {
            measure.name: value_range(measure.kind, measure.conventions) for measure in results
        }
        self._ids = ids
        self._segments = segments
        self._groups = groups
        self.confidence = confidence
        self.conventions = {measure.name: measure.conventions for measure in results}

    def __getitem__(self, name: str) -> float:
        return Estimate.of(*self._results[name.lower()]).mean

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

    def _summary(self, name: str, queries: np.ndarray | slice) -> dict[str, Any]:
        values = self._results[name].values[queries]
        weights = self._results[name].weights[queries]
        groups = None if self._groups is None else self._groups[queries]
        estimate = Estimate.of(values, weights, groups)
        low, high = estimate.interval(self.confidence, self._ranges[name])
        skipped = int(np.isnan(values).sum())
        counts = {"scored": len(values) - skipped, "skipped": skipped}
        return {"metric": name, "mean": estimate.mean, "low": low, "high": high, **counts}

    def __repr__(self) -> str:
        stated = "; ".join(dict.fromkeys(map(str, self.conventions.values())))
        table = self.table.to_string(float_format="{:.4f}".format, index_names=False)
        n_groups = None if self._groups is None else len(np.unique(self._groups))
        return f"{table}\n{describe_intervals(self.confidence, n_groups)}; {stated}"


def evaluate(
    y: ArrayLike | None,
    scores: ArrayLike,
    *,
    qid: ArrayLike | None = None,
    group: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    metrics: str | Metric | Sequence[str | Metric] = "ndcg@10",
    weight: ArrayLike | None = None,
    segment: ArrayLike | None = None,
    retrieved: ArrayLike | None = None,
    position: ArrayLike | None = None,
    pairs: Pairs | None = None,
    row_id: ArrayLike | None = None,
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
    groups : array-like, optional
        One id per row for a unit that holds several queries, such as a search term or a user. The
        intervals then treat these units as independent, and not the queries. Means do not change.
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
    n_jobs : int, optional
        Threads to use, as for objectives.
    **conventions
        ``gain``, ``ties``, ``empty``, ``preset`` and the other `Conventions`.

    Examples
    --------
    >>> round(evaluate([1, 0, 0], [0.5, 0.5, 0.5], qid=["q"] * 3)["ndcg@10"], 4)
    0.7103
    """
    check_arguments(evaluate, conventions)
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
    return Evaluation(
        results, queries.ids, segments, query_groups(groups, queries), clean_confidence(confidence)
    )


def check_arguments(function: Callable[..., object], extra_names: Iterable[str]) -> None:
    """Raise unless every keyword that a function does not list is a convention."""
    parameters = inspect.signature(function).parameters.values()
    listed = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    check_option_names(extra_names, listed)


def clean_confidence(confidence: float) -> float:
    """Return a confidence level."""
    return number("confidence", confidence, most=0.9999)


def describe_intervals(confidence: float, n_groups: int | None) -> str:
    """Say what level intervals have, and what they rest on."""
    level = f"{100 * confidence:g}% intervals"
    return level if n_groups is None else f"{level} over {n_groups:,} groups"


def query_groups(groups: ArrayLike | None, queries: Queries) -> np.ndarray | None:
    """Turn one group id per row into one group number per query."""
    if groups is None:
        return None
    codes, _ = number_ids(groups, "groups")
    check_length("groups", codes, queries.n_rows)
    return queries.one_per_query(queries.arrange(codes), "groups")


def score_queries(
    measures: Sequence[Metric],
    queries: Queries,
    scores: ArrayLike,
    retrieved: ArrayLike | None,
    threads: Threads,
) -> dict[Metric, PerQuery]:
    """Return each metric's values and weights, for scores in the caller's row order."""
    queries.require_groups("A ranking metric")
    mask = None
    if retrieved is not None:
        mask = finite_array("retrieved", retrieved, queries.n_rows) != 0
    ordered = queries.arrange(_clean_scores(scores, mask, queries.n_rows))
    if mask is not None:
        mask = queries.arrange(mask)
    runs: dict[Any, Run] = {}
    for conventions in {measure.conventions for measure in measures}:
        runs[conventions] = rank_run(queries, ordered, conventions, threads, mask)
    return {
        measure: PerQuery(*measure.per_query(runs[measure.conventions])) for measure in measures
    }


def _clean_scores(scores: ArrayLike, retrieved: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return one finite score per row. Rows that were not retrieved need none."""
    if isinstance(scores, Mapping):
        raise TypeError("evaluate takes one system's scores. Pass several by name to compare.")
    given = np.asarray(on_host(scores))
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if retrieved is not None and given.shape == retrieved.shape:
        given = np.where(retrieved, given, 0)
    elif given.dtype.kind == "f" and given.ndim == 1 and np.isnan(given).any():
        check_length("Scores", given, n_rows)
        raise ValueError(
            f"Scores must be finite, but row {np.isnan(given).argmax()} is NaN. Correct that row. "
            "If the system never returned it, as in a TREC run, pass retrieved=."
        )
    return finite_array("Scores", given, n_rows)


def _segments(segment: ArrayLike, queries: Queries) -> Segments:
    codes, names = pd.factorize(id_array(segment, "segment"), sort=True, use_na_sentinel=False)
    check_length("segment", codes, queries.n_rows)
    return Segments(queries.one_per_query(queries.arrange(codes), "segment"), names)
