"""A benchmark's data, divided into folds."""

from boostrank.data.folds.finding import find_folds
from boostrank.data.folds.splitting import Folds, Split, parts_by_query, rotation, synthetic_folds

__all__ = ["Folds", "Split", "find_folds", "parts_by_query", "rotation", "synthetic_folds"]
