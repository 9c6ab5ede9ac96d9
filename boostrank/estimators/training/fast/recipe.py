"""The defaults of ``effort="fast"``, which docs/ranker.md describes.

Its trees owe nothing to those of the other efforts. It holds out queries as they do.
"""

import math

from boostrank.estimators.training import defaults
from boostrank.estimators.training.defaults import Size
from boostrank.estimators.training.fast.redundancy import distinct_share
from boostrank.hosts.contract import Encoded, ParameterValue

ROWS_FOR_BINS = 30_000

_QUERIES_OF_LARGE_DATA = 2000
_ROWS_OF_LARGE_DATA = 20_000
_ROWS_FOR_LARGE_TREES = 500_000
_FEATURES_OF_WIDE_DATA = 32

# XGBoost's rounds cost more, since it cannot skip rows, and so it takes longer steps.
_LEARNING_RATES = {"lightgbm": 0.15, "xgboost": 0.2}
_MOST_ROUNDS = 2000
_ROUNDS_WITHOUT_STOPPING = 120
_LEAST_PATIENCE = 15
_LOWEST_RATE_FOR_PATIENCE = 0.15

_MOST_FEATURES_ALL_SEEN = 4  # Of so few, two that act together must meet in every tree.
_FEATURES_PER_DISTINCT = 0.8  # What a tree sees, for each distinct thing that the features measure
_FEWEST_FEATURES = 27  # With fewer, two lone features that act together would seldom meet.
_SMALLEST_FEATURE_SHARE = 0.2
_LARGEST_FEATURE_SHARE = 0.5

_SAMPLED_ROWS_PER_ROOT = 140  # A tree sees this many times the square root of the number of rows.
_SMALLEST_SAMPLED_SHARE = 0.1
_LARGEST_SAMPLED_SHARE = 0.5
# LightGBM takes as long to sample and score a row as to add about this many features to histograms.
_COST_OF_SAMPLING = 20


def tree_settings(
    backend: str, size: Size, stops_early: bool, training: Encoded | None
) -> dict[str, ParameterValue]:
    """Return the settings common to both hosts. ``training`` is None if it is not at hand."""
    return {
        "n_estimators": _MOST_ROUNDS if stops_early else _ROUNDS_WITHOUT_STOPPING,
        "learning_rate": _LEARNING_RATES[backend],
        "num_leaves": _num_leaves(size),
        "max_depth": -1,
        "min_child_weight": 1e-3,
        "subsample": 1.0,
        "colsample_bytree": _feature_share(size, training),
        "reg_alpha": 0.0,
        "reg_lambda": 10.0 if _is_large(size) else 3.0,
        "max_bin": 63 if _is_wide(size) else 255,  # With few features, fine bins cost little time.
    }


def backend_defaults(backend: str, size: Size) -> dict[str, ParameterValue]:
    """Return the defaults for parameters that only this backend has."""
    if backend == "xgboost":
        return {}
    splits_at_random = _is_wide(size) and not _is_large(size)
    return {"extra_trees": splits_at_random, **defaults.floors(size)}


def _is_large(size: Size) -> bool:
    return size.n_queries >= _QUERIES_OF_LARGE_DATA and size.n_rows >= _ROWS_OF_LARGE_DATA


def _is_wide(size: Size) -> bool:
    return size.n_features >= _FEATURES_OF_WIDE_DATA


def _num_leaves(size: Size) -> int:
    if not _is_large(size):
        return 7
    return 15 if size.n_rows < _ROWS_FOR_LARGE_TREES else 31


def _feature_share(size: Size, training: Encoded | None) -> float:
    if size.n_features <= _MOST_FEATURES_ALL_SEEN:
        return 1.0
    if not _is_wide(size):
        return 0.8
    if training is None or not _is_large(size):
        return _LARGEST_FEATURE_SHARE
    share = _FEATURES_PER_DISTINCT * distinct_share(training.X)
    share = max(share, _FEWEST_FEATURES / size.n_features, _SMALLEST_FEATURE_SHARE)
    return round(min(share, _LARGEST_FEATURE_SHARE), 2)


def patience(learning_rate: float, feature_share: float) -> int:
    """Return the rounds to wait for progress.

    Progress is slower at a user's lower rate. It is also less steady when trees see few features,
    since many in a row may lack the ones that matter.
    """
    slowness = max(_LOWEST_RATE_FOR_PATIENCE / learning_rate, 1)
    unsteadiness = max(_LARGEST_FEATURE_SHARE / feature_share, 1)
    rounds = round(_LEAST_PATIENCE * slowness * unsteadiness)
    return min(rounds, defaults.PATIENCE)


def sampled_share(n_rows: int, n_features: int) -> float:
    """Return the share of the rows that each tree should see. It is 1 if sampling would not pay."""
    share = max(_SAMPLED_ROWS_PER_ROOT / math.sqrt(n_rows), _SMALLEST_SAMPLED_SHARE)
    saving = (1 - share) * n_features
    if share > _LARGEST_SAMPLED_SHARE or saving < _COST_OF_SAMPLING:
        return 1.0
    return share
