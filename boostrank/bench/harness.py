"""Train every contender on every fold, and score them all with one evaluator."""

import contextlib
import os
import platform
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from itertools import count, product
from pathlib import Path
from typing import Any

from sklearn.model_selection import ParameterSampler

from boostrank import __version__
from boostrank.bench.contenders import Contender
from boostrank.bench.fit_cache import FitCache
from boostrank.bench.results import HEADLINE, FitRecord, Results
from boostrank.core.checks import job_count, one_line, whole_number
from boostrank.core.ids import group_ids
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import source_digest
from boostrank.core.runtime.threads import Threads
from boostrank.data.folds import Folds, Split
from boostrank.estimators.training import defaults
from boostrank.evaluation.evaluating import score_queries
from boostrank.metrics.metric import Metric

_PACKAGES = (
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "numba",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
)
_WARM_UP_ROWS = 60_000  # Enough for the kernels that only large data uses.
_SEARCH_SPACE = {
    "learning_rate": [0.02, 0.05, 0.1, 0.2],
    "num_leaves": [4, 8, 16, 32, 64, 128],
    "colsample_bytree": [0.3, 0.5, 1.0],
    "reg_lambda": [0.0, 1.0, 10.0],
}


@dataclass(frozen=True)
class Plan:
    """What is the same for every row. ``trees`` overrides the ranker's default settings."""

    seeds: int = 1
    tune: int = 1  # Settings to try per fit, the untuned one included.
    n_jobs: int | None = None
    trees: dict[str, Any] = field(default_factory=dict)


def default_cache() -> Path:
    """Return the folder in which finished fits are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "boostrank", "bench")


def run_benchmark(
    folds: Folds,
    rows: Sequence[Contender],
    plan: Plan,
    cache_folder: Path | None = None,
    report: Callable[[str], object] = lambda message: None,
) -> Results:
    """Run a benchmark. Fits are kept in ``cache_folder``, and reused if nothing has changed."""
    plan = replace(plan, n_jobs=Threads(job_count(plan.n_jobs)).count)
    seeds = range(whole_number("seeds", plan.seeds, most=1000))
    trials = [{}, *_trials(whole_number("tune", plan.tune, most=200) - 1)]
    results = Results(folds, asdict(plan), _environment(), list(rows))
    for row in (row for row in rows if not row.is_installed):
        results.problems[row.name] = f"skipped: {row.backend} is not installed"
    run = [
        folds.fingerprint,
        asdict(replace(plan, seeds=0)),
        results.environment,
        source_digest(""),
    ]
    cache = FitCache(cache_folder, run, rows)
    turns = count(1)
    total = len(folds.loaders) * len(rows) * len(seeds)
    for fold, load in enumerate(folds.loaders):
        split = load()
        settings = _settings(split, plan)
        results.add_fold(split, settings)
        for (row, seed), turn in zip(product(rows, seeds), turns, strict=False):
            if row.name in results.problems:
                continue
            tries = [{**settings, **trial, "random_state": seed} for trial in trials]
            earlier = cache.recall(row.name, fold, seed)
            try:
                record = earlier or _measure(row, split, tries, results.measures)
            except Exception as error:  # Hours of other rows must not be lost to one.
                outcome = results.problems[row.name] = (
                    f"failed on fold {fold + 1}: {one_line(error)}"
                )
            else:
                results.records[row.name, fold, seed] = record
                outcome = f"{record.rounds} rounds, {record.seconds:.1f} s"
                if earlier:
                    outcome += " (from an earlier run)"
                else:
                    cache.keep(row.name, fold, seed, record)
            report(f"[{turn}/{total}] fold {fold + 1}, {row.name}, seed {seed}: {outcome}")
        del split  # Two folds at once would double the memory.
    return results


def _settings(split: Split, plan: Plan) -> dict[str, Any]:
    size = defaults.Size(len(group_ids(split.train.qid).ids), *split.train.X.shape)
    trees = defaults.tree_settings(size, plan.trees, stops_early=True)
    # Left to themselves, the pointwise objectives would stop on their own loss.
    stopping = {"early_stopping_rounds": defaults.PATIENCE, "eval_metric": HEADLINE}
    return {**stopping, **trees, "n_jobs": plan.n_jobs}


def _trials(n: int) -> list[dict[str, Any]]:
    return list(ParameterSampler(_SEARCH_SPACE, n, random_state=0)) if n else []


def _warm_up(row: Contender, split: Split, settings: dict[str, Any]) -> None:
    """Import and compile before the clock starts. The real fit reports any fault."""
    sample = split.train.take(slice(_WARM_UP_ROWS))
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        row.fit(Split(sample, sample, sample), {**settings, "n_estimators": 1})


def _measure(
    row: Contender, split: Split, trials: list[dict[str, Any]], measures: dict[str, Metric]
) -> FitRecord:
    """Fit each trial, and test the one that validates best."""
    _warm_up(row, split, trials[0])
    valid, test = (Queries.build(part.y, qid=part.qid) for part in split[1:])
    fits = []
    for settings in trials:
        started = time.perf_counter()
        trained = row.fit(split, settings)
        seconds = time.perf_counter() - started
        scores = valid.arrange(trained.predict(split.valid.X, split.valid.qid))
        fits.append((measures[HEADLINE].mean(valid, scores), seconds, trained, settings))
    validation, seconds, trained, settings = max(fits, key=lambda fit: fit[0])
    scored = score_queries(
        list(measures.values()),
        test,
        trained.predict(split.test.X, split.test.qid),
        None,
        Threads(),
    )
    values = {measure.name: result.values.tolist() for measure, result in scored.items()}
    return FitRecord(
        values,
        validation,
        trained.rounds,
        seconds,
        list(trained.curve),
        list(trained.clock),
        settings,
    )


def _environment() -> dict[str, str]:
    versions = {"boostrank": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {
        **versions,
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
