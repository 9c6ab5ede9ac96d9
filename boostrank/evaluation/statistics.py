"""Paired significance tests over independent units: queries, or groups of them."""

import math

import numpy as np
from scipy import special

from boostrank.evaluation.intervals import NEGLIGIBLE, Estimate

N_RESAMPLES = 9999

# Row b holds the eight signs that the byte b stands for: -1 for each bit that is set.
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SIGNS_OF_BYTE = np.where(_BITS_OF_BYTE, -1.0, 1.0)


def t_test_p_value(difference: Estimate) -> float:
    """Test, on both sides, whether a mean difference is zero."""
    if difference.mean == 0 or math.isnan(difference.error):
        return 1.0
    if difference.error <= NEGLIGIBLE:
        # Every unit differs by the same amount, so the t statistic is infinite however few they
        # are. The chance that all of them would lean the same way is still known.
        return 0.5 ** (difference.n_effective - 1)
    statistic = abs(difference.mean) / difference.error
    return float(2 * special.stdtr(difference.n_effective - 1, -statistic))


def randomisation_p_values(differences: np.ndarray, random_state: int) -> np.ndarray:
    """Run Fisher's test on each row of weighted differences by unit, by flipping their signs.

    Small sets are enumerated. `scipy.stats.permutation_test` takes minutes on 30,000 queries;
    here eight flips are one random byte, which indexes a table of their signed sums.
    """
    n_systems, n_units = differences.shape
    n_bytes = math.ceil(n_units / 8)
    padded = np.pad(differences, [(0, 0), (0, 8 * n_bytes - n_units)])
    by_byte = padded.reshape(n_systems, n_bytes, 8)
    is_exact = 2**n_units <= N_RESAMPLES
    n_resamples = 2**n_units if is_exact else N_RESAMPLES
    rng = np.random.default_rng(random_state)
    totals = np.zeros((n_resamples, n_systems))
    for byte in range(n_bytes):
        if is_exact:
            flips = (np.arange(n_resamples) >> (8 * byte)) & 255
        else:
            flips = rng.integers(256, size=n_resamples, dtype=np.uint8)
        signed_sums = _SIGNS_OF_BYTE @ by_byte[:, byte].T
        totals += signed_sums.take(flips, axis=0)
    observed = np.abs(differences.sum(axis=1))
    rounding = NEGLIGIBLE * np.abs(differences).sum(axis=1)
    n_as_extreme = np.count_nonzero(np.abs(totals) >= observed - rounding, axis=0)
    if is_exact:
        return n_as_extreme / n_resamples
    return (n_as_extreme + 1) / (n_resamples + 1)  # The observed signs are one more resample.


def sign_flip_range(differences: np.ndarray) -> tuple[float, float]:
    """Return the least and the most that Fisher's test could give for these differences by unit.

    The least is the chance that all the units that differ lean one way. The most is Hoeffding's
    bound, which reaches far below what `N_RESAMPLES` random flips can show.
    """
    changed = differences[differences != 0]
    if not len(changed):
        return 1.0, 1.0
    least = 0.5 ** (len(changed) - 1)
    most = 2 * math.exp(-(changed.sum() ** 2) / (2 * (changed**2).sum()))
    return least, min(most, 1.0)


def holm(p_values: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """Adjust p-values so that the chance of any false rejection stays at their level.

    ``shares`` says in what proportion the tests divide that level, which by default is equally.
    A test that is rejected passes its share on to the others.
    """
    if shares is None:
        shares = np.ones(len(p_values))
    order = np.argsort(p_values / shares)
    shares_left = np.cumsum(shares[order][::-1])[::-1]
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (shares_left / shares[order]))
    return np.minimum(adjusted, 1)
