"""Learn from clicks without learning where the old ranker put things.

A row is clicked in proportion to its propensity times its relevance. So the objective is shown
each score plus the log of its propensity, and the trees are left to explain relevance alone.

Corrected clicks are a noisy teacher. While they are few, the trees take shorter steps, count the
rows that were seldom looked at for less, and lean toward the logged order if it is measurably good.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import number
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.propensities import clean_propensities, propensities_at
from boostrank.core.queries import Queries
from boostrank.core.runtime.query_loop import for_each_stripe
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.base import Objective, Request, clean_scores
from boostrank.objectives.callbacks.host_callback import Gradients
from boostrank.objectives.clicks.click_rate import with_click_rate
from boostrank.objectives.clicks.curve import as_counts
from boostrank.objectives.clicks.weights import balancing_factors, impression_weights
from boostrank.objectives.sampling import RowSampler

# docs/clicks.md says which data chose these.
_FEW_CLICKS = 20_000  # With this many, the safeguards have half their strength.
_SHORTEST_STEP = 0.2
_STEP_POWER = 1.25  # Of the mean propensity
_ROW_WEIGHT_POWER = 0.4  # Of the row's own propensity
_TRUST_IN_LOGGED_ORDER = 25.0
# Between these slopes of relevance, the least lean rises to this exponent of the rank. Below the
# first, a slope may be only an error of the curve.
_CLEAR_SLOPES = (0.07, 0.14)
_LEAST_CLEAR_LEAN = 0.28
_STRONGEST_LEAN = 1.5  # As a multiple of the correction. At 1, the lean would undo it exactly.
_SLOPES = np.linspace(0, 2, 201)  # The exponents of the rank that relevance may fall by


class PositionBias:
    """The gradients of one training set under a fixed curve of propensities."""

    def __init__(
        self,
        objective: Objective,
        queries: Queries,
        positions: np.ndarray,
        curve: ArrayLike,
        clip: float,
    ) -> None:
        clip = number("The propensity clip", clip, most=1)
        curve = clean_propensities(curve)
        self.propensities = np.maximum(curve, clip)
        self._objective = objective
        self._queries = queries

        log = _LogByRank.of(queries, positions, propensities_at(positions, curve, clip))
        mean_propensity = log.mean(log.propensities)
        scarcity = _FEW_CLICKS / (_FEW_CLICKS + log.clicks.sum())
        offsets = np.log(log.propensities)
        if not objective.calibrated_parts():  # Leaning would distort a predicted probability.
            offsets += _lean_toward_logged_order(log, scarcity)
        self.offsets = offsets[log.rank_of_row] / objective.odds_scale  # What each score gains
        # A row that is seldom looked at has a small Hessian, so a full step would fit its noise.
        step = max(mean_propensity**_STEP_POWER, _SHORTEST_STEP) ** scarcity
        weights = log.propensities ** (_ROW_WEIGHT_POWER * scarcity)
        self._grad_factors = (step * weights).astype(np.float32)[log.rank_of_row]
        self._hess_factors = weights.astype(np.float32)[log.rank_of_row]
        if objective.by_query and queries.weights is not None:
            balancing = balancing_factors(queries, queries.weights, positions)
            self._grad_factors *= balancing
            self._hess_factors *= balancing
        self._corrected = objective.for_clicks(mean_propensity)
        if objective.takes_click_rate and mean_propensity < 1:
            self._corrected = with_click_rate(self._corrected, mean_propensity, of_amounts=True)
        self._shifted_scores = np.empty(queries.n_rows)

    def for_host(
        self, scores: np.ndarray, host: str, sampler: RowSampler | None = None
    ) -> Gradients:
        """Return a round's gradients."""
        queries = self._queries
        if is_on_device(scores):
            queries.derived(_warn_of_fallback)
        threads = Threads(self._objective.n_jobs, host)
        scores = clean_scores(self._objective, on_host(scores), queries, threads)
        shift = _Shift(scores, self.offsets, self._shifted_scores)
        for_each_stripe(_add_offsets, shift, queries.n_rows, threads)
        # Ranks follow the bare scores, since those are what the model will rank by.
        request = Request(queries, shift.out, threads, held_scores=scores, sampler=sampler)
        grad, hess, _ = self._corrected.terms(request)
        grad *= self._grad_factors
        hess *= self._hess_factors
        return grad, hess


class _LogByRank(NamedTuple):
    """A log's totals, with a value for each display rank that it holds."""

    log_ranks: np.ndarray
    propensities: np.ndarray
    impressions: np.ndarray
    clicks: np.ndarray
    rank_of_row: np.ndarray  # Each row's index into the other arrays

    @classmethod
    def of(cls, queries: Queries, positions: np.ndarray, propensities: np.ndarray) -> "_LogByRank":
        is_held = np.bincount(positions) > 0
        rank_of_row = (np.cumsum(is_held) - 1)[positions]
        by_rank = np.empty(is_held.sum())
        by_rank[rank_of_row] = propensities
        counts = as_counts(impression_weights(queries, positions), queries.n_rows)
        return cls(
            log_ranks=np.log(np.flatnonzero(is_held)),
            propensities=by_rank,
            impressions=np.bincount(rank_of_row, counts),
            clicks=np.bincount(rank_of_row, counts * (queries.labels > 0)),
            rank_of_row=rank_of_row,
        )

    def mean(self, by_rank: np.ndarray) -> float:
        """Return the mean over the rows."""
        return float(np.average(by_rank, weights=self.impressions))


def _lean_toward_logged_order(log: _LogByRank, scarcity: float) -> np.ndarray:
    """Return what to add to each rank's offset, which leaves the mean click rate as it was.

    A row with a higher offset needs less score to explain its clicks. The lean counts the logged
    order's relevance several times over, and the more often the more of it that order explains.
    Stray clicks make even a good order seem to explain little, so any clear slope earns some lean.
    """
    slope = _relevance_slope(log)
    variance = slope**2 * log.mean(np.square(log.log_ranks - log.mean(log.log_ranks)))
    least_exponent = np.interp(slope, _CLEAR_SLOPES, (0, _LEAST_CLEAR_LEAN))
    exponent = max(_TRUST_IN_LOGGED_ORDER * variance * slope, least_exponent)
    lean = scarcity * exponent * (log.log_ranks - log.log_ranks[0])
    # Tying it to the correction bounds the harm of a curve that understates the bias.
    lean = np.minimum(lean, -_STRONGEST_LEAN * np.log(log.propensities / log.propensities.max()))
    return lean - np.log(log.mean(log.propensities * np.exp(lean)) / log.mean(log.propensities))


def _relevance_slope(log: _LogByRank) -> float:
    """Return the likeliest ``b`` for relevance in proportion to ``rank**-b``. At 0, it is flat."""
    looks = log.impressions * log.propensities
    clicked_log_ranks = log.clicks @ log.log_ranks
    n_clicks = log.clicks.sum()

    def log_likelihood(slope: float) -> float:
        total_rate = looks @ np.exp(-slope * log.log_ranks)
        return -slope * clicked_log_ranks - n_clicks * np.log(total_rate)

    return max(_SLOPES, key=log_likelihood)


def _warn_of_fallback(queries: Queries) -> None:
    warn_of_fallback("The correction for position", "it has no GPU driver")


class _Shift(NamedTuple):
    scores: np.ndarray
    offsets: np.ndarray
    out: np.ndarray


def _add_offsets(job: _Shift, stripe: int, start: int, stop: int, scratch: None) -> None:
    scores = job.scores[start:stop]
    offsets = job.offsets[start:stop]
    out = job.out[start:stop]
    for row in range(len(scores)):
        out[row] = scores[row] + offsets[row]
