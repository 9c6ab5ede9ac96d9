"""The recipe of ``effort="balanced"``. docs/quality.md has the measurements behind it.

Each setting is read off a curve through a few points, so that none jumps as the data grows.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from boostrank.hosts.contract import ParameterValue

PATIENCE = 50
VALIDATION_FRACTION = 0.1
# On fewer queries, the best round is mostly noise, and a fixed number of rounds does better.
QUERIES_TO_STOP_ON = 500
MOST_ROUNDS = 2000
C = 1.0
MOST_FEW_VALUES = 64  # Of a text feature.


class _ForSize(NamedTuple):
    """The settings that suit data of one `Size.effective`."""

    size: float
    learning_rate: float
    total_rate: float  # The number of rounds times the learning rate
    leaves: float
    l2_penalty: float
    least_feature_share: float


class _ForFeatures(NamedTuple):
    """The settings that suit a number of features. Among many, each one matters less."""

    n_features: float
    feature_share: float
    bins: float


_BY_SIZE = (
    _ForSize(100, 0.04, total_rate=14, leaves=7, l2_penalty=2, least_feature_share=0.5),
    _ForSize(1_500, 0.04, total_rate=14, leaves=7, l2_penalty=6, least_feature_share=0.5),
    _ForSize(20_000, 0.07, total_rate=22, leaves=15, l2_penalty=20, least_feature_share=0.8),
    _ForSize(70_000, 0.1, total_rate=28, leaves=24, l2_penalty=25, least_feature_share=0.8),
    _ForSize(1_000_000, 0.1, total_rate=40, leaves=63, l2_penalty=30, least_feature_share=0.8),
)
_BY_FEATURES = (
    _ForFeatures(4, feature_share=1.0, bins=255),  # Two that act together must meet in a tree.
    _ForFeatures(8, feature_share=0.8, bins=255),
    _ForFeatures(24, feature_share=0.8, bins=63),
    _ForFeatures(64, feature_share=0.5, bins=63),
)

# The best thresholds, which XGBoost always takes, need fewer rounds than random ones.
_ROUNDS_SHARE_OF_BEST_THRESHOLDS = 0.65
# Random thresholds learn slowly at first, so a short training takes the best ones.
_LEAST_TOTAL_RATE_FOR_RANDOM_THRESHOLDS = 10
_TYPICAL_RATE = 0.05  # It stands for every default rate, so that the size cannot tip that choice.
_HIGHEST_RATE = 0.25

_MOST_VALUES_SPLIT_SINGLY = 8
_MOST_VALUES_IN_A_SET = 4
_L2_PENALTY_OF_SETS = 50


class Size(NamedTuple):
    """All that the defaults may depend on."""

    n_queries: int
    n_rows: int
    n_features: int
    useful_share: float = 1.0  # Of the queries. One with a single label teaches no order.
    is_dense_in_memory: bool = True  # Only then can the bins be made to suit random thresholds.

    @property
    def effective(self) -> float:
        """The geometric mean of the two counts. One more query says more than one more row."""
        return max(self.useful_share * math.sqrt(self.n_queries * self.n_rows), 1)


def holds_out(size: Size) -> bool:
    """Whether to set queries aside for early stopping, unasked."""
    return size.n_queries * VALIDATION_FRACTION >= QUERIES_TO_STOP_ON


def tree_settings(
    backend: str, size: Size, chosen: Mapping[str, ParameterValue], stops_early: bool
) -> dict[str, ParameterValue]:
    """Return the settings common to both hosts, with ``chosen`` in place of the defaults."""
    for_size = _ForSize(*_interpolated(_BY_SIZE, size.effective))
    for_features = _ForFeatures(*_interpolated(_BY_FEATURES, size.n_features))
    learning_rate = _learning_rate(backend, size, chosen)
    feature_share = max(for_features.feature_share, for_size.least_feature_share)
    return {
        "n_estimators": MOST_ROUNDS if stops_early else usual_rounds(backend, size, learning_rate),
        "learning_rate": learning_rate,
        "num_leaves": round(for_size.leaves),
        "max_depth": -1,
        "min_child_weight": 1e-3,
        "subsample": 1.0,
        "colsample_bytree": round(feature_share, 2),
        "reg_alpha": 0.0,
        "reg_lambda": round(for_size.l2_penalty, 1),
        "max_bin": round(for_features.bins),
        **chosen,
    }


def _learning_rate(backend: str, size: Size, chosen: Mapping[str, ParameterValue]) -> float:
    """Return the user's rate, or the usual one, raised if the user allows too few rounds for it."""
    if "learning_rate" in chosen:
        return chosen["learning_rate"]
    for_size = _ForSize(*_interpolated(_BY_SIZE, size.effective))
    total_rate = for_size.total_rate
    if not draws_thresholds(backend, size, chosen):
        total_rate *= _ROUNDS_SHARE_OF_BEST_THRESHOLDS
    needed = min(total_rate / chosen.get("n_estimators", math.inf), _HIGHEST_RATE)
    return round(max(for_size.learning_rate, needed), 3)


def usual_rounds(backend: str, size: Size, learning_rate: float) -> int:
    """Return the number of rounds that suits most data of this size."""
    rounds = _ForSize(*_interpolated(_BY_SIZE, size.effective)).total_rate / learning_rate
    if not draws_thresholds(backend, size, chosen={}):
        rounds *= _ROUNDS_SHARE_OF_BEST_THRESHOLDS
    return min(math.ceil(rounds), MOST_ROUNDS)


def backend_defaults(
    backend: str, size: Size, chosen: Mapping[str, ParameterValue]
) -> dict[str, ParameterValue]:
    """Return the defaults for parameters that only this backend has."""
    if backend != "lightgbm":
        return {}
    return {"extra_trees": draws_thresholds(backend, size, chosen), **floors(size)}


def draws_thresholds(backend: str, size: Size, chosen: Mapping[str, ParameterValue]) -> bool:
    """Whether the host can take random thresholds, and the user allows enough rounds for them."""
    if backend != "lightgbm" or not size.is_dense_in_memory:
        return False
    total_rate = chosen.get("n_estimators", math.inf) * chosen.get("learning_rate", _TYPICAL_RATE)
    return total_rate >= _LEAST_TOTAL_RATE_FOR_RANDOM_THRESHOLDS


def floors(size: Size) -> dict[str, ParameterValue]:
    """Return LightGBM's least numbers of rows. Its own would leave tiny data without a split."""
    return {"min_data_in_leaf": _fiftieth_of_rows(size, most=20), "min_data_in_bin": 1}


def category_defaults(
    backend: str, size: Size, counts: Mapping[int, int], has_random_thresholds: bool
) -> dict[str, ParameterValue]:
    """Return how to split categories. The best split into any two sets would fit noise."""
    if backend == "linear" or not counts:
        return {}
    most_values = max(counts.values())
    # The limits are one higher, since LightGBM counts the missing value and XGBoost's is exclusive.
    if not has_random_thresholds or most_values > MOST_FEW_VALUES:
        return {"max_cat_to_onehot": MOST_FEW_VALUES + 1}
    # One category drawn from many is seldom the one that matters, so split off a few of the best.
    return {
        "max_cat_to_onehot": _MOST_VALUES_SPLIT_SINGLY + 1,
        "max_cat_threshold": _MOST_VALUES_IN_A_SET,
        "cat_l2": _L2_PENALTY_OF_SETS,
        "min_data_per_group": _fiftieth_of_rows(size, most=100),
    }


def _fiftieth_of_rows(size: Size, most: int) -> int:
    return min(max(size.n_rows // 50, 1), most)


def _interpolated(table: Sequence[tuple[float, ...]], key: float) -> list[float]:
    """Return the row for a key, on a log scale of the first column. It is level beyond the ends."""
    columns = np.array(table).T
    return [float(np.interp(np.log(key), np.log(columns[0]), column)) for column in columns]
