"""The training and validation sets on which every trial is judged."""

from dataclasses import dataclass
from math import ceil
from typing import TypeAlias

import numpy as np
import pandas as pd

from boostrank.core.queries import Queries
from boostrank.core.tabular.splits import SplitUnits
from boostrank.estimators.features.schema import STATISTICS
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.local import EncodedData, LocalSets
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.value_loss import promises_values

Split: TypeAlias = tuple[np.ndarray, np.ndarray]  # Marks the held-out and the training queries.

_N_PARTS = 5  # A fold validates on one of so many parts.
_ENOUGH_QUERIES = 2000  # Folds are added until they validate on so many.
_LEAST_FRACTION = 0.1
_MOST_FRACTION = 1 / _N_PARTS
_MOST_FOLDS_IN_TIME = 2  # An earlier one would have little to train on.


@dataclass(frozen=True)
class Fold:
    """One training set and its validation set."""

    _sets: LocalSets
    _statistics: dict[int, np.ndarray]  # The text features that differ from fold to fold
    rows: np.ndarray  # Where its validation rows are among those of all the folds

    def activate(self) -> LocalSets:
        """Write this fold's text into the matrix that all folds share, and return its sets.

        They hold until another fold is activated.
        """
        self._sets.source.matrix.with_text(self._statistics)
        return self._sets


def make_folds(data: EncodedData, rows: LocalRows, options: Options) -> tuple[list[Fold], Queries]:
    """Return the folds, and the validation queries of them all."""
    if data.validation is not None:
        queries = data.validation.queries
        _check_can_judge(queries, options)
        return [Fold(data.sets(), {}, np.arange(queries.n_rows))], queries
    splits = splits_of(rows, options)
    is_validated = np.any([is_held_out for is_held_out, _ in splits], axis=0)
    queries = data.matrix.queries.select(is_validated)
    _check_can_judge(queries, options)
    folds = []
    for is_held_out, is_training in splits:
        sets = data.sets(is_held_out, is_training)
        schema = sets.survey.schema
        data = data.with_encodings_of(schema)  # The first fold chooses for the others.
        statistics = data.matrix.copy_of_text(schema.text_features(STATISTICS))
        own_rows = np.flatnonzero(queries.spread(is_held_out[is_validated]))
        folds.append(Fold(sets, statistics, own_rows))
    return folds, queries


def _needs_order(options: Options) -> bool:
    """Whether a ranking metric judges the trials. A loss can be measured on any query."""
    return options.eval_metric is not None or not promises_values(options.objective)


def _check_can_judge(validation: Queries, options: Options) -> None:
    if _needs_order(options) and validation.count_ordered() == 0:
        raise ValueError(
            'effort="best" cannot compare models, since no validation query has two different '
            'labels. Give it an X_val in which some have, or use effort="balanced".'
        )


def splits_of(rows: LocalRows, options: Options) -> list[Split]:
    """Return the queries that each fold holds out, and those that it trains on."""
    if options.validation_fraction == 0:
        raise ValueError('effort="best" needs X_val, or a validation_fraction above 0.')
    n_folds, fraction = _count_and_share(len(rows.queries), options.validation_fraction)
    rng = np.random.RandomState(options.seed)
    if rows.query_times is not None:
        is_counted = np.full(len(rows.queries), True)
        if _needs_order(options):
            is_counted = rows.queries.is_ordered
        return _back_in_time(rows, is_counted, min(n_folds, _MOST_FOLDS_IN_TIME), fraction, rng)
    if n_folds == 1:
        return [rows.hold_out(fraction, options.seed)]
    units = SplitUnits(rows.query_units)
    n_parts = int(np.clip(units.count, 2, _N_PARTS))
    part_of_query = units.dealt_folds(n_parts, rng)
    return [(part_of_query == part, part_of_query != part) for part in range(min(n_folds, n_parts))]


def _count_and_share(n_queries: int, given_fraction: float | None) -> tuple[int, float]:
    """Return the number of folds, and the share of the queries that each holds out."""
    if given_fraction is not None:
        return 1, given_fraction
    wanted_share = _ENOUGH_QUERIES / n_queries
    parts_wanted = ceil(_N_PARTS * _ENOUGH_QUERIES / n_queries)
    fraction = float(np.clip(wanted_share, _LEAST_FRACTION, _MOST_FRACTION))
    return min(parts_wanted, _N_PARTS), fraction


def _back_in_time(
    rows: LocalRows,
    is_counted: np.ndarray,
    n_folds: int,
    fraction: float,
    rng: np.random.RandomState,
) -> list[Split]:
    """Hold out the latest queries, then the latest of the rest, and train on earlier ones.

    The share is one of the groups or queries that are counted, since the very latest may have no
    labels yet. The others are held out if they are later, so that no fold trains on its future.
    """
    units = rows.query_units
    unit_ends = pd.Series(rows.query_times).groupby(units).transform("max").to_numpy()
    is_counted = np.isin(units, units[is_counted])
    is_left = np.full(len(units), True)
    splits: list[Split] = []
    for _ in range(n_folds):
        is_offered = is_left & is_counted
        can_be_split = len(np.unique(units[is_offered])) >= 2
        if not can_be_split:
            break
        is_held_out = np.full(len(units), False)
        offered = SplitUnits(units[is_offered])
        is_held_out[is_offered] = offered.hold_out_validation(fraction, unit_ends[is_offered], rng)
        end_of_training = unit_ends[is_offered & ~is_held_out].max()
        is_held_out |= is_left & (unit_ends > end_of_training)
        is_left = is_left & ~is_held_out
        splits.append(rows.in_time_order(is_held_out, is_left, fraction))
    if not splits:
        raise ValueError(
            'effort="best" needs two queries, or two groups, that have labels to learn an order '
            'from: one to train on, and a later one to compare models on. Use effort="balanced".'
        )
    return splits
