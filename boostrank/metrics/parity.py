"""What a preset needs to match its tool, beyond its conventions: the same rounding, or a refusal.

The checks run when a metric is computed, not when it is made, since most depend on the data.
"""

import numpy as np

from boostrank.metrics.conventions import Conventions
from boostrank.metrics.judgments import Judgments

_XGBOOST_CUTOFF = 32
_HOSTS_AUC = {
    "lightgbm": "pools the rows of all queries, as scikit-learn's roc_auc_score does",
    "xgboost": "also counts pairs of equal labels, so it depends on the order of the rows",
}


def stored_scores(scores: np.ndarray, conventions: Conventions) -> np.ndarray:
    """Return scores as the preset's tool holds them. Those that float32 cannot tell apart tie."""
    if conventions.preset not in ("xgboost", "trec_eval"):
        return scores
    largest = np.finfo(np.float32).max
    return scores.clip(-largest, largest).astype(np.float32).astype(np.float64)


def check_auc(conventions: Conventions) -> None:
    """Raise if the preset's tool means something else by auc."""
    if conventions.preset in _HOSTS_AUC:
        raise ValueError(
            f"preset={conventions.preset!r} cannot reproduce auc: that host's auc "
            f"{_HOSTS_AUC[conventions.preset]}. Drop the preset for the mean of each query's AUC."
        )


def check_cutoff(kind: str, k: int | None, judgments: Judgments) -> None:
    """Raise if XGBoost's versions would disagree on a metric that has no cut-off."""
    longest = judgments.queries.longest
    if judgments.conventions.preset == "xgboost" and k is None and longest > _XGBOOST_CUTOFF:
        raise ValueError(
            f"preset='xgboost' needs a cut-off for {kind}. Without one, XGBoost before 3.5 stops "
            f"at rank {_XGBOOST_CUTOFF}, and later versions score the whole list. Write "
            f"{kind}@{_XGBOOST_CUTOFF} for the former, or {kind}@{longest} for the latter."
        )


def check_weights_of_empty_queries(is_empty: np.ndarray, judgments: Judgments) -> None:
    """Raise if a host's NDCG would be no weighted mean, and so differ from ours."""
    conventions = judgments.conventions
    if conventions.preset not in ("lightgbm", "xgboost") or conventions.empty != "one":
        return
    if (judgments.queries.query_weights[is_empty] != 1).any():
        raise ValueError(
            f"preset={conventions.preset!r} cannot reproduce a weighted ndcg when some query has "
            "no relevant row. LightGBM, and XGBoost before 3.5, leave out that query's weight, "
            'which can lift NDCG above 1. For the weighted mean, pass ties="order" and '
            'empty="one" in place of the preset.'
        )
