"""What ``evaluate`` and ``compare`` share: scores and labels, from models or from TREC runs."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostrank.cli.arguments import ROLES
from boostrank.cli.options import given, layout_of, say
from boostrank.core.atomic_write import write_atomically
from boostrank.core.checks import finite_array
from boostrank.data.file_kinds import is_model
from boostrank.data.trec import read_trec
from boostrank.metrics.conventions import Conventions

_CONVENTIONS = ("gain", "ties", "empty", "preset", "threshold", "max_grade")
_ONLY_FOR_MODELS = (*ROLES, "exclude", "propensities", "decimal", "zero_based", "header")


class Case(NamedTuple):
    """Each system's scores, with the default metric and the other arguments that judge them."""

    scores: dict[str, np.ndarray]
    labels: np.ndarray
    metric: str
    arguments: dict[str, Any]


def names_a_model(path: str) -> bool:
    """Whether a command's first file is a model, and not judgments."""
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return is_model(path)


def judge_models(args: Namespace, paths: dict[str, str], data_path: str) -> Case:
    """Score a data file with each saved model."""
    # These load scikit-learn, which TREC runs do not need.
    from boostrank.estimators.saving.model_file import load
    from boostrank.evaluation import model_runs

    if args.complete:
        raise ValueError("--complete is for TREC runs. A model scores every query.")
    models = {name: load(path) for name, path in paths.items()}
    everyone = list(models.values())
    scores = {}
    notes = []
    for name, model in models.items():
        scores[name], data = model_runs.score_file(
            model, everyone, data_path, layout_of(args), model_runs.JUDGING_ROLES
        )
        data.X = None  # Two copies at once would double the memory.
        notes += data.notes
    for note in dict.fromkeys(notes):
        say(note)
    labels = finite_array("Labels", data.values["label"])
    own = model_runs.own_metric(everyone, labels)
    arguments = {} if args.preset else model_runs.own_conventions(own, labels)
    arguments |= model_runs.judging_arguments(data, everyone, args.propensities)
    return Case(scores, labels, own.name, arguments | given(args, *_CONVENTIONS))


def judge_runs(args: Namespace, judgments: str, paths: dict[str, str]) -> Case:
    """Join runs to their judgments. The conventions are trec_eval's unless others are given."""
    try:
        runs = read_trec(judgments, paths, complete=args.complete)
    except ValueError as error:
        if not str(error).startswith((f"{judgments}:", f"{judgments} is ", f"{judgments} holds ")):
            raise  # The judgments were read, so they were not meant as a model.
        raise ValueError(
            f"{judgments} is not a boostrank model, so it was read as TREC judgments. {error}"
        ) from None
    if option := next(iter(given(args, *_ONLY_FOR_MODELS)), None):
        raise ValueError(f"--{option.replace('_', '-')} is for a model's data, not for TREC runs.")
    arguments = {"qid": runs.qid, "retrieved": runs.retrieved, "preset": "trec_eval"}
    return Case(runs.scores, runs.y, "ndcg@10", arguments | given(args, *_CONVENTIONS))


def records(table: pd.DataFrame) -> dict[str, Any]:
    """Return a table of results as plain data."""
    return json.loads(table.to_json(orient="index", double_precision=15))


def write_json(path: str | None, results: dict[str, Any], conventions: Conventions) -> None:
    """Write results with their conventions, if a path was given."""
    if path:
        content = {"results": results, "conventions": conventions.options()}
        write_atomically(path, json.dumps(content, indent=2) + "\n")
