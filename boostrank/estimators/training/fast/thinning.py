"""Leave out of training, for good, rows from which a model would learn little.

A *negative* is a row with its query's lowest label. In a recommender's data nearly every row is
one, and it is the few others that limit what can be learned. A random part of the negatives is
enough, and every round then has fewer rows to score, to rank and to add up.

An objective that only compares rows sees shorter lists, with the same rows on top. It also loses
the queries that have one label, which hold no order. For an objective that predicts values, each
negative that stays weighs as much as those that it stands for, and the finished model is
checked against the mean of all the rows.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostrank.core.ids import offsets_of
from boostrank.core.queries import Queries
from boostrank.hosts.contract import RANKING_BUILT_INS
from boostrank.objectives.base import Objective
from boostrank.objectives.user_function import FunctionObjective

# The negatives that stay are the most that any of these four limits asks for.
_SMALLEST_SHARE = 0.25
_FEWEST_IN_ALL = 20_000
_FEWEST_IN_A_QUERY = 4
_FEWEST_PER_POSITIVE = 0.25


class KeptRows(NamedTuple):
    """The part of a training set that the host is given."""

    rows: np.ndarray  # Indices into the whole set, in query order
    queries: Queries
    share: float  # Of the whole set's rows


def thinned(queries: Queries, objective: Objective | str, seed: int) -> KeptRows | None:
    """Return the rows to train on, or None if all of them are needed."""
    # A position's bias is learned from all that was shown there, and any row may be in a pair.
    if queries.positions is not None or queries.pairs is not None:
        return None
    predicts_values = isinstance(objective, Objective) and not objective.by_query
    if not (predicts_values or _only_compares_rows(objective)):
        return None
    is_negative = queries.labels == queries.spread(queries.minima(queries.labels))
    if is_negative.sum() <= _FEWEST_IN_ALL or not queries.has_different_labels.any():
        return None

    is_useful = np.full(len(queries), True) if predicts_values else queries.has_different_labels
    chances = _chances_of_negatives(queries, is_negative, is_useful)
    is_kept = ~is_negative | _draw_evenly(queries, is_negative, chances, seed)
    weights = queries.weights
    if predicts_values:
        stands_for = np.where(is_negative, queries.spread(1 / chances), 1)
        weights = stands_for if weights is None else weights * stands_for
    is_kept &= queries.spread(is_useful)
    return None if is_kept.all() else _keep(queries, is_kept, weights)


def _only_compares_rows(objective: Objective | str) -> bool:
    if isinstance(objective, str):
        return bool(re.fullmatch(RANKING_BUILT_INS, objective))
    if isinstance(objective, FunctionObjective):  # Nothing is known of what it does with the rows.
        return False
    return objective.by_query and not objective.calibrated_parts()


def _chances_of_negatives(
    queries: Queries, is_negative: np.ndarray, is_useful: np.ndarray
) -> np.ndarray:
    """Return the chance that a negative stays, for each query that is marked useful."""
    n_negatives = _count_by_query(queries, is_negative)
    n_positives = queries.sizes - n_negatives
    fewest = np.maximum(_FEWEST_PER_POSITIVE * n_positives, _FEWEST_IN_A_QUERY)
    share = np.clip(_FEWEST_IN_ALL / n_negatives[is_useful].sum(), _SMALLEST_SHARE, 1)
    return np.clip(fewest / n_negatives, share, 1)


def _draw_evenly(
    queries: Queries, is_negative: np.ndarray, chances: np.ndarray, seed: int
) -> np.ndarray:
    """Mark negatives with their query's chance, so that its count is within one of the mean.

    The chances are laid end to end from a random start in each query, and a row is marked if a
    whole number falls within its stretch.
    """
    negatives_before = np.cumsum(is_negative) - is_negative
    negatives_before -= queries.spread(negatives_before[queries.offsets[:-1]])
    starts = np.random.default_rng(seed).random(len(queries))
    row_chances = queries.spread(chances)
    stretch_starts = queries.spread(starts) + negatives_before * row_chances
    return stretch_starts % 1 >= 1 - row_chances


def _keep(queries: Queries, is_kept: np.ndarray, weights: np.ndarray | None) -> KeptRows:
    rows = np.flatnonzero(is_kept)
    sizes = _count_by_query(queries, is_kept)
    kept_queries = replace(
        queries,
        offsets=offsets_of(sizes[sizes > 0]),
        order=queries.rows[rows],
        ids=queries.ids[sizes > 0],
        labels=queries.labels[rows],
        weights=None if weights is None else weights[rows],
        goals=None,  # Training reads only the labels that were merged from them.
    )
    return KeptRows(rows, kept_queries, len(rows) / queries.n_rows)


def _count_by_query(queries: Queries, is_counted: np.ndarray) -> np.ndarray:
    return queries.sums(is_counted.astype(np.int64))
