"""Position debiasing through a host's own API."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.propensities import DEFAULT_CLIP
from boostrank.core.queries import Queries, clean_positions
from boostrank.core.typing import Column
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import Gradients
from boostrank.objectives.callbacks.row_bound import RowBound, SampledGradientsAt
from boostrank.objectives.clicks.position_bias import PositionBias
from boostrank.objectives.sampling import RowSampler


class Debiased(RowBound):
    """An objective that corrects clicks for position, for a host's own API.

    Unlike other objectives it has state: it describes one training set, and learns as it is used.

    Parameters
    ----------
    objective : Objective or str, default "auto"
        Any whose scores are log-odds, so not the squared errors or `Multiclass`.
    position : array-like
        The display rank, from 1, of each training row, in the host's row order.
    propensities : sequence, optional
        The known chance that display ranks 1, 2, ... are examined. By default it is learned.
    clip : float, default 0.02
        The floor on propensities.

    Attributes
    ----------
    propensities_ : ndarray
        The curve that the latest round used.
    """

    _debiases: ClassVar[bool] = True

    def __init__(
        self,
        objective: Objective | str = "auto",
        *,
        position: Column,
        propensities: ArrayLike | None = None,
        clip: float = DEFAULT_CLIP,
    ) -> None:
        self._positions = clean_positions(position)
        self.propensities = propensities
        self.clip = clip
        super().__init__(objective, len(self._positions))

    def _bind(self, queries: Queries, rows: np.ndarray | slice) -> SampledGradientsAt:
        bias = PositionBias(
            self.objective, queries, self._positions[rows], self.propensities, self.clip
        )

        def gradients(scores: np.ndarray, host: str, sampler: RowSampler | None) -> Gradients:
            results = bias.for_host(scores, host, sampler)
            self.propensities_ = bias.propensities
            return results

        return gradients
