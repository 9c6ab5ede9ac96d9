"""Turn saved models and their data, or TREC runs and their judgments, into scores and labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import finite_array
from boostrank.data.layout import Layout
from boostrank.data.trec.joining import join_runs
from boostrank.data.trec.parsing import ByQuery

# Keyword arguments of `evaluate` and `compare`. Each has a type of its own, which they check.
EvaluationOptions: TypeAlias = dict[str, Any]


class ScoredSystems(NamedTuple):
    """Each system's scores for the same rows, and all else that `evaluate` and `compare` need."""

    scores: dict[str, np.ndarray]
    labels: np.ndarray
    default_metric: str
    options: EvaluationOptions

    def options_for(self, system: str) -> EvaluationOptions:
        """Return the options with which to evaluate one system on its own."""
        if "retrieved" not in self.options:
            return self.options
        return self.options | {"retrieved": self.options["retrieved"][system]}


def score_with_models(
    model_paths: Mapping[str, PathLike],
    data_path: PathLike,
    layout: Layout,
    conventions: EvaluationOptions,
    propensities: Sequence[float] | None,
    say: Callable[[str], None],
) -> ScoredSystems:
    """Score a data file with each saved model. Conventions that are not given are the models'."""
    # These load scikit-learn, which TREC runs do not need.
    from boostrank.estimators.loading import load_any_model
    from boostrank.evaluation.files import model_runs

    models = [load_any_model(path) for path in model_paths.values()]
    scores = {}
    notes = []
    for name, model in zip(model_paths, models, strict=True):
        scores[name], data = model_runs.score_file(
            model, models, data_path, layout, model_runs.EVALUATION_ROLES
        )
        del data.X  # The next model reads its own features, and two copies would double the memory.
        notes += data.notes
    for note in dict.fromkeys(notes):
        say(note)

    labels = finite_array("Labels", data.values["label"])
    metric = model_runs.own_metric(models, labels)
    options = model_runs.evaluation_arguments(data, models, propensities)
    if "preset" not in conventions:
        options |= model_runs.own_conventions(metric, labels)
    return ScoredSystems(scores, labels, metric.name, options | conventions)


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
    return ScoredSystems(runs.scores, runs.y, "ndcg@10", options | conventions)
