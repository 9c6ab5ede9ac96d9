import numpy as np
import pytest

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries

SCORES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(3, size=n).astype(float),
    "last bits": lambda rng, n: 1 + rng.integers(50, size=n) * 2.0**-52,
    "outliers": lambda rng, n: rng.normal(size=n) * 1e-9 + 1e4 * (rng.random(n) < 0.02),
    "extremes": lambda rng, n: rng.choice([-1.7e308, 1.7e308, 0.0, -0.0, 5e-324, 1.0], n),
}


@pytest.mark.parametrize("kind", SCORES)
def test_ranking_is_a_stable_descending_sort(kind, rng):
    sizes = [*range(1, 140), 255, 256, 257, 1023, 1024, 1025, 2048, 2049, 5000, 9001]
    scores = SCORES[kind](rng, sum(sizes))
    ranking = rank_queries(Queries.build(scores, group=sizes), scores, Threads(2))
    expected = np.lexsort((-scores, np.repeat(np.arange(len(sizes)), sizes)))
    assert np.array_equal(ranking.rows, expected)
    assert np.array_equal(ranking.scores, scores[expected])
