"""The default training recipe. docs/quality.md has the measurements behind it."""

from collections.abc import Mapping
from typing import NamedTuple

from boostrank.hosts.contract import ParameterValue

PATIENCE = 50
VALIDATION_FRACTION = 0.1
# On fewer queries, the best round is mostly noise, and a fixed number of rounds does better.
QUERIES_TO_STOP_ON = 500
C = 1.0
MOST_FEW_VALUES = 64  # Of a text feature.

_MANY_ROWS = 500_000
_DEEPEST_FULL_TREE = 12


class Size(NamedTuple):
    """All that the defaults may depend on."""

    n_queries: int
    n_rows: int
    n_features: int

    @property
    def is_large(self) -> bool:
        """Whether there is enough data for larger trees and a higher learning rate."""
        return self.n_queries >= 2000 and self.n_rows >= 20_000

    @property
    def is_wide(self) -> bool:
        """Whether features are so many that others make up for a coarse or random split."""
        return self.n_features >= 32


def holds_out(size: Size) -> bool:
    """Whether to set queries aside for early stopping, unasked."""
    return size.n_queries * VALIDATION_FRACTION >= QUERIES_TO_STOP_ON


def tree_settings(
    size: Size, chosen: Mapping[str, ParameterValue], stops_early: bool
) -> dict[str, ParameterValue]:
    """Return the settings common to both hosts, with ``chosen`` in place of the defaults."""
    return {
        "n_estimators": _n_estimators(size, stops_early),
        "learning_rate": 0.2 if size.is_large else 0.05,
        "num_leaves": _num_leaves(size, chosen.get("max_depth", -1)),
        "max_depth": -1,
        "min_child_weight": 1e-3,
        "subsample": 1.0,
        "colsample_bytree": 0.5 if size.is_wide else 0.8,
        "reg_alpha": 0.0,
        "reg_lambda": 10.0 if size.is_large else 3.0,
        "max_bin": 63 if size.is_large or size.is_wide else 255,
        **chosen,
    }


def _n_estimators(size: Size, stops_early: bool) -> int:
    if stops_early:
        return 2000
    return 150 if size.is_large else 400


def _num_leaves(size: Size, max_depth: int) -> int:
    if max_depth > 0:  # Whoever sets only the depth expects to get it.
        return 2 ** min(max_depth, _DEEPEST_FULL_TREE)
    if not size.is_large:
        return 7
    return 15 if size.n_rows < _MANY_ROWS else 31


def category_defaults(backend: str, counts: Mapping[int, int]) -> dict[str, ParameterValue]:
    """Split off one category at a time if they are few. A split into any two sets fits noise."""
    if backend == "linear" or not counts:
        return {}
    # LightGBM counts the missing value too, and XGBoost's limit is exclusive.
    return {"max_cat_to_onehot": MOST_FEW_VALUES + 1}


def backend_defaults(backend: str, size: Size) -> dict[str, ParameterValue]:
    """Return the defaults for parameters that only this backend has."""
    if backend != "lightgbm":
        return {}
    return {
        "extra_trees": size.is_wide and not size.is_large,
        # LightGBM's own floors, 20 and 3, would leave tiny data without a split.
        "min_data_in_leaf": min(max(size.n_rows // 50, 1), 20),
        "min_data_in_bin": 1,
    }
