"""Tell which rows of a host's own training set have identical features."""

import numpy as np

from boostrank.core.callbacks.caller import reset_running
from boostrank.core.callbacks.host_call import HostCall
from boostrank.core.ids import number_ids
from boostrank.objectives.clicks.items import feature_keys

_RANDOM_TREES = {
    "objective": "none",
    "extra_trees": True,
    "num_leaves": 128,
    "max_depth": 7,
    "min_data_in_leaf": 1,
    "feature_fraction": 0.25,
    "force_col_wise": True,
    "verbosity": -1,
}
_MOST_TREES = 100
_TREES_WITHOUT_PROGRESS = 5


def host_feature_keys(call: HostCall) -> np.ndarray | None:
    """Return a number for each row, which rows with identical features share, if a host calls."""
    if call.matrix is not None:
        return feature_keys([call.matrix.get_data()])
    if call.booster is None:
        return None
    return _scores_of_random_trees(call)


def _scores_of_random_trees(call: HostCall) -> np.ndarray:
    """Grow trees on noise until they part no more rows, and return the rows' scores.

    LightGBM frees the features once it has binned them, and no public call returns the bins. But
    rows with the same bins share a leaf in every tree, and any other rows soon do not.
    """
    rng = np.random.default_rng(0)
    scores = np.zeros(0)

    def noise(current_scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        nonlocal scores
        scores = current_scores.copy()
        return rng.standard_normal(len(scores), np.float32), np.ones(len(scores), np.float32)

    params = {**_RANDOM_TREES, "num_threads": call.params["num_threads"]}
    booster = type(call.booster)(params, call.booster.train_set)
    counts = []
    for _ in range(_MOST_TREES):
        booster.update(fobj=noise)
        _, distinct_scores = number_ids(scores)
        counts.append(len(distinct_scores))
        if counts.count(counts[-1]) > _TREES_WITHOUT_PROGRESS:
            break
    # LightGBM has one level of logging for all its boosters.
    reset_running(call.booster, {"verbosity": call.params["verbosity"]})
    return scores
