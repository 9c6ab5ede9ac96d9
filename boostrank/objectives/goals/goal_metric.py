"""The weighted mean of a metric over the goals."""

import math
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.gains import DEFAULT_GAIN
from boostrank.core.queries import Queries
from boostrank.core.value import Value
from boostrank.objectives.goals.amounts import query_amounts
from boostrank.objectives.goals.labels import GoalWeights, checked_weights, each_goal

PlainMetric: TypeAlias = Any  # A `Metric`. This layer does not import them.


class GoalMetric(Value):
    """A metric that is measured on each goal, and then averaged by the goals' weights.

    Each goal is averaged over the queries that have it, so a rare one counts in full. Unless the
    metric was given another gain, labels count as the amounts that they are, and a query counts by
    its largest. DCG has the amounts in it already, and is divided by the goal's mean ideal DCG.
    """

    metric: PlainMetric
    weights: GoalWeights
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("weights", checked_weights)

    @property
    def name(self) -> str:
        """The name of the metric that is averaged."""
        return self.metric.name

    @property
    def higher_is_better(self) -> bool:
        return self.metric.higher_is_better

    def with_propensities(self, curve: ArrayLike | None, queries: Queries) -> Self:
        """Return the metric with every goal corrected for position, as `Metric` describes."""
        return replace(self, metric=self.metric.with_propensities(curve, queries))

    def by_goal(
        self, queries: Queries, scores: np.ndarray, host: str | None = None
    ) -> dict[str, float]:
        """Return each goal's value for scores in query order. It is NaN if no query has it."""
        metric = replace(self.metric, n_jobs=self.n_jobs or self.metric.n_jobs)
        values = {}
        for goal, labelled in queries.derived(each_goal).items():
            suited = labelled.derived(_suited_metric, metric)
            if suited.kind == "dcg":
                total, _ = suited.sums(labelled, scores, host)
                weight = labelled.derived(_ideal_total, suited)
            else:
                weighted = labelled.derived(_weighted_by_amount, suited)
                total, weight = suited.sums(weighted, scores, host)
            values[goal] = float(total / weight) if weight else math.nan
        return values

    def combined(self, values: dict[str, float]) -> float:
        """Return the weighted mean of `by_goal`, or raise if a goal that counts has no value."""
        for goal, weight in self.weights.items():
            if weight > 0 and math.isnan(values[goal]):
                raise ValueError(
                    f"{self.name} is undefined for the goal {goal!r}, since none of the queries "
                    "that are scored has it. Check its column, or score on more queries."
                )
        total, weight = self._weighted_sums(values)
        return total / weight

    def mean(self, queries: Queries, scores: np.ndarray, host: str | None = None) -> float:
        """Return the weighted mean over the goals."""
        return self.combined(self.by_goal(queries, scores, host))

    def sums(
        self, queries: Queries, scores: np.ndarray, host: str | None = None
    ) -> tuple[float, float]:
        """Return the weighted sum over the goals that some query has, and their total weight."""
        return self._weighted_sums(self.by_goal(queries, scores, host))

    def _weighted_sums(self, values: dict[str, float]) -> tuple[float, float]:
        known = [goal for goal in self.weights if not math.isnan(values[goal])]
        total = sum(self.weights[goal] * values[goal] for goal in known)
        return total, sum(self.weights[goal] for goal in known)


def _suited_metric(labelled: Queries, metric: PlainMetric) -> PlainMetric:
    """Return the metric with a gain under which this goal's unit does not matter."""
    conventions = metric.conventions
    if conventions.gain not in (DEFAULT_GAIN, "linear") or conventions.preset is not None:
        return metric
    gain = "shifted" if labelled.labels.min() < 0 else "linear"
    return replace(metric, conventions=replace(conventions, gain=gain))


def _weighted_by_amount(labelled: Queries, metric: PlainMetric) -> Queries:
    """Return the queries, each weighted by its amount. A preset keeps its tool's own mean."""
    if metric.conventions.preset is not None:
        return replace(labelled)  # A copy, since the queries would otherwise cache themselves.
    amounts = query_amounts(labelled, metric.conventions.gain)
    return replace(labelled, weights=labelled.spread(amounts * labelled.query_weights))


def _ideal_total(labelled: Queries, metric: PlainMetric) -> float:
    total, _ = metric.sums(labelled, labelled.labels)
    return total
