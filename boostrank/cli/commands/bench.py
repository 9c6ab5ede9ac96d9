"""``boostrank bench``"""

from argparse import Namespace
from pathlib import Path

from boostrank.bench import harness
from boostrank.bench.contenders import contenders
from boostrank.bench.report import html_report
from boostrank.cli.arguments import TREE_OPTIONS
from boostrank.cli.messages import say
from boostrank.cli.options import flattened, given, layout_of
from boostrank.core.atomic_write import write_atomically
from boostrank.core.checks import whole_number
from boostrank.data.folds import Folds, find_folds, synthetic_folds
from boostrank.estimators.training.options import training_device

_DEMO_TREES = {"n_estimators": 100, "learning_rate": 0.2, "early_stopping_rounds": 20}


def run(args: Namespace) -> int:
    """Print the table of results. Return 1 if a fit failed, after printing the other rows."""
    training_device(args.device, "xgboost")  # Without the GPU, every fit would fail on its own.
    rows = contenders(flattened(args.objectives), _backends(args))
    folds = _folds(args)
    trees = given(args, *TREE_OPTIONS, "device")
    if args.data is None:
        trees = _DEMO_TREES | trees
    plan = harness.BenchmarkPlan(args.seeds, args.tune, args.n_jobs, trees)

    results = harness.run_benchmark(folds, rows, plan, _cache_folder(args), say)
    # A row whose host is not installed was only skipped.
    failed = [row for row in rows if row.is_installed and row.name in results.problems]
    if not results.finished:
        name = (failed or rows)[0].name
        raise ValueError(f"No row finished: {name} {results.problems[name]}")
    results.command = args.command_line
    print(results)
    if args.json:
        write_atomically(args.json, results.to_json())
    if args.report:
        write_atomically(args.report, html_report(results))
    return 1 if failed else 0


def _backends(args: Namespace) -> list[str]:
    backends = flattened(args.backends)
    if not backends and args.device not in (None, "cpu"):
        return ["xgboost"]  # It is the only host that trains on a GPU.
    return backends


def _folds(args: Namespace) -> Folds:
    if args.data is None:
        say("No DATA was given, so this run uses seeded synthetic data.")
        folds = synthetic_folds()
    else:
        folds = find_folds(args.data, layout_of(args))
    for note in folds.notes:
        say(note)
    if args.folds is None:
        return folds
    return folds.first(whole_number("--folds", args.folds))


def _cache_folder(args: Namespace) -> Path | None:
    if args.data is None or args.no_cache:
        return None
    return Path(args.cache or harness.default_cache())
