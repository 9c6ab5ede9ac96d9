"""Turn saved models and their data, or TREC runs and their judgments, into scores and labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import finite_array
from boostrank.data.layout import Layout
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.loading import load_file
from boostrank.data.trec.joining import join_runs
from boostrank.data.trec.parsing import ByQuery
from boostrank.evaluation.files.score_columns import (
    column_scores,
    names_a_column,
    notes_on_reuse,
    with_score_columns,
)

# Keyword arguments of `evaluate` and `compare`. Each has a type of its own, which they check.
EvaluationOptions: TypeAlias = dict[str, Any]


class ScoredSystems(NamedTuple):
    """Each system's scores for the same rows, and all else that `evaluate` and `compare` need."""

    scores: dict[str, np.ndarray]
    labels: np.ndarray
    default_metric: str
    options: EvaluationOptions
    kept: dict[str, pd.Series]  # The columns in the layout's ``keep``, by the names given there.
    for_report: EvaluationOptions  # Arguments of `Comparison.report`.

    def options_for(self, system: str) -> EvaluationOptions:
        """Return the options with which to evaluate one system on its own."""
        if "retrieved" not in self.options:
            return self.options
        return self.options | {"retrieved": self.options["retrieved"][system]}


class DataRequest(NamedTuple):
    """A data file, and what to take from it besides the models' features and the labels."""

    path: PathLike
    layout: Layout
    propensities: Sequence[float] | None
    holds_ranks: Mapping[str, bool]  # For each column of scores whose direction the user stated.
    keeps_features: bool


def score_data(
    sources: Mapping[str, str],
    request: DataRequest,
    conventions: EvaluationOptions,
    say: Callable[[str], None],
) -> ScoredSystems:
    """Score a data file by each source, which is a saved model's path or one of its columns.

    Conventions that are not given are the models'.
    """
    # These load scikit-learn, which TREC runs do not need.
    from boostrank.estimators.loading import load_any_model
    from boostrank.evaluation.files import model_runs

    columns = {name: source for name, source in sources.items() if names_a_column(source)}
    layout = with_score_columns(request.layout, columns.values(), request.path)
    models = {name: load_any_model(path) for name, path in sources.items() if name not in columns}
    all_models = list(models.values())
    scores = {}
    features = {}
    notes = []
    for name, model in models.items():
        model_runs.require_one_label(model, name, layout)
        scores[name], data = model_runs.score_file(
            model, all_models, request.path, layout, model_runs.EVALUATION_ROLES
        )
        notes += notes_on_reuse(data, name)
        if request.keeps_features:
            features[name] = data.X
        del data.X  # The next model reads its own features, which would double the memory.
        notes += data.notes
    if not models:
        without_features = replace(layout, is_for_model=True)
        data = load_file(request.path, without_features, wanted=model_runs.EVALUATION_ROLES)
        notes += data.notes
    for name, column in columns.items():
        scores[name] = column_scores(data, column, request.holds_ranks.get(column))
    for note in dict.fromkeys(notes):
        say(note)

    labels = finite_array("Labels", data.values["label"])
    metric = model_runs.own_metric(all_models, labels)
    options = model_runs.evaluation_arguments(data, all_models, request.propensities)
    if "preset" not in conventions:
        options |= model_runs.own_conventions(metric, labels)
    return ScoredSystems(
        {name: scores[name] for name in sources},
        labels,
        metric.name,
        options | conventions,
        kept={name: _kept_column(data, name) for name in layout.keep},
        for_report={"models": models, "X": features} if features else {},
    )


def _kept_column(data: LoadedFile, name: str) -> pd.Series:
    """Return a column under the file's own name for it, with an empty cell as a missing value."""
    column = data.spellings[name]
    cells = data.kept[column].to_pandas(integer_object_nulls=True).rename(column)
    return cells.mask(cells == "")


def score_runs(
    labels: ByQuery,
    qrels: PathLike,
    run_paths: Mapping[str, PathLike],
    complete: bool,
    conventions: EvaluationOptions,
) -> ScoredSystems:
    """Join runs to the labels from ``qrels``. Conventions that are not given are trec_eval's."""
    runs = join_runs(labels, qrels, run_paths, complete)
    options = {"qid": runs.qid, "retrieved": runs.retrieved, "preset": "trec_eval"}
    return ScoredSystems(
        runs.scores,
        runs.y,
        "ndcg@10",
        options | conventions,
        kept={},
        for_report={"items": runs.doc_id},
    )
