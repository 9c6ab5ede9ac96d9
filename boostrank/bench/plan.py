"""What is the same for every contender of a benchmark: its seeds, its trees and its tuning."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sklearn.model_selection import ParameterSampler

from boostrank.core.ids import group_ids
from boostrank.data.folds import Split
from boostrank.estimators.training import defaults

# Keyword arguments of `Ranker`. Each has a type of its own, which `Ranker` checks.
RankerParams: TypeAlias = dict[str, Any]

METRICS = ("ndcg@1", "ndcg@3", "ndcg@5", "ndcg@10")
MAIN_METRIC = "ndcg@10"  # It stops each fit, chooses among settings and compares contenders.

_SEARCH_SPACE = {
    "learning_rate": [0.02, 0.05, 0.1, 0.2],
    "num_leaves": [4, 8, 16, 32, 64, 128],
    "colsample_bytree": [0.3, 0.5, 1.0],
    "reg_lambda": [0.0, 1.0, 10.0],
}


@dataclass(frozen=True)
class BenchmarkPlan:
    """How every contender is trained.

    Attributes
    ----------
    seeds : int
        How many times each contender is fitted on each fold.
    tune : int
        How many settings each fit tries, the untuned one included.
    n_jobs : int or None
        How many threads each fit uses.
    trees : dict
        Settings that replace the ranker's defaults.
    """

    seeds: int = 1
    tune: int = 1
    n_jobs: int | None = None
    trees: RankerParams = field(default_factory=dict)

    def untuned_settings(self, split: Split) -> RankerParams:
        """Return the ranker's default settings for data of this fold's size, with ``trees``."""
        n_rows, n_features = split.train.X.shape
        n_queries = len(group_ids(split.train.qid).ids)
        size = defaults.Size(n_queries, n_rows, n_features)
        return {
            "early_stopping_rounds": defaults.PATIENCE,
            # Left to themselves, the pointwise objectives would stop on their own loss.
            "eval_metric": MAIN_METRIC,
            # With early stopping, the settings are the same for both hosts.
            **defaults.tree_settings("lightgbm", size, self.trees, stops_early=True),
            "n_jobs": self.n_jobs,
        }

    def trials(self, untuned: RankerParams, seed: int) -> list[RankerParams]:
        """Return the settings that one fit tries. The first are the untuned ones."""
        changes: list[RankerParams] = [{}]
        if self.tune > 1:
            changes += ParameterSampler(_SEARCH_SPACE, self.tune - 1, random_state=0)
        return [{**untuned, **change, "random_state": seed} for change in changes]
