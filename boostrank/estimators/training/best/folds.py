"""The training and validation sets on which every trial is judged."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.tabular.splits import SplitUnits
from boostrank.estimators.features.schema import STATISTICS
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.local import EncodedData, LocalSets
from boostrank.estimators.training.options import Options

_N_PARTS = 5  # A fold validates on one of so many parts.
_ENOUGH_QUERIES = 2000  # Folds are added until they validate on so many.
_LEAST_FRACTION = 0.1
_MOST_FOLDS_IN_TIME = 2  # An earlier one would have little to train on.


@dataclass(frozen=True)
class Fold:
    """One training set and its validation set."""

    _sets: LocalSets
    _statistics: dict[int, np.ndarray]  # The text features that differ from fold to fold
    rows: np.ndarray  # Where its validation rows are among those of all the folds

    def sets(self) -> LocalSets:
        """Return the sets. All folds share a matrix, so they hold until another fold is asked."""
        self._sets.source.matrix.with_text(self._statistics)
        return self._sets


def make_folds(data: EncodedData, rows: LocalRows, options: Options) -> tuple[list[Fold], Queries]:
    """Return the folds, and the validation queries of them all."""
    if data.validation is not None:
        queries = data.validation.queries
        return [Fold(data.sets(), {}, np.arange(queries.n_rows))], queries
    splits = _splits(rows, options)
    is_validated = np.any([is_held_out for is_held_out, _ in splits], axis=0)
    queries = rows.queries.select(is_validated)
    folds = []
    for is_held_out, is_training in splits:
        sets = data.sets(is_held_out, is_training)
        schema = sets.survey.schema
        data = data.with_encodings_of(schema)  # The first fold chooses for the others.
        statistics = data.matrix.copy_of_text(schema.text_features(STATISTICS))
        own_rows = np.flatnonzero(queries.spread(is_held_out[is_validated]))
        folds.append(Fold(sets, statistics, own_rows))
    return folds, queries


def _splits(rows: LocalRows, options: Options) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the queries that each fold holds out, and those that it trains on."""
    n_queries = len(rows.queries)
    n_folds = min(ceil(_N_PARTS * _ENOUGH_QUERIES / n_queries), _N_PARTS)
    fraction = float(np.clip(_ENOUGH_QUERIES / n_queries, _LEAST_FRACTION, 1 / _N_PARTS))
    if options.validation_fraction == 0:
        raise ValueError('effort="best" needs X_val, or a validation_fraction above 0.')
    if options.validation_fraction is not None:
        n_folds = 1
        fraction = options.validation_fraction
    if n_folds == 1:
        is_held_out = rows.hold_out(fraction, options.seed)
        return [(is_held_out, ~is_held_out)]
    rng = np.random.RandomState(options.seed)
    if rows.query_times is not None:
        n_folds = min(n_folds, _MOST_FOLDS_IN_TIME)
        return _back_in_time(rows.query_units, rows.query_times, n_folds, rng)
    units = SplitUnits(rows.query_units)
    n_parts = int(np.clip(units.count, 2, _N_PARTS))
    part_of_query = units.dealt_folds(n_parts, rng)
    return [(part_of_query == part, part_of_query != part) for part in range(min(n_folds, n_parts))]


def _back_in_time(
    units: np.ndarray, times: np.ndarray, n_folds: int, rng: np.random.RandomState
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Hold out the latest queries, then the latest of the rest, and train on earlier ones."""
    splits = []
    is_left = np.full(len(units), True)
    for _ in range(n_folds):
        is_held_out = np.full(len(units), False)
        remaining = SplitUnits(units[is_left])
        is_held_out[is_left] = remaining.hold_out_validation(1 / _N_PARTS, times[is_left], rng)
        is_left = is_left & ~is_held_out
        splits.append((is_held_out, is_left))
        if np.ptp(units[is_left]) == 0:  # One unit cannot be split again.
            break
    return splits
