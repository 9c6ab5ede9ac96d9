"""Turn one system's scores into each metric's value for each query."""

from collections.abc import Mapping, Sequence

import numpy as np

from boostrank.core.checks import check_length, finite_array
from boostrank.core.cuda.arrays import on_host
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column
from boostrank.metrics.metric import Metric, PerQuery
from boostrank.metrics.run import rank_run


def score_queries(
    metrics: Sequence[Metric],
    queries: Queries,
    scores: Column,
    retrieved: "Column | None",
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
    # Metrics with the same conventions share one sort of the rows.
    runs = {
        conventions: rank_run(queries, ordered, conventions, threads, mask)
        for conventions in {metric.conventions for metric in metrics}
    }
    return {metric: metric.per_query(runs[metric.conventions]) for metric in metrics}


def _clean_scores(scores: Column, retrieved: np.ndarray | None, n_rows: int) -> np.ndarray:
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
