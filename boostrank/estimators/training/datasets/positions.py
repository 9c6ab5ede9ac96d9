"""Settle a fit's propensities once, so that every training and its validation share them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from boostrank.core.cuda.arrays import on_host
from boostrank.core.typing import Matrix
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training.datasets.arguments import LocalRows
from boostrank.estimators.training.datasets.matrix import QueryMatrix
from boostrank.estimators.training.options import Options
from boostrank.hosts.row_subset import RowSubset
from boostrank.objectives.base import Objective
from boostrank.objectives.clicks.items import ItemIds, feature_keys, learn_propensities
from boostrank.objectives.goals.actions import as_clicks


def propensity_curve(
    rows: LocalRows, matrix: QueryMatrix, schema: Schema, options: Options
) -> ArrayLike | None:
    """Return the given curve, or estimate one if the log allows. Text must still be plain codes."""
    queries = rows.queries
    if queries.positions is None:
        if options.propensities is not None:
            raise ValueError("propensities has no effect unless fit is given position=.")
        return None
    _check_can_correct(options)
    clicks = as_clicks(queries)
    if options.propensities is not None:
        return options.propensities
    ids = ItemIds.of(rows.row_id, rows.groups, queries.n_rows).take(queries.rows)
    keys_of_features = partial(_keys_of_features, matrix, len(schema.names))
    return learn_propensities(clicks, queries.positions, ids, keys_of_features)


def _check_can_correct(options: Options) -> None:
    if not isinstance(options.objective, Objective):
        raise ValueError(
            f"{options.backend}:{options.objective} would ignore position=. Use one of boostrank's."
        )
    if options.backend == "linear":
        raise ValueError("position= needs a tree backend.")
    options.objective.for_clicks(mean_propensity=1)  # It raises if it cannot be corrected.


def _keys_of_features(matrix: QueryMatrix, n_features: int) -> np.ndarray:
    """Leave out the relative features, which come last. They change with an item's rivals."""
    return feature_keys(block[:, :n_features] for block in _blocks(matrix.X))


def _blocks(X: Matrix | RowSubset) -> Iterable[Matrix]:
    if sparse.issparse(X):
        return [X]
    if not isinstance(X, RowSubset):
        X = RowSubset(on_host(X), np.arange(X.shape[0]))
    return X.blocks()
