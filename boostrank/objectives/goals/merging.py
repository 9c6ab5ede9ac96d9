"""Merge the goals into one label and one weight for each query, before any pair is formed.

NDCG is a sum over rows of ``gain / ideal DCG * discount``, and all goals share the discounts. So
the weighted mean of the goals' NDCGs is the plain DCG of one merged gain::

    merged = sum over goals of  weight * query's share of the goal * gain / ideal DCG

Dividing by the ideal DCG removes a goal's unit, and shares that add up to 1 remove its rarity.
An objective divides each query by its ideal DCG once more, and the query's weight undoes that.
LambdaRank then weighs each pair by exactly what a swap does to the weighted metric, and a round
costs what it does for one goal.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boostrank.core.gains import Gain, row_gains
from boostrank.core.label_order import ideal_dcgs
from boostrank.core.queries import Queries
from boostrank.core.tabular.float32 import with_host_digits
from boostrank.objectives.base import Objective
from boostrank.objectives.blend import Blend
from boostrank.objectives.goals.amounts import query_amounts
from boostrank.objectives.goals.labels import GoalWeights, each_goal
from boostrank.objectives.listwise import QueryMSE
from boostrank.objectives.pairs.presets import YetiRank
from boostrank.objectives.registry import gains_used, stated_gain

_ROUNDING = 1e-9  # Where goals cancel, a smaller share of their sum is no preference.


def for_merged_labels(objective: Objective | str) -> Objective:
    """Return the objective that takes merged labels as they are, or raise if it cannot."""
    if isinstance(objective, Blend):
        parts = [(for_merged_labels(part), weight) for part, weight in objective.parts]
        return replace(objective, parts=parts)
    if isinstance(objective, YetiRank | QueryMSE):
        return objective
    if not isinstance(objective, Objective) or not gains_used(objective):
        raise ValueError(
            f"The objective, {objective!r}, cannot weigh goals against each other. Use one that "
            'ranks by how much each row is worth: "auto", "lambdarank", "lambdaloss", "listnet", '
            '"xendcg", "yetirank" or "query_mse".'
        )
    return replace(objective, gain="linear")  # type: ignore[call-arg]


@dataclass(frozen=True)
class Merger:
    """How to merge some goals."""

    weights: GoalWeights
    gain: Gain
    k: int | None  # Where the ideal DCG is cut
    aims_at_totals: bool  # As DCG does. NDCG measures each query against its own best order.

    @classmethod
    def of(cls, weights: GoalWeights, objective: Objective | str, metric_kind: str) -> Self:
        """Return the merger for an objective, and for the kind of metric to aim at."""
        # Counted from each query's lowest, neither the unit nor the level of a label matters.
        gain = stated_gain(objective)
        if gain is None or gain == "linear":
            gain = "shifted"
        return cls(weights, gain, _depth_of(objective), aims_at_totals=metric_kind == "dcg")

    def merged(self, queries: Queries) -> Queries:
        """Return the queries with labels from 0 to 1, and weights, that stand for their goals."""
        gains = np.zeros(queries.n_rows)
        for goal, labelled in self._weighted_goals(queries).items():
            gains += self.weights[goal] * self._normalised_gains(labelled)
        rounding_errors = _ROUNDING * queries.maxima(gains)
        gains -= queries.spread(queries.minima(gains))
        highest = queries.maxima(gains)
        is_ordered = highest > rounding_errors
        labels = gains / queries.spread(np.where(is_ordered, highest, np.inf))

        factors = np.ones(len(queries))
        if queries.query_weights[is_ordered].any():
            ideal = ideal_dcgs(replace(queries, labels=gains), gains, self.k)[is_ordered]
            # With a mean of 1, the hosts' penalties mean what they do for a single goal.
            mean_ideal = np.average(ideal, weights=queries.query_weights[is_ordered])
            factors[is_ordered] = ideal / mean_ideal
        weights = queries.spread(with_host_digits(factors))
        if queries.weights is not None:
            weights *= queries.weights
        return replace(queries, labels=with_host_digits(labels), weights=weights)

    def check_learnable(self, queries: Queries) -> None:
        """Raise for a goal that orders no training query."""
        for goal, labelled in self._weighted_goals(queries).items():
            if not labelled.query_weights[labelled.has_different_labels].any():
                raise ValueError(
                    f"No query has two different labels for the goal {goal!r}, so there is nothing "
                    "to learn from it. Check its column, or remove it from the goals."
                )

    def _weighted_goals(self, queries: Queries) -> dict[str, Queries]:
        goals = each_goal(queries)
        return {goal: goals[goal] for goal, weight in self.weights.items() if weight > 0}

    def _normalised_gains(self, labelled: Queries) -> np.ndarray:
        """Return gains whose DCGs, weighted and added up, make the goal's own metric."""
        gains = row_gains(labelled, self.gain)
        ideal = ideal_dcgs(labelled, gains, self.k)
        counted_weights = np.where(ideal > 0, labelled.query_weights, 0)
        if not counted_weights.any():
            return np.zeros(labelled.n_rows)
        if self.aims_at_totals:
            return gains / (counted_weights @ ideal)
        amounts = query_amounts(labelled, self.gain)
        shares = amounts / (counted_weights @ amounts)
        return gains * labelled.spread(shares / np.where(ideal > 0, ideal, 1))


def _depth_of(objective: Objective | str) -> int | None:
    """Return the rank at which the objective cuts the ideal DCG. A blend's first part decides."""
    if isinstance(objective, Blend):
        (first, _), *_ = objective.parts
        return _depth_of(first)
    return getattr(objective, "k", None)
