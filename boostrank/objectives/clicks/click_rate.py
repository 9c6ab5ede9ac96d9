"""The regression on clicks that steadies a pair objective under position bias.

A pair objective learns only from lists with a click, and mostly from their top rows. The click rate
of every row says more, which matters while clicks are few.
"""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.simd.lane_moves import convert
from boostrank.core.simd.lanes import Lanes
from boostrank.objectives.base import Objective
from boostrank.objectives.blend import Blend
from boostrank.objectives.pointwise import Pointwise

_WEIGHT = 0.4
_LEAST_CLICK_RATE = 1e-12  # Gives a log with no clicks a finite shift.
_LEAST_BIAS = 1e-6  # A blend takes no weight of 0.


def with_click_rate(ranking: Objective, mean_propensity: float, of_amounts: bool) -> Blend:
    """Add the regression to an objective. The stronger the bias, the more it counts."""
    regression = _ClickRate(mean_propensity=mean_propensity, of_amounts=of_amounts)
    weight = _WEIGHT * max(1 - mean_propensity, _LEAST_BIAS)
    return Blend([(ranking, 1), (regression, weight)], n_jobs=ranking.n_jobs)


class _ClickRate(Pointwise):
    """Poisson regression, whose log link makes a log-propensity offset exactly right."""

    mean_propensity: float
    of_amounts: bool = False

    def _targets(self, queries: Queries) -> np.ndarray:
        return queries.derived(_amounts_as_clicks) if self.of_amounts else queries.labels

    def _shift(self, queries: Queries) -> float:
        """Make scores of 0 predict the mean click rate."""
        click_rate = max(queries.derived(_mean_target, self.of_amounts), _LEAST_CLICK_RATE)
        return np.log(click_rate / self.mean_propensity)

    @staticmethod
    def _formula(target: Lanes, score: Lanes, precision: np.ndarray) -> tuple[Lanes, Lanes, Lanes]:
        target = convert(target, precision)
        score = convert(score, precision)
        rate = np.exp(score)
        loss = rate - target * score
        slope = rate - target
        # The true curvature is the rate. Averaging in the target bounds a rare click's step.
        curvature = 0.5 * (rate + target)
        return loss, slope, curvature


def _amounts_as_clicks(queries: Queries) -> np.ndarray:
    """Scale amounts so that the mean one counts as a click, whatever their unit."""
    labels = queries.labels
    queries.check_labels(labels >= 0, "0 or more to be corrected for position")
    if not labels.any():
        return labels
    return labels / labels[labels > 0].mean()


def _mean_target(queries: Queries, of_amounts: bool) -> float:
    targets = queries.derived(_amounts_as_clicks) if of_amounts else queries.labels
    return targets.mean()
