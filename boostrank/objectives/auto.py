"""The recommended objective."""

import numpy as np

from boostrank.core.gains import DEFAULT_GAIN, Gain
from boostrank.core.lane_moves import convert
from boostrank.core.lanes import Lanes
from boostrank.core.queries import Queries
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.blend import Blend
from boostrank.objectives.pairwise import LambdaRank
from boostrank.objectives.pointwise import MSE, Pointwise

_REGRESSION_WEIGHT = 0.15
_FEW_QUERIES = 200


class _StandardisedMSE(MSE):
    mean: float
    spread: float

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_standardised_labels, self.mean, self.spread)


def _standardised_labels(queries: Queries, mean: float, spread: float) -> np.ndarray:
    return (queries.labels - mean) / spread


class _ClickRate(Pointwise):
    """Poisson regression, whose log link makes a log-propensity offset exactly right."""

    mean_propensity: float

    def shift(self, queries: Queries) -> float:
        return np.log(
            max(queries.derived(LabelTotals.of).labels / queries.n_rows, 1e-12)
            / self.mean_propensity
        )

    @staticmethod
    def formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        target, score = convert(target, precision), convert(score, precision)
        rate = np.exp(score)
        # The true curvature is the rate. Averaging in the target bounds a rare click's step.
        return rate - target * score, rate - target, 0.5 * (rate + target)


class Auto(Objective):
    """`LambdaRank` on noisy ranks, plus squared error that fades as queries grow in number.

    Noise spreads the pair weights over the rankings that are nearly as likely as the current one.
    Regression on standardised labels uses what the grades say across queries, which steadies small
    data. Its weight is 0.15 up to 200 queries, and falls in proportion beyond. Labels must be 0 or
    more. With position bias, Poisson regression on the clicks takes over as the bias grows. The
    recipe may improve between releases.

    Parameters
    ----------
    k, gain, random_state
        As in `LambdaRank`.

    Examples
    --------
    >>> np.sign(Auto().gradients([1, 0], [0, 0], group=[2])[0]).tolist()
    [-1.0, 1.0]
    """

    k: int | None = 30
    gain: Gain = DEFAULT_GAIN
    random_state: int = 0

    @property
    def follows_ranks(self) -> bool:
        return True

    def given_totals(self, totals: LabelTotals) -> Objective:
        mean = totals.labels / totals.n_rows
        spread = np.sqrt(max(totals.squares / totals.n_rows - mean**2, 0)) or 1
        weight = _REGRESSION_WEIGHT * min(_FEW_QUERIES / totals.n_queries, 1)
        regression = _StandardisedMSE(mean=mean, spread=spread)
        return Blend([(self._ranking, 1), (regression, weight)], n_jobs=self.n_jobs)

    def for_clicks(self, mean_propensity: float) -> Objective:
        # Pairs overrate a lone click far down the list, so they count less as the bias grows.
        rates = (
            _ClickRate(mean_propensity=mean_propensity),
            _REGRESSION_WEIGHT * max(1 - mean_propensity, 1e-6),
        )
        return Blend([(self._ranking, mean_propensity**2), rates], n_jobs=self.n_jobs)

    @property
    def _ranking(self) -> Objective:
        return LambdaRank(**self.options(), noise=1, normalize="query")

    def as_true_loss(self) -> Objective:
        return self._ranking.as_true_loss()

    def derive(self, request: Request) -> Terms:
        return request.queries.derived(_recipe, self).derive(request)


def _recipe(queries: Queries, auto: Auto) -> Objective:
    return auto.given_totals(LabelTotals.of(queries))
