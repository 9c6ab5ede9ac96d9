"""Turn one system's scores into each metric's value for each query."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from boostrank.core.checks import check_length, finite_array
from boostrank.core.cuda.arrays import on_host
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.tabular.finishing_places import PlaceCounts
from boostrank.core.typing import Column
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.definitions import WINNER_LOG_LOSS
from boostrank.metrics.metric import Metric, PerQuery
from boostrank.metrics.run import Run, rank_run
from boostrank.metrics.winner_chances import as_logits

_CORRELATIONS = {"spearman", "kendall_tau"}  # Ranks from 1 to n are their usual labels.


class PlacesWarning(UserWarning):
    """The labels may be finishing places, for which lower is better."""


def score_queries(
    metrics: Sequence[Metric],
    queries: Queries,
    scores: Column,
    retrieved: "Column | None",
    threads: Threads,
    n_candidates: int | None = None,
    name: str = "Scores",
) -> dict[Metric, PerQuery]:
    """Return each metric's values and weights, for scores in the caller's row order.

    If the queries came from `with_missed`, only their first ``n_candidates`` rows have scores.
    Errors call the scores by ``name``.
    """
    queries.require_groups("A ranking metric")
    n_candidates = n_candidates or queries.n_rows
    ordered, mask = _in_query_order(queries, scores, retrieved, n_candidates, name)
    _check_for_places(metrics, queries)
    runs: dict[Conventions, Run] = {}  # Metrics with the same conventions share one sort.
    results = {}
    for metric in metrics:
        conventions = metric.conventions
        if metric.kind == WINNER_LOG_LOSS:
            run = rank_run(queries, as_logits(queries, ordered, mask), conventions, threads, mask)
        elif conventions in runs:
            run = runs[conventions]
        else:
            run = rank_run(queries, ordered, conventions, threads, mask)
            runs[conventions] = run
        results[metric] = metric.per_query(run)
    return results


def _check_for_places(metrics: Sequence[Metric], queries: Queries) -> None:
    """Refuse places for the winner's loss. Other metrics warn, since grades may be 1 to n too."""
    kinds = {metric.kind for metric in metrics} - _CORRELATIONS
    if not kinds:
        return
    counts = queries.derived(PlaceCounts.of)
    if WINNER_LOG_LOSS in kinds:
        counts.refuse_places("The labels")
    if counts.are_places:
        warnings.warn(
            "The labels look like finishing places, but a higher label counts as better. If 1 is "
            "the best, use boostrank.grades_from_places(places, qid=ids) as the labels.",
            PlacesWarning,
            stacklevel=4,  # The caller of evaluate
        )


def _in_query_order(
    queries: Queries, scores: Column, retrieved: "Column | None", n_candidates: int, name: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return every row's score, and whether it was retrieved, unless all were."""
    mask = None
    if retrieved is not None:
        mask = finite_array("retrieved", retrieved, n_candidates) != 0
    cleaned = _clean_scores(scores, mask, n_candidates, name)
    n_missed = queries.n_rows - n_candidates
    if n_missed:
        cleaned = np.pad(cleaned, (0, n_missed))
        mask = np.pad(np.full(n_candidates, True) if mask is None else mask, (0, n_missed))
    return queries.arrange(cleaned), None if mask is None else queries.arrange(mask)


def _clean_scores(
    scores: Column, retrieved: np.ndarray | None, n_rows: int, name: str
) -> np.ndarray:
    """Return one finite score per row. Rows that were not retrieved need none."""
    if isinstance(scores, Mapping):
        raise TypeError("evaluate takes one system's scores. Pass several by name to compare.")
    given = np.asarray(on_host(scores))
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if retrieved is not None and given.shape == retrieved.shape:
        given = np.where(retrieved, given, 0)
    elif given.dtype.kind == "f" and given.ndim == 1 and np.isnan(given).any():
        check_length(name, given, n_rows)
        raise ValueError(
            f"{name} must be finite, but row {np.isnan(given).argmax()} is NaN. Correct that row. "
            "If the system never returned it, as in a TREC run, pass retrieved=."
        )
    return finite_array(name, given, n_rows)
