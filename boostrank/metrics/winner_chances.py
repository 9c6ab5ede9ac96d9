"""Read what `evaluate` and `compare` are given for the winner's log loss: logits or chances.

A host's scores never come here. They are logits, whatever they happen to add up to in some round.
"""

import warnings

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import winners

# Chances seldom add up to exactly 1: files round them, runners are scratched, bookmakers add a
# margin, and a classifier sees one row at a time. A typical race is still within this factor of 1.
_LARGEST_FACTOR = 1.5
_LEAST_CHANCE = np.finfo(np.float64).eps  # As in scikit-learn's log_loss
_CALLER = 4  # The stack level of whoever called evaluate


def as_logits(queries: Queries, scores: np.ndarray, retrieved: np.ndarray | None) -> np.ndarray:
    """Return scores whose softmax is each row's chance. Rows that were not retrieved have 0."""
    if retrieved is not None:
        _refuse_lost_winners(queries, retrieved)
    is_race = queries.has_different_labels  # The other queries are not scored.
    if scores.min() < 0 or not is_race.any():
        return scores
    typical_total = np.median(queries.sums(scores)[is_race])
    if 1 / _LARGEST_FACTOR <= typical_total <= _LARGEST_FACTOR:
        # The softmax of these logarithms divides each chance by its query's total.
        return np.log(np.maximum(scores, _LEAST_CHANCE))
    if scores.min() < scores.max() <= 1:
        warnings.warn(
            f"These scores lie between 0 and 1, but add up to {typical_total:.3g} in a typical "
            "query, so winner_log_loss takes them for logits. If they are chances, pass their "
            "logarithms, or divide them by each query's sum.",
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
