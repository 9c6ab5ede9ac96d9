"""Decide everything about a training from the options and the data: loss, metric and settings."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy import sparse

from boostrank.core.checks import number
from boostrank.core.gains import Gain
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.estimators.features.column_numbers import Numbering, monotone_signs, renumbered
from boostrank.estimators.features.schema import CATEGORIES, Schema
from boostrank.estimators.training import defaults
from boostrank.estimators.training.fast import recipe as fast_recipe
from boostrank.estimators.training.fast.thinning import KeptRows, thinned
from boostrank.estimators.training.label_scale import (
    check_built_in,
    check_measurable,
    gain_for,
    metric_for,
    objective_for,
)
from boostrank.estimators.training.label_units import for_xgboost
from boostrank.estimators.training.measures.function_metric import FunctionMetric
from boostrank.estimators.training.measures.readings import Measure
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.result import FitResult
from boostrank.estimators.training.survey import Survey
from boostrank.estimators.training.validation import may_refit, patience_for
from boostrank.estimators.training.value_loss import promises_values
from boostrank.hosts.contract import Encoded, ParameterValue, TrainingSettings, TreeModel, host
from boostrank.hosts.monitor import NO_DEADLINE, Deadline
from boostrank.hosts.stopping import EarlyStopping, Smoothing
from boostrank.metrics.metric import metric
from boostrank.objectives.base import Objective
from boostrank.objectives.goals.merging import for_merged_labels

MAX_GRADES = 64


@dataclass(frozen=True)
class SetsSummary:
    """What a plan needs to know of the training and validation sets."""

    n_validation_queries: int
    n_ordered_queries: int  # Of those, the ones with an order to get right
    validation_labels: np.ndarray  # A `label_digest`. It is empty without a validation set.
    # Whether the validation set, or without one the training set, has pairs and no labels.
    has_only_pairs: bool
    training: Encoded | None  # It is None if it is on a cluster.
    runs_every_round: bool  # Whether the best round can be found only after the last.
    n_training_queries: int
    n_queries: int  # In ``X``, which is what a refit trains on
    is_held_out: bool  # Whether the validation queries were taken from the rows of ``X``.


@dataclass(frozen=True)
class Plan:
    """One training, with nothing left to decide."""

    options: Options
    objective: Objective | str  # The user's, with its gain settled. `settings` may scale it.
    metric: Measure
    default_gain: Gain  # The one that suits the labels, whether or not anything uses it.
    patience: int | None  # The number of rounds without progress that end the training.
    settings: TrainingSettings
    init_model: TreeModel | None
    kept: KeptRows | None = None  # The training rows that the host is given, if not all of them.
    precedes_refit: bool = False  # Whether it only chooses the rounds of a training on all queries.
    smoothing: Smoothing | None = None
    is_refit: bool = False
    deadline: Deadline = NO_DEADLINE

    def early_stopping(self) -> EarlyStopping | None:
        """Return a new follower of the validation curve, if the training stops early."""
        if self.patience is None:
            return None
        return EarlyStopping(self.patience, self.smoothing)

    def with_rounds(self, n_rounds: int) -> Self:
        """Return the same training, with another limit on its rounds."""
        common = {**self.settings.common, "n_estimators": n_rounds}
        return replace(self, settings=replace(self.settings, common=common))

    def for_refit(self, n_rounds: int) -> Self:
        """Return the same training, for exactly so many rounds."""
        settings = replace(self.settings, stops_early=False)
        plan = replace(self, settings=settings, patience=None, precedes_refit=False, is_refit=True)
        return plan.with_rounds(n_rounds)

    @property
    def learning_rate(self) -> float:
        """The rate that the host is given, under whatever name."""
        return number("learning_rate", float(self.reported_settings()["learning_rate"]))

    @property
    def stops_by_loss(self) -> bool:
        """Whether the validation loss picks the last round. An ``eval_metric`` overrules it."""
        if self.patience is None or self.options.eval_metric is not None:
            return False
        return promises_values(self.objective)

    def reported_settings(self) -> dict[str, ParameterValue]:
        """Return ``settings_``. An alias in ``params`` shows under the name that it overrides."""
        used = {**self.settings.common, **self.settings.host_defaults}
        if self.settings.params:
            adapter = host(self.options.backend)
            our_names = {theirs: ours for ours, theirs in adapter.NAMES.items()}
            for key, value in self.settings.params.items():
                their_name = adapter.canonical(key)
                name = our_names.get(their_name, their_name)
                used[name if name in used else key] = value
        if self.options.is_fast:
            used["kept_share"] = 1.0 if self.kept is None else self.kept.share
        if self.options.is_fast or self.settings.sampled_share < 1:
            used["sample"] = self.settings.sampled_share
        return {**used, "n_outputs": self.settings.n_outputs, "default_gain": self.default_gain}


def make_plan(
    options: Options,
    survey: Survey,
    sets: SetsSummary,
    earlier: FitResult | None,
    other_labels: np.ndarray,
) -> Plan:
    """Fill in whatever the options leave open. `run_pipeline` describes the last two arguments."""
    own_labels = np.append(survey.labels, sets.validation_labels)
    all_labels = np.append(own_labels, other_labels)
    objective = _suited_objective(options, all_labels)
    measure = _suited_metric(options, all_labels, sets.has_only_pairs)
    patience = patience_for(options, sets.n_validation_queries)
    settings = _training_settings(
        options,
        survey,
        sets,
        objective,
        n_outputs=_n_outputs(options, survey, earlier),
        stops_early=patience is not None,
    )
    if options.backend == "xgboost":
        queries = None if sets.training is None else sets.training.queries
        settings = for_xgboost(settings, own_labels, queries)
    if settings.sampled_share < 1:
        _check_can_sample(settings)
    plan = Plan(
        options=options,
        objective=objective,
        metric=measure,
        default_gain=gain_for(all_labels) if options.goals is None else "linear",
        patience=patience,
        settings=settings,
        init_model=None if earlier is None else cast(TreeModel, earlier.model),
    )
    if patience is not None and sets.is_held_out and may_refit(options):
        plan = replace(
            plan, precedes_refit=True, smoothing=_smoothing(plan, sets, _size(survey, sets))
        )
    return _made_fast(plan, sets, survey.size) if options.is_fast else plan


def _size(survey: Survey, sets: SetsSummary) -> defaults.Size:
    is_dense_in_memory = sets.training is not None and not sparse.issparse(sets.training.X)
    return survey.size._replace(is_dense_in_memory=is_dense_in_memory)


def _smoothing(plan: Plan, sets: SetsSummary, size: defaults.Size) -> Smoothing:
    # Nothing says how many rounds an earlier model still lacks, or what scale a function has.
    if plan.init_model is not None or isinstance(plan.metric, FunctionMetric):
        return Smoothing(sets.n_ordered_queries, usual_round=None)
    usual_round = defaults.usual_rounds(plan.options.backend, size, plan.learning_rate)
    return Smoothing(sets.n_ordered_queries, usual_round)


def _check_can_sample(settings: TrainingSettings) -> None:
    reason = host("lightgbm").why_not_sampled(settings)
    if reason is not None:
        raise ValueError(f"{reason} Remove it, or remove sample.")


def _rows_at_hand(options: Options, sets: SetsSummary) -> Encoded | None:
    """Some savings of ``effort="fast"`` need the rows here, and others gain nothing on a GPU."""
    return sets.training if options.device is None else None


def _made_fast(plan: Plan, sets: SetsSummary, size: defaults.Size) -> Plan:
    """Add the savings of ``effort="fast"`` that are not tree settings."""
    plan = _with_less_patience(plan)
    training = _rows_at_hand(plan.options, sets)
    if training is None:
        return plan
    settings = replace(plan.settings, rows_for_bins=fast_recipe.ROWS_FOR_BINS)
    return _with_fewer_rows(replace(plan, settings=settings), training.queries, size)


def _with_less_patience(plan: Plan) -> Plan:
    if plan.patience is None or plan.options.early_stopping_rounds != "auto":
        return plan
    used = plan.reported_settings()
    feature_share = number("colsample_bytree", float(used["colsample_bytree"]))
    return replace(plan, patience=fast_recipe.patience(plan.learning_rate, feature_share))


def _with_fewer_rows(plan: Plan, queries: Queries, size: defaults.Size) -> Plan:
    """Thin and sample the rows, unless the user has said how many a tree is to see."""
    options = plan.options
    settings = plan.settings
    adapter = host(options.backend)
    sets_subsample = adapter.NAMES["subsample"] in settings.given(adapter.NAMES, adapter.canonical)
    if sets_subsample or options.sample is not None:
        return plan
    kept = thinned(queries, settings.objective, options.seed)
    if options.backend == "lightgbm" and adapter.why_not_sampled(settings) is None:
        n_rows = queries.n_rows if kept is None else len(kept.rows)
        share = fast_recipe.sampled_share(n_rows, size.n_features)
        settings = replace(settings, sampled_share=share)
    return replace(plan, settings=settings, kept=kept)


def _suited_objective(options: Options, labels: np.ndarray) -> Objective | str:
    if options.goals is not None:
        return for_merged_labels(options.objective)
    if isinstance(options.objective, Objective):
        return objective_for(options.objective, labels)
    check_built_in(options.objective, labels)
    return options.objective


def _suited_metric(options: Options, labels: np.ndarray, has_only_pairs: bool) -> Measure:
    is_default = options.eval_metric is None
    if is_default and has_only_pairs:
        return metric("pair_accuracy")
    measure = metric_for(options.metric, labels, is_default=is_default)
    check_measurable(measure, labels)
    return measure


def _n_outputs(options: Options, survey: Survey, earlier: FitResult | None) -> int:
    if not options.is_multiclass:
        return 1
    if earlier is not None:
        return earlier.n_outputs
    n_grades = max(int(survey.labels.max()) + 1, 2)
    if n_grades > MAX_GRADES:
        raise ValueError(f"multiclass takes grades below {MAX_GRADES}. Use another objective.")
    return n_grades


def _category_counts(schema: Schema, backend: str) -> dict[int, int]:
    """Return the number of values of each feature that the host must not read as a number."""
    # A linear model's coef_ has a place for each value of every text feature, even a dropped one.
    features = schema.vocabularies if backend == "linear" else schema.text_features(CATEGORIES)
    counts = {feature: len(schema.vocabularies[feature]) for feature in features}
    return counts | schema.integer_categories


def _rate_in_params(options: Options) -> dict[str, float]:
    """Return a learning rate that ``params`` holds under any alias, since the rounds follow it."""
    adapter = host(options.backend)
    for key, value in (options.params or {}).items():
        if adapter.canonical(key) == adapter.NAMES["learning_rate"]:
            return {"learning_rate": number(key, float(value))}
    return {}


def _training_settings(
    options: Options,
    survey: Survey,
    sets: SetsSummary,
    objective: Objective | str,
    *,
    n_outputs: int,
    stops_early: bool,
) -> TrainingSettings:
    """Return what the host is given, with the defaults for data of this size."""
    backend = options.backend
    size = _size(survey, sets)
    chosen = options.trees.chosen()
    # Early stopping's high limit on rounds would be paid in full if every round had to run.
    saves_rounds = stops_early and not sets.runs_every_round
    if backend == "linear":
        common = {"C": defaults.C if options.C is None else options.C}
        host_defaults = {}
    elif options.is_fast:
        training = _rows_at_hand(options, sets)
        common = fast_recipe.tree_settings(backend, size, saves_rounds, training)
        host_defaults = fast_recipe.backend_defaults(backend, size)
        if host_defaults.get("extra_trees"):
            given = _rate_in_params(options) | chosen
            host_defaults["extra_trees"] = defaults.draws_thresholds(backend, size, given)
    else:
        given = _rate_in_params(options) | chosen
        common = defaults.tree_settings(backend, size, given, saves_rounds)
        host_defaults = defaults.backend_defaults(backend, size, given)
    schema = survey.schema
    numbering = Numbering(schema, options.relative_features)
    categories = _category_counts(schema, backend)
    has_random_thresholds = host_defaults.get("extra_trees", False)
    host_defaults |= defaults.category_defaults(backend, size, categories, has_random_thresholds)
    return TrainingSettings(
        common=common | options.trees.implied(),
        chosen=frozenset(chosen),
        params=renumbered(options.params or {}, options.backend, numbering),
        seed=options.seed,
        n_threads=Threads(options.n_jobs).count,
        objective=objective,
        categories=categories,
        monotone=monotone_signs(options.monotone_constraints, numbering),
        n_outputs=n_outputs,
        stops_early=stops_early,
        host_defaults=host_defaults,
        sampled_share=options.sample or 1.0,
    )
