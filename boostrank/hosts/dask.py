"""Train on a Dask cluster, through each host's own distributed training."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from boostrank.core.checks import require
from boostrank.hosts.contract import TrainingSettings, host, start_of_rows
from boostrank.objectives.start_score import best_constant, target_sums

distributed: Any = require("distributed", "dask")
dask: Any = require("dask", "dask")
dask_array: Any = require("dask.array", "dask")

_POLL_SECONDS = 0.5


class Part(NamedTuple):
    """Whole queries, encoded and held by a worker. ``future`` yields ``(X, queries)``."""

    future: Any
    n_rows: int
    n_queries: int


def current_client() -> Any:
    """Return the default client."""
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError("DaskRanker needs a cluster. Create a dask.distributed.Client.") from None


def is_frame(X: Any) -> bool:
    """Whether this is a Dask DataFrame."""
    return dask.is_dask_collection(X) and hasattr(X, "columns")


def watched(client: Any, work: Callable[[], Any]) -> Any:
    """Do work on the cluster, giving up if a worker is lost: the hosts would wait for ever."""
    workers = set(client.nthreads())
    outcome: list[tuple[Any, BaseException | None]] = []

    def run() -> None:
        try:
            with client.as_current():
                outcome.append((work(), None))
        except BaseException as error:
            outcome.append((None, error))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while True:
        thread.join(_POLL_SECONDS)
        result, error = outcome[0] if outcome else (None, None)
        if outcome and error is None:
            return result
        if error is not None:
            time.sleep(2 * _POLL_SECONDS)  # A peer may notice a loss before the scheduler.
        if lost := workers - set(client.nthreads()):
            raise RuntimeError(
                f"The worker {min(lost)} was lost in training, so no model was made. Find the "
                "cause (often memory) in its log, call client.restart(), and fit again."
            ) from error
        if error is not None:
            raise error


def train(
    client: Any,
    backend: str,
    settings: TrainingSettings,
    parts: Sequence[Part],
    width: int,
    weighted: bool,
) -> Any:
    """Boost for all the rounds."""

    def column(
        get: Callable[[Any, int], np.ndarray | None],
        dtype: type,
        per_query: bool = False,
        shape: tuple[int, ...] = (),
    ) -> Any:
        firsts = np.cumsum([0] + [part.n_queries for part in parts])
        chunks = [
            dask_array.from_delayed(
                dask.delayed(get)(part.future, first),
                (part.n_queries if per_query else part.n_rows, *shape),
                dtype,
            )
            for part, first in zip(parts, firsts, strict=False)
        ]
        return dask_array.concatenate(chunks)

    adapter = host(backend)
    X = column(lambda part, _: part.X, np.float32, shape=(width,))
    y = column(lambda part, _: part.queries.labels, np.float64)
    rounds = settings.common["n_estimators"]
    start = _start_score(client, settings, parts)

    def start_column(start: np.ndarray) -> Any:
        if not start.any():
            return None
        return column(
            lambda part, _: start_of_rows(start, part.queries.n_rows), np.float64, shape=start.shape
        )

    if backend == "lightgbm":
        from lightgbm.dask import DaskLGBMRanker

        params = {"tree_learner": "data", **adapter.parameters(settings, distributed=True)}
        del params["num_threads"]  # Each worker uses its own.
        if not settings.built_in:
            params["boost_from_average"] = False  # No worker is to find a start from its own rows.
        ranker = DaskLGBMRanker(client=client, n_estimators=rounds, **params)
        sizes = column(lambda part, _: part.queries.sizes, np.int64, per_query=True)
        weights = column(lambda part, _: part.queries.weights, np.float64) if weighted else None
        ranker.fit(
            X,
            y,
            group=sizes,
            sample_weight=weights,
            init_score=start_column(start),
            categorical_feature=list(settings.categories) or "auto",
        )
        return adapter.Model(ranker.booster_).cut(rounds).shifted(start)

    from xgboost import dask as xgboost_dask

    if weighted:
        raise ValueError('XGBoost on Dask takes no weights with queries. Use backend="lightgbm".')
    # Queries are numbered across parts, or XGBoost would join the ends of two on one worker.
    ids = column(
        lambda part, first: first + part.queries.spread(np.arange(len(part.queries))), np.int64
    )
    options = adapter.matrix_options(settings, width)
    params, margin = adapter.with_start(adapter.parameters(settings), settings, start)
    del params["nthread"], options["nthread"]
    if margin.ndim:  # XGBoost fails on ids beside a margin for each class. Multiclass needs none.
        ids = None
    data = xgboost_dask.DaskDMatrix(
        client, X, y, qid=ids, base_margin=start_column(margin), **options
    )
    objective = None if settings.built_in else settings.objective
    trained = xgboost_dask.train(client, params, data, rounds, obj=objective)
    return adapter.Model(trained["booster"]).shifted(margin)


def _start_score(client: Any, settings: TrainingSettings, parts: Sequence[Part]) -> np.ndarray:
    """Return the start score of all the workers' rows together."""
    calibrated = settings.calibrated_parts
    if not calibrated:
        return np.zeros(())

    def sums_of(part: Any) -> np.ndarray:
        return target_sums(calibrated, part.queries, settings.n_outputs)

    sums = client.gather([client.submit(sums_of, part.future) for part in parts])
    return best_constant(calibrated, np.sum(sums, axis=0))
