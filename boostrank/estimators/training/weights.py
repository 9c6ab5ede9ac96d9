"""Make a fit depend only on how weights compare with each other.

The hosts' penalties and limits on leaves are in units of one row's weight. Unscaled, weights of
1/n would act as an n times larger penalty.
"""

from dataclasses import replace

import numpy as np

from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.estimators.training.fit_data import Checked


def normalise_weights(data: Checked) -> Checked:
    """Drop the queries of weight zero, and scale the other weights to a mean of 1."""
    data = _without_weightless(data)
    queries = data.queries
    if queries.weights is not None:
        weights = queries.weights / queries.weights.max()
        weights = _rounded(weights / weights[weights > 0].mean())
        queries = replace(queries, weights=None if (weights == 1).all() else weights)
    return data._replace(queries=_with_scaled_pairs(queries))


def check_weighted_labels(queries: Queries) -> None:
    """Raise if the weights leave the trees only one label to look at."""
    if queries.weights is None or queries.pairs is not None or not queries.has_contrast.any():
        return
    labels = queries.labels[queries.weights > 0]
    if labels.min() == labels.max():
        raise ValueError(
            f"Every row with a weight above 0 has the label {labels[0]:g}, so there is nothing to "
            "learn. Give the other rows a weight too, or give all rows of a query the same one."
        )


def _without_weightless(data: Checked) -> Checked:
    """Return the data as if the queries of weight zero had never been passed.

    A single row of weight zero stays in its list. Where the weights are revenues, a metric would
    otherwise see only the relevant rows.
    """
    queries = data.queries.with_weight()
    if queries is data.queries:
        return data
    rows = np.sort(queries.rows)
    groups = None if data.groups is None else id_array(data.groups, "groups")[rows]
    return data._replace(
        columns=data.columns.take(rows),
        queries=replace(queries, order=np.searchsorted(rows, queries.rows)),
        groups=groups,
    )


def _with_scaled_pairs(queries: Queries) -> Queries:
    """Scale explicit pairs, unless the labels imply others, whose weight of 1 sets the unit."""
    pairs = queries.pairs
    if pairs is None or not len(pairs.weights) or queries.has_contrast.any():
        return queries
    mean = pairs.weights.sum() / pairs.distinct.sum()
    return replace(queries, pairs=pairs._replace(weights=_rounded(pairs.weights / mean)))


def _rounded(weights: np.ndarray) -> np.ndarray:
    """Keep the digits that the hosts keep. The rest would differ with the original scale."""
    return weights.astype(np.float32).astype(np.float64)
