"""Train every contender on every fold, and score them all with one evaluator."""

import contextlib
import json
import os
import platform
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from boostrank import __version__
from boostrank.core.checks import job_count, one_line, whole_number
from boostrank.core.files import write_atomically
from boostrank.core.jit import source_digest
from boostrank.core.queries import Queries
from boostrank.core.threads import Threads
from boostrank.data.folds import Folds, Split
from boostrank.estimators import defaults
from boostrank.evaluation.contenders import Contender
from boostrank.evaluation.evaluating import score_queries
from boostrank.evaluation.results import METRICS, FitRecord, Results
from boostrank.metrics.metric import metric

_PACKAGES = ("numpy", "numba", "lightgbm", "xgboost", "xgboost-cpu", "catboost")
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
    """Run a benchmark. Finished fits are kept in ``cache_folder``, and reused if nothing changed."""
    n_jobs = Threads(job_count(plan.n_jobs)).count
    whole_number("seeds", plan.seeds, most=1000)
    results = Results(folds, asdict(plan) | {"n_jobs": n_jobs}, _environment(), list(rows))
    results.problems = {
        row.name: f"skipped: {row.backend} is not installed" for row in rows if not row.is_installed
    }
    trials = [{}, *_trials(whole_number("tune", plan.tune, most=200) - 1)]
    identity = [
        folds.fingerprint,
        {**results.plan, "seeds": None},
        results.environment,
        source_digest(""),
    ]
    total, warmed = len(folds.loaders) * len(rows) * plan.seeds, set()
    for fold, load in enumerate(folds.loaders):
        split = load()
        test = Queries.build(split.test.y, qid=split.test.qid)
        size = defaults.Size(
            len(Queries.build(split.train.y, qid=split.train.qid)), len(split.train.y)
        )
        settings = {
            "early_stopping_rounds": defaults.PATIENCE,
            **defaults.tree_settings(size, plan.trees, True),
            "n_jobs": n_jobs,
        }
        results.add_fold(test.ids, split, settings)
        for turn, (row, seed) in enumerate(
            (row, seed) for row in rows for seed in range(plan.seeds)
        ):
            if row.name in results.problems:
                continue
            progress = f"[{fold * len(rows) * plan.seeds + turn + 1}/{total}] fold {fold + 1}, {row.name}, seed {seed}"
            key = sha256(json.dumps([identity, fold, row.name, seed]).encode()).hexdigest()
            path = cache_folder and cache_folder / f"{key}.json"
            if record := _recall(path):
                progress += " (from an earlier run)"
            else:
                try:
                    if row.name not in warmed:
                        warmed.add(row.name)
                        _warm_up(row, split, settings)
                    record = _measure(
                        row,
                        split,
                        test,
                        [{**settings, **trial, "random_state": seed} for trial in trials],
                    )
                except Exception as error:  # Hours of other rows must not be lost to one.
                    results.problems[row.name] = f"failed on fold {fold + 1}: {one_line(error)}"
                    report(f"{progress}: {results.problems[row.name]}")
                    continue
                if path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, json.dumps(record._asdict()))
            results.records[row.name, fold, seed] = record
            report(f"{progress}: {record.rounds} rounds, {record.seconds:.1f} s")
        del split
    return results


def _trials(count: int) -> list[dict[str, Any]]:
    return list(ParameterSampler(_SEARCH_SPACE, count, random_state=0)) if count else []


def _warm_up(row: Contender, split: Split, settings: dict[str, Any]) -> None:
    """Import and compile before the clock starts."""
    sample = split.train.take(np.arange(min(len(split.train.y), 500)))
    with contextlib.suppress(Exception), warnings.catch_warnings():  # The real fit reports faults.
        warnings.simplefilter("ignore")
        row.fit(Split(sample, sample, sample), {**settings, "n_estimators": 1, "random_state": 0})


def _measure(
    row: Contender, split: Split, test: Queries, trials: list[dict[str, Any]]
) -> FitRecord:
    """Fit each trial, and test the one that validates best."""
    valid, fits = Queries.build(split.valid.y, qid=split.valid.qid), []
    for settings in trials:
        started = time.perf_counter()
        trained = row.fit(split, settings)
        seconds = time.perf_counter() - started
        scores = valid.arrange(trained.predict(split.valid.X, split.valid.qid))
        fits.append((metric("ndcg@10").mean(valid, scores), seconds, trained, settings))
    validation, seconds, trained, settings = max(fits, key=lambda fit: fit[0])
    scored = score_queries(
        list(map(metric, METRICS)),
        test,
        trained.predict(split.test.X, split.test.qid),
        None,
        Threads(),
    )
    values = {measure.name: result[0].tolist() for measure, result in scored.items()}
    return FitRecord(
        values,
        validation,
        trained.rounds,
        seconds,
        list(trained.curve),
        list(trained.clock),
        settings,
    )


def _recall(path: Path | None) -> FitRecord | None:
    try:
        return FitRecord(**json.loads(path.read_text())) if path else None
    except (OSError, ValueError, TypeError):
        return None


def _environment() -> dict[str, str]:
    versions = {"boostrank": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        versions |= {name: found.version for found in metadata.distributions(name=name)}
    return {
        **versions,
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
