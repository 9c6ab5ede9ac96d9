"""Choose the best round from a validation curve, and decide when to stop looking for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A round is judged with this many on each side of it, plus this share of its own number.
_SMOOTHING_ROUNDS = 5
_SMOOTHING_SHARE = 0.15
# A round's merit falls by this times log(round / usual round)**2 / sqrt(number of queries). That
# suits a metric from 0 to 1, and has little effect on a larger one, such as DCG.
_PULL_TO_USUAL = 0.03
_DIGITS_COMPARED = 10  # Running sums round, which must not break the ties of a flat curve.


class Smoothing(NamedTuple):
    """How to see through the noise in a ranking metric's curve.

    The metric jumps whenever two rows swap, so its single best round is largely luck. A round is
    judged with its neighbours, by a window that widens since a curve bends less and less. And
    the fewer queries measured the curve, the more a round must gain to be chosen over the usual.
    """

    n_queries: int  # The validation queries that have an order to get right
    usual_round: float | None  # None favours no round.

    def best_round(self, values: Sequence[float]) -> int:
        """Return the best round, counted from 1."""
        rounds = np.arange(1, len(values) + 1)
        reach = _SMOOTHING_ROUNDS + (_SMOOTHING_SHARE * rounds).astype(int)
        first = np.maximum(rounds - reach, 1)
        last = np.minimum(rounds + reach, len(values))
        sums = np.append(0, np.cumsum(values))
        merits = (sums[last] - sums[first - 1]) / (last - first + 1)
        if self.usual_round is not None:
            pull = _PULL_TO_USUAL / np.sqrt(max(self.n_queries, 1))
            merits -= pull * np.log(rounds / self.usual_round) ** 2
        return int(merits.round(_DIGITS_COMPARED).argmax()) + 1


class EarlyStopping:
    """One rule for every host: keep the best round, and stop ``patience`` rounds after it.

    ``smoothing`` applies only to a metric. A loss is smooth already.
    """

    def __init__(self, patience: int, smoothing: Smoothing | None = None) -> None:
        self._patience = patience
        self._smoothing = smoothing
        self._values: list[float] = []
        self.best_round = 1  # Counted from 1, so it is also the number of rounds to keep.

    def record(self, value: float, loss: float | None = None) -> bool:
        """Record a round's metric, of which more is better, or its loss. Return whether to stop."""
        values = self._values
        values.append(value if loss is None else -loss)
        if self._smoothing is not None and loss is None:
            self.best_round = self._smoothing.best_round(values)
        elif values[-1] > values[self.best_round - 1]:
            self.best_round = len(values)
        return len(values) - self.best_round >= self._patience
