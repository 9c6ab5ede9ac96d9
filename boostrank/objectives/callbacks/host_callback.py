"""The one entry point through which LightGBM and XGBoost ask for gradients."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from boostrank.core.callbacks.host_call import HostCall, HostData
from boostrank.objectives.sampling import RowSampler

Gradients: TypeAlias = tuple[np.ndarray, np.ndarray]  # Each row's gradient, and its Hessian
GradientsAt: TypeAlias = Callable[[np.ndarray], Gradients]  # Takes the scores.


class HostCallback:
    """Something that a host can take as its custom objective."""

    def __call__(
        self,
        first: np.ndarray,
        second: "np.ndarray | HostData",
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
    ) -> Gradients:
        """Return one round's gradients. The host calls this, so you do not have to.

        There are exactly four arguments, because only then does ``LGBMRanker`` pass the groups.

        Parameters
        ----------
        first : ndarray
            The scores from ``lgb.train`` and ``xgb.train``, or the labels from ``LGBMRanker``.
        second : lightgbm.Dataset, xgboost.DMatrix or ndarray
            The training data from those functions, or the scores from ``LGBMRanker``.
        weight : ndarray, optional
            Each row's weight, from ``LGBMRanker``.
        group : ndarray, optional
            Each query's size, from ``LGBMRanker``.

        Returns
        -------
        grad : ndarray
            Each row's gradient.
        hess : ndarray
            Each row's Hessian.
        """
        return self._respond(HostCall.read(first, second, weight, group), sampler=None)

    def _respond(self, call: HostCall, sampler: RowSampler | None) -> Gradients:
        """Check the call, and return the gradients of all rows, or of those that are sampled."""
        raise NotImplementedError
