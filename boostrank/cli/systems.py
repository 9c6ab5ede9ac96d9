"""What ``evaluate`` and ``compare`` share: their inputs, and their JSON output."""

import json
import warnings
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from boostrank.cli.arguments import ROLES, flag_of
from boostrank.cli.messages import say
from boostrank.cli.options import given, layout_of
from boostrank.core.atomic_write import write_atomically
from boostrank.data.file_kinds import is_model, require_exists
from boostrank.data.trec.parsing import ByQuery, read_qrels
from boostrank.evaluation.files.scored_files import (
    DataRequest,
    ScoredSystems,
    score_data,
    score_runs,
)
from boostrank.evaluation.per_query import PlacesWarning
from boostrank.metrics.conventions import Conventions

_CONVENTIONS = ("gain", "ties", "empty", "preset", "threshold", "max_grade")
_ONLY_FOR_MODELS = (
    *ROLES,
    "exclude",
    "propensities",
    "decimal",
    "zero_based",
    "header",
    "segments",
    "query_text",
    "items",
    "ranks",
    "scores",
    "places",
)


def names_a_model(path: str) -> bool:
    """Whether a file is a model, and not TREC judgments or a run."""
    require_exists(path)
    return is_model(path)


def systems_of_data(
    args: Namespace,
    sources: dict[str, str],
    data_path: str,
    keep: Sequence[str] = (),
    holds_ranks: Mapping[str, bool] | None = None,
) -> ScoredSystems:
    """Score a data file by each saved model or column, as the options say."""
    if args.complete:
        raise ValueError("--complete is for TREC runs. A model scores every query.")
    if args.places is False:  # The user has answered this already. `main` restores the filters.
        warnings.simplefilter("ignore", PlacesWarning)
    request = DataRequest(
        data_path,
        replace(layout_of(args), keep=keep),
        args.propensities,
        holds_ranks=holds_ranks or {},
        keeps_features=bool(given(args, "report")),
    )
    return score_data(sources, request, given(args, *_CONVENTIONS), say)


def systems_of_runs(args: Namespace, qrels: str, paths: dict[str, str]) -> ScoredSystems:
    """Join TREC runs to their judgments, as the options say."""
    labels = _read_judgments(qrels)
    misplaced = list(given(args, *_ONLY_FOR_MODELS))
    if misplaced:
        raise ValueError(f"{flag_of(misplaced[0])} is for a model's data, not for TREC runs.")
    return score_runs(labels, qrels, paths, args.complete, given(args, *_CONVENTIONS))


def _read_judgments(path: str) -> ByQuery:
    try:
        return read_qrels(path)
    except ValueError as error:  # The user may have meant the file as a model.
        raise ValueError(
            f"{path} is not a boostrank model, nor one of LightGBM or XGBoost, so it was read as "
            f"TREC judgments. {error}"
        ) from None


def as_plain_data(table: pd.DataFrame) -> dict[str, object]:
    """Return each row of a table of results by its name, with None for NaN."""
    return json.loads(table.to_json(orient="index", double_precision=15))


def write_json(
    path: str, results: Mapping[str, object], conventions: Conventions, **more: object
) -> None:
    """Write results together with their conventions."""
    content = {"results": results, **more, "conventions": conventions.options()}
    write_atomically(path, json.dumps(content, indent=2) + "\n")
