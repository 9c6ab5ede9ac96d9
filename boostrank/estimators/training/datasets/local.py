"""Encode and train on rows that are in this process."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training.datasets.arguments import FitArguments, LocalRows
from boostrank.estimators.training.datasets.matrix import QueryMatrix
from boostrank.estimators.training.datasets.positions import propensity_curve
from boostrank.estimators.training.datasets.weights import check_weighted_labels, normalise_weights
from boostrank.estimators.training.label_scale import label_digest
from boostrank.estimators.training.measures.readings import read
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.plan import Plan, SetsSummary
from boostrank.estimators.training.result import Trained
from boostrank.estimators.training.survey import Survey
from boostrank.estimators.training.value_loss import ValueLoss, with_true_mean
from boostrank.hosts.contract import Encoded, GradientFunction, Training, host
from boostrank.hosts.monitor import Monitor
from boostrank.hosts.row_subset import subset_of
from boostrank.objectives.base import Objective
from boostrank.objectives.clicks.position_bias import PositionBias
from boostrank.objectives.goals.amounts import effective_count
from boostrank.objectives.goals.labels import count_places


@dataclass(frozen=True)
class LocalSets:
    """The training matrix, and the validation matrix if there is one."""

    training: Encoded
    validation: Encoded | None
    survey: Survey
    source: EncodedData

    def summary(self) -> SetsSummary:
        """Return what a plan needs to know of the sets."""
        n_validation_queries = 0
        validation_labels = np.zeros(0)
        if self.validation is not None:
            n_validation_queries = len(self.validation.queries)
            validation_labels = label_digest(self.validation.queries.labels)
        measured = self._measured_queries
        return SetsSummary(
            n_validation_queries=n_validation_queries,
            n_ordered_queries=0 if self.validation is None else self._count_ordered(measured),
            validation_labels=validation_labels,
            has_only_pairs=measured.pairs is not None and not measured.labels.any(),
            training=self.training,
            runs_every_round=False,
            n_training_queries=len(self.training.queries),
            n_queries=len(self.source.matrix.queries),
            is_held_out=self.validation is not None and self.source.validation is None,
        )

    def rejoined(self) -> LocalSets:
        """Return every query as one training set, with text read as it is here."""
        return self.source.with_encodings_of(self.survey.schema).sets()

    def train(self, plan: Plan) -> Trained:
        """Have the host train one model."""
        options = plan.options
        X, queries = self.training
        if plan.kept is not None:
            X = subset_of(X, plan.kept.rows)
            queries = plan.kept.queries
        gradients, bias = _gradients_and_bias(plan, queries, self.source.propensities)
        score_offsets = None
        if bias is not None and plan.settings.calibrated_parts:
            score_offsets = bias.offsets
        with closing(_monitor(plan, self._measured_queries, bias)) as monitor:
            training = Training(
                settings=plan.settings,
                X=X,
                queries=queries,
                gradients=gradients,
                monitor=monitor,
                X_val=None if self.validation is None else self.validation.X,
                init_model=plan.init_model,
                callbacks=options.callbacks or (),
                score_offsets=score_offsets,
                device=options.device,
            )
            model = host(options.backend).train(training)
        trained = Trained(
            model,
            validation_scores=monitor.curves,
            round_seconds=monitor.seconds,
            propensities=None,
            ran_out_of_time=monitor.ran_out_of_time,
            best_round=monitor.best_round,
            n_rounds_run=len(monitor.seconds),
        )
        if bias is not None:
            return trained._replace(propensities=bias.propensities)
        callback_may_stop = self.validation is not None and bool(options.callbacks)
        if plan.kept is not None:
            # Trees fit the negatives that they saw, and score those that were left out higher.
            every_row = replace(training, X=self.training.X, queries=self.training.queries)
            model = with_true_mean(model, every_row)
        elif plan.patience is not None or plan.is_refit or callback_may_stop:
            model = with_true_mean(model, training)
        return trained._replace(model=model)

    def _count_ordered(self, queries: Queries) -> int:
        goals = self.source.options.goals
        return queries.count_ordered() if goals is None else round(effective_count(queries, goals))

    @property
    def _measured_queries(self) -> Queries:
        """The queries that the metric must suit: the validation set's, if there is one."""
        return self.training.queries if self.validation is None else self.validation.queries


@dataclass(frozen=True)
class EncodedData:
    """The rows of ``X``, and of any ``X_val``, before the sets are taken from them."""

    matrix: QueryMatrix
    validation: QueryMatrix | None
    survey: Survey
    options: Options
    propensities: ArrayLike | None  # Given or estimated, if the rows have positions

    def sets(
        self, is_held_out: np.ndarray | None = None, is_training: np.ndarray | None = None
    ) -> LocalSets:
        """Return the sets for one training. Those that were returned earlier become invalid.

        The marked queries are held out in place of ``X_val``. By default all the others train.
        """
        matrix = self.matrix
        if is_training is None:
            is_training = (
                np.full(len(matrix.queries), True) if is_held_out is None else ~is_held_out
            )
        schema = self.survey.schema
        if self.survey.is_continued:
            matrix.keep_text(schema, self.options)
        else:
            schema = matrix.write_text(schema, self.options, is_training, self.validation)
        validation = None
        if is_held_out is not None:
            validation = matrix.part(is_held_out)
        elif self.validation is not None:
            validation = self.validation.part()
        survey = replace(self.survey, schema=schema)
        return LocalSets(matrix.part(is_training), validation, survey, self)

    def with_encodings_of(self, schema: Schema) -> Self:
        """Return the data, bound to the choices that were made for the text in ``schema``."""
        settled = replace(self.survey.schema, text_encodings=schema.text_encodings)
        return replace(self, survey=replace(self.survey, schema=settled))


@dataclass(frozen=True)
class LocalData:
    """The arguments of ``Ranker.fit``. Those of the validation set are checked as it is encoded."""

    rows: LocalRows
    training: FitArguments
    validation: FitArguments

    @classmethod
    def of(cls, training: FitArguments, validation: FitArguments, options: Options) -> Self:
        """Check the training set, and arrange it by query."""
        training.check_aligned()
        validation.check_aligned("_val")
        if validation.X is None and any(given is not None for given in validation):
            raise ValueError("Arguments that end in _val describe X_val, which was not given.")
        training = training.with_only_X_on_device()
        rows = LocalRows.of(
            training, options.qid_column, options.time_column, "fit", options.merger
        )
        if options.merger is not None:
            options.merger.check_learnable(rows.queries)
        rows = normalise_weights(rows)
        check_weighted_labels(rows.queries)
        return cls(rows, training, validation.with_only_X_on_device())

    @property
    def has_validation(self) -> bool:
        """Whether ``X_val`` was given."""
        return self.validation.X is not None

    def encode(self, survey: Survey, fraction: float, options: Options) -> LocalSets:
        """Encode the sets, holding out a ``fraction`` of the queries if there is no ``X_val``."""
        if fraction == 0:
            return self.encoded(survey, options, is_split=False).sets()
        is_held_out, is_training = self.rows.hold_out(fraction, options.seed)
        return self.encoded(survey, options, is_split=True).sets(is_held_out, is_training)

    def encoded(self, survey: Survey, options: Options, is_split: bool) -> EncodedData:
        """Encode the rows, which can be done only once. ``is_split`` says if any are held out."""
        validation = None
        if self.has_validation:
            validation_rows = self._validation_rows(options)
            validation = QueryMatrix.of(validation_rows, survey.schema, options, is_split=False)
        matrix = QueryMatrix.of(self.rows, survey.schema, options, is_split)
        self.rows.columns.release()
        curve = propensity_curve(self.rows, matrix, survey.schema, options)
        if curve is None and matrix.queries.positions is not None:  # The log identifies none.
            matrix = matrix.without_positions()
            if validation is not None:
                validation = validation.without_positions()
        return EncodedData(matrix, validation, survey, options, curve)

    def _validation_rows(self, options: Options) -> LocalRows:
        if options.backend == "linear":
            raise ValueError("The linear backend does not stop early, so it has no use for X_val.")
        given = self.validation
        if given.pairs is None and given.y is None:  # One list of pairs may cover both sets.
            given = given._replace(pairs=self.training.pairs)
        time_column = None  # Like the rows of predict, these need no times.
        who = "X_val (as qid_val=)"
        rows = LocalRows.of(given, options.qid_column, time_column, who, options.merger)
        for name, counts in count_places(rows.queries).items():
            # If no training query counts from 1, only y was turned into grades.
            if counts.are_places and not count_places(self.rows.queries)[name].n_from_one:
                counts.refuse_places(f"{name} in y_val")
        if given.groups is not None and self.training.groups is not None:
            training_groups = set(id_array(self.training.groups, "groups"))
            if not training_groups.isdisjoint(id_array(given.groups, "groups_val")):
                raise ValueError(
                    "groups and groups_val overlap, so validation would leak. Split by group."
                )
        return normalise_weights(rows)


def _gradients_and_bias(
    plan: Plan, queries: Queries, curve: ArrayLike | None
) -> tuple[GradientFunction | None, PositionBias | None]:
    """Return what the host calls each round, and the position bias that it corrects for."""
    options = plan.options
    objective = plan.settings.objective
    if not isinstance(objective, Objective):
        if queries.pairs is not None:
            raise ValueError(
                f"{options.backend}:{objective} would ignore pairs=. Use one of boostrank's."
            )
        return None, None
    objective = replace(objective, n_jobs=objective.n_jobs or plan.settings.n_threads)
    if queries.positions is None or curve is None:
        return partial(objective.for_host, queries), None
    bias = PositionBias(objective, queries, queries.positions, curve, options.propensity_clip)
    return bias.for_host, bias


def _monitor(plan: Plan, queries: Queries, bias: PositionBias | None) -> Monitor:
    n_threads = plan.settings.n_threads
    loss = None
    # Scores that are corrected for position do not predict the clicks, nor do any for pairs.
    if plan.stops_by_loss and bias is None and queries.pairs is None:
        loss = partial(ValueLoss(plan.objective, n_threads).mean, queries)
    measure = replace(plan.metric, n_jobs=n_threads)
    if bias is not None:  # Validation labels without positions are judgments, and stay as they are.
        measure = measure.with_propensities(bias.propensities, queries)
    return Monitor(
        partial(read, measure, queries),
        loss=loss,
        stopping=plan.early_stopping(),
        n_rounds=plan.settings.common.get("n_estimators", 0),
        verbose=plan.options.verbose and plan.options.backend != "linear",
        deadline=plan.deadline,
    )
