"""The chance that each display rank is looked at, relative to the most looked-at one."""

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.checks import finite_array

DEFAULT_CLIP = 0.02


def clean_propensities(propensities: ArrayLike) -> tuple[float, ...]:
    """Return a curve by display rank, from rank 1, scaled so that its highest value is 1."""
    curve = finite_array("propensities", propensities)
    if not len(curve) or curve.min() < 0 or curve.max() == 0:
        raise ValueError(
            "propensities must give the chance that display ranks 1, 2, ... are examined: "
            "none negative, and at least one above 0."
        )
    return tuple((curve / curve.max()).tolist())


def extended_to(positions: np.ndarray, curve: ArrayLike) -> np.ndarray:
    """Lengthen a model's curve. Display ranks that it never saw count as its last one."""
    n_unseen = max(int(positions.max()) - np.size(curve), 0)
    return np.pad(np.asarray(curve), (0, n_unseen), "edge")


def propensities_at(positions: np.ndarray, curve: ArrayLike, clip: float) -> np.ndarray:
    """Look up each row's propensity, raised to at least ``clip``."""
    clipped = np.maximum(curve, clip)
    if positions.max() > len(clipped):
        raise ValueError(
            f"propensities covers display ranks 1 to {len(clipped)}, but a row was shown at "
            f"{positions.max()}. Give one value for every rank."
        )
    return clipped[positions - 1]
