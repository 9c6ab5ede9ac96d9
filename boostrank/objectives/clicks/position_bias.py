"""Learn from clicks without learning where the old ranker put things.

A row is clicked in proportion to its propensity times its relevance. So the objective is shown
each score plus the log of its propensity, and the trees are left to explain relevance alone.
"""

from typing import Any

import numpy as np

from boostrank.core.checks import number
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.propensities import clean_propensities, propensities_at
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import kernel
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import load, store
from boostrank.core.simd.lanes import WIDTH
from boostrank.objectives.base import Gradients, Objective, Request

_ROUNDS_PER_UPDATE = 5
_FIRST_UPDATES = 5
_PRIOR_CLICKS = 1.0


class PositionBias:
    """The propensities of one training set, given or learned, and the gradients under them.

    They are learned by maximum likelihood, in turn with the trees, under the model that a query's
    clicks fall on its rows in proportion to ``propensity * exp(sharpness * score)``.
    """

    def __init__(
        self, objective: Objective, queries: Queries, positions: np.ndarray, curve: Any, clip: float
    ) -> None:
        self._objective, self._queries, self._positions = objective, queries, positions
        self._clip = number("The propensity clip", clip, most=1)
        self._given = None if curve is None else np.array(clean_propensities(curve))
        if self._given is None:
            queries.check_labels(queries.labels >= 0, "0 or more to learn position bias from")
            if queries.pairs is not None and not queries.labels.any():
                raise ValueError(
                    "Position bias is learned from clicks. Pass them as labels, or give "
                    "propensities."
                )
        self._clicks = (queries.labels > 0) * (1.0 if queries.weights is None else queries.weights)
        self._clicks_at = np.bincount(positions, self._clicks)[1:]
        counted = queries.spread(queries.query_weights > 0)
        self._shown_at = np.bincount(positions, counted)[1:]
        self._shifted = np.empty(queries.n_rows)
        self._restart()

    def _restart(self) -> None:
        self._round, self._sharpness = 0, 0.0
        self._adopt(np.ones(len(self._clicks_at)) if self._given is None else self._given)

    def _adopt(self, curve: np.ndarray) -> None:
        self._curve = curve
        self.propensities = np.maximum(curve, self._clip)
        by_rank = propensities_at(np.arange(1, len(self._shown_at) + 1), curve, self._clip)
        offsets = np.log(by_rank) / getattr(self._objective, "sigma", 1)
        self._offsets = np.append(0, offsets)
        mean_propensity = float(np.average(by_rank, weights=self._shown_at))
        self._corrected = self._objective.for_clicks(mean_propensity)

    def first_offsets(self) -> np.ndarray:
        """Return what a first round, with equal scores, adds to each row's score."""
        if self._given is None:
            for _ in range(_FIRST_UPDATES):
                self._update(np.zeros(self._queries.n_rows))
        offsets = self._offsets[self._positions]
        self._restart()
        return offsets

    def for_host(self, scores: Any, host: str) -> Gradients:
        """Return a round's gradients, updating the propensities every few rounds."""
        if is_on_device(scores):
            self._queries.derived(_warn_of_fallback)
        scores = self._objective.clean(on_host(scores), self._queries)
        if self._given is None:
            if scores[0] == scores[-1] and np.ptp(scores) == 0:  # A new training has begun.
                self._restart()
            if self._round % _ROUNDS_PER_UPDATE == 0:
                for _ in range(1 if self._round else _FIRST_UPDATES):
                    self._update(scores)
            self._round += 1
        # Ranks follow the bare scores, since those are what the model will rank by.
        threads = Threads(self._objective.n_jobs, host)
        _add_offsets(scores, self._positions, self._offsets, self._shifted)
        request = Request(self._queries, self._shifted, threads, held_scores=scores)
        return self._corrected.terms(request)[:2]

    def _update(self, scores: np.ndarray) -> None:
        queries, expected = self._queries, np.zeros(len(self._curve) + 1)
        room = np.zeros(queries.longest + WIDTH)
        slope, curvature = _expected_clicks(
            queries.offsets,
            scores,
            self._positions,
            self._clicks,
            np.append(0, self._curve),
            self._sharpness,
            room,
            expected,
        )
        self._sharpness = max(self._sharpness + 0.7 * slope / (curvature + 1e-9), 0.0)
        shown = np.flatnonzero(expected[1:])
        if len(shown):
            # A rank with few clicks leans toward the one above it, and one never shown copies it.
            exposure = expected[1:][shown] / self._curve[shown]
            above = self._curve[np.append(shown[0], shown[:-1])]
            clicks = self._clicks_at[shown] + _PRIOR_CLICKS
            estimates = clicks / (exposure + _PRIOR_CLICKS / above)
            nearest = np.searchsorted(shown, np.arange(len(self._curve)), "right") - 1
            curve = estimates[np.maximum(nearest, 0)]
            self._adopt(np.minimum(curve / estimates[self._clicks_at[shown].argmax()], 1))


def _warn_of_fallback(queries: Queries) -> None:
    warn_of_fallback("The correction for position", "it has no GPU driver")


@kernel
def _add_offsets(
    scores: np.ndarray, positions: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(scores)):
        out[row] = scores[row] + offsets[np.uint32(positions[row])]


@kernel
def _expected_clicks(
    offsets: np.ndarray,
    scores: np.ndarray,
    positions: np.ndarray,
    clicks: np.ndarray,
    curve: np.ndarray,
    sharpness: float,
    appeal: np.ndarray,
    expected: np.ndarray,
) -> tuple[float, float]:
    """Add up the model's clicks by position. Return its slope and curvature in the sharpness."""
    slope = curvature = 0.0
    for query in range(len(offsets) - 1):
        rows = slice(offsets[query], offsets[query + 1])
        score, position, clicked = scores[rows], positions[rows], clicks[rows]
        n_clicks, best = 0.0, score[0]
        for row in range(len(score)):
            n_clicks, best = n_clicks + clicked[row], max(best, score[row])
        if n_clicks == 0:
            continue
        for row in range(len(score)):
            appeal[row] = sharpness * (score[row] - best)
        for at in range(0, len(score), WIDTH):
            store(appeal, at, np.exp(load(appeal, at)))
        mass = first = second = 0.0
        for row in range(len(score)):
            lag = score[row] - best
            chance = appeal[row] = appeal[row] * curve[np.uint32(position[row])]
            mass, first, second = mass + chance, first + chance * lag, second + chance * lag * lag
            slope += clicked[row] * lag
        share = n_clicks / mass
        for row in range(len(score)):
            expected[np.uint32(position[row])] += share * appeal[row]
        slope -= share * first
        curvature += share * (second - first * first / mass)
    return slope, curvature
