"""Score races that a model did not train on: those of a validation set, or of folds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from boostrank.core.cuda.arrays import on_host
from boostrank.core.cuda.device import working_beside
from boostrank.core.queries import Queries
from boostrank.estimators.training.best.folds import splits_of
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.local import LocalSets
from boostrank.estimators.training.plan import Plan, make_plan
from boostrank.estimators.training.races.softmax import ScoredRaces
from boostrank.hosts.contract import Encoded, Model
from boostrank.hosts.row_subset import gathered, subset_of

# The noise in a link that is fitted on n races adds up to 1 / n to the log loss.
ENOUGH_RACES = 50
_ENOUGH_IN_FOLDS = 400
_USUAL_FOLDS = 3  # After these, only data of very few races or groups gets the remaining two.
_MOST_REPEATED_SHARE = 0.5  # Fewer validation queries may match training queries by chance.
MOST_SCORED_RACES = 10_000


def scored_races(
    held_out: Encoded, model: Model, n_threads: int, most_races: int = MOST_SCORED_RACES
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
        return ScoredRaces.of(queries, on_host(model.predict(gathered(X), n_threads)))


def scored_folds(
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
    for n_folds, (is_held_out, is_training) in enumerate(splits_of(rows, options), start=1):
        fold = data.sets(is_held_out, is_training)
        unwatched = replace(fold, validation=None)
        fold_plan = make_plan(options, fold.survey, unwatched.summary(), None, np.zeros(0))
        if options.backend == "linear":  # It has no rounds, and reads only a whole matrix.
            X, queries = fold.training
            unwatched = replace(unwatched, training=Encoded(gathered(X), queries))
        else:
            fold_plan = fold_plan.for_refit(n_rounds)
        model = unwatched.train(fold_plan).model
        yield scored_races(cast(Encoded, fold.validation), model, plan.settings.n_threads)
        n_units += len(np.unique(rows.query_units[is_held_out & rows.queries.has_different_labels]))
        if n_units >= (_ENOUGH_IN_FOLDS if n_folds < _USUAL_FOLDS else ENOUGH_RACES):
            return


def repeats_training(validation: Queries, training: Queries) -> bool:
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
