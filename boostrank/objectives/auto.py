"""The recommended objective."""

from typing import ClassVar

import numpy as np

from boostrank.core.checks import optional, whole_number
from boostrank.core.gains import DEFAULT_GAIN, Gain, clean_gain
from boostrank.core.queries import Queries
from boostrank.core.simd.lane_moves import convert
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.blend import Blend
from boostrank.objectives.cuda.plan import Plan
from boostrank.objectives.pairs.presets import LambdaRank
from boostrank.objectives.pointwise import MSE, Pointwise

_REGRESSION_WEIGHT = 0.15
_FEW_QUERIES = 200
_AMOUNT_LIMIT = 3.0  # In standard deviations. Prices and times have long tails.


class _StandardisedMSE(MSE):
    mean: float
    spread: float
    limit: float = np.inf

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_standardised_labels, self.mean, self.spread, self.limit)


def _standardised_labels(queries: Queries, mean: float, spread: float, limit: float) -> np.ndarray:
    return np.clip((queries.labels - mean) / spread, -limit, limit)


class _ClickRate(Pointwise):
    """Poisson regression, whose log link makes a log-propensity offset exactly right."""

    mean_propensity: float
    of_amounts: bool = False

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_amounts_as_clicks) if self.of_amounts else queries.labels

    def shift(self, queries: Queries) -> float:
        return np.log(
            max(queries.derived(_mean_target, self.of_amounts), 1e-12) / self.mean_propensity
        )

    @staticmethod
    def formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        target, score = convert(target, precision), convert(score, precision)
        rate = np.exp(score)
        # The true curvature is the rate. Averaging in the target bounds a rare click's step.
        return rate - target * score, rate - target, 0.5 * (rate + target)


def _amounts_as_clicks(queries: Queries) -> np.ndarray:
    """Scale amounts so that the mean one counts as a click, whatever their unit."""
    labels = queries.labels
    queries.check_labels(labels >= 0, "0 or more to be corrected for position")
    return labels / labels[labels > 0].mean() if labels.any() else labels


def _mean_target(queries: Queries, of_amounts: bool) -> float:
    return (queries.derived(_amounts_as_clicks) if of_amounts else queries.labels).mean()


class Auto(Objective):
    """`LambdaRank` on noisy ranks, plus squared error that fades as queries grow in number.

    Noise spreads the pair weights over the rankings that are nearly as likely as the current one.
    Regression on standardised labels uses what the grades say across queries, which steadies small
    data. Its weight is 0.15 up to 200 queries, and falls in proportion beyond. With position bias,
    Poisson regression on the clicks takes over as the bias grows. The recipe may improve between
    releases.

    Parameters
    ----------
    k, random_state
        As in `LambdaRank`.
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        As in `LambdaRank`, but "linear" counts from each query's lowest label, so it takes any
        labels, and neither their unit nor their level matters. A `Ranker` chooses by the labels.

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

    def recipe_for(self, queries: Queries) -> Blend:
        """Return the blend of objectives that this one stands for on these queries."""
        return queries.derived(_recipe, self)

    def given_totals(self, totals: LabelTotals) -> Objective:
        mean = totals.labels / totals.n_rows
        spread = np.sqrt(max(totals.squares / totals.n_rows - mean**2, 0))
        return self._with_regression(totals.n_queries, mean, spread)

    def _with_regression(self, n_queries: float, mean: float, spread: float) -> Blend:
        weight = _REGRESSION_WEIGHT * min(_FEW_QUERIES / n_queries, 1)
        limit = _AMOUNT_LIMIT if self._takes_amounts else np.inf
        regression = _StandardisedMSE(mean=mean, spread=spread or 1, limit=limit)
        return Blend([(self._ranking, 1), (regression, weight)], n_jobs=self.n_jobs)

    def for_clicks(self, mean_propensity: float) -> Objective:
        # Pairs overrate a lone click far down the list, so they count less as the bias grows.
        rates = (
            _ClickRate(mean_propensity=mean_propensity, of_amounts=self._takes_amounts),
            _REGRESSION_WEIGHT * max(1 - mean_propensity, 1e-6),
        )
        return Blend([(self._ranking, mean_propensity**2), rates], n_jobs=self.n_jobs)

    @property
    def _takes_amounts(self) -> bool:
        return self.gain in ("linear", "shifted")

    @property
    def _ranking(self) -> Objective:
        options = self.options()
        if self._takes_amounts:
            # A level that a query's labels share would swell its ideal DCG, and mute its pairs.
            options["gain"] = "shifted"
        return LambdaRank(**options, noise=1, normalize=self._normalize)

    def as_true_loss(self) -> Objective:
        return _AutoLoss(**self.options())

    def add_to_plan(self, plan: Plan, share: float) -> None:
        self.recipe_for(plan.queries).add_to_plan(plan, share)

    def derive(self, request: Request) -> Terms:
        return self.recipe_for(request.queries).derive(request)


class _AutoLoss(Auto):
    """`Auto` without the factor per query, under which the gradient is that of no loss."""

    _normalize: ClassVar[bool | str] = False


def _recipe(queries: Queries, auto: Auto) -> Blend:
    counted = queries.with_weight()
    labels = counted.labels
    # Equal labels can have a standard deviation of rounding error.
    spread = labels.std() if np.ptp(labels) else 0.0
    return auto._with_regression(len(counted), labels.mean(), spread)
