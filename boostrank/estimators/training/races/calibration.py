"""Decide which races a model is calibrated on, if any, and fit the link from scores to chances.

A model is too sure of its own training rows, so those never serve. A validation set does, at the
cost of scoring it once. Without one, the training is repeated on folds, but only for races.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.local import LocalData, LocalSets
from boostrank.estimators.training.plan import Plan
from boostrank.estimators.training.races.held_out import (
    ENOUGH_RACES,
    MOST_SCORED_RACES,
    repeats_training,
    scored_folds,
    scored_races,
)
from boostrank.estimators.training.races.labels import WinnerCounts
from boostrank.estimators.training.races.outcome import FEWEST_RACES, Calibration, refusal
from boostrank.estimators.training.races.softmax import ScoredRaces, best_link
from boostrank.estimators.training.result import Trained
from boostrank.estimators.training.survey import TrainingRows
from boostrank.hosts.contract import Encoded, Model
from boostrank.metrics.definitions import WINNER_LOG_LOSS
from boostrank.objectives.user_function import FunctionObjective

if TYPE_CHECKING:
    from boostrank.estimators.training.datasets.cluster import ClusterSets

_MOST_ROWS_UNASKED = 100_000  # Up to here, one more training takes a second or two.


def calibrate(rows: TrainingRows, sets: object, plan: Plan, trained: Trained) -> Calibration:
    """Calibrate a model that has just been trained on ``sets``, which may not be used afterwards.

    They can still be rejoined. A refit takes over the link of the model that chose its rounds.
    """
    if not isinstance(sets, LocalSets):
        return _calibrate_on_cluster(cast("ClusterSets", sets), plan, trained.model)
    rows = cast(LocalRows, rows)
    counts = WinnerCounts.of(rows.queries)
    reason = _why_never(rows.queries, counts, plan)
    if reason is not None:
        return refusal(reason)
    parts = []
    if _has_unseen_validation(sets, plan):
        validation = cast(Encoded, sets.validation)
        parts.append(scored_races(validation, trained.model, plan.settings.n_threads))
    if _count(parts) >= ENOUGH_RACES:
        return _fitted_on(parts)
    reason = _why_no_folds(rows.queries, counts, plan)
    if reason is not None:
        return _fitted_on(parts, reason)
    if sets.summary().is_held_out:  # The folds will have those queries too.
        parts = []
    try:
        for part in scored_folds(rows, sets, plan, trained.best_round):
            parts.append(part)
    except ValueError:  # Such as for too few groups. The model itself is sound, and must be kept.
        return _fitted_on(parts, "fold_failed")
    return _fitted_on(parts)


def calibrate_by_scores(
    data: LocalData, held_out: Queries, scores: np.ndarray, plan: Plan
) -> Calibration:
    """Calibrate by scores that are already known, of queries that their models did not train on."""
    training = data.rows.queries
    reason = _why_never(training, WinnerCounts.of(training), plan)
    if reason is not None:
        return refusal(reason)
    if data.has_validation and repeats_training(held_out, training):
        return refusal("seen")
    return _fitted_on([ScoredRaces.of(held_out, scores)])


def _is_asked_for(plan: Plan) -> bool:
    return plan.metric.name == WINNER_LOG_LOSS


def _why_never(queries: Queries, counts: WinnerCounts, plan: Plan) -> str | None:
    """Return why no held-out queries could calibrate this model, if that is so."""
    if queries.goals is not None:
        return "goals"
    if queries.positions is not None:
        return "position"
    return None if counts.has_winners or _is_asked_for(plan) else "no_winners"


def _why_no_folds(queries: Queries, counts: WinnerCounts, plan: Plan) -> str | None:
    """Return why the training is not to be repeated on folds, if it is not."""
    options = plan.options
    if plan.init_model is not None:
        return "continued"
    if options.callbacks or options.validation_fraction == 0:
        return "no_more_trainings"
    if counts.n_races < FEWEST_RACES:
        return "too_few"
    if _is_asked_for(plan):
        return None
    if isinstance(plan.objective, FunctionObjective):  # It may hold arrays for all of the rows.
        return "not_asked"
    is_quick = queries.n_rows <= _MOST_ROWS_UNASKED and not options.is_fast
    is_wanted = counts.has_finishing_order or (counts.always_has_one_winner and is_quick)
    return None if is_wanted else "not_asked"


def _has_unseen_validation(sets: LocalSets, plan: Plan) -> bool:
    if sets.validation is None:
        return False
    if sets.summary().is_held_out:
        return plan.init_model is None
    return not repeats_training(sets.validation.queries, sets.training.queries)


def _calibrate_on_cluster(sets: ClusterSets, plan: Plan, model: Model) -> Calibration:
    validation = sets.validation
    if validation is None:
        return refusal("no_more_trainings")
    counts = WinnerCounts(*np.sum(validation.gather(_count_winners), axis=0))
    if not counts.has_winners and not _is_asked_for(plan):
        return refusal("no_winners")
    model_on_workers = validation.client.scatter(model, hash=False)
    most_races = math.ceil(MOST_SCORED_RACES / len(validation.parts))
    parts = validation.gather(scored_races, model_on_workers, 1, most_races)
    return _fitted_on(parts, "no_more_trainings")


def _count_winners(part: Encoded) -> WinnerCounts:
    return WinnerCounts.of(part.queries)


def _count(parts: list[ScoredRaces]) -> int:
    return sum(part.n_races for part in parts)


def _fitted_on(parts: list[ScoredRaces], reason_for_too_few: str = "too_few") -> Calibration:
    if _count(parts) < FEWEST_RACES:
        return refusal(reason_for_too_few)
    races = ScoredRaces.joined(parts)
    return {**best_link(races)._asdict(), "n_races": races.n_races}
