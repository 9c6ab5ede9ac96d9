"""The recommended objective."""

from typing import ClassVar

import numpy as np

from boostrank.core.checks import optional, whole_number
from boostrank.core.gains import DEFAULT_GAIN, Gain, clean_gain
from boostrank.core.queries import Queries
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.blend import Blend
from boostrank.objectives.clicks.click_rate import with_click_rate
from boostrank.objectives.cuda.plan import DevicePlan
from boostrank.objectives.pairs.presets import LambdaRank
from boostrank.objectives.pointwise import MSE

_REGRESSION_WEIGHT = 0.15
_FEW_QUERIES = 200
_AMOUNT_LIMIT = 3.0  # In standard deviations. Prices and times have long tails.
# Between these shares of queries with a single relevant row, the regression fades out.
_FADING_SHARES = (0.7, 0.9)


class _StandardisedMSE(MSE):
    """Squared error against ``(label - mean) / spread``, clipped to plus or minus ``limit``."""

    mean: float
    spread: float
    limit: float = np.inf

    def _targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_standardised_labels, self.mean, self.spread, self.limit)


def _standardised_labels(queries: Queries, mean: float, spread: float, limit: float) -> np.ndarray:
    return np.clip((queries.labels - mean) / spread, -limit, limit)


class Auto(Objective):
    """The recommended objective: LambdaRank on noisy ranks, plus a little squared error.

    For scores ``s``, and labels that are standardised over the whole dataset, the loss is::

        LambdaRank(noise=1, normalize="query") + weight * sum((s - standardised_labels)**2) / 2
        weight = 0.15 * min(200 / n_queries, 1)

    The noise spreads LambdaRank's pair weights (Burges 2010) over the rankings that are nearly as
    likely as the current one. The squared error uses what the grades say across queries, which
    steadies small data. If every query has one relevant row, as a race has one winner, they say
    nothing across queries. So its weight falls to 0 as the share of such queries rises from 70% to
    90%. With position bias, Poisson regression on the clicks takes its place, and counts for more
    as the bias grows.

    Labels must be 0 or more, unless the gain is ``"linear"`` or ``"shifted"``. The Hessian is the
    diagonal with the pair weights held fixed. The recipe may improve between releases.

    Parameters
    ----------
    k : int or None, default 30
        A pair counts only if one of its rows is in the top ``k``, and the ideal DCG is cut there.
        None means all pairs.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        What a label counts for. ``"grades"`` is ``2**label - 1`` for labels that can be grades, and
        ``"exp"`` is the same without that check. ``"linear"`` and ``"shifted"`` are for amounts
        such as prices. Both count from each query's lowest label, so neither the unit nor the level
        of the labels matters. A sequence gives the gain of each grade from 0. A `Ranker` chooses
        the gain by the labels.
    random_state : int, default 0
        The seed of the noise.
    n_jobs : int, optional
        The number of threads. By default it is the host's own number, or else every core.

    Examples
    --------
    >>> np.sign(Auto().gradients([1, 0], [0, 0], group=[2])[0]).tolist()
    [-1.0, 1.0]
    """

    k: int | None = 30
    gain: Gain = DEFAULT_GAIN
    random_state: int = 0

    _normalize: ClassVar[bool | str] = "query"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("k", optional(whole_number))
        self._check_option("gain", clean_gain)
        self._check_option("random_state", whole_number, least=0)

    @property
    def follows_ranks(self) -> bool:
        return True

    def given_totals(self, totals: LabelTotals) -> Objective:
        mean = totals.labels / totals.n_rows
        spread = np.sqrt(max(totals.squares / totals.n_rows - mean**2, 0))
        return self._with_regression(totals, mean, spread)

    def _with_regression(self, totals: LabelTotals, mean: float, spread: float) -> Blend:
        weight = _REGRESSION_WEIGHT * min(_FEW_QUERIES / totals.n_queries, 1)
        if not self._takes_amounts:  # A single amount still says how good its query is.
            single_share = totals.n_single_queries / totals.n_queries
            weight *= float(np.interp(single_share, _FADING_SHARES, (1, 0)))
        parts = [(self._ranking, 1.0)]
        if weight > 0:
            limit = _AMOUNT_LIMIT if self._takes_amounts else np.inf
            parts.append((_StandardisedMSE(mean=mean, spread=spread or 1, limit=limit), weight))
        return Blend(parts, n_jobs=self.n_jobs)

    def for_clicks(self, mean_propensity: float) -> Objective:
        return with_click_rate(self._ranking, mean_propensity, self._takes_amounts)

    @property
    def _takes_amounts(self) -> bool:
        return self.gain in ("linear", "shifted")

    @property
    def _ranking(self) -> Objective:
        options = self.options()
        if self._takes_amounts:
            # A level that a query's labels share would raise its ideal DCG, and so lower
            # the weights of its pairs.
            options["gain"] = "shifted"
        return LambdaRank(**options, noise=1, normalize=self._normalize)

    def as_true_loss(self) -> Objective:
        return _AutoLoss(**self.options())

    def add_to_plan(self, plan: DevicePlan, share: float) -> None:
        plan.queries.derived(_blend_for, self).add_to_plan(plan, share)

    def derive(self, request: Request) -> Terms:
        return request.queries.derived(_blend_for, self).derive(request)


class _AutoLoss(Auto):
    """`Auto` without the factor per query, under which the gradient is that of no loss."""

    _normalize: ClassVar[bool | str] = False


def _blend_for(queries: Queries, auto: Auto) -> Blend:
    """Return the blend of objectives that ``auto`` stands for on these queries."""
    counted = queries.without_zero_weight()
    labels = counted.labels
    # Equal labels can have a standard deviation of rounding error.
    spread = labels.std() if labels.max() > labels.min() else 0.0
    return auto._with_regression(LabelTotals.of(counted), labels.mean(), spread)
