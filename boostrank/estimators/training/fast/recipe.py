"""Where ``effort="fast"`` departs from the usual defaults. docs/ranker.md describes it."""

import math

from boostrank.estimators.training.defaults import PATIENCE, Size
from boostrank.hosts.contract import ParameterValue

ROWS_FOR_BINS = 30_000

# XGBoost's rounds cost more, since it cannot skip rows, and so it takes longer steps.
_LEARNING_RATES = {"lightgbm": 0.15, "xgboost": 0.2}
_ROUNDS_WITHOUT_STOPPING = 120
_PATIENCE = 15
_LOWEST_RATE_FOR_PATIENCE = 0.15
_FEATURES_PER_ROOT = 2.5  # A tree sees this many times the square root of the number of features.
_LARGEST_FEATURE_SHARE = 0.8

_SAMPLED_ROWS_PER_ROOT = 140  # A tree sees this many times the square root of the number of rows.
_SMALLEST_SAMPLED_SHARE = 0.1
_LARGEST_SAMPLED_SHARE = 0.5
# LightGBM takes as long to sample and score a row as to add about this many features to histograms.
_COST_OF_SAMPLING = 20


def tree_settings(backend: str, size: Size, stops_early: bool) -> dict[str, ParameterValue]:
    """Return the settings of both hosts that replace the usual defaults."""
    feature_share = min(_FEATURES_PER_ROOT / math.sqrt(size.n_features), _LARGEST_FEATURE_SHARE)
    settings = {"learning_rate": _LEARNING_RATES[backend], "colsample_bytree": feature_share}
    if not stops_early:
        settings["n_estimators"] = _ROUNDS_WITHOUT_STOPPING
    return settings


def patience(learning_rate: float) -> int:
    """Return the rounds to wait for progress. At a user's lower rate, progress is slower."""
    rounds = round(_PATIENCE * _LOWEST_RATE_FOR_PATIENCE / learning_rate)
    return min(max(rounds, _PATIENCE), PATIENCE)


def sampled_share(n_rows: int, n_features: int) -> float:
    """Return the share of the rows that each tree should see. It is 1 if sampling would not pay."""
    share = max(_SAMPLED_ROWS_PER_ROOT / math.sqrt(n_rows), _SMALLEST_SAMPLED_SHARE)
    saving = (1 - share) * n_features
    if share > _LARGEST_SAMPLED_SHARE or saving < _COST_OF_SAMPLING:
        return 1.0
    return share
