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

# These settings follow `Size.amount`.
_AMOUNTS = (100, 1_500, 20_000, 70_000, 1_000_000)
_LEARNING_RATES = (0.04, 0.04, 0.07, 0.1, 0.1)
_TOTAL_RATES = (14, 14, 22, 28, 40)  # The number of rounds times the learning rate
_LEAVES = (7, 7, 15, 24, 63)
_L2_PENALTIES = (2, 6, 20, 25, 30)
_LEAST_FEATURE_SHARES = (0.5, 0.5, 0.8, 0.8, 0.8)

# These follow the number of features. Among many, others make up for one that is absent or coarse.
_FEATURE_COUNTS = (8, 24, 64)
_FEATURE_SHARES = (0.8, 0.8, 0.5)
_BINS = (255, 63, 63)

# XGBoost always takes the best threshold, and so it needs fewer rounds and overfits sooner.
_XGBOOST_ROUNDS_SHARE = 0.65
# Random thresholds learn slowly at first. In less than this share of the usual rounds they lose.
_ROUNDS_SHARE_FOR_RANDOM_THRESHOLDS = 0.5


class Size(NamedTuple):
    """All that the defaults may depend on."""

    n_queries: int
    n_rows: int
    n_features: int
    useful_share: float = 1.0  # Of the queries. One with a single label teaches no order.

    @property
    def amount(self) -> float:
        """The geometric mean of the two counts. One more query says more than one more row."""
        return max(self.useful_share * math.sqrt(self.n_queries * self.n_rows), 1)


def holds_out(size: Size) -> bool:
    """Whether to set queries aside for early stopping, unasked."""
    return size.n_queries * VALIDATION_FRACTION >= QUERIES_TO_STOP_ON


def tree_settings(
    backend: str, size: Size, chosen: Mapping[str, ParameterValue], stops_early: bool
) -> dict[str, ParameterValue]:
    """Return the settings common to both hosts, with ``chosen`` in place of the defaults."""
    learning_rate = _learning_rate(size, chosen)
    feature_share = max(
        _by_features(size, _FEATURE_SHARES), _by_amount(size, _LEAST_FEATURE_SHARES)
    )
    return {
        "n_estimators": MOST_ROUNDS if stops_early else usual_rounds(backend, size, learning_rate),
        "learning_rate": learning_rate,
        "num_leaves": round(_by_amount(size, _LEAVES)),
        "max_depth": -1,
        "min_child_weight": 1e-3,
        "subsample": 1.0,
        "colsample_bytree": round(feature_share, 2),
        "reg_alpha": 0.0,
        "reg_lambda": round(_by_amount(size, _L2_PENALTIES), 1),
        "max_bin": round(_by_features(size, _BINS)),
        **chosen,
    }


def usual_rounds(backend: str, size: Size, learning_rate: float) -> int:
    """Return the number of rounds that suits most data of this size."""
    rounds = _by_amount(size, _TOTAL_RATES) / learning_rate
    if backend == "xgboost":
        rounds *= _XGBOOST_ROUNDS_SHARE
    return min(math.ceil(rounds), MOST_ROUNDS)


def category_defaults(backend: str, counts: Mapping[int, int]) -> dict[str, ParameterValue]:
    """Split off one category at a time if they are few. A split into any two sets fits noise."""
    if backend == "linear" or not counts:
        return {}
    # LightGBM counts the missing value too, and XGBoost's limit is exclusive.
    return {"max_cat_to_onehot": MOST_FEW_VALUES + 1}


def backend_defaults(
    backend: str, size: Size, chosen: Mapping[str, ParameterValue]
) -> dict[str, ParameterValue]:
    """Return the defaults for parameters that only this backend has."""
    if backend != "lightgbm":
        return {}
    usual = usual_rounds(backend, size, _learning_rate(size, chosen))
    most_rounds = chosen.get("n_estimators", usual)
    return {
        "extra_trees": most_rounds >= _ROUNDS_SHARE_FOR_RANDOM_THRESHOLDS * usual,
        # LightGBM's own floors, 20 and 3, would leave tiny data without a split.
        "min_data_in_leaf": min(max(size.n_rows // 50, 1), 20),
        "min_data_in_bin": 1,
    }


def _learning_rate(size: Size, chosen: Mapping[str, ParameterValue]) -> float:
    return chosen.get("learning_rate", round(_by_amount(size, _LEARNING_RATES), 3))


def _by_amount(size: Size, values: Sequence[float]) -> float:
    return _on_log_scale(size.amount, _AMOUNTS, values)


def _by_features(size: Size, values: Sequence[float]) -> float:
    return _on_log_scale(size.n_features, _FEATURE_COUNTS, values)


def _on_log_scale(count: float, counts: Sequence[int], values: Sequence[float]) -> float:
    """Interpolate between the ``values`` at ``counts``. Beyond the ends, the curve is level."""
    return float(np.interp(np.log(count), np.log(counts), values))
