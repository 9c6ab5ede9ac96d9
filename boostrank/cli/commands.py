"""One function per command. Results go to standard output, and messages to standard error."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import boostrank as br
from boostrank.cli.arguments import ROLES, TREE_OPTIONS
from boostrank.core.checks import finite_array, whole_number
from boostrank.core.files import check_writable, write_atomically
from boostrank.data.files import Layout
from boostrank.data.folds import find_folds, synthetic_folds
from boostrank.data.table_output import write_table
from boostrank.evaluation import harness, model_runs
from boostrank.evaluation.contenders import contenders
from boostrank.evaluation.report import html_report

WORSE = 3
_CONVENTIONS = ("gain", "ties", "empty", "preset", "threshold", "max_grade")
_DEMO_TREES = {"n_estimators": 100, "learning_rate": 0.2, "early_stopping_rounds": 20}


def say(message: str) -> None:
    """Print to standard error."""
    print(message, file=sys.stderr, flush=True)


def check_outputs(args: Namespace) -> None:
    """Raise before any work if an output cannot be written, or would replace a file in use."""
    used = [Path(path).resolve() for path in _given(args, "data", "model", "baseline").values()]
    for path in _given(args, "output", "json", "report").values():
        check_writable(path)
        if Path(path).resolve() in used:
            raise ValueError(
                f"This command already uses {path}. Choose another name for the output."
            )
        used.append(Path(path).resolve())


def bench(args: Namespace) -> int:
    """Exit with 1 if a row failed, after printing the others."""
    backends = _flat(args.backends)
    if not backends and args.device not in (None, "cpu"):
        backends = ["xgboost"]  # The only host that trains on a GPU
    rows = contenders(_flat(args.objectives), backends)
    trees = _given(args, *TREE_OPTIONS, "device")
    cache = None
    if args.data is None:
        say("No DATA was given, so this run uses seeded synthetic data.")
        folds, trees = synthetic_folds(), _DEMO_TREES | trees
    else:
        folds = find_folds(args.data, _layout(args))
        cache = None if args.no_cache else Path(args.cache or harness.default_cache())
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


def train(args: Namespace) -> None:
    """Fit, save, and print the features that were used."""
    options = _given(
        args, "objective", "backend", "relative_features", "propensities", "n_jobs", *TREE_OPTIONS
    )
    ranker = br.Ranker(
        **options, device=args.device, random_state=args.seed, verbose=sys.stderr.isatty()
    ).set_params(**dict(args.set))
    model_runs.train_on_file(ranker, args.data, _layout(args)).save(args.output)
    names = [name + " (text)" * (name in ranker.categories_) for name in ranker.feature_names_]
    print(f"Features ({len(names)}): {', '.join(names)}")
    if ranker.propensities_ is not None:
        print(
            "Propensities by display rank:",
            ", ".join(f"{p:.3f}" for p in ranker.propensities_[:50]),
        )
    say(f"Saved {ranker.best_iteration_} rounds to {args.output}.")


def predict(args: Namespace) -> None:
    """Write a score for each row."""
    write_table(
        model_runs.prediction_table(br.load(args.model), args.data, _layout(args)), args.output
    )


def evaluate(args: Namespace) -> None:
    """Print metrics with their intervals."""
    (scores,), y, own, arguments = _judge(args, args.model)
    result = br.evaluate(y, scores, metrics=_flat(args.metric) or own, **arguments)
    print(result)
    _write_json(args.json, result.table, next(iter(result.conventions.values())))


def compare(args: Namespace) -> int:
    """Print a paired comparison."""
    (old, new), y, own, arguments = _judge(args, args.baseline, args.model)
    name = args.model + " (again)" * (args.model == args.baseline)
    result = br.compare(
        {args.baseline: old, name: new}, y, metric=args.metric or own, test=args.test, **arguments
    )
    print(result)
    _write_json(args.json, result.table, result.metric.conventions)
    if args.fail_if_worse and result.is_worse(name):
        say(f"boostrank: {args.model} is significantly worse than {args.baseline}.")
        return WORSE
    return 0


def export(args: Namespace) -> None:
    """Export, and print the inputs that the exported model takes."""
    model = br.load(args.model)
    model.export(args.output, args.to, codes=args.codes)
    print(json.dumps({"features": model.feature_names_, "categories": model.categories_}))


def _judge(args: Namespace, *paths: str) -> tuple[list[Any], Any, str, dict[str, Any]]:
    """Return each model's scores, the labels, the default metric's name and other arguments."""
    models = list(map(br.load, paths))
    runs = [
        model_runs.score_file(model, args.data, _layout(args), ("qid", "label")) for model in models
    ]
    data = runs[0][1]
    labels = finite_array("Labels", data.values["label"])
    own = model_runs.own_metric(models, labels)
    arguments = {} if args.preset else model_runs.own_conventions(own, labels)
    arguments |= model_runs.judging_arguments(data, models, args.propensities)
    arguments |= _given(args, *_CONVENTIONS)
    return [scores for scores, _ in runs], labels, own.name, arguments


def _write_json(path: str | None, table: Any, conventions: Any) -> None:
    if path:
        results = json.loads(table.to_json(orient="index", double_precision=15))
        write_atomically(
            path,
            json.dumps({"results": results, "conventions": conventions.options()}, indent=2) + "\n",
        )


def _layout(args: Namespace) -> Layout:
    return Layout(_given(args, *ROLES), **_given(args, "features", "text", "decimal", "zero_based"))


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _flat(lists: list[list[str]] | None) -> list[str]:
    return [name for names in lists or () for name in names]
