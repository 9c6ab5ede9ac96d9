"""Give each feature an empty top bin, so that a random threshold can part any two of its values.

With ``extra_trees``, LightGBM never draws the threshold between a feature's two highest bins. No
tree could then tell five stars from four. So the bins are found from a sample with some made-up
rows that lie just above all the others, and the threshold that is never drawn parts nothing.
"""

import math

import lightgbm as lgb
import numpy as np
from scipy import sparse

from boostrank.hosts.contract import Training
from boostrank.hosts.lightgbm.params import NAMES, canonical
from boostrank.hosts.row_subset import gathered, subset_of
from boostrank.hosts.typing import Params

_ROWS_FOR_BINS = 200_000  # LightGBM's own default
_BINS_WORTH_OF_ROWS = 2  # A value with more rows than the mean bin is given a bin of its own.
_LEAST_POSITIVE = 1e-30  # LightGBM takes much smaller numbers for zero.


def reference_with_spare_bins(training: Training, params: Params) -> lgb.Dataset | None:
    """Return a Dataset to take the bins from. Whoever sets ``extra_trees`` gets LightGBM's own."""
    settings = training.settings
    is_users_choice = "extra_trees" in settings.given(NAMES, canonical)
    if is_users_choice or not params.get("extra_trees") or sparse.issparse(training.X):
        return None
    n_rows = training.X.shape[0]
    n_sampled = min(n_rows, int(params.get("bin_construct_sample_cnt", _ROWS_FOR_BINS)))
    rows = np.random.default_rng(settings.seed).choice(n_rows, n_sampled, replace=False)
    sample = gathered(subset_of(training.X, np.sort(rows)))
    n_spare = math.ceil(_BINS_WORTH_OF_ROWS * n_sampled / int(params["max_bin"]))
    spare = _rows_above(sample, n_spare, categorical=list(settings.categories))
    # Our objective is a function, which a Dataset cannot take, and without it there is one class.
    left_out = ("objective", "num_class")
    dataset_params = {name: value for name, value in params.items() if name not in left_out}
    return lgb.Dataset(
        [sample, spare],
        categorical_feature=list(settings.categories) or "auto",
        params=dataset_params,
    )


def _rows_above(sample: np.ndarray, n_rows: int, categorical: list[int]) -> np.ndarray:
    """Return rows that are just above the sample in each numeric feature that varies."""
    highest = np.fmax.reduce(sample, axis=0)
    varies = np.fmin.reduce(sample, axis=0) < highest
    varies[categorical] = False
    above = np.nextafter(highest, np.inf)
    above[np.abs(above) < _LEAST_POSITIVE] = _LEAST_POSITIVE
    return np.where(varies, above, sample[:n_rows])
