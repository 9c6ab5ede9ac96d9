"""Time and score one contender on one fold."""

import contextlib
import time
import warnings
from dataclasses import replace
from typing import NamedTuple

from boostrank.bench.contenders import Contender
from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.plan import MAIN_METRIC, RankerParams
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.data.folds import Split
from boostrank.evaluation.per_query import score_queries
from boostrank.metrics.metric import Metric

_WARM_UP_ROWS = 60_000  # Enough for the kernels that only large data uses.


class FitRecord(NamedTuple):
    """What one fit scored and how its training went, as plain data that JSON can hold."""

    test_values: dict[str, list[float]]  # Each metric's value for each test query.
    validation: float
    rounds: int
    seconds: float
    curve: list[float]
    round_seconds: list[float]
    settings: RankerParams


class _Trial(NamedTuple):
    settings: RankerParams
    model: BenchmarkFit
    seconds: float
    validation: float


def measure(
    contender: Contender, split: Split, trials: list[RankerParams], metrics: dict[str, Metric]
) -> FitRecord:
    """Fit with each of some settings, and test the model that validates best."""
    _warm_up(contender, split, trials[0])
    n_jobs = trials[0]["n_jobs"]
    metric = replace(metrics[MAIN_METRIC], n_jobs=n_jobs)
    validation = Queries.build(split.valid.y, qid=split.valid.qid)
    fitted = (_try(contender, split, settings, metric, validation) for settings in trials)
    best = max(fitted, key=lambda trial: trial.validation)

    queries = Queries.build(split.test.y, qid=split.test.qid)
    scores = best.model.predict(split.test.X, split.test.qid)
    results = score_queries(list(metrics.values()), queries, scores, None, Threads(n_jobs))
    return FitRecord(
        test_values={metric.name: result.values.tolist() for metric, result in results.items()},
        validation=best.validation,
        rounds=best.model.rounds,
        seconds=best.seconds,
        curve=list(best.model.curve),
        round_seconds=list(best.model.round_seconds),
        settings=best.settings,
    )


def _warm_up(contender: Contender, split: Split, settings: RankerParams) -> None:
    """Import and compile before the clock starts. The real fit reports any fault."""
    sample = split.train.take(slice(_WARM_UP_ROWS))
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        contender.fit(Split(sample, sample, sample), {**settings, "n_estimators": 1})


def _try(
    contender: Contender, split: Split, settings: RankerParams, metric: Metric, validation: Queries
) -> _Trial:
    """Time one fit, and score it on the validation queries."""
    started = time.perf_counter()
    model = contender.fit(split, settings)
    seconds = time.perf_counter() - started
    scores = validation.arrange(model.predict(split.valid.X, split.valid.qid))
    return _Trial(settings, model, seconds, metric.mean(validation, scores))
