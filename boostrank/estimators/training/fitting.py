"""Carry out one ``Ranker.fit``."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boostrank.core.checks import choice, number, whole_number
from boostrank.core.cuda.arrays import on_host
from boostrank.core.queries import Queries
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training import defaults, settings
from boostrank.estimators.training.fit_data import Checked, Encoded, Rows, encode
from boostrank.estimators.training.label_scale import (
    check_built_in,
    check_measurable,
    gain_for,
    label_digest,
    metric_for,
    objective_for,
    requested_metric,
)
from boostrank.estimators.training.label_units import for_xgboost
from boostrank.estimators.training.validation import ValidationScore
from boostrank.estimators.training.value_loss import (
    LossMonitor,
    ValueLoss,
    promises_values,
    with_true_mean,
)
from boostrank.estimators.training.weights import check_weighted_labels, normalise_weights
from boostrank.hosts.contract import Training, TrainingSettings, host
from boostrank.hosts.monitor import Monitor
from boostrank.metrics.metric import metric
from boostrank.objectives.base import Objective
from boostrank.objectives.clicks.position_bias import PositionBias


class Fit:
    """Everything between a ranker's arguments and its fitted attributes."""

    def __init__(self, ranker: Any, init_model: Any = None) -> None:
        self.ranker, self.earlier = ranker, init_model
        self.seed = settings.seed_of(ranker.random_state)
        self.backend, self.objective = settings.backend_and_objective(ranker, self.seed)
        self.metric = requested_metric(ranker.eval_metric, self.objective)
        self.relative = choice("relative_features", ranker.relative_features, (True, False))
        settings.check_applicable(ranker, self.backend)
        self.device = settings.device_for(ranker, self.backend)
        if init_model is not None:
            self._check_earlier(init_model)

    def run(self, rows: Rows, validation: Rows) -> dict[str, Any]:
        """Train, and return the fitted attributes."""
        rows = rows.with_only_X_on_device()
        validation = validation.with_only_X_on_device()
        data = normalise_weights(Checked.of(rows, self.ranker.qid_column, "fit"))
        check_weighted_labels(data.queries)
        earlier_schema = None if self.earlier is None else self.earlier.schema_
        schema = data.schema(earlier_schema, self.ranker.allow_perfect_features)
        size = defaults.Size(len(data.queries), data.queries.n_rows, len(schema.names))
        train, *valid = self._encoded_sets(schema, data, rows, validation, size)
        data.columns.release()
        if self.device is None:
            train, *valid = (part._replace(X=on_host(part.X)) for part in (train, *valid))
        judged = valid[0].queries if valid else train.queries
        labels = np.concatenate([label_digest(part.queries.labels) for part in (train, *valid)])
        self.suit_labels(labels, pairs_only=judged.pairs is not None and not judged.labels.any())
        patience = self.patience(len(judged) if valid else 0)
        highest = data.queries.labels.max()
        if self.earlier is not None:
            highest = self.earlier.settings_["n_outputs"] - 1
        told = self.settings(schema, size, highest, patience is not None, train.queries)
        gradients, bias = self._gradients(train.queries, told)
        monitor = self._monitor(judged, bias, patience, told)
        try:
            training = Training(
                told,
                train.X,
                train.queries,
                gradients,
                monitor,
                X_val=valid[0].X if valid else None,
                init_model=self.earlier and self.earlier.model_,
                callbacks=self.ranker.callbacks or (),
                device=self.device,
                score_offsets=bias.first_offsets() if bias and told.calibrated_parts else None,
            )
            model = host(self.backend).train(training)
        finally:
            monitor.close()
        may_stop_early = patience is not None or (bool(valid) and bool(training.callbacks))
        if may_stop_early and bias is None:
            model = with_true_mean(model, training)
        results = self.results(schema, told, model, monitor)
        return {**results, "propensities_": bias and bias.propensities}

    def suit_labels(self, labels: np.ndarray, *, pairs_only: bool = False) -> None:
        """Settle the objective's gain and the metric, from the labels or a digest of them."""
        self.labels = labels
        labels = np.append(labels, self.ranker._other_labels)
        self.default_gain = gain_for(labels)
        if isinstance(self.objective, Objective):
            self.objective = objective_for(self.objective, labels)
        else:
            check_built_in(self.objective, labels)
        is_default = self.ranker.eval_metric is None
        self.metric = metric_for(self.metric, labels, is_default=is_default)
        if pairs_only and is_default:
            self.metric = metric("pair_accuracy")
        check_measurable(self.metric, labels)

    def settings(
        self,
        schema: Schema,
        size: defaults.Size,
        highest_label: float,
        stops_early: bool,
        queries: Queries | None = None,
    ) -> TrainingSettings:
        """Resolve the ranker's options for this data. `suit_labels` comes first."""
        resolved = settings.host_settings(
            self.ranker,
            self.backend,
            self.objective,
            self.seed,
            schema,
            size,
            highest_label,
            stops_early,
        )
        if self.backend == "xgboost":
            return for_xgboost(resolved, self.labels, queries)
        return resolved

    def patience(self, n_validation_queries: int) -> int | None:
        """Return how many rounds without progress end the training, if any do."""
        rounds = self.ranker.early_stopping_rounds
        if rounds == "auto":
            enough = n_validation_queries >= defaults.QUERIES_TO_STOP_ON
            return defaults.PATIENCE if enough else None
        return None if rounds is None else whole_number("early_stopping_rounds", rounds)

    def stops_by_loss(self, patience: int | None) -> bool:
        """Whether the validation loss picks the last round. An ``eval_metric`` overrules it."""
        if patience is None or self.ranker.eval_metric is not None:
            return False
        return promises_values(self.objective)

    def replay(
        self, values: Sequence[float], losses: Sequence[float] | None, patience: int | None
    ) -> Monitor:
        """Return a monitor that has followed a finished training to where it would have stopped."""
        arguments = self.metric.name, lambda at, _: values[at], patience, 0, False
        monitor = Monitor(*arguments)
        if losses is not None:
            monitor = LossMonitor(*arguments, loss=lambda at, _: losses[at])
        for at in range(len(values)):
            if monitor.end_round(monitor.score(at, self.backend)):
                break
        return monitor

    def results(
        self, schema: Schema, told: TrainingSettings, model: Any, monitor: Monitor
    ) -> dict[str, Any]:
        """Return the fitted attributes of a trained model."""
        if not model.importances().any():
            warnings.warn(
                "The model has no split, so it scores every row alike. Either no feature separates "
                "rows with different labels, or there is too little data for min_child_weight and "
                "the host's other limits on leaves.",
                stacklevel=4,
            )
        own = self.objective if isinstance(self.objective, Objective) else self.ranker.objective
        return {
            "backend_": self.backend,
            "objective_": own,
            "metric_": self.metric,
            "settings_": {
                **settings.as_used(told, self.backend),
                "default_gain": self.default_gain,
            },
            "relative_": self.relative,
            "schema_": schema,
            "model_": model,
            "best_iteration_": model.n_rounds,
            "evals_result_": {"valid": {monitor.name: monitor.values}} if monitor.values else {},
            "round_seconds_": monitor.seconds,
            "propensities_": None,
            "_other_labels": (),  # They were meant for this fit only.
        }

    def _check_earlier(self, earlier: Any) -> None:
        if not hasattr(earlier, "schema_"):
            raise TypeError("init_model must be a fitted Ranker, or the path of a saved one.")
        dimensions = getattr(self.objective, "score_dimensions", 1)
        theirs = earlier.backend_, earlier.relative_, earlier.settings_["n_outputs"] > 1
        if self.backend == "linear" or theirs != (self.backend, self.relative, dimensions > 1):
            raise ValueError(
                "init_model needs the same tree backend and the same relative_features, and either "
                "both objectives or neither must be multiclass."
            )

    def _encoded_sets(
        self, schema: Schema, data: Checked, rows: Rows, validation: Rows, size: defaults.Size
    ) -> list[Encoded]:
        """The training set, and the validation set if there is one."""
        encoded = partial(
            encode,
            schema,
            dtype=feature_type(self.backend),
            relative=self.relative,
            n_jobs=self.ranker.n_jobs,
        )
        if validation.X is None:
            if any(given is not None for given in validation):
                raise ValueError("Arguments that end in _val describe X_val, which was not given.")
            fraction = self.validation_fraction(size)
            if not fraction:
                return encoded(data.columns, [data.queries])
            held = data.held_out(fraction, self.seed)
            return encoded(data.columns, [data.queries.select(~held), data.queries.select(held)])
        if self.backend == "linear":
            raise ValueError("The linear backend does not stop early, so it has no use for X_val.")
        if validation.pairs is None and validation.y is None:
            validation = validation._replace(pairs=rows.pairs)
        valid = Checked.of(validation, self.ranker.qid_column, "X_val (as qid_val=)")
        if (
            validation.groups is not None
            and rows.groups is not None
            and {*rows.groups} & {*validation.groups}
        ):
            raise ValueError(
                "groups and groups_val overlap, so validation would leak. Split by group."
            )
        valid = normalise_weights(valid)
        return encoded(data.columns, [data.queries]) + encoded(valid.columns, [valid.queries])

    def validation_fraction(self, size: defaults.Size) -> float:
        """Return the share of queries to hold out where there is no ``X_val``."""
        ranker = self.ranker
        asked = ranker.early_stopping_rounds not in (None, "auto")
        if ranker.validation_fraction is None:
            unasked = ranker.early_stopping_rounds == "auto" and ranker.n_estimators is None
            wanted = asked or (unasked and self.backend != "linear" and defaults.holds_out(size))
            return defaults.VALIDATION_FRACTION * wanted
        fraction = number("validation_fraction", ranker.validation_fraction, zero=True, most=0.9)
        if asked and not fraction:
            raise ValueError("early_stopping_rounds needs X_val, or a validation_fraction above 0.")
        return fraction

    def _gradients(
        self, queries: Queries, told: TrainingSettings
    ) -> tuple[Any, PositionBias | None]:
        curve = self.ranker.propensities
        if queries.positions is None and curve is not None:
            raise ValueError("propensities has no effect unless fit is given position=.")
        if not isinstance(told.objective, Objective):
            if queries.positions is not None or queries.pairs is not None:
                raise ValueError(
                    f"{self.ranker.objective} would ignore position= and pairs=. Use one of "
                    "boostrank's."
                )
            return None, None
        objective = replace(told.objective, n_jobs=told.objective.n_jobs or told.n_threads)
        if queries.positions is None:
            return partial(objective.for_host, queries), None
        if self.backend == "linear":
            raise ValueError("position= needs a tree backend.")
        bias = PositionBias(
            objective, queries, queries.positions, curve, self.ranker.propensity_clip
        )
        return bias.for_host, bias

    def _monitor(
        self,
        queries: Queries,
        bias: PositionBias | None,
        patience: int | None,
        told: TrainingSettings,
    ) -> Monitor:
        score = ValidationScore(replace(self.metric, n_jobs=told.n_threads), queries, bias)
        verbose = bool(self.ranker.verbose) and self.backend != "linear"
        arguments = self.metric.name, score, patience, told.common.get("n_estimators", 0), verbose
        # Scores that are corrected for position do not predict the clicks, nor do any for pairs.
        if not self.stops_by_loss(patience) or bias is not None or queries.pairs is not None:
            return Monitor(*arguments)
        loss = partial(ValueLoss(self.objective, told.n_threads).mean, queries)
        return LossMonitor(*arguments, loss=loss)


def feature_type(backend: str) -> type:
    """Trees split on float32, as ONNX and XGBoost do. Standardising needs more digits."""
    return np.float64 if backend == "linear" else np.float32
