"""Where ``effort="fast"`` departs from the usual defaults. docs/ranker.md describes it."""

import math

from boostrank.estimators.training.defaults import PATIENCE, Size
from boostrank.estimators.training.fast.redundancy import distinct_share
from boostrank.hosts.contract import Encoded, ParameterValue

ROWS_FOR_BINS = 30_000

# XGBoost's rounds cost more, since it cannot skip rows, and so it takes longer steps.
_LEARNING_RATES = {"lightgbm": 0.15, "xgboost": 0.2}
_ROUNDS_WITHOUT_STOPPING = 120
_PATIENCE = 15
_LOWEST_RATE_FOR_PATIENCE = 0.15
_BINS_OF_NARROW_DATA = 255  # With few features, fine bins cost little time.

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
    """Return the settings that replace the usual ones. ``training`` is None if not at hand."""
    settings = {"learning_rate": _LEARNING_RATES[backend]}
    if not stops_early:
        settings["n_estimators"] = _ROUNDS_WITHOUT_STOPPING
    if not size.is_wide:
        settings["max_bin"] = _BINS_OF_NARROW_DATA
    elif size.is_large and training is not None:
        share = _FEATURES_PER_DISTINCT * distinct_share(training.X)
        share = max(share, _FEWEST_FEATURES / size.n_features, _SMALLEST_FEATURE_SHARE)
        share = min(share, _LARGEST_FEATURE_SHARE)
        settings["colsample_bytree"] = round(share, 2)
    return settings


def patience(learning_rate: float, feature_share: float) -> int:
    """Return the rounds to wait for progress.

    Progress is slower at a user's lower rate. It is also less steady when trees see few features,
    since many in a row may lack the ones that matter.
    """
    slowness = max(_LOWEST_RATE_FOR_PATIENCE / learning_rate, 1)
    unsteadiness = max(_LARGEST_FEATURE_SHARE / feature_share, 1)
    rounds = round(_PATIENCE * slowness * unsteadiness)
    return min(rounds, PATIENCE)


def sampled_share(n_rows: int, n_features: int) -> float:
    """Return the share of the rows that each tree should see. It is 1 if sampling would not pay."""
    share = max(_SAMPLED_ROWS_PER_ROOT / math.sqrt(n_rows), _SMALLEST_SAMPLED_SHARE)
    saving = (1 - share) * n_features
    if share > _LARGEST_SAMPLED_SHARE or saving < _COST_OF_SAMPLING:
        return 1.0
    return share
