"""Score the validation set after each round."""

from dataclasses import replace
from typing import Any

import numpy as np

from boostrank.core.queries import Queries
from boostrank.metrics.metric import Metric
from boostrank.objectives.clicks.position_bias import PositionBias


class ValidationScore:
    """A metric on fixed queries, weighted by the training's propensities if it has any.

    Learned propensities move, and the metric's level moves with them. Each such jump is taken out,
    so that rounds stay comparable.
    """

    def __init__(self, measure: Metric, queries: Queries, bias: PositionBias | None) -> None:
        self._plain = self._measure = measure
        self._queries, self._bias = queries, bias
        self._curve: np.ndarray | None = None
        self._shift = 0.0

    def __call__(self, scores: Any, host: str) -> float:
        if self._bias is None or self._bias.propensities is self._curve:
            return self._value(scores, host)
        if self._queries.positions is None:  # Judged labels, which need no correction.
            return self._value(scores, host)
        before = None if self._curve is None else self._value(scores, host)
        self._curve = self._bias.propensities
        self._measure = self._plain.with_propensities(self._curve, self._queries)
        self._queries = replace(self._queries)  # Drops what was derived from the old curve.
        if before is not None:
            self._shift += before - self._value(scores, host)
        return self._value(scores, host)

    def _value(self, scores: Any, host: str) -> float:
        return self._measure.mean(self._queries, scores, host) + self._shift
