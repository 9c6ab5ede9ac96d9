"""How much each query counts for a goal.

NDCG measures a query against its own best order, so a search with one booking scores the same at
any price. A query therefore counts by its largest amount. Clicks and bookings have only one
amount, so their queries all count the same.
"""

import numpy as np

from boostrank.core.gains import Gain, row_gains
from boostrank.core.queries import Queries
from boostrank.objectives.goals.labels import GoalWeights, each_goal

_AMOUNT_GAINS = ("linear", "shifted")  # Any other gain says that the labels are grades.


def query_amounts(labelled: Queries, gain: Gain = "shifted") -> np.ndarray:
    """Return each query's largest amount of one goal, as a multiple of the mean one.

    It is 1 for a query without the goal, and for all queries if the labels are grades.
    """
    amounts = np.ones(len(labelled))
    if gain not in _AMOUNT_GAINS:
        return amounts
    largest = labelled.maxima(row_gains(labelled, gain))
    is_counted = (largest > 0) & (labelled.query_weights > 0)
    if is_counted.any():
        counted = _capped(largest[is_counted])
        amounts[is_counted] = counted / counted.mean()
    return amounts


def _capped(amounts: np.ndarray) -> np.ndarray:
    """Lower the few highest amounts, so that one huge or mistyped sale cannot decide a model.

    Of 1,000 amounts, none stays above the 10th highest. The share that is lowered falls as the
    data grows.
    """
    rank = round(len(amounts) ** (1 / 3))
    return np.minimum(amounts, np.sort(amounts)[-rank])


def effective_count(queries: Queries, weights: GoalWeights) -> float:
    """Return how many ordered queries of a single goal would say as much as these do.

    A weighted mean over goals is as noisy as its rare goals and its large amounts make it. For
    the goals' shares ``w`` and their counts ``n``, its variance is that of ``1 / sum(w**2 / n)``
    queries. Queries with the amounts ``a`` count as ``n = sum(a)**2 / sum(a**2)``.
    """
    total_weight = sum(weights.values())
    variance = 0.0
    for goal, labelled in each_goal(queries).items():
        if weights[goal] == 0:
            continue
        amounts = query_amounts(labelled)[labelled.is_ordered]
        if not len(amounts):
            return 0.0
        count = amounts.sum() ** 2 / np.square(amounts).sum()
        variance += (weights[goal] / total_weight) ** 2 / count
    return min(1 / variance, queries.count_ordered())  # Goals that share queries add no new ones.
