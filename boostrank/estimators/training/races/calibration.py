"""Find races that a model did not train on, score them, and fit the link from scores to chances.

A model is too sure of its own training rows, so those never serve. A validation set does, at the
cost of scoring it once. Without one, the training is repeated on folds, but only for races.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from boostrank.core.cuda.arrays import on_host
from boostrank.core.cuda.device import working_beside
from boostrank.core.gains import expected_grades
from boostrank.core.queries import Queries
from boostrank.estimators.training.best.folds import splits_of
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.local import LocalData, LocalSets
from boostrank.estimators.training.plan import Plan, make_plan
from boostrank.estimators.training.races.labels import WinnerCounts
from boostrank.estimators.training.races.outcome import FEWEST_RACES, Calibration, refusal
from boostrank.estimators.training.races.softmax import ScoredRaces, best_link
from boostrank.estimators.training.result import Trained
from boostrank.estimators.training.survey import TrainingRows
from boostrank.hosts.contract import Encoded, Model
from boostrank.hosts.row_subset import gathered, subset_of
from boostrank.metrics.definitions import WINNER_LOG_LOSS
from boostrank.objectives.user_function import FunctionObjective

if TYPE_CHECKING:
    from boostrank.estimators.training.datasets.cluster import ClusterSets

# The noise in a link that is fitted on n races adds up to 1 / n to the log loss.
_ENOUGH_IN_VALIDATION = 50
_ENOUGH_IN_FOLDS = 400
_MOST_FOLDS = 3
_MOST_REPEATED_SHARE = 0.5  # Fewer validation queries may match training queries by chance.
_MOST_SCORED_RACES = 10_000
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
        parts.append(
            _scored(cast(Encoded, sets.validation), trained.model, plan.settings.n_threads)
        )
    if _count(parts) >= _ENOUGH_IN_VALIDATION:
        return _fitted_on(parts)
    reason = _why_no_folds(rows.queries, counts, plan)
    if reason is not None:
        return _fitted_on(parts, reason)
    if sets.summary().is_held_out:  # The folds will have those queries too.
        parts = []
    try:
        for part in _scored_folds(rows, sets, plan, trained.best_round):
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
    if data.has_validation and _repeats_training(held_out, training):
        return refusal("seen")
    return _fitted_on([_races_of(held_out, scores)])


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
    return not _repeats_training(sets.validation.queries, sets.training.queries)


def _repeats_training(validation: Queries, training: Queries) -> bool:
    """Whether ``X_val`` is mostly training queries, as when it only serves to watch a training."""
    known_ids = pd.Index(training.ids, tupleize_cols=False)
    twins = known_ids.get_indexer(pd.Index(validation.ids, tupleize_cols=False))
    if twins.max() < 0:
        return False
    # Two sets may well number their queries alike, so the labels must agree too.
    is_repeated = (twins >= 0) & (_fingerprints(training)[twins] == _fingerprints(validation))
    return bool(is_repeated.mean() > _MOST_REPEATED_SHARE)


def _fingerprints(queries: Queries) -> np.ndarray:
    """Return a number for each query that changes with its size, and with its labels' order."""
    return queries.sums((queries.labels + np.pi) * np.sqrt(queries.places() + 1))


def _scored_folds(
    rows: LocalRows, sets: LocalSets, plan: Plan, n_rounds: int
) -> Iterator[ScoredRaces]:
    """Yield each fold's races, scored by a model that is trained as the final one was."""
    options = replace(
        plan.options,
        objective=plan.objective,
        early_stopping_rounds="auto",
        validation_fraction=None,
        verbose=False,
    )
    data = sets.source.with_encodings_of(sets.survey.schema)
    n_units = 0  # Races, or groups of them, that have been held out
    for is_held_out, is_training in splits_of(rows, options)[:_MOST_FOLDS]:
        fold = data.sets(is_held_out, is_training)
        unwatched = replace(fold, validation=None)
        fold_plan = make_plan(options, fold.survey, unwatched.summary(), None, np.zeros(0))
        if options.backend == "linear":  # It has no rounds, and reads only a whole matrix.
            X, queries = fold.training
            unwatched = replace(unwatched, training=Encoded(gathered(X), queries))
        else:
            fold_plan = fold_plan.for_refit(n_rounds)
        model = unwatched.train(fold_plan).model
        yield _scored(cast(Encoded, fold.validation), model, plan.settings.n_threads)
        n_units += len(np.unique(rows.query_units[is_held_out & rows.queries.has_different_labels]))
        if n_units >= _ENOUGH_IN_FOLDS:
            return


def _calibrate_on_cluster(sets: ClusterSets, plan: Plan, model: Model) -> Calibration:
    validation = sets.validation
    if validation is None:
        return refusal("no_more_trainings")
    counts = WinnerCounts(*np.sum(validation.gather(_count_winners), axis=0))
    if not counts.has_winners and not _is_asked_for(plan):
        return refusal("no_winners")
    model_on_workers = validation.client.scatter(model, hash=False)
    most_races = math.ceil(_MOST_SCORED_RACES / len(validation.parts))
    parts = validation.gather(_scored, model_on_workers, 1, most_races)
    return _fitted_on(parts, "no_more_trainings")


def _count_winners(part: Encoded) -> WinnerCounts:
    return WinnerCounts.of(part.queries)


def _scored(
    held_out: Encoded, model: Model, n_threads: int, most_races: int = _MOST_SCORED_RACES
) -> ScoredRaces:
    """Score the queries, or if there are too many races, an even sample of them."""
    X, queries = held_out
    races = np.flatnonzero(queries.has_different_labels)
    with working_beside(X):
        if len(races) > most_races:
            is_sampled = np.zeros(len(queries), bool)
            is_sampled[races[np.linspace(0, len(races) - 1, most_races, dtype=int)]] = True
            X = subset_of(X, np.flatnonzero(queries.spread(is_sampled)))
            queries = queries.select(is_sampled)
        return _races_of(queries, on_host(model.predict(gathered(X), n_threads)))


def _races_of(queries: Queries, scores: np.ndarray) -> ScoredRaces:
    return ScoredRaces.of(queries, expected_grades(scores) if scores.ndim == 2 else scores)


def _count(parts: list[ScoredRaces]) -> int:
    return sum(part.n_races for part in parts)


def _fitted_on(parts: list[ScoredRaces], reason_for_too_few: str = "too_few") -> Calibration:
    if _count(parts) < FEWEST_RACES:
        return refusal(reason_for_too_few)
    races = ScoredRaces.joined(parts)
    return {**best_link(races)._asdict(), "n_races": races.n_races}
