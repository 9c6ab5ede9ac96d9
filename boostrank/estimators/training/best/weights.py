"""Choose the weights of an average from the validation scores of its possible members.

The best trial is partly the luckiest, and weights that are fitted freely follow the same luck. So
members are chosen greedily many times over, each time from a random half of them and on a random
half of the queries, and a member's weight is how often it was chosen. This is the bagged ensemble
selection of Caruana, Niculescu-Mizil, Crew and Ksikes (2004).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from boostrank.core.queries import Queries
from boostrank.estimators.training.measures.readings import Measure, signed
from boostrank.estimators.training.value_loss import ValueLoss
from boostrank.hosts.monitor import Deadline

_N_BAGS = 24
_CHOICES_PER_BAG = 4
_FEWEST_OFFERED = 3  # Fewer would leave no choice, and a bad member would be taken as often.
_MOST_ROWS_PER_BAG = 50_000


@dataclass(frozen=True)
class Judge:
    """Measures scores of the validation queries: by a metric, or for a model of values, a loss."""

    measure: Measure | ValueLoss
    queries: Queries

    @property
    def name(self) -> str:
        """What the table of trials calls the measure."""
        return "loss" if isinstance(self.measure, ValueLoss) else self.measure.name

    def signed(self, value: float) -> float:
        """Turn a measured value into one that is higher if it is better, or back."""
        return -value if isinstance(self.measure, ValueLoss) else signed(self.measure, value)

    def merit(self, scores: np.ndarray) -> float:
        """Return the `signed` mean of the measure."""
        return self.signed(self.measure.mean(self.queries, scores))

    def spread(self, scores: np.ndarray) -> float:
        """Return the standard deviation of scores within their queries, which sets their scale."""
        queries = self.queries
        return float(np.std(scores - queries.spread(queries.sums(scores) / queries.sizes)))


def bagged_weights(
    judge: Judge, scores: Sequence[np.ndarray], seed: int, deadline: Deadline
) -> np.ndarray:
    """Return a weight for each member's scores. The weights add up to 1."""
    rng = np.random.default_rng(seed)
    n_members = len(scores)
    times_chosen = np.zeros(n_members)
    half = ceil(n_members / 2)
    n_offered = min(max(half, _FEWEST_OFFERED), n_members)
    for _ in range(_N_BAGS):
        offered = rng.choice(n_members, n_offered, replace=False)
        chosen = _choose_on_some_queries(judge, [scores[member] for member in offered], rng)
        np.add.at(times_chosen, offered[chosen], 1)
        if deadline.seconds_left() <= 0:
            break
    return times_chosen / times_chosen.sum()


def _choose_on_some_queries(
    judge: Judge, scores: Sequence[np.ndarray], rng: np.random.Generator
) -> list[int]:
    """Add to an average, again and again, the member that makes it best. One may come twice."""
    share = min(0.5, _MOST_ROWS_PER_BAG / judge.queries.n_rows)
    is_drawn = rng.permutation(len(judge.queries)) < ceil(share * len(judge.queries))
    queries = judge.queries.select(is_drawn)
    is_drawn_row = judge.queries.spread(is_drawn)
    drawn_scores = [member[is_drawn_row] for member in scores]
    total = np.zeros(drawn_scores[0].shape)
    chosen: list[int] = []
    for size in range(1, _CHOICES_PER_BAG + 1):
        # Sums compare as the means do, and exist even if no drawn query has a relevant row.
        sums = [judge.measure.sums(queries, (total + member) / size)[0] for member in drawn_scores]
        best = int(np.argmax([judge.signed(value) for value in sums]))
        chosen.append(best)
        total += drawn_scores[best]
    return chosen
