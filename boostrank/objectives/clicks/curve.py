"""Estimate the propensity curve from items that were shown at several ranks.

An item's clicks at a rank are taken to be Poisson, with the rate ``impressions * relevance *
propensity``. Given the item's total, its relevance cancels, and its clicks fall on its ranks in
proportion to ``impressions * propensity``. So no model of relevance is needed, and none can leak
into the curve.

The log of the curve is a broken line over the log of the rank. A Gaussian prior keeps it smooth.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_RANKS_WITH_OWN_KNOT = 21  # Pages of 10 or 20 results can then end in a step.
_KNOT_GROWTH = 1.2
# The prior's standard deviations, for the log of the propensity over the log of the rank
_SLOPE_SD = 2.0
_BEND_SD = 0.5  # Of the change in slope over a unit of log rank
_STEP_SDS = (0.4, 0.2, 0.1, 0.05, 0.02)  # Of a step between two knots. The evidence picks one.

_MOST_NEWTON_STEPS = 100
_LONGEST_STEP = 1.0
_TOLERANCE = 1e-6

_LARGEST_ERROR = 0.82  # A 95% interval then reaches a factor of 5 each way.
_LEAST_MEASURED_SHARE = 0.9  # Of the clicks


class Curve(NamedTuple):
    """The estimate and its evidence. Each array has a value for display ranks 1, 2, ..."""

    propensities: np.ndarray  # The highest is 1.
    log_errors: np.ndarray  # The standard error of the log of each
    impressions: np.ndarray
    clicks: np.ndarray
    # Of the items that were shown at several ranks
    moved_impressions: np.ndarray
    moved_clicks: np.ndarray
    is_measured: np.ndarray  # Where it is False, the value is mostly the prior's guess.

    @property
    def is_identified(self) -> bool:
        """Whether the ranks that hold nearly all the clicks are measured."""
        measured_clicks = self.clicks[self.is_measured].sum()
        return measured_clicks > 0 and measured_clicks >= _LEAST_MEASURED_SHARE * self.clicks.sum()

    def shortfall(self) -> str:
        """Say, in a clause, why the curve is not identified."""
        if not self.clicks.any():
            return "there are no clicks"
        if not self.moved_impressions.any():
            return "no item was shown at more than one rank"
        unmeasured = np.flatnonzero(~self.is_measured & (self.clicks > 0)) + 1
        return (
            f"the items that were shown at several ranks have {self.moved_clicks.sum():,.0f} of "
            f"the {self.clicks.sum():,.0f} clicks, which leaves {len(unmeasured):,} ranks "
            f"unmeasured, starting with rank {unmeasured[0]}"
        )


class _Evidence(NamedTuple):
    """The items that were clicked, and shown at several ranks."""

    impressions: sparse.csr_array  # By item and rank
    clicks_by_item: np.ndarray
    clicks_by_rank: np.ndarray


class _Posterior(NamedTuple):
    """A Gaussian approximation, for the log of the curve at every knot but the first."""

    mean: np.ndarray
    covariance: np.ndarray
    log_evidence: float


def estimate_curve(
    is_clicked: np.ndarray, positions: np.ndarray, items: np.ndarray, weights: np.ndarray | None
) -> Curve:
    """Estimate the curve. ``items`` numbers each row's item from 0."""
    ranks = positions - 1
    counts = as_counts(weights, len(ranks))
    clicks = counts * is_clicked
    impressions = sparse.csr_array((counts, (items, ranks)))
    impressions.eliminate_zeros()
    has_moved = np.diff(impressions.indptr) > 1
    clicks_by_item = np.bincount(items, clicks)
    is_evidence = has_moved & (clicks_by_item > 0)
    moved_clicks = np.bincount(ranks, clicks * has_moved[items])
    evidence = _Evidence(impressions[is_evidence], clicks_by_item[is_evidence], moved_clicks)

    impressions_by_rank = impressions.sum(axis=0)
    is_shown = impressions_by_rank > 0
    log_curve, log_errors = _fit(evidence, is_shown)
    is_measured = _between_ends(evidence.impressions.sum(axis=0) > 0)
    if is_shown.sum() == 1:  # There is no other rank to compare it with, and nothing to correct.
        is_measured = is_shown
    return Curve(
        propensities=np.exp(np.minimum(log_curve, 0)),
        log_errors=log_errors,
        impressions=impressions_by_rank,
        clicks=np.bincount(ranks, clicks),
        moved_impressions=impressions[has_moved].sum(axis=0),
        moved_clicks=moved_clicks,
        is_measured=is_measured & (log_errors <= _LARGEST_ERROR),
    )


def as_counts(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Scale weights so that they add up to the effective number of rows, whatever their unit."""
    if weights is None:
        return np.ones(n_rows)
    shares = weights / weights.max()
    return shares * (shares.sum() / np.square(shares).sum())


def _between_ends(is_marked: np.ndarray) -> np.ndarray:
    """Mark everything from the first mark to the last."""
    from_first = np.logical_or.accumulate(is_marked)
    up_to_last = np.logical_or.accumulate(is_marked[::-1])[::-1]
    return from_first & up_to_last


def _fit(evidence: _Evidence, is_shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of the curve and its standard errors, both relative to the best rank shown."""
    n_ranks = len(is_shown)
    knots = _knots(n_ranks)
    basis = _interpolation(knots, n_ranks)[:, 1:]  # The first knot is held at 0.
    mean = np.zeros(len(knots) - 1)
    posteriors = []
    for step_sd in _STEP_SDS:
        posteriors.append(_posterior(evidence, basis, _prior_covariance(knots, step_sd), mean))
        mean = posteriors[-1].mean
    best = max(posteriors, key=lambda posterior: posterior.log_evidence)

    log_curve = basis @ best.mean
    top_rank = np.where(is_shown, log_curve, -np.inf).argmax()
    covariances = basis @ best.covariance  # Of each rank with each knot
    variances = basis.multiply(covariances).sum(axis=1)
    with_top = basis @ covariances[top_rank]
    variances_from_top = np.maximum(variances + variances[top_rank] - 2 * with_top, 0)
    return log_curve - log_curve[top_rank], np.sqrt(variances_from_top)


def _knots(n_ranks: int) -> np.ndarray:
    """Return the log of the ranks at which the line may bend. There are at least two."""
    ranks = [1, 2]
    while ranks[-1] < n_ranks:
        last = ranks[-1]
        ranks.append(last + 1 if last < _RANKS_WITH_OWN_KNOT else round(last * _KNOT_GROWTH))
    return np.log(ranks)


def _interpolation(knots: np.ndarray, n_ranks: int) -> sparse.csr_array:
    """Return the matrix that turns the values at the knots into a value for each rank."""
    rows = np.arange(n_ranks)
    log_ranks = np.log(rows + 1)
    after = np.maximum(np.searchsorted(knots, log_ranks), 1)
    before = after - 1
    share = (log_ranks - knots[before]) / (knots[after] - knots[before])
    cells = (np.append(rows, rows), np.append(before, after))
    return sparse.csr_array((np.append(1 - share, share), cells), shape=(n_ranks, len(knots)))


def _prior_covariance(knots: np.ndarray, step_sd: float) -> np.ndarray:
    """A power law, whose exponent drifts as a random walk, plus a small step at every knot."""
    free = knots[1:]
    lower = np.minimum.outer(free, free)
    higher = np.maximum.outer(free, free)
    n_steps = np.arange(1, len(knots))
    slope = _SLOPE_SD**2 * lower * higher
    bends = _BEND_SD**2 * lower**2 * (3 * higher - lower) / 6
    steps = step_sd**2 * np.minimum.outer(n_steps, n_steps)
    return slope + bends + steps


def _posterior(
    evidence: _Evidence, basis: sparse.csr_array, prior_covariance: np.ndarray, start: np.ndarray
) -> _Posterior:
    """Find the most probable values at the knots by Newton's method."""
    prior_precision = np.linalg.inv(prior_covariance)
    mean = start
    for _ in range(_MOST_NEWTON_STEPS):
        log_likelihood, gradient, information = _likelihood(evidence, basis, mean)
        precision = information + prior_precision
        step = np.linalg.solve(precision, gradient - prior_precision @ mean)
        length = np.abs(step).max()
        if length < _TOLERANCE:
            break
        mean = mean + step * min(1, _LONGEST_STEP / length)
    log_prior = -0.5 * mean @ prior_precision @ mean
    _, log_shrinkage = np.linalg.slogdet(prior_covariance @ precision)
    log_evidence = log_likelihood + log_prior - 0.5 * log_shrinkage
    return _Posterior(mean, np.linalg.inv(precision), log_evidence)


def _likelihood(
    evidence: _Evidence, basis: sparse.csr_array, at_knots: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log-likelihood, its gradient, and its Hessian with the sign turned."""
    log_curve = basis @ at_knots
    curve = np.exp(log_curve)
    looks = evidence.impressions @ curve  # How often each item was looked at
    log_likelihood = evidence.clicks_by_rank @ log_curve - evidence.clicks_by_item @ np.log(looks)
    expected_clicks = curve * (evidence.impressions.T @ (evidence.clicks_by_item / looks))
    gradient = basis.T @ (evidence.clicks_by_rank - expected_clicks)

    looks_by_knot = evidence.impressions @ basis.multiply(curve[:, None])
    item_weights = evidence.clicks_by_item / looks**2
    explained_by_items = looks_by_knot.T @ looks_by_knot.multiply(item_weights[:, None])
    information = basis.T @ basis.multiply(expected_clicks[:, None]) - explained_by_items
    return log_likelihood, gradient, information.toarray()
