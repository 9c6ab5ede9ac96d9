"""Train, apply and judge saved models on data files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boostrank.core.files import PathLike
from boostrank.data.files import Layout, LoadedFile, load_file
from boostrank.data.folds import fit_width
from boostrank.data.tables import is_table
from boostrank.estimators.base import ranks_within
from boostrank.estimators.label_scale import metric_for
from boostrank.estimators.ranker import Ranker
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.metric import Metric, metric

_FIT_ARGUMENTS = {
    "qid": "qid",
    "weight": "sample_weight",
    "position": "position",
    "groups": "groups",
}


def train_on_file(ranker: Ranker, path: PathLike, layout: Layout) -> Ranker:
    """Fit a ranker. It remembers the id column's name, for later commands."""
    data = load_file(path, layout)
    X = data.X
    if "qid" in data.names:
        X = X.assign(**{data.names["qid"]: data.values["qid"]})
        ranker.set_params(qid_column=data.names["qid"])
    arguments = {
        ours: data.values[role] for role, ours in _FIT_ARGUMENTS.items() if role in data.values
    }
    return ranker.fit(X, data.values["label"], **arguments)


def score_file(
    model: Any, path: PathLike, layout: Layout, required: tuple[str, ...]
) -> tuple[np.ndarray, LoadedFile]:
    """Return a model's scores for a file's rows, and the file."""
    stages = [model.first_, model.second_] if hasattr(model, "first_") else [model]
    schema, required = stages[0].schema_, required + ("qid",) * model.needs_qid
    if schema.by_name != is_table(path):
        fitted_on = (
            "named columns, so it needs a table"
            if schema.by_name
            else "unnamed columns, so it needs a LETOR file"
        )
        raise ValueError(f"This model was fitted on {fitted_on}, which {path} is not.")
    if schema.by_name:
        text = [name for stage in stages for name in stage.categories_]
        features = list(dict.fromkeys(name for stage in stages for name in stage.feature_names_))
        layout = replace(
            layout, features=features, text=text, numbers=features, qid_hint=model.qid_column
        )
    data = load_file(path, layout, required)
    # A feature past the model's last was 0 throughout its training, so it cannot matter.
    X = data.X if schema.by_name else fit_width(data.X, schema.input_width)
    return model.predict(X, qid=data.values.get("qid")), data


def prediction_table(model: Any, path: PathLike, layout: Layout) -> pd.DataFrame:
    """Return each row's score, in the file's order, with its query and rank if there are ids."""
    scores, data = score_file(model, path, layout, ())
    if (qid := data.values.get("qid")) is None:
        return pd.DataFrame({"score": scores})
    table = pd.DataFrame({"qid": qid, "score": scores, "rank": ranks_within(scores, qid)})
    return table.rename(columns={"qid": data.names.get("qid", "qid")})


def own_metric(models: list[Any], labels: np.ndarray) -> Metric:
    """Return the metric that the models are scored by. Two that differ get the labels' default."""
    own = {model._metric_for(labels) for model in models}
    return own.pop() if len(own) == 1 else metric_for(metric("ndcg@10"), labels, is_default=True)


def own_conventions(own: Metric, labels: np.ndarray) -> dict[str, Any]:
    """Return the options in which the models' metric departs from the defaults.

    Where that metric has no use for a gain, the options hold one that suits the labels.
    """
    with_gain = metric_for(replace(own, kind="ndcg"), labels, is_default=False)
    options = with_gain.conventions.options()
    return {name: value for name, value in options.items() if value != getattr(Conventions, name)}


def judging_arguments(data: LoadedFile, models: list[Any], propensities: Any) -> dict[str, Any]:
    """Return what `evaluate` and `compare` need. One propensity curve judges all the models."""
    roles = ("qid", "weight", "position", "groups")
    arguments: dict[str, Any] = {role: data.values[role] for role in roles if role in data.values}
    if "position" in arguments and propensities is None:
        curves = (getattr(model, "propensities_", None) for model in models)
        propensities = next((curve for curve in curves if curve is not None), None)
    return arguments if propensities is None else arguments | {"propensities": propensities}
