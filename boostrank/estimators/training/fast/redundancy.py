"""Measure how far features can stand in for each other.

A tree that sees few features is cheap, but it is good only if those make up for the others. In web
search they do, since many features measure one thing. Where they do not, most such trees miss the
few that matter.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from boostrank.core.typing import Matrix
from boostrank.hosts.row_subset import RowSubset, gathered, subset_of

_MOST_ROWS = 2000
_MOST_FEATURES = 300


def distinct_share(X: Matrix | RowSubset) -> float:
    """Return the number of distinct things that the features measure, as a share of the features.

    It is 1 for independent features, and ``1 / k`` if each comes in ``k`` copies. A feature's
    copies are counted by adding up its squared rank correlations with all the features.
    """
    ranks = pd.DataFrame(_sample_of(X)).rank(pct=True).fillna(0.5).to_numpy()
    ranks = ranks[:, np.ptp(ranks, axis=0) > 0]
    n_rows, n_features = ranks.shape
    if n_features < 2:
        return 1.0
    squares = np.square(np.corrcoef(ranks, rowvar=False))
    by_chance = (n_features - 1) / (n_rows - 1)
    n_copies = np.maximum(squares.sum(axis=0) - by_chance, 1)
    return float(np.mean(1 / n_copies))


def _sample_of(X: Matrix | RowSubset) -> np.ndarray:
    n_rows, n_features = X.shape
    rng = np.random.default_rng(0)
    rows = rng.choice(n_rows, min(n_rows, _MOST_ROWS), replace=False)
    features = rng.choice(n_features, min(n_features, _MOST_FEATURES), replace=False)
    sample = gathered(subset_of(X, np.sort(rows)))[:, np.sort(features)]
    return sample if isinstance(sample, np.ndarray) else sample.toarray()
