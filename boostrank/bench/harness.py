"""Train every contender on every fold, and score them all with one evaluator."""

import contextlib
import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib import metadata
from itertools import product
from pathlib import Path

import platformdirs

from boostrank import __version__
from boostrank.bench.contenders import Contender
from boostrank.bench.fit_cache import FitCache
from boostrank.bench.measuring import measure
from boostrank.bench.plan import BenchmarkPlan
from boostrank.bench.results import FitId, Results
from boostrank.core.checks import job_count, one_line, whole_number
from boostrank.core.runtime.jit import source_digest
from boostrank.core.runtime.threads import Threads
from boostrank.data.folds import Folds, Split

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


def default_cache() -> Path:
    """Return the folder in which finished fits are kept."""
    # platformdirs does not follow this variable on every system.
    chosen = os.environ.get("XDG_CACHE_HOME")
    if chosen:
        return Path(chosen, "boostrank", "bench")
    return platformdirs.user_cache_path("boostrank", appauthor=False) / "bench"


def run_benchmark(
    folds: Folds,
    contenders: Sequence[Contender],
    plan: BenchmarkPlan,
    cache_folder: Path | None = None,
    report: Callable[[str], object] = lambda message: None,
) -> Results:
    """Run a benchmark, and pass ``report`` a line of progress after each fit.

    Fits are kept in ``cache_folder``, and are reused if nothing that they depend on has changed.
    """
    plan = replace(
        plan,
        n_jobs=Threads(job_count(plan.n_jobs)).count,
        seeds=whole_number("seeds", plan.seeds, most=1000),
        tune=whole_number("tune", plan.tune, most=200),
    )
    results = Results(folds, plan, _environment(), list(contenders))
    for contender in contenders:
        if not contender.is_installed:
            results.problems[contender.name] = f"skipped: {contender.backend} is not installed"
    cache = FitCache(cache_folder, _shared_inputs(results), contenders)

    fits_of_a_fold = list(product(contenders, range(plan.seeds)))
    n_fits = len(folds.loaders) * len(fits_of_a_fold)
    for fold, load in enumerate(folds.loaders):
        split = load()
        results.add_fold(split, plan.untuned_settings(split))
        for number, (contender, seed) in enumerate(fits_of_a_fold, 1 + fold * len(fits_of_a_fold)):
            if contender.name in results.problems:
                continue
            outcome = _add_fit(results, FitId(contender.name, fold, seed), contender, split, cache)
            report(f"[{number}/{n_fits}] fold {fold + 1}, {contender.name}, seed {seed}: {outcome}")
        del split  # Two folds at once would double the memory.
    return results


def _add_fit(
    results: Results, fit: FitId, contender: Contender, split: Split, cache: FitCache
) -> str:
    """Add one fit to the results, or the reason why it failed. Return what to tell the user."""
    record = cache.load(fit)
    note = " (from an earlier run)"
    if record is None:
        note = ""
        trials = results.plan.trials(results.fold_facts[fit.fold].settings, fit.seed)
        try:
            record = measure(contender, split, trials, results.metrics)
        except Exception as error:  # Hours of other contenders' fits must not be lost to one.
            problem = f"failed on fold {fit.fold + 1}: {one_line(error)}"
            results.problems[contender.name] = problem
            return problem
        cache.save(fit, record)
    results.records[fit] = record
    return f"{record.rounds} rounds, {record.seconds:.1f} s{note}"


def _shared_inputs(results: Results) -> list[object]:
    """Return what every fit of a run depends on: the data, the plan and the software."""
    plan = asdict(results.plan)
    del plan["seeds"]  # A run with more seeds reuses the fits of one with fewer.
    return [results.folds.fingerprint, plan, results.environment, source_digest("")]


def _environment() -> dict[str, str]:
    environment = {"boostrank": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            environment[name] = metadata.version(name)
    environment["machine"] = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return environment
