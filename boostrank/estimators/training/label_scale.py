"""Choose a ranker's gain and metric from what its labels look like.

Labels are grades, amounts such as prices and dwell times, or signed amounts such as returns.
Only a gain or metric that was left at its default is ever replaced.
"""

from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import finite_array
from boostrank.core.gains import DEFAULT_GAIN, Gain, can_be_grades, row_gains, stop_chances
from boostrank.core.queries import Queries
from boostrank.estimators.training.measures.function_metric import (
    FunctionMetric,
    is_function_metric,
)
from boostrank.estimators.training.measures.readings import EvalMetric, Measure
from boostrank.metrics.metric import Metric, metric
from boostrank.objectives.base import Objective
from boostrank.objectives.blend import Blend
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.goals.labels import GoalWeights
from boostrank.objectives.registry import gains_used, stated_gain
from boostrank.objectives.user_function import UserFunction

M = TypeVar("M", bound=Measure)

# Averaged grades and ratings take few values. Labels with more are a measurement, whose unit
# must not matter, even if it happens to make them small.
_MOST_DISTINCT_GRADES = 128
METRICS_WITH_GAIN = ("ndcg", "dcg")


def gain_for(labels: np.ndarray) -> Gain:
    """Return the default gain for grades, "linear" for amounts and "shifted" for signed ones."""
    if labels.min() < 0:
        return "shifted"
    if can_be_grades(labels) and len(np.unique(labels)) <= _MOST_DISTINCT_GRADES:
        return DEFAULT_GAIN
    return "linear"


def label_digest(labels: np.ndarray) -> np.ndarray:
    """Return a few labels that lead to the same choices as all. Digests may be concatenated."""
    distinct = np.unique(labels)
    return np.append(distinct[:_MOST_DISTINCT_GRADES], distinct[-1])


def weighted_digest(y: ArrayLike | None, weights: ArrayLike | None) -> np.ndarray:
    """Return a digest of the labels whose weight is not zero, as a user passed both.

    It is empty if there are none, or if they are not valid, which ``fit`` will report.
    """
    try:
        labels = finite_array("Labels", y)
        if weights is not None:
            labels = labels[finite_array("Weights", weights, len(labels)) > 0]
    except (TypeError, ValueError):
        return np.zeros(0)
    return label_digest(labels) if len(labels) else labels


def objective_for(objective: Objective, labels: np.ndarray) -> Objective:
    """Return the objective with a gain that suits the labels."""
    if isinstance(objective, Blend):
        parts = [(objective_for(part, labels), weight) for part, weight in objective.parts]
        return replace(objective, parts=parts)
    if gains_used(objective) != {DEFAULT_GAIN}:
        return objective
    return replace(objective, gain=gain_for(labels))  # type: ignore[call-arg]


def check_built_in(name: str, labels: np.ndarray) -> None:
    """Raise for LightGBM's XE-NDCG on amounts. The other built-ins with a gain check their own."""
    is_xendcg = "xendcg" in name.replace("_", "")  # Its aliases include xe_ndcg_mart.
    if is_xendcg and gain_for(labels) != DEFAULT_GAIN:
        raise ValueError(
            f"lightgbm:{name} raises 2 to the power of each label, so it needs grades, and these "
            'labels are amounts. Use objective="auto", or turn them into grades.'
        )


def requested_metric(
    eval_metric: EvalMetric | None, objective: object, goals: GoalWeights | None = None
) -> Measure:
    """Return ``eval_metric``, or else NDCG@10, with the gain that the objective was given."""
    if isinstance(eval_metric, list | tuple):
        raise ValueError(
            "eval_metric takes one metric, by which the ranker is judged. To record several, pass "
            "one function that returns a list of (name, value, is_higher_better)."
        )
    # An earlier fit's metric_ says what to measure, and ``goals`` say how to weigh it.
    if isinstance(eval_metric, GoalMetric):
        eval_metric = eval_metric.metric
    if isinstance(eval_metric, FunctionMetric):
        eval_metric = eval_metric.function
    if is_function_metric(eval_metric):
        if goals is not None:
            raise ValueError(
                "A function as eval_metric cannot be averaged over goals, since its values have no "
                'common scale. Use one of boostrank\'s metrics, such as "ndcg@10".'
            )
        return FunctionMetric(cast("UserFunction | str", eval_metric))
    measure = metric("ndcg@10" if eval_metric is None else cast("str | Metric", eval_metric))
    measure = with_gain(measure, stated_gain(objective) or DEFAULT_GAIN)
    if goals is None:
        return measure
    return GoalMetric(metric=with_gain(measure, "linear"), weights=goals)


def metric_for(measure: M, labels: np.ndarray, *, is_default: bool) -> M | Metric:
    """Return the metric as it suits the labels. ``is_default`` says that nobody asked for it."""
    if not isinstance(measure, Metric):
        return measure
    if is_default and labels.min() < 0:
        return metric("pair_accuracy")
    return with_gain(measure, gain_for(labels))


def with_gain(measure: Metric, gain: Gain) -> Metric:
    """Return the metric with this gain, if it uses one and was given none."""
    conventions = measure.conventions
    has_own_gain = conventions.gain != DEFAULT_GAIN or conventions.preset is not None
    if measure.kind not in METRICS_WITH_GAIN or has_own_gain:
        return measure
    return replace(measure, conventions=replace(conventions, gain=gain))


def check_measurable(measure: Measure, labels: np.ndarray) -> None:
    """Raise now what scoring these labels would raise after the training."""
    if not isinstance(measure, Metric):
        return
    if measure.kind in METRICS_WITH_GAIN:
        row_gains(Queries.build(labels), measure.conventions.gain)
    if measure.kind == "err":
        stop_chances(labels, measure.conventions.max_grade)
