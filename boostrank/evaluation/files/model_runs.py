"""Train, apply and evaluate saved models on data files."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.core.atomic_write import PathLike
from boostrank.core.propensities import extended_to
from boostrank.core.queries import clean_positions
from boostrank.data.layout import Layout
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.loading import load_file
from boostrank.data.reading_record import ModelInputs, ReadingRecord, load_like
from boostrank.data.tables.table import add_column
from boostrank.estimators.base import ranks_within
from boostrank.estimators.cascade import CascadeRanker
from boostrank.estimators.features.columns import DisposableFrame
from boostrank.estimators.features.columns.id_column import listed_id_columns
from boostrank.estimators.importing.letor_rows import as_host_reads
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training.label_scale import METRICS_WITH_GAIN, metric_for
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.metric import Metric, metric
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.goals.labels import checked_weights

SavedRanker: TypeAlias = Ranker | CascadeRanker
# Shows the user a note on how a file was read.
Say: TypeAlias = Callable[[str], None]
# Keyword arguments for another function. Each has a type of its own, which that function checks.
Keywords: TypeAlias = dict[str, Any]

EVALUATION_ROLES = ("qid", "label", "weight", "position", "groups")
_FIT_ARGUMENT_OF_ROLE = {
    "label": "y",
    "qid": "qid",
    "weight": "sample_weight",
    "position": "position",
    "groups": "groups",
    "time": "time",
    "row_id": "row_id",
}


def train_on_file(
    ranker: Ranker, path: PathLike, layout: Layout, validation: PathLike | None, say: Say
) -> Ranker:
    """Fit a ranker. It remembers how the file was read, for later commands."""
    layout = _with_goals(layout, ranker)
    data = load_file(path, _for_training(ranker, layout), wanted=())
    for note in data.notes:
        say(note)
    record = ReadingRecord.of(data, layout)
    id_names = list(data.id_columns)
    if id_names:
        ranker.set_params(qid_column=id_names if len(id_names) > 1 else id_names[0])
    arguments = {}
    if validation is not None:
        features = ModelInputs.of(data.X)
        # The record has the rest. Of several goals it has only one, which would make a poor note.
        label = {"label": layout.roles["label"]} if layout.measures else {}
        same = Layout(label, n_jobs=layout.n_jobs, measures=layout.measures, places=layout.places)
        held_out = load_like(validation, same, features, [record], EVALUATION_ROLES)
        _check_durations(held_out, record, validation)
        for note in held_out.notes:
            say(note)
        arguments = {f"{name}_val": values for name, values in _fit_arguments(held_out).items()}
    ranker.fit(**_fit_arguments(data), **arguments)
    ranker.schema_ = replace(ranker.schema_, read_as=record.as_dict())
    return ranker


def _with_goals(layout: Layout, ranker: Ranker) -> Layout:
    """Ask for each goal's column, and keep it out of the features."""
    if ranker.goals is None:
        return layout
    goals = list(checked_weights("goals", ranker.goals))
    if "label" in layout.roles:
        raise ValueError("--goals names the columns of labels. Remove --label.")
    if layout.places:
        raise ValueError("--places is for --label. For --goals, turn places into grades in DATA.")
    for goal in goals:
        if goal in (*(layout.features or ()), *layout.include):
            raise ValueError(
                f"{goal!r} is a goal, so it cannot be a feature. Take it out of --features or "
                "--include."
            )
    return replace(
        layout,
        places=False,  # The ranker looks for places in every goal.
        roles={**layout.roles, "label": goals[0]},  # Other outcomes are recognised by this one.
        measures=dict.fromkeys(goals, "Each name in --goals is a column."),
        exclude=[*layout.exclude, *goals],
    )


def _for_training(ranker: Ranker, layout: Layout) -> Layout:
    """Add the precision that the ranker needs, and the columns that it was told to trust."""
    trusted = ranker.allow_perfect_features
    if isinstance(trusted, str):
        trusted = [trusted]
    elif not isinstance(trusted, bool):
        trusted = [str(column) for column in trusted]
    return replace(layout, float64=ranker.backend == "linear", trusted=trusted)


def _fit_arguments(data: LoadedFile) -> Keywords:
    """Return the arguments of ``fit``. ``data`` lets go of a table, so ``fit`` can free it."""
    arguments: Keywords = {"X": data.X}
    if isinstance(data.X, pd.DataFrame):
        for name, ids in data.id_columns.items():
            add_column(data.X, data.X.shape[1], name, ids)
        arguments["X"] = DisposableFrame(data.X)
        data.X = None
    for role, name in _FIT_ARGUMENT_OF_ROLE.items():
        if role in data.values:
            arguments[name] = data.values[role]
    if data.measures:
        arguments["y"] = {goal: data.measures[column] for goal, column in data.spellings.items()}
    return arguments


def score_file(
    model: SavedRanker,
    others: Sequence[SavedRanker],
    path: PathLike,
    layout: Layout,
    roles: Sequence[str],
) -> tuple[np.ndarray, LoadedFile]:
    """Return a model's scores for a file's rows, and the file.

    The column for each of the ``roles`` is the one that this model was trained with, or else the
    one that any of the ``others``, which are evaluated beside it, was trained with.
    """
    records = [_record_of(each, layout) for each in (model, *others)]
    features = _features_of(model)
    layout = replace(layout, is_format_1=_is_format_1(model))
    data = load_like(path, layout, features, records, roles, model.needs_qid)
    _check_durations(data, records[0], path)
    if isinstance(model, Ranker) and model.schema_.imported_from and isinstance(data.X, np.ndarray):
        data.X = as_host_reads(data, model.schema_, model.model_, path, layout.zero_based)
    return model.predict(data.X, qid=data.values.get("qid")), data


def _check_durations(data: LoadedFile, record: ReadingRecord, path: PathLike) -> None:
    """Raise if a column holds durations where the training file held plain numbers."""
    for name in data.durations:
        if name not in record.units:
            raise ValueError(
                f"{path}: column {name!r} holds durations, but the model learned from plain "
                "numbers, whose unit it does not know. Convert the column to numbers in that unit."
            )


def _stages(model: SavedRanker) -> list[Ranker]:
    return [model.first_, model.second_] if isinstance(model, CascadeRanker) else [model]


def _is_format_1(model: SavedRanker) -> bool:
    """Whether a model of named columns was first saved in format 1, which did not list them all."""
    schema = _stages(model)[0].schema_
    return schema.by_name and schema.input_names is None


def _record_of(model: SavedRanker, layout: Layout) -> ReadingRecord:
    """Return how the model's training file was read."""
    record = ReadingRecord(**_stages(model)[0].schema_.read_as)
    roles = dict(record.roles)
    id_names = listed_id_columns(model.qid_column)
    if id_names and all(isinstance(name, str) for name in id_names):
        roles["qid"] = ",".join(map(str, id_names))
    for goal in _stages(model)[-1].goals or ():
        # The model learned from every goal, so each is measured with its positions.
        if goal.casefold() == layout.roles.get("label", "").casefold():
            roles["label"] = goal
    return replace(record, roles=roles)


def _features_of(model: SavedRanker) -> ModelInputs:
    """Return the columns that the model reads, and which of them are text or need float64."""
    stages = _stages(model)
    if not stages[0].schema_.by_name:
        return ModelInputs(width=stages[0].schema_.input_width)
    names = []
    text = []
    float64 = []
    for stage in stages:
        schema = stage.schema_
        names += list(stage.feature_names_)
        text += list(stage.categories_)
        reads_float64 = stage.backend_ == "linear" or schema.reads_float64
        exact = schema.numeric if reads_float64 else [*schema.knots, *schema.large]
        float64 += [schema.names[feature] for feature in exact]
    return ModelInputs(names=list(dict.fromkeys(names)), text=text, float64=float64)


def prediction_table(model: SavedRanker, path: PathLike, layout: Layout, say: Say) -> pa.Table:
    """Return each row's score, in the file's order, with its query and rank if there are ids."""
    scores, data = score_file(model, [], path, layout, ["qid"])
    for note in data.notes:
        say(note)
    inputs = {}
    results = {"score": scores}
    qid = data.values.get("qid")
    if qid is not None:
        id_columns = data.id_columns if len(data.id_columns) > 1 else {_id_column_name(data): qid}
        inputs = {name: pa.array(ids) for name, ids in id_columns.items()}
        results["rank"] = ranks_within(scores, qid)
    inputs |= data.kept

    columns = {}
    for name, cells in inputs.items():
        # The file may have a score or a rank of its own.
        columns[f"input_{name}" if name in results else name] = cells
    return pa.table(columns | results)


def _id_column_name(data: LoadedFile) -> str:
    """Return the name of the file's query ids, or ``qid`` if their column has only a number."""
    name = data.names.get("qid", "qid")
    is_only_numbered = name.isdecimal() and name in data.columns
    return "qid" if is_only_numbered else name


def own_metric(models: Sequence[SavedRanker], labels: np.ndarray) -> Metric:
    """Return the metric that the models are scored by, or the labels' default if they differ."""
    metrics = {_plain_metric(model, labels) for model in models}
    shared = metrics.pop() if len(metrics) == 1 else None
    return shared or metric_for(metric("ndcg@10"), labels, is_default=True)


def _plain_metric(model: SavedRanker, labels: np.ndarray) -> Metric | None:
    """Return a model's metric for one column of labels, or None if it was a user's function."""
    measure = model._metric_for(labels)
    if isinstance(measure, GoalMetric):
        return metric_for(measure.metric, labels, is_default=False)
    return measure if isinstance(measure, Metric) else None


def require_one_label(model: SavedRanker, name: str, layout: Layout) -> None:
    """Raise if a model has several goals, and the user has not said which to measure."""
    goals = list(_stages(model)[-1].goals or ())
    if len(goals) > 1 and "label" not in layout.roles:
        raise ValueError(
            f"{name} has the goals {goals}, which a command measures one at a time. Choose one, as "
            f"in --label {shlex.quote(goals[0])}."
        )


def own_conventions(own: Metric, labels: np.ndarray) -> Keywords:
    """Return the options in which the models' metric departs from the defaults.

    Where that metric has no use for a gain, the options hold one that suits the labels.
    """
    if own.kind not in METRICS_WITH_GAIN:
        own = metric_for(replace(own, kind="ndcg"), labels, is_default=False)
    options = own.conventions.options()
    return {name: value for name, value in options.items() if value != getattr(Conventions, name)}


def evaluation_arguments(
    data: LoadedFile, models: Sequence[SavedRanker], propensities: Sequence[float] | None
) -> Keywords:
    """Return the file's columns that `evaluate` and `compare` take, and a propensity curve.

    One curve must weigh the clicks for all the models. Unless one is given, it is the first
    that a model has.
    """
    roles = ("qid", "weight", "position", "groups")
    arguments: Keywords = {role: data.values[role] for role in roles if role in data.values}
    if "position" in arguments and propensities is None:
        curve = extended_to(clean_positions(arguments["position"]), _first_propensities(models))
        arguments["propensities"] = curve
        arguments["clip"] = curve.min()  # The model has applied its own clip.
    if propensities is not None:
        arguments["propensities"] = propensities
    return arguments


def _first_propensities(models: Sequence[SavedRanker]) -> np.ndarray:
    for model in models:
        curve = getattr(model, "propensities_", None)
        if curve is not None:
            return curve
    raise ValueError(
        "Correcting clicks for position needs propensities, and no model here has any: it was "
        "trained without positions, or its log identified none. Give a curve with --propensities. "
        "To judge the clicks uncorrected, leave the positions out with --exclude COLUMN."
    )
