"""What the listwise objectives compute for one row. The CPU and GPU drivers share it.

An argument may be lanes, or a single number.
"""

import numpy as np

from boostrank.core.runtime.jit import inlined
from boostrank.core.simd.lanes import Lanes

# A softmax row that is all but ruled out keeps its gradient and loses its curvature, so a plain
# Newton step on it has no bound. Hessians are raised to keep steps below this.
_LONGEST_STEP = 100.0


@inlined
def centred_error_terms(error: Lanes, n_rows: Lanes, normalize: bool) -> tuple[Lanes, Lanes, Lanes]:
    """Return QueryMSE's loss, slope and curvature, for a residual less its query's mean."""
    scale = 1 / np.sqrt(n_rows) if normalize else 1.0
    return 0.5 * scale * error * error, scale * error, scale * (1 - 1 / n_rows)


@inlined
def cross_entropy(total_exp: Lanes, shortfalls: Lanes, total_target: Lanes) -> Lanes:
    """Return a list's softmax loss.

    ``total_exp`` adds up ``exp(score - best)``, and ``shortfalls`` ``target * (best - score)``.
    """
    return np.log(total_exp) + shortfalls / total_target


@inlined
def softmax_slope(chance: Lanes, target: Lanes, total_target: Lanes) -> Lanes:
    """Return the derivative of `cross_entropy` by the score of a row with this softmax chance."""
    return chance - target / total_target


@inlined
def softmax_curvature(chance: Lanes) -> Lanes:
    """Return the second derivative of `cross_entropy` by a row's score."""
    return chance * (1 - chance)


@inlined
def bounded_curvature(chance: Lanes, slope: Lanes) -> Lanes:
    """Return `softmax_curvature`, raised where a Newton step would be too long."""
    return np.maximum(softmax_curvature(chance), abs(slope) * (1 / _LONGEST_STEP))


@inlined
def xendcg_target(gain: Lanes, draw: Lanes) -> Lanes:
    """Return XE-NDCG's target, given a uniform draw."""
    return gain + 1 - draw


NEWTON_TERMS = 2  # XE-NDCG adds this many terms of the series for the inverse Hessian.


@inlined
def newton_step(term: Lanes, chance: Lanes) -> Lanes:
    """Return a row's part in the next term of that series."""
    # The floor bounds the correction when one row holds nearly all the probability.
    return term / np.maximum(1 - chance, 1 / _LONGEST_STEP)


@inlined
def newton_term(step: Lanes, total_step: Lanes, chance: Lanes) -> Lanes:
    """Return the next term of that series, from the other rows' `newton_step`."""
    return chance * (total_step - step)
