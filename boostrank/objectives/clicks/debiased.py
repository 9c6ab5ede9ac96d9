"""Position debiasing through a host's own API."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.alignment import check_aligned
from boostrank.core.callbacks.host_call import HostCall
from boostrank.core.checks import check_length
from boostrank.core.propensities import DEFAULT_CLIP
from boostrank.core.queries import Queries, clean_positions
from boostrank.core.typing import Column
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import Gradients
from boostrank.objectives.callbacks.row_bound import RowBound, SampledGradientsAt
from boostrank.objectives.clicks.host_features import host_feature_keys
from boostrank.objectives.clicks.items import ItemIds, learn_propensities
from boostrank.objectives.clicks.position_bias import PositionBias
from boostrank.objectives.goals.actions import as_clicks
from boostrank.objectives.goals.host_objective import Goals
from boostrank.objectives.sampling import RowSampler


class Debiased(RowBound):
    """An objective that corrects clicks for position, for a host's own API.

    Unlike other objectives it describes one training set. Unless it is given a curve, it
    estimates one before the first round, from the items that were shown at several ranks.

    Parameters
    ----------
    objective : Objective, Goals or str, default "auto"
        Any whose scores are log-odds, so not the squared errors or `Multiclass`.
    position : array-like
        The display rank, from 1, of each training row, in the host's row order.
    row_id, groups : array-like, optional
        Each row's item, and the search term that it was shown for. Without them, rows with
        identical features are taken for one item.
    propensities : sequence, optional
        The known chance that display ranks 1, 2, ... are examined. By default it is estimated.
    clip : float, default 0.02
        The floor on propensities.

    Attributes
    ----------
    propensities_ : ndarray or None
        The curve of the latest training, or of its last fold. If the log identifies none, there
        is a warning and no correction, and this is None.
    """

    _debiases: ClassVar[bool] = True

    def __init__(
        self,
        objective: Objective | Goals | str = "auto",
        *,
        position: Column,
        row_id: Column | None = None,
        groups: Column | None = None,
        propensities: ArrayLike | None = None,
        clip: float = DEFAULT_CLIP,
    ) -> None:
        check_aligned(position=position, row_id=row_id, groups=groups)
        self._positions = clean_positions(position)
        self._ids = ItemIds.of(row_id, groups, len(self._positions))
        self.propensities = propensities
        self.clip = clip
        self._goals = None
        if isinstance(objective, Goals):
            check_length("position", self._positions, objective._n_rows)
            self._goals = objective
            objective = objective.objective
        super().__init__(objective, len(self._positions))
        self.objective.for_clicks(mean_propensity=1)  # It raises if it cannot be corrected.

    def _bind(
        self, call: HostCall, queries: Queries, rows: np.ndarray | slice
    ) -> SampledGradientsAt:
        if self._goals is not None:
            queries = self._goals._merged(queries, rows)
        clicks = as_clicks(queries)
        positions = self._positions[rows]
        curve = self.propensities
        if curve is None:
            keys_of_features = partial(host_feature_keys, call)
            curve = learn_propensities(clicks, positions, self._ids.take(rows), keys_of_features)
        for_host: SampledGradientsAt = partial(self.objective.for_host, queries)
        propensities = None
        if curve is not None:
            bias = PositionBias(self.objective, queries, positions, curve, self.clip)
            for_host = bias.for_host
            propensities = bias.propensities

        def gradients(scores: np.ndarray, host: str, sampler: RowSampler | None) -> Gradients:
            self.propensities_ = propensities
            return for_host(scores, host, sampler)

        return gradients
