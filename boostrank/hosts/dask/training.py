"""Train on a Dask cluster, through each host's own distributed training."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boostrank.core.runtime.threads import Threads
from boostrank.hosts.contract import Encoded, TrainingSettings, TreeModel, host, start_of_rows
from boostrank.hosts.dask.encoded import DaskArray, EncodedPartitions
from boostrank.objectives.base import Objective, Request
from boostrank.objectives.start_score import best_constant, target_sums


@dataclass(frozen=True)
class ClusterTraining:
    """One fit on a cluster. The hosts cannot stop early there, so it has no validation set."""

    settings: TrainingSettings
    data: EncodedPartitions
    n_features: int
    is_weighted: bool

    @property
    def X(self) -> DaskArray:
        """The matrix of all the parts."""
        return self.data.row_array(lambda part: part.X, np.float32, (self.n_features,))

    @property
    def labels(self) -> DaskArray:
        """The label of each row."""
        return self.data.row_array(lambda part: part.queries.labels, np.float64)

    @property
    def weights(self) -> DaskArray | None:
        """The weight of each row, if there are any."""
        if not self.is_weighted:
            return None
        return self.data.row_array(lambda part: part.queries.weights, np.float64)

    def start_of_rows(self, start: np.ndarray) -> DaskArray | None:
        """Repeat a start score for each row. A start of 0 needs nothing."""
        if not start.any():
            return None
        return self.data.row_array(
            lambda part: start_of_rows(start, part.queries.n_rows), np.float64, start.shape
        )


def train(backend: str, training: ClusterTraining) -> TreeModel:
    """Boost for all the rounds."""
    settings = training.settings
    if isinstance(settings.objective, Objective):
        # An error inside the host's training would leave the other workers waiting.
        training.data.gather(_try_objective, settings.objective, settings.n_outputs)
    start = _start_score(training)
    if backend == "lightgbm":
        return _train_lightgbm(training, start)
    return _train_xgboost(training, start)


def _try_objective(part: Encoded, objective: Objective, n_outputs: int) -> None:
    """Raise whatever the objective has against this part's labels or weights."""
    n_rows = part.queries.n_rows
    scores = np.zeros((n_rows, n_outputs) if objective.score_dimensions == 2 else n_rows)
    objective.terms(Request(part.queries, scores, Threads(1)))


def _start_score(training: ClusterTraining) -> np.ndarray:
    """Return the start score of all the workers' rows together."""
    calibrated = training.settings.calibrated_parts
    if not calibrated:
        return np.zeros(())
    n_outputs = training.settings.n_outputs
    sums = training.data.gather(lambda part: target_sums(calibrated, part.queries, n_outputs))
    return best_constant(calibrated, np.sum(sums, axis=0))


def _train_lightgbm(training: ClusterTraining, start: np.ndarray) -> TreeModel:
    adapter = host("lightgbm")
    from lightgbm.dask import DaskLGBMRanker

    settings = training.settings
    params = {"tree_learner": "data", **adapter.parameters(settings, distributed=True)}
    del params["num_threads"]  # Each worker uses its own.
    if not settings.built_in:
        params["boost_from_average"] = False  # No worker is to find a start from its own rows.
    n_rounds = settings.common["n_estimators"]
    ranker = DaskLGBMRanker(client=training.data.client, n_estimators=n_rounds, **params)
    ranker.fit(
        training.X,
        training.labels,
        group=training.data.query_sizes(),
        sample_weight=training.weights,
        init_score=training.start_of_rows(start),
        categorical_feature=list(settings.categories) or "auto",
    )
    return adapter.Model(ranker.booster_).cut(n_rounds).shifted(start)


def _train_xgboost(training: ClusterTraining, start: np.ndarray) -> TreeModel:
    adapter = host("xgboost")
    from xgboost import dask as xgboost_dask

    if training.is_weighted:
        raise ValueError('XGBoost on Dask takes no weights with queries. Use backend="lightgbm".')
    settings = training.settings
    params, margin = adapter.with_start(adapter.parameters(settings), settings, start)
    matrix_options = adapter.matrix_options(settings, training.n_features)
    del params["nthread"], matrix_options["nthread"]  # Each worker uses its own.
    # XGBoost fails on ids beside a margin for each class. Multiclass needs none.
    ids = None if margin.ndim else training.data.query_numbers()
    client = training.data.client
    matrix = xgboost_dask.DaskDMatrix(
        client,
        training.X,
        training.labels,
        qid=ids,
        base_margin=training.start_of_rows(margin),
        **matrix_options,
    )
    objective = None if settings.built_in else settings.objective
    n_rounds = settings.common["n_estimators"]
    trained = xgboost_dask.train(client, params, matrix, n_rounds, obj=objective)
    return adapter.Model(trained["booster"]).shifted(margin)
