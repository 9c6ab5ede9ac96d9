"""Read any kind of measure in the same way."""

from typing import TypeAlias

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.training.measures.function_metric import FunctionMetric
from boostrank.hosts.monitor import Reading
from boostrank.metrics.metric import Metric
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.user_function import UserFunction

Measure: TypeAlias = Metric | GoalMetric | FunctionMetric
EvalMetric: TypeAlias = str | UserFunction | Measure  # What a ranker may be given


def signed(measure: Measure, value: float) -> float:
    """Turn a value that was just measured into one that is higher if it is better, or back."""
    return value if measure.higher_is_better else -value


def read(
    measure: Measure, queries: Queries, scores: np.ndarray, host: str | None = None
) -> list[Reading]:
    """Return the measure's value, and after it all else that belongs in a history."""
    if isinstance(measure, FunctionMetric):
        return measure.readings(queries, scores)
    higher_is_better = measure.higher_is_better
    if isinstance(measure, Metric):
        return [Reading(measure.name, measure.mean(queries, scores, host), higher_is_better)]
    by_goal = measure.by_goal(queries, scores, host)
    values = [(measure.name, measure.combined(by_goal)), *by_goal.items()]
    return [Reading(name, value, higher_is_better) for name, value in values]
