"""Learn from clicks without learning where the old ranker put things.

A row is clicked in proportion to its propensity times its relevance. So the objective is shown
each score plus the log of its propensity, and the trees are left to explain relevance alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import number
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.propensities import clean_propensities, propensities_at
from boostrank.core.queries import Queries
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.query_loop import for_each_query, for_each_stripe
from boostrank.core.runtime.scratch import Doubles
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd import lane_math as lane_math  # Teaches numba np.exp of lanes.
from boostrank.core.simd.lane_moves import load, store
from boostrank.objectives.base import Objective, Request, clean_scores
from boostrank.objectives.callbacks.host_callback import Gradients
from boostrank.objectives.sampling import RowSampler

_ROUNDS_PER_UPDATE = 5
_FIRST_UPDATES = 5
_PRIOR_CLICKS = 1.0
_NEWTON_DAMPING = 0.7


class PositionBias:
    """The propensities of one training set, given or learned, and the gradients under them.

    They are learned by maximum likelihood, in turn with the trees, under the model that a query's
    clicks fall on its rows in proportion to ``propensity * exp(sharpness * score)``.
    """

    def __init__(
        self,
        objective: Objective,
        queries: Queries,
        positions: np.ndarray,
        curve: ArrayLike | None,
        clip: float,
    ) -> None:
        self._objective = objective
        self._queries = queries
        self._positions = positions
        self._clip = number("The propensity clip", clip, most=1)
        self._given = None if curve is None else np.array(clean_propensities(curve))
        if self._given is None:
            queries.check_labels(queries.labels >= 0, "0 or more to learn position bias from")
            if queries.pairs is not None and not queries.labels.any():
                raise ValueError(
                    "Position bias is learned from clicks. Pass them as labels, or give "
                    "propensities."
                )
        weights = 1.0 if queries.weights is None else queries.weights
        self._clicks = np.where(queries.labels > 0, weights, 0.0)
        self._clicks_by_rank = self._sum_by_rank(self._clicks)
        self._shown_by_rank = self._sum_by_rank(queries.spread(queries.query_weights > 0))
        self._shifted_scores = np.empty(queries.n_rows)
        self._restart()

    def _sum_by_rank(self, values: np.ndarray) -> np.ndarray:
        """Add up the rows' values for display ranks 1, 2, ..."""
        return np.bincount(self._positions, values)[1:]

    def _restart(self) -> None:
        self._round = 0
        self._sharpness = 0.0
        self._adopt(np.ones(len(self._clicks_by_rank)) if self._given is None else self._given)

    def _adopt(self, curve: np.ndarray) -> None:
        self._curve = curve
        self.propensities = np.maximum(curve, self._clip)
        by_rank = propensities_at(np.arange(1, len(self._shown_by_rank) + 1), curve, self._clip)
        offsets = np.log(by_rank) / self._objective.odds_scale
        self._offsets = np.append(0, offsets)
        mean_propensity = float(np.average(by_rank, weights=self._shown_by_rank))
        self._corrected = self._objective.for_clicks(mean_propensity)

    def first_offsets(self) -> np.ndarray:
        """Return what a first round, with equal scores, adds to each row's score."""
        if self._given is None:
            for _ in range(_FIRST_UPDATES):
                self._update(np.zeros(self._queries.n_rows), Threads(self._objective.n_jobs))
        offsets = self._offsets[self._positions]
        self._restart()
        return offsets

    def for_host(
        self, scores: np.ndarray, host: str, sampler: RowSampler | None = None
    ) -> Gradients:
        """Return a round's gradients, updating the propensities every few rounds."""
        queries = self._queries
        if is_on_device(scores):
            queries.derived(_warn_of_fallback)
        threads = Threads(self._objective.n_jobs, host)
        scores = clean_scores(self._objective, on_host(scores), queries, threads)
        if self._given is None:
            self._learn(scores, threads)
        shift = _Shift(scores, self._positions, self._offsets, self._shifted_scores)
        for_each_stripe(_add_offsets, shift, queries.n_rows, threads)
        # Ranks follow the bare scores, since those are what the model will rank by.
        request = Request(queries, shift.out, threads, held_scores=scores, sampler=sampler)
        terms = self._corrected.terms(request)
        return terms.grad, terms.hess

    def _learn(self, scores: np.ndarray, threads: Threads) -> None:
        is_new_training = scores[0] == scores[-1] and np.ptp(scores) == 0
        if is_new_training:
            self._restart()
        if self._round % _ROUNDS_PER_UPDATE == 0:
            for _ in range(_FIRST_UPDATES if self._round == 0 else 1):
                self._update(scores, threads)
        self._round += 1

    def _update(self, scores: np.ndarray, threads: Threads) -> None:
        """Take one step in the sharpness, and one in the curve."""
        queries = self._queries
        model = _ClickModel(
            scores=scores,
            positions=self._positions,
            clicks=self._clicks,
            propensities=np.append(0, self._curve),
            sharpness=self._sharpness,
            expected_clicks=np.zeros(queries.n_rows),
            slopes=np.zeros(len(queries)),
            curvatures=np.zeros(len(queries)),
        )
        for_each_query(_apply_click_model, model, queries, threads, _ClickScratch)
        step = _NEWTON_DAMPING * model.slopes.sum() / (model.curvatures.sum() + 1e-9)
        self._sharpness = max(self._sharpness + step, 0.0)

        expected = self._sum_by_rank(model.expected_clicks)
        shown = np.flatnonzero(expected)
        if not len(shown):
            return
        clicks = self._clicks_by_rank[shown]
        expected_if_always_seen = expected[shown] / self._curve[shown]
        # A rank with few clicks leans toward the one above it, and one never shown copies it.
        above = self._curve[np.append(shown[0], shown[:-1])]
        estimates = (clicks + _PRIOR_CLICKS) / (expected_if_always_seen + _PRIOR_CLICKS / above)
        nearest_shown = np.searchsorted(shown, np.arange(len(self._curve)), "right") - 1
        curve = estimates[np.maximum(nearest_shown, 0)]
        most_clicked = estimates[clicks.argmax()]
        self._adopt(np.minimum(curve / most_clicked, 1))


def _warn_of_fallback(queries: Queries) -> None:
    warn_of_fallback("The correction for position", "it has no GPU driver")


class _Shift(NamedTuple):
    scores: np.ndarray
    positions: np.ndarray
    offsets: np.ndarray  # By display rank
    out: np.ndarray


def _add_offsets(job: _Shift, stripe: int, start: int, stop: int, scratch: None) -> None:
    scores = job.scores[start:stop]
    positions = job.positions[start:stop]
    out = job.out[start:stop]
    for row in range(len(scores)):
        out[row] = scores[row] + job.offsets[np.uint32(positions[row])]


class _ClickModel(NamedTuple):
    scores: np.ndarray
    positions: np.ndarray
    clicks: np.ndarray
    propensities: np.ndarray  # By display rank
    sharpness: float
    # Results: the clicks that the model expects on each row, and for each query the derivatives of
    # its log-likelihood by the sharpness
    expected_clicks: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray


class _ClickScratch(NamedTuple):
    rates: Doubles  # Each row's click rate, up to a factor


def _apply_click_model(
    model: _ClickModel, query: int, start: int, stop: int, scratch: _ClickScratch
) -> None:
    n_rows = stop - start
    scores = model.scores[start:stop]
    positions = model.positions[start:stop]
    clicks = model.clicks[start:stop]
    n_clicks = 0.0
    best = scores[0]
    for row in range(n_rows):
        n_clicks += clicks[row]
        best = max(best, scores[row])
    if n_clicks == 0:
        return

    rates = scratch.rates
    for row in range(n_rows):
        rates[row] = model.sharpness * (scores[row] - best)
    for at in range(0, n_rows, WIDTH):
        store(rates, at, np.exp(load(rates, at)))
    total_rate = 0.0
    rated_scores = 0.0
    rated_squares = 0.0
    clicked_scores = 0.0
    for row in range(n_rows):
        score = scores[row] - best
        rates[row] *= model.propensities[np.uint32(positions[row])]
        total_rate += rates[row]
        rated_scores += rates[row] * score
        rated_squares += rates[row] * score * score
        clicked_scores += clicks[row] * score

    clicks_per_rate = n_clicks / total_rate
    for row in range(n_rows):
        model.expected_clicks[start + row] = clicks_per_rate * rates[row]
    model.slopes[query] = clicked_scores - clicks_per_rate * rated_scores
    model.curvatures[query] = clicks_per_rate * (rated_squares - rated_scores**2 / total_rate)
