"""Let XGBoost regress on labels of any size, or say why it cannot.

XGBoost makes no split whose gain is below 1e-6, and it keeps gains and scores in float32. Squared
error has gains in the labels' unit, squared. Multiplying the loss and its penalties by one factor
multiplies the gains by it too, and changes no leaf's value.
"""

from dataclasses import replace

import numpy as np

from boostrank.core.gains import row_gains
from boostrank.core.queries import Queries
from boostrank.hosts.contract import TrainingSettings
from boostrank.objectives.base import Objective
from boostrank.objectives.blend import Blend
from boostrank.objectives.listwise import QueryMSE
from boostrank.objectives.pointwise import MSE

# A range is the highest label minus the lowest. Ordinary ones need no scaling.
_SMALLEST_ORDINARY_RANGE = 0.25
_LARGEST_ORDINARY_RANGE = 1e9
# Beyond these, the scaled Hessians do not fit float32.
_SMALLEST_RANGE = 1e-12
_LARGEST_RANGE = 1e15
_FEWEST_STEPS = 256  # Of float32, between the lowest label and the highest.


def for_xgboost(
    settings: TrainingSettings, labels: np.ndarray, queries: Queries | None
) -> TrainingSettings:
    """Return settings under which XGBoost learns these labels, of which a digest is enough.

    ``queries`` is the training set, where it is on this machine.
    """
    objective = settings.objective
    label_range = float(np.ptp(labels))
    if queries is not None and isinstance(objective, QueryMSE):  # It ignores each query's level.
        label_range = float(row_gains(queries, "shifted").max())
    if label_range == 0:
        return settings
    if _predicts_labels(settings):
        _check_level(labels)
    if isinstance(objective, str) or not _is_squared_error(objective):
        return settings
    if _SMALLEST_ORDINARY_RANGE <= label_range <= _LARGEST_ORDINARY_RANGE:
        return settings
    if not _SMALLEST_RANGE <= label_range <= _LARGEST_RANGE:
        raise ValueError(
            f"The labels span {label_range:.3g}, a scale at which XGBoost cannot work out squared "
            f'errors. Divide them by {label_range:.0e}, or use backend="lightgbm".'
        )
    scale = 4.0 ** -round(np.log2(label_range))  # A power of two changes no digit.
    scaled = Blend([(objective, scale)], n_jobs=objective.n_jobs)
    return replace(settings, objective=scaled, loss_scale=scale)


def _predicts_labels(settings: TrainingSettings) -> bool:
    if settings.built_in:
        return settings.built_in.startswith("reg:")
    return any(isinstance(part, MSE) for part, _ in settings.calibrated_parts)


def _is_squared_error(objective: Objective) -> bool:
    if isinstance(objective, Blend):
        return all(_is_squared_error(part) for part, _ in objective.parts)
    return isinstance(objective, MSE | QueryMSE)


def _check_level(labels: np.ndarray) -> None:
    """Raise if a tree's step would be rounded away when it is added to a score."""
    level = np.abs(labels).max()
    step = level * float(np.finfo(np.float32).eps)
    if np.ptp(labels) < _FEWEST_STEPS * step:
        raise ValueError(
            f"The labels are near {level:.3g} in size but span only {np.ptp(labels):.3g}. XGBoost "
            "keeps scores in float32, which is too coarse at that scale. Subtract a base such as "
            'their mean, or use "mse" with backend="lightgbm".'
        )
