"""Intervals and tests over queries."""

from typing import NamedTuple

import numpy as np
from scipy import special

N_RESAMPLES = 9999


class Estimate(NamedTuple):
    """A weighted mean over queries, with its standard error."""

    mean: float
    error: float
    degrees_of_freedom: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Estimate":
        """With equal weights, this is the usual Student estimate."""
        values, weights = values[weights > 0], weights[weights > 0]
        if not len(values):
            return cls(np.nan, np.nan, np.nan)
        shares = weights / weights.sum()
        mean = float((weights * values).sum() / weights.sum())
        effective = 1 / (shares**2).sum()  # Kish's effective number of queries
        if effective <= 1:
            return cls(mean, np.nan, np.nan)
        variance = ((shares * (values - mean)) ** 2).sum() * effective / (effective - 1)
        return cls(mean, float(np.sqrt(variance)), effective - 1)

    def interval(self, confidence: float) -> tuple[float, float]:
        """Return Student's interval."""
        reach = float(special.stdtrit(self.degrees_of_freedom, (1 + confidence) / 2) * self.error)
        return self.mean - reach, self.mean + reach

    def p_value(self) -> float:
        """Test, on both sides, whether the mean is zero."""
        if not self.error > 0:
            return float(self.mean == 0 or np.isnan(self.error))
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(self.mean) / self.error))


def randomisation_p_values(differences: np.ndarray, random_state: int) -> np.ndarray:
    """Fisher's test for each row of weighted per-query differences, by flipping their signs.

    Small sets are enumerated. `scipy.stats.permutation_test` takes minutes on 30,000 queries;
    here eight flips are one random byte, which indexes a table of their signed sums.
    """
    n_queries = differences.shape[1]
    n_bytes = -(-n_queries // 8)
    signs = 1.0 - 2 * np.unpackbits(
        np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little"
    )
    padded = np.pad(differences, [(0, 0), (0, 8 * n_bytes - n_queries)]).reshape(
        len(differences), n_bytes, 8
    )
    exact = 2**n_queries <= N_RESAMPLES
    rng = np.random.default_rng(random_state)
    totals = np.zeros((2**n_queries if exact else N_RESAMPLES, len(differences)))
    for byte in range(n_bytes):
        flips = (
            np.arange(len(totals)) >> 8 * byte & 255
            if exact
            else rng.integers(256, size=len(totals), dtype=np.uint8)
        )
        totals += (signs @ padded[:, byte].T).take(flips, axis=0)
    observed = np.abs(differences.sum(axis=1)) - 1e-12 * np.abs(differences).sum(axis=1)
    as_extreme = (np.abs(totals) >= observed).sum(axis=0)
    return (as_extreme + (not exact)) / (len(totals) + (not exact))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values so that the chance of any false rejection stays at their level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
