"""The default training recipe. docs/quality.md has the measurements behind it."""

from typing import Any, NamedTuple

PATIENCE = 50
VALIDATION_FRACTION = 0.1
QUERIES_TO_STOP_ON = (
    500  # On fewer, the best round is mostly noise, and a fixed length does better.
)
_MANY_ROWS = 500_000


class Size(NamedTuple):
    """All that the defaults may depend on."""

    n_queries: int
    n_rows: int
    n_features: int

    @property
    def is_large(self) -> bool:
        return self.n_queries >= 2000 and self.n_rows >= 20_000

    @property
    def is_wide(self) -> bool:
        """Whether features are so many that others make up for a coarse or random split."""
        return self.n_features >= 32


def holds_out(size: Size) -> bool:
    """Whether to set queries aside for early stopping, unasked."""
    return size.n_queries * VALIDATION_FRACTION >= QUERIES_TO_STOP_ON


def tree_settings(size: Size, chosen: dict[str, Any], stops_early: bool) -> dict[str, Any]:
    """Return the settings common to both hosts, with ``chosen`` in place of the defaults."""
    large = size.is_large
    leaves = 7 if not large else 15 if size.n_rows < _MANY_ROWS else 31
    if chosen.get("max_depth", -1) > 0:  # Whoever sets only the depth expects to get it.
        leaves = 2 ** min(chosen["max_depth"], 12)
    return {
        "n_estimators": 2000 if stops_early else 150 if large else 400,
        "learning_rate": 0.2 if large else 0.05,
        "num_leaves": leaves,
        "max_depth": -1,
        "min_child_weight": 1e-3,
        "subsample": 1.0,
        "colsample_bytree": 0.5 if size.is_wide else 0.8,
        "reg_alpha": 0.0,
        "reg_lambda": 10.0 if large else 3.0,
        "max_bin": 63 if large or size.is_wide else 255,
        **chosen,
    }


def host_settings(backend: str, size: Size) -> dict[str, Any]:
    """Return the defaults that only one host has."""
    if backend != "lightgbm":
        return {}
    return {
        "extra_trees": size.is_wide and not size.is_large,
        # LightGBM's own floors, 20 and 3, would leave tiny data without a split.
        "min_data_in_leaf": min(max(size.n_rows // 50, 1), 20),
        "min_data_in_bin": 1,
    }
