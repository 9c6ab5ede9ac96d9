"""The recommended objective."""

import numpy as np

from boostrank.core.gains import Gain
from boostrank.core.queries import Queries
from boostrank.objectives.base import LabelTotals, Objective, Request, Terms
from boostrank.objectives.blend import Blend
from boostrank.objectives.pairwise import LambdaRank
from boostrank.objectives.pointwise import MSE

_REGRESSION_WEIGHT = 0.15
_FEW_QUERIES = 200


class _StandardisedMSE(MSE):
    mean: float
    spread: float

    def targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_standardised_labels, self.mean, self.spread)


def _standardised_labels(queries: Queries, mean: float, spread: float) -> np.ndarray:
    return (queries.labels - mean) / spread


class Auto(Objective):
    """`LambdaRank` on noisy ranks, plus squared error that fades as queries grow in number.

    Noise spreads the pair weights over the rankings that are nearly as likely as the current one.
    Regression on standardised labels uses what the grades say across queries, which steadies small
    data. Its weight is 0.15 up to 200 queries, and falls in proportion beyond. Labels must be 0 or
    more. The recipe may improve between releases.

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
    gain: Gain = "exp"
    random_state: int = 0

    @property
    def follows_ranks(self) -> bool:
        return True

    def given_totals(self, totals: LabelTotals) -> Objective:
        mean = totals.labels / totals.n_rows
        spread = np.sqrt(max(totals.squares / totals.n_rows - mean**2, 0)) or 1
        weight = _REGRESSION_WEIGHT * min(_FEW_QUERIES / totals.n_queries, 1)
        regression = _StandardisedMSE(mean=mean, spread=spread)
        return Blend([(self.for_clicks(), 1), (regression, weight)], n_jobs=self.n_jobs)

    def for_clicks(self) -> Objective:
        return LambdaRank(**self.options(), noise=1, normalize="query")

    def as_true_loss(self) -> Objective:
        return self.for_clicks().as_true_loss()

    def derive(self, request: Request) -> Terms:
        return request.queries.derived(_recipe, self).derive(request)


def _recipe(queries: Queries, auto: Auto) -> Objective:
    return auto.given_totals(LabelTotals.of(queries))
