"""What rounding to float32 does to a column."""

import numpy as np

COARSE_FROM = 2.0**16  # From this size on, float32 rounds away hundredths.


def as_float32(values: np.ndarray) -> np.ndarray:
    """Round values to float32. Those beyond its range become infinite, which a ranker reports."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def is_coarse(values: np.ndarray) -> np.ndarray:
    """Mark the values that are so large that float32 cannot hold their hundredths."""
    return np.abs(values) >= COARSE_FROM


def merged_steps(ascending: np.ndarray) -> np.ndarray:
    """Mark each step from one sorted row to the next that vanishes in float32."""
    rounded = as_float32(ascending)
    return (ascending[1:] != ascending[:-1]) & (rounded[1:] == rounded[:-1])


def with_host_digits(values: np.ndarray) -> np.ndarray:
    """Keep the digits that the hosts keep. The rest would differ with the values' first unit."""
    return values.astype(np.float32).astype(np.float64)
