"""Random numbers that depend only on a seed, a query and its scores.

No host tells a callback the round. Scores change every round, though, so hashing them gives
fresh draws with no state, whatever the number of threads.
"""

from typing import NamedTuple

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.threads import Threads

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TABLE_BITS = 12
_QUANTILES = (np.arange(1 << _TABLE_BITS) + 0.5) / (1 << _TABLE_BITS)
LOGISTIC_QUANTILES = np.log(_QUANTILES / (1 - _QUANTILES)).astype(np.float32)
ROWS_PER_DRAW = 4  # One draw has the bits to pick a quantile for each of so many rows.
BITS_PER_ROW = 64 // ROWS_PER_DRAW


@inlined
def random_bits(stream: np.uint64, index: int) -> np.uint64:
    """Return a stream's draw at an index, by SplitMix64."""
    bits = stream + np.uint64(index + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def query_stream(seed: int, query: int, scores: np.ndarray) -> np.uint64:
    """Start a stream. Scores count at float32 precision, to ignore a host's rounding."""
    digest = np.uint64(0)
    for row in range(len(scores)):
        digest += digest_term(np.float32(scores[row]).view(np.uint32), row)
    return start_stream(seed, query, digest)


@inlined
def digest_term(score_bits: np.uint32, row: int) -> np.uint64:
    """Return what one score adds to its query's digest."""
    return np.uint64(score_bits) * np.uint64(2 * row + 1)


@inlined
def start_stream(seed: int, query: int, digest: np.uint64) -> np.uint64:
    """Mix a seed, a query's number and the digest of its scores."""
    return random_bits(random_bits(np.uint64(seed), query) ^ digest, 0)


@inlined
def uniform(stream: np.uint64, index: int) -> float:
    """Return a draw from [0, 1)."""
    return np.int64(random_bits(stream, index) >> np.uint64(11)) * 2.0**-53


@inlined
def add_logistic_noise(
    scores: np.ndarray, scale: float, stream: np.uint64, out: np.ndarray
) -> None:
    """Write scores plus logistic noise to ``out``."""
    n_in_whole_draws = len(scores) - len(scores) % ROWS_PER_DRAW
    for first in range(0, n_in_whole_draws, ROWS_PER_DRAW):
        bits = random_bits(stream, first)
        for turn in range(ROWS_PER_DRAW):
            row = np.uint64(first + turn)
            out[row] = scores[row] + scale * _logistic_draw(bits, turn)
    bits = random_bits(stream, n_in_whole_draws)
    for turn in range(len(scores) - n_in_whole_draws):
        row = np.uint64(n_in_whole_draws + turn)
        out[row] = scores[row] + scale * _logistic_draw(bits, turn)


@inlined
def _logistic_draw(bits: np.uint64, turn: int) -> float:
    """Pick a quantile with one row's share of the random bits."""
    own_bits = bits >> np.uint64(turn * BITS_PER_ROW)
    return LOGISTIC_QUANTILES[own_bits & np.uint64(len(LOGISTIC_QUANTILES) - 1)]


def noisy_scores(
    queries: Queries, scores: np.ndarray, scale: float, seed: int, threads: Threads
) -> np.ndarray:
    """Return scores plus this round's logistic noise."""
    noisy = np.empty(len(scores))
    for_each_query(_add_noise, _NoiseJob(scores, scale, seed, noisy), queries, threads)
    return noisy


class _NoiseJob(NamedTuple):
    scores: np.ndarray
    scale: float
    seed: int
    noisy: np.ndarray


def _add_noise(job: _NoiseJob, query: int, start: int, stop: int, scratch: None) -> None:
    scores = job.scores[start:stop]
    stream = query_stream(job.seed, query, scores)
    add_logistic_noise(scores, job.scale, stream, job.noisy[start:stop])
