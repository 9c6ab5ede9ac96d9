"""Make a fit depend only on how weights compare with each other.

The hosts' penalties and limits on leaves are in units of one row's weight. Unscaled, weights of
1/n would act as an n times larger penalty.
"""

from dataclasses import replace

import numpy as np

from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.estimators.fit_data import Checked


def normalise_weights(data: Checked) -> Checked:
    """Drop the queries of weight zero, and scale the other weights to a mean of 1."""
    data = _without_weightless(data)
    queries = data.queries
    if queries.weights is not None:
        weights = queries.weights / queries.weights.max()
        weights = _rounded(weights / weights[weights > 0].mean())
        queries = replace(queries, weights=None if (weights == 1).all() else weights)
    return data._replace(queries=_with_scaled_pairs(queries))


def _without_weightless(data: Checked) -> Checked:
    """Return the data as if the queries of weight zero had never been passed.

    A single row of weight zero stays in its list. Where the weights are revenues or inverse
    propensities, such rows are all that the relevant ones can be ranked above.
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
