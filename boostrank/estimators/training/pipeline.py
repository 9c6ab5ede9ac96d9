"""The one route from a ranker's options and data to a fitted model.

Its stages are:

1. survey the training rows, and choose the features (survey.py);
2. hold out validation queries if there is reason to (validation.py), and encode both sets,
   choosing how to read each text feature (text/);
3. plan the training: the objective's gain, the metric and the host's settings (plan.py);
4. train, and if the labels are the results of races, calibrate the chances of winning (races/);
5. if the held-out queries only served to choose the number of rounds, train again on all queries.

Only encoding and training depend on where the rows are. datasets/local.py does them in this
process, and datasets/cluster.py on Dask. With ``effort="best"``, best/search.py repeats the stages.
"""

import warnings
from dataclasses import replace
from typing import Protocol, cast

import numpy as np

from boostrank.estimators.training import defaults
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.plan import Plan, SetsSummary, make_plan
from boostrank.estimators.training.races.calibration import calibrate
from boostrank.estimators.training.races.labels import refuse_places
from boostrank.estimators.training.result import FitResult, Trained
from boostrank.estimators.training.survey import Survey, TrainingRows, survey_rows
from boostrank.estimators.training.validation import (
    can_stop_on,
    hold_out_fraction,
    rounds_for_refit,
)
from boostrank.hosts.contract import TreeModel
from boostrank.objectives.base import Objective

_MOST_OF_USUAL_ROUNDS = 1.5  # On a cluster, where none can be saved by stopping early


class EncodedSets(Protocol):
    """A training set and perhaps a validation set, as matrices that a host takes."""

    @property
    def survey(self) -> Survey:
        """The survey, whose schema now says how each text feature was encoded."""

    def summary(self) -> SetsSummary:
        """Return what a plan needs to know of the sets."""

    def train(self, plan: Plan) -> Trained:
        """Train one model. The sets are left as they were, so this may be called again."""

    def rejoined(self) -> "EncodedSets":
        """Return every query as one training set. These sets may not be used afterwards."""


class FitData(Protocol):
    """The data that ``fit`` was given."""

    @property
    def rows(self) -> TrainingRows:
        """The rows of ``X``."""

    @property
    def has_validation(self) -> bool:
        """Whether ``X_val`` was given."""

    def encode(self, survey: Survey, fraction: float, options: Options) -> EncodedSets:
        """Encode the sets, holding out a ``fraction`` of the queries if there is no ``X_val``."""


def run_pipeline(
    options: Options, data: FitData, other_labels: np.ndarray, earlier: FitResult | None = None
) -> FitResult:
    """Train a model, or add rounds to an ``earlier`` one.

    ``other_labels`` is a digest of labels that are not in the data, but that the gain and the
    metric must suit too, such as those of a search's other folds.
    """
    earlier_schema = None
    if earlier is not None:
        _check_can_continue(earlier, options)
        earlier_schema = earlier.schema
    refuse_places(data.rows, other_labels)
    survey = survey_rows(data.rows, options, earlier_schema)
    sets = _encoded_sets(options, data, survey)
    plan = make_plan(options, sets.survey, sets.summary(), earlier, other_labels)
    if plan.precedes_refit:
        stopped = sets.train(_with_rounds_to_spare(plan, sets.summary()))
        calibration = calibrate(data.rows, sets, plan, stopped)
        plan = plan_of_refit(plan, stopped, sets.summary())
        sets = sets.rejoined()
        trained = _with_model_of(sets.train(plan), stopped, plan)
    else:
        _warn_of_unused_queries(sets.summary())
        trained = sets.train(plan)
        calibration = calibrate(data.rows, sets, plan, trained)
    warn_if_constant(trained)
    return replace(result_of(sets.survey, plan, trained), calibration=calibration)


def _encoded_sets(options: Options, data: FitData, survey: Survey) -> EncodedSets:
    fraction = 0.0 if data.has_validation else hold_out_fraction(options, survey.size)
    sets = data.encode(survey, fraction, options)
    if fraction > 0 and options.validation_fraction is None:
        # Nobody asked for these queries, and uneven groups or labels can make them of no use.
        summary = sets.summary()
        if not can_stop_on(options, summary.n_validation_queries, summary.n_ordered_queries):
            return sets.rejoined()
    return sets


def _warn_of_unused_queries(sets: SetsSummary) -> None:
    """Warn if the model is kept without a refit, and some queries neither train nor validate it."""
    n_unused = sets.n_queries - sets.n_training_queries - sets.n_validation_queries
    if sets.is_held_out and n_unused > 0:
        warnings.warn(
            f"The fit leaves out {n_unused:,} of {sets.n_queries:,} queries and validates on "
            f"{sets.n_validation_queries:,}, because groups return over time, and validation takes "
            "only later queries of other groups. If the model will serve the same groups again, "
            "leave out groups=.",
            stacklevel=4,  # The caller of fit.
        )


def _with_rounds_to_spare(plan: Plan, sets: SetsSummary) -> Plan:
    """Where every round must run, the limit is the usual number. The best may lie beyond it."""
    if not sets.runs_every_round or plan.options.trees.n_estimators is not None:
        return plan
    usual_rounds = plan.settings.common["n_estimators"]
    return plan.with_rounds(min(round(_MOST_OF_USUAL_ROUNDS * usual_rounds), defaults.MOST_ROUNDS))


def plan_of_refit(plan: Plan, trained: Trained, sets: SetsSummary) -> Plan:
    """Return the plan for all the queries of ``X``, given a training on ``sets`` that stopped."""
    data_growth = sets.n_queries / sets.n_training_queries
    return plan.for_refit(rounds_for_refit(trained.best_round, trained.n_rounds_run, data_growth))


def _with_model_of(refitted: Trained, stopped: Trained, plan: Plan) -> Trained:
    """Return the refit's model, with the curve of the training that chose its rounds."""
    model = cast(TreeModel, refitted.model)
    n_scored = max(map(len, stopped.validation_scores.values()), default=0)
    # If more of its rounds found a split, best_iteration_ could lie beyond the curve's end.
    if plan.init_model is None and model.n_rounds > n_scored:
        model = model.cut(n_scored)
    return stopped._replace(model=model, propensities=refitted.propensities)


def _check_can_continue(earlier: FitResult, options: Options) -> None:
    if "linear" in (options.backend, earlier.backend):
        raise ValueError("init_model is for adding trees to trees, so neither model can be linear.")
    if options.backend != earlier.backend:
        raise ValueError(
            f"init_model is a model of {earlier.backend}, but this fit would use "
            f"{options.backend}. Set backend={earlier.backend!r}, with an objective and a device "
            "that it supports."
        )
    if options.relative_features != earlier.relative_features:
        raise ValueError(
            f"init_model has relative_features={earlier.relative_features}. Set the same here."
        )
    was_multiclass = earlier.n_outputs > 1
    if options.is_multiclass != was_multiclass:
        raise ValueError(
            "Only one of init_model and this ranker has the objective 'multiclass'. Either both "
            "must have it, or neither."
        )


def warn_if_constant(trained: Trained) -> None:
    """Warn the caller of ``fit`` of a model that has learned nothing."""
    if not trained.model.importances().any():
        warnings.warn(
            "The model has no split, so it scores every row alike. Either no feature separates "
            "rows with different labels, or there is too little data for min_child_weight and "
            "the host's other limits on leaves.",
            stacklevel=4,  # The caller of fit.
        )


def result_of(survey: Survey, plan: Plan, trained: Trained) -> FitResult:
    """Gather what a fitted ranker keeps of its training."""
    backend = plan.options.backend
    objective = plan.objective
    if not isinstance(objective, Objective):
        objective = f"{backend}:{objective}"
    evals_result = {}
    if trained.validation_scores:
        evals_result["valid"] = trained.validation_scores
    return FitResult(
        model=trained.model,
        schema=survey.schema,
        backend=backend,
        objective=objective,
        metric=plan.metric,
        settings=plan.reported_settings(),
        relative_features=plan.options.relative_features,
        best_iteration=trained.model.n_rounds,
        evals_result=evals_result,
        propensities=trained.propensities,
        round_seconds=trained.round_seconds,
    )
