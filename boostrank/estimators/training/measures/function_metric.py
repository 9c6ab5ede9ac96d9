"""A metric that the user wrote as a plain function, as for ``LGBMRanker``."""

import math
import warnings
from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.cuda.arrays import on_host
from boostrank.core.gains import expected_grades
from boostrank.core.queries import Queries
from boostrank.hosts.monitor import Reading
from boostrank.metrics.metric import Metric
from boostrank.objectives.user_function import FunctionCaller, UserFunction, function_name

# A loaded ranker has text that starts like this in place of a parameter that held code.
NOT_SAVED = "<not saved"


def is_function_metric(given: object) -> bool:
    """Whether an ``eval_metric`` is a function, or the note that a saved model has in its place."""
    if isinstance(given, str):
        return given.startswith(NOT_SAVED)
    return callable(given) and not isinstance(given, Metric)


@dataclass(frozen=True)
class FunctionMetric:
    """A function that returns ``(name, value, is_higher_better)``, or a list of those.

    The first of a list is the metric. Only a call tells its name and direction, so those are
    what the latest call said.
    """

    function: UserFunction | str  # In a loaded model, it is a note that the code was not saved.
    n_jobs: int | None = field(default=None, repr=False)  # Unused. Every measure has one.
    # The copies that `dataclasses.replace` makes share this list.
    latest: list[Reading] = field(default_factory=list, repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.latest[0].name if self.latest else function_name(self.function)

    @property
    def higher_is_better(self) -> bool:
        return self.latest[0].higher_is_better if self.latest else True

    def caller(self) -> FunctionCaller:
        """Return what calls the function, or raise if it cannot be called."""
        if isinstance(self.function, str):
            raise ValueError(
                f"This model's eval_metric was your own code {self.function}. Set it again."
            )
        return FunctionCaller(self.function)

    def readings(self, queries: Queries, scores: np.ndarray) -> list[Reading]:
        """Return all that the function reports of scores in query order."""
        caller = self.caller()
        queries.derived(_warn_of_what_is_ignored, caller.takes_weights)
        scores = on_host(scores)
        if scores.ndim == 2:  # The function gets what `predict` returns.
            scores = expected_grades(scores)
        returned = caller(queries, scores)
        results = returned if isinstance(returned, list) and returned else [returned]
        readings = [self._checked(result) for result in results]
        self.latest[:] = readings
        value = readings[0].value
        if not math.isfinite(value):
            raise ValueError(
                f"The metric {self.name!r} is {value}, so models cannot be compared by it. Have "
                f"{function_name(self.function)} skip the queries that it cannot measure."
            )
        return readings

    def mean(self, queries: Queries, scores: np.ndarray, host: str | None = None) -> float:
        """Return the metric's value."""
        return self.readings(queries, scores)[0].value

    def sums(self, queries: Queries, scores: np.ndarray) -> tuple[float, float]:
        """Return the value and a weight of 1, since a function's sums are not known."""
        return self.mean(queries, scores), 1.0

    def with_propensities(self, curve: ArrayLike | None, queries: Queries) -> Self:
        """Return this metric, since a function takes no propensities."""
        return self

    def _checked(self, result: object) -> Reading:
        match result:
            case (str() as name, Real() as value, bool() | np.bool_() as higher_is_better):
                return Reading(name, float(value), bool(higher_is_better))
        raise TypeError(
            f"The metric {function_name(self.function)} must return (name, value, "
            f"is_higher_better), or a list of those, but it returned {result!r}."
        )


def _warn_of_what_is_ignored(queries: Queries, takes_weights: bool) -> None:
    if queries.weights is not None and not takes_weights:
        warnings.warn(
            "The function in eval_metric takes no weights, so it counts every row the same. Give "
            "it a third argument, as in (y_true, y_pred, weight).",
            stacklevel=2,
        )
    if queries.positions is not None:
        warnings.warn(
            "The function in eval_metric is not corrected for position, so it favours the order "
            "that was shown. Use one of boostrank's metrics, or validate on judgments.",
            stacklevel=2,
        )
