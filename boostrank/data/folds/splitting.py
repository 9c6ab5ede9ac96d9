"""Divide data into folds, each with a part for training, for validation and for testing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from boostrank.core.tabular.splits import SplitUnits
from boostrank.data.ranking_data import RankingData
from boostrank.data.synthetic import make_ranking

N_FOLDS = 5
MIN_PARTS = 3  # One each for training, validation and testing.


class Split(NamedTuple):
    """The three parts of one fold."""

    train: RankingData
    valid: RankingData
    test: RankingData


FoldLoader = Callable[[], Split]


@dataclass(frozen=True)
class Folds:
    """A benchmark's data. Its folds are loaded one at a time, to save memory."""

    name: str
    protocol: str  # How the folds were made, in words.
    fingerprint: str  # It changes whenever the data does.
    loaders: Sequence[FoldLoader]
    group_of_query: Mapping[Hashable, Hashable] | None = None  # Where queries are not independent.
    notes: Sequence[str] = ()  # What the user should know about how the data was read.

    def first(self, n_folds: int) -> Self:
        """Return only the first folds."""
        loaders = self.loaders[:n_folds]
        protocol = f"{self.protocol}, first {len(loaders)} only"
        return replace(self, loaders=loaders, protocol=protocol)


def synthetic_folds() -> Folds:
    """Return one small fold of seeded synthetic data."""
    data = make_ranking(600, mean_size=25)
    return Folds(
        name="synthetic",
        protocol="seeded synthetic data, one split by query",
        fingerprint="synthetic",
        loaders=rotation(data, parts_by_query(data.qid))[:1],
    )


def parts_by_query(qid: np.ndarray, seed: int = 0) -> np.ndarray:
    """Deal the queries into `N_FOLDS` parts at random, and return each row's part."""
    return SplitUnits(qid).dealt_folds(N_FOLDS, np.random.default_rng(seed))


def rotation(data: RankingData, parts: np.ndarray) -> list[FoldLoader]:
    """Return a fold for each part, as LETOR makes them.

    The first fold tests on the last part, validates on the one before it, and trains on the rest.
    Each later fold moves all three along by one part.
    """
    n_parts = parts.max() + 1
    test_part = n_parts - 1
    valid_part = n_parts - 2

    def split(fold: int) -> Split:
        rotated = (parts - fold) % n_parts
        return Split(
            train=data.take(rotated < valid_part),
            valid=data.take(rotated == valid_part),
            test=data.take(rotated == test_part),
        )

    return [partial(split, fold) for fold in range(n_parts)]
