"""`Ranker` for data that lives on a Dask cluster."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from boostrank.core.runtime.threads import Threads
from boostrank.estimators.base import FIT_METADATA, VALIDATION_METADATA
from boostrank.estimators.dask_data import Roles, Source, encoded_parts, labels_of, survey
from boostrank.estimators.features.columns import columns_of
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.training import defaults
from boostrank.estimators.training.fit_data import Encoded
from boostrank.estimators.training.fitting import Fit
from boostrank.estimators.training.value_loss import ValueLoss
from boostrank.hosts import dask as cluster
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import Objective, Request

_RANKER_ARGUMENTS = {*FIT_METADATA, *VALIDATION_METADATA, "init_model"}


class DaskRanker(Ranker):
    """A `Ranker` that trains on a Dask DataFrame, on the current client's cluster.

    Rows may be in any order and partitioning, and never gather on the client. It takes the same
    parameters and saves the same file. Positions, pairs, ``relative_features``, ``init_model``,
    ``callbacks``, a GPU and the linear backend are refused. Early stopping cuts the model to the
    same round as on one machine, but only after all ``n_estimators`` rounds have run.
    """

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        qid_val: Any = None,
        sample_weight_val: Any = None,
        **unsupported: Any,
    ) -> Self:
        """Train. Each per-row argument is the name of a column of ``X``, or a Dask Series.

        A name applies to ``X_val`` too, unless its ``_val`` twin is given.
        """
        unknown = {name: v for name, v in unsupported.items() if name not in _RANKER_ARGUMENTS}
        self._refuse_unknown(DaskRanker.fit, unknown)
        options = {
            "relative_features": self.relative_features or None,
            "callbacks": self.callbacks,
            "device": None if self.device == "cpu" else self.device,
            "propensities": self.propensities,
        }
        refused = [name for name, value in (unsupported | options).items() if value is not None]
        if refused or self.backend == "linear":
            raise ValueError(
                f"DaskRanker does not support {(refused or ['the linear backend'])[0]}. Use "
                "Ranker, on one machine."
            )
        fit = Fit(self)
        client = cluster.current_client()
        roles = Roles(self.qid_column if qid is None else qid, y, sample_weight, groups)
        source = Source.of(X, roles, self.qid_column)
        held = None
        if X_val is not None:
            twins = Roles(
                _own_or_named(qid_val, roles.qid),
                _own_or_named(y_val, roles.label),
                _own_or_named(sample_weight_val, roles.weight),
            )
            held = Source.of(X_val, twins, self.qid_column)
        self.__dict__.update(cluster.watched(client, lambda: _train(client, fit, source, held)))
        return self

    def predict(self, X: Any, qid: Any = None, **unknown: object) -> Any:
        """Return a lazy Series for a Dask DataFrame, and an array for anything else."""
        self._refuse_unknown(DaskRanker.predict, unknown)
        if not cluster.is_frame(X):
            return super().predict(X, qid)
        self._check_fitted()
        self.schema_.locate(columns_of(X._meta_nonempty))
        return X.map_partitions(partial(_predict, ranker=self), meta=("score", "f8"))

    def score(self, X: Any, y: Any = None, qid: Any = None, sample_weight: Any = None) -> float:  # type: ignore[override]
        """Return the mean of ``metric_`` over all workers' queries. Arguments are as in `fit`."""
        if not cluster.is_frame(X):
            return super().score(X, y, qid, sample_weight)
        self._check_fitted()
        client = cluster.current_client()
        roles = Roles(self.qid_column if qid is None else qid, y, sample_weight)
        partitions = Source.of(X, roles, self.qid_column).partitions(client)
        parts = encoded_parts(client, partitions, self.schema_)
        measure = self._metric_for(labels_of(client, parts))
        return float(_staged_means(client, parts, self.model_, measure, every_round=False)[0])


def _own_or_named(own: Any, of_training: Any) -> Any:
    """Return a validation argument, or else the column's name that training was given."""
    return of_training if own is None and isinstance(of_training, str) else own


def _train(client: Any, fit: Fit, source: Source, held: Source | None) -> dict[str, Any]:
    partitions = source.partitions(client)
    schema, totals, labels = survey(client, source, partitions, fit.ranker.allow_perfect_features)
    size = defaults.Size(int(totals.n_queries), int(totals.n_rows), len(schema.names))

    fraction = 0.0 if held is not None else fit.validation_fraction(size)
    train = encoded_parts(client, partitions, schema, (fraction, 1.0), fit.seed)
    valid = []
    if held is not None:
        valid = encoded_parts(client, held.partitions(client), schema)
    elif fraction:
        valid = encoded_parts(client, partitions, schema, (0.0, fraction), fit.seed)
    fit.suit_labels(np.append(labels, labels_of(client, valid)))
    patience = fit.patience(sum(part.n_queries for part in valid))
    told = fit.settings(schema, size, labels.max(), patience is not None)
    # Every round is paid for, so the default is the length used without early stopping.
    told = replace(told, common=fit.settings(schema, size, labels.max(), False).common)
    if isinstance(told.objective, Objective):
        told = replace(told, objective=told.objective.given_totals(totals))
        # An error inside the host's training would leave the other workers waiting.
        client.gather(
            [
                client.submit(_try_objective, part.future, told.objective, told.n_outputs)
                for part in train
            ]
        )
    model = cluster.train(client, fit.backend, told, train, len(schema.names), source.is_weighted)

    values = _staged_means(client, valid, model, fit.metric, every_round=True) if valid else []
    losses = None
    if fit.stops_by_loss(patience):
        loss = ValueLoss(fit.objective, raw_scores=True)
        losses = _staged_means(client, valid, model, loss, every_round=True)
    monitor = fit.replay(values, losses, patience)
    model = model.cut(monitor.rounds_to_keep) if patience else model
    return fit.results(schema, told, model, monitor) | {"round_seconds_": []}


def _try_objective(part: Encoded, objective: Objective, n_outputs: int) -> None:
    shape = (part.queries.n_rows, n_outputs)[: objective.score_dimensions]
    objective.terms(Request(part.queries, np.zeros(shape), Threads(1)))


def _staged_means(
    client: Any,
    parts: list[cluster.Part],
    model: Any,
    measure: Metric | ValueLoss,
    every_round: bool,
) -> list[float]:
    """Return the metric over all parts, after every round or after the last."""
    shared = client.scatter(model, hash=False)
    futures = [
        client.submit(_staged_sums, part.future, shared, measure, every_round) for part in parts
    ]
    sums, weights = np.sum(client.gather(futures), axis=0).T
    return [measure.divide(total, weights[0]) for total in sums]


def _staged_sums(
    part: Encoded, model: Any, measure: Metric | ValueLoss, every_round: bool
) -> list[tuple[float, float]]:
    stages = model.stages(part.X) if every_round else [model.predict(part.X, Threads().count)]
    return [measure.sums(part.queries, scores) for scores in stages]


def _predict(frame: pd.DataFrame, ranker: Ranker) -> pd.Series:
    scores = Ranker.predict(ranker, frame) if len(frame) else np.zeros(0)
    return pd.Series(scores, frame.index, name="score")
