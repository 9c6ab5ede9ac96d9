"""``boostrank bench``"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from boostrank.bench import harness
from boostrank.bench.contenders import contenders
from boostrank.bench.report import html_report
from boostrank.cli.arguments import TREE_OPTIONS
from boostrank.cli.options import flat, given, layout_of, say
from boostrank.core.atomic_write import write_atomically
from boostrank.core.checks import whole_number
from boostrank.data.folds import find_folds, synthetic_folds
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training.settings import device_for

_DEMO_TREES = {"n_estimators": 100, "learning_rate": 0.2, "early_stopping_rounds": 20}


def run(args: Namespace) -> int:
    """Exit with 1 if a row failed, after printing the others."""
    backends = flat(args.backends)
    if not backends and args.device not in (None, "cpu"):
        backends = ["xgboost"]  # The only host that trains on a GPU
    device_for(Ranker(device=args.device), "xgboost")  # Or every row would fail for want of it.
    rows = contenders(flat(args.objectives), backends)
    trees = given(args, *TREE_OPTIONS, "device")
    cache = None
    if args.data is None:
        say("No DATA was given, so this run uses seeded synthetic data.")
        folds = synthetic_folds()
        trees = _DEMO_TREES | trees
    else:
        folds = find_folds(args.data, layout_of(args))
        cache = None if args.no_cache else Path(args.cache or harness.default_cache())
    for note in folds.notes:
        say(note)
    if args.folds is not None:
        loaders = folds.loaders[: whole_number("--folds", args.folds)]
        folds = replace(
            folds, loaders=loaders, protocol=f"{folds.protocol}, first {len(loaders)} only"
        )
    results = harness.run_benchmark(
        folds, rows, harness.Plan(args.seeds, args.tune, args.n_jobs, trees), cache, say
    )
    if not results.finished:
        raise ValueError("No row finished: {} {}".format(*next(iter(results.problems.items()))))
    results.command = args.command_line
    print(results)
    if args.json:
        write_atomically(args.json, results.to_json())
    if args.report:
        write_atomically(args.report, html_report(results))
    return int(any(problem.startswith("failed") for problem in results.problems.values()))
