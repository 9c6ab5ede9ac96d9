"""Read what `evaluate` and `compare` are given for the winner's log loss: logits or chances.

A host's scores never come here. They are logits, whatever they happen to add up to in some round.
"""

import warnings

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import PlaceCounts, winners

_ROUNDING = 0.03  # How far from 1 a query's chances may add up, once a file has rounded them
_LEAST_CHANCE = np.finfo(np.float64).eps  # As in scikit-learn's log_loss
_CALLER = 4  # The stack level of whoever called evaluate


def as_logits(queries: Queries, scores: np.ndarray, retrieved: np.ndarray | None) -> np.ndarray:
    """Return scores whose softmax is each row's chance. Rows that were not retrieved have 0."""
    if retrieved is not None:
        _refuse_lost_winners(queries, retrieved)
    if PlaceCounts.of(queries).are_places:
        warnings.warn(
            "winner_log_loss takes the highest label for the winner, and these labels look like "
            "finishing places. If 1 is the best, pass grades_from_places(places, qid=ids).",
            stacklevel=_CALLER,
        )
    if scores.min() < 0 or scores.max() > 1:
        return scores
    # A query with no winner is skipped, so its chances need not add up.
    totals = queries.sums(scores)[queries.has_different_labels]
    if (np.abs(totals - 1) <= _ROUNDING).all():
        return np.log(np.maximum(scores, _LEAST_CHANCE))
    if np.ptp(scores) > 0:
        warnings.warn(
            "These scores lie between 0 and 1, but do not add up to 1 in every query, so "
            "winner_log_loss takes them for logits. If they are chances, pass their logarithms, "
            "or divide them by each query's sum.",
            stacklevel=_CALLER,
        )
    return scores


def _refuse_lost_winners(queries: Queries, retrieved: np.ndarray) -> None:
    is_lost = queries.derived(winners) & ~retrieved
    if is_lost.any():
        raise ValueError(
            f"The winner of {queries.name_of(int(is_lost.argmax()))} was never retrieved, so it "
            "had no chance, and winner_log_loss is infinite. Use a metric such as mrr, or measure "
            "the loss on the queries whose winner was found."
        )
