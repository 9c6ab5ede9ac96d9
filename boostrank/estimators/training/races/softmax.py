"""Turn scores into chances of winning, by a softmax whose link is fitted on held-out races."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize

from boostrank.core.gains import expected_grades
from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import winners

# Both are for slopes in logits per standard deviation of the scores within their races.
_STIFFNESS = 1.0  # A normal prior on the bend keeps the link straight where races are few.
_LEAST_SLOPE = 1e-3  # So that a higher score always has a higher chance


class ScoredRaces(NamedTuple):
    """Queries that have a winner, scored by a model that did not train on them."""

    sizes: np.ndarray
    weights: np.ndarray  # For each race
    is_winner: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, queries: Queries, scores: np.ndarray) -> Self:
        """Keep the queries that have a winner. The scores are in query order."""
        is_race = queries.has_different_labels & (queries.query_weights > 0)
        rows = queries.spread(is_race)
        weights = queries.query_weights[is_race]
        scores = expected_grades(scores) if scores.ndim == 2 else scores
        return cls(queries.sizes[is_race], weights, winners(queries)[rows], scores[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the races of all the parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def n_races(self) -> int:
        return len(self.sizes)


class Link(NamedTuple):
    """A rising curve from scores to logits, which bends smoothly from one slope to another.

    One slope would do for scores that are logits but for their scale. Those of a pair loss are not:
    they tend to set the favourites too far apart, and the outsiders too close together.
    """

    low_slope: float
    high_slope: float
    knee: float  # The score at the middle of the bend
    width: float  # Of the bend

    def parts(self, scores: np.ndarray) -> np.ndarray:
        """Return the two rising curves that the slopes multiply. They add up to a straight line."""
        from_knee = scores - self.knee
        above = self.width * np.logaddexp(0, from_knee / self.width)
        return np.array([from_knee - above, above])

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Return the values whose softmax is each row's chance of winning."""
        below, above = self.parts(scores)
        return self.low_slope * below + self.high_slope * above


def softmax(queries: Queries, logits: np.ndarray) -> np.ndarray:
    """Return each row's share of its query, for logits in query order."""
    return np.exp(_log_softmax(queries, logits))


def _log_softmax(queries: Queries, logits: np.ndarray) -> np.ndarray:
    below_best = logits - queries.spread(queries.maxima(logits))  # So that nothing overflows.
    return below_best - queries.spread(np.log(queries.sums(np.exp(below_best))))


def best_link(races: ScoredRaces) -> Link:
    """Return the link with the least log loss. It is flat if the scores say nothing of winners."""
    queries = Queries.build(races.is_winner, group=races.sizes)
    scores = races.scores.astype(np.float64)
    spread = float(np.std(scores - queries.spread(queries.sums(scores) / queries.sizes)))
    if not (queries.maxima(scores) > queries.minima(scores)).any():
        return Link(0.0, 0.0, knee=0.0, width=1.0)
    knee = float(np.median(scores[races.is_winner]))
    link = Link(0.0, 0.0, knee, width=spread)
    parts = link.parts(scores) / spread
    # If the favourite won every race, the best slopes would be infinite. So, as in Platt's scaling,
    # one more race is taken to have been won at random.
    share_of_win = queries.labels / queries.spread(queries.sums(queries.labels))
    targets = (races.n_races * share_of_win + queries.spread(1 / races.sizes)) / (races.n_races + 1)
    row_weights = queries.spread(races.weights / races.weights.mean())

    def loss_and_gradient(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = _log_softmax(queries, slopes[0] * parts[0] + slopes[1] * parts[1])
        bend = slopes[1] - slopes[0]
        loss = _STIFFNESS * bend**2 / 2 - np.sum(row_weights * targets * log_chances)
        gradient = np.sum(parts * row_weights * (np.exp(log_chances) - targets), axis=1)
        return loss, gradient + _STIFFNESS * np.array([-bend, bend])

    bounds = [(_LEAST_SLOPE, None)] * 2
    # L-BFGS-B, like a matrix product, would wake BLAS's threads, whatever n_jobs says.
    best = optimize.minimize(loss_and_gradient, [1.0, 1.0], method="TNC", jac=True, bounds=bounds)
    low_slope, high_slope = (best.x / spread).tolist()
    return link._replace(low_slope=low_slope, high_slope=high_slope)
