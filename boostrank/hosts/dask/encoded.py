"""Encoded matrices on the workers: as arrays for the hosts, and scored by a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from boostrank.core.checks import require
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.hosts.contract import Encoded, Model, TreeModel
from boostrank.hosts.dask.cluster import Client, Future
from boostrank.hosts.row_subset import gathered

if TYPE_CHECKING:
    import dask
    import dask.array as da
else:
    dask = require("dask", "dask")
    da = require("dask.array", "dask")

DaskArray: TypeAlias = "da.Array"

T = TypeVar("T")


class Measure(Protocol):
    """A metric or a loss whose mean can be added up from parts."""

    def sums(self, queries: Queries, scores: np.ndarray) -> tuple[float, float]:
        """Return the weighted sum of the values, and the sum of the weights."""

    def divide(self, total: float, weight: float) -> float:
        """Turn `sums` into a mean."""


class _Part(NamedTuple):
    future: Future  # It yields an `Encoded`.
    n_rows: int
    n_queries: int


@dataclass(frozen=True)
class EncodedPartitions:
    """A training or validation set, in parts that hold whole queries."""

    client: Client
    parts: list[_Part]

    @classmethod
    def of(cls, client: Client, futures: list[Future]) -> Self:
        """Keep the futures that yield an `Encoded`, and drop those that yield None."""
        sizes = client.gather(client.map(_size, futures))
        parts = [
            _Part(future, n_rows, n_queries)
            for future, (n_rows, n_queries) in zip(futures, sizes, strict=True)
            if n_rows
        ]
        return cls(client, parts)

    @property
    def n_queries(self) -> int:
        """The number of queries in all the parts."""
        return sum(part.n_queries for part in self.parts)

    def gather(self, function: Callable[..., T], *arguments: object) -> list[T]:
        """Call ``function(encoded, *arguments)`` on each part, and bring the results here."""
        futures = [
            self.client.submit(function, part.future, *arguments, pure=False) for part in self.parts
        ]
        return self.client.gather(futures)

    def row_array(
        self, read: Callable[[Encoded], object], dtype: type, row_shape: tuple[int, ...] = ()
    ) -> DaskArray:
        """Join the arrays that ``read`` takes from each part, with an entry for each row."""
        chunks = [_chunk(read, part, (part.n_rows, *row_shape), dtype) for part in self.parts]
        return da.concatenate(chunks)

    def query_sizes(self) -> DaskArray:
        """Return the number of rows of each query."""
        chunks = [
            _chunk(lambda encoded: encoded.queries.sizes, part, (part.n_queries,), np.int64)
            for part in self.parts
        ]
        return da.concatenate(chunks)

    def query_numbers(self) -> DaskArray:
        """Number each row's query across the parts, so that two on one worker stay apart."""
        chunks = []
        first = 0
        for part in self.parts:
            chunks.append(_chunk(partial(_query_numbers, first), part, (part.n_rows,), np.int64))
            first += part.n_queries
        return da.concatenate(chunks)

    def mean(self, model: Model, measure: Measure) -> float:
        """Return the measure of a model's scores."""
        (mean,) = self._means(_final_sums, model, measure)
        return mean

    def mean_by_round(self, model: TreeModel, measure: Measure) -> list[float]:
        """Return the measure of a model's scores after each of its rounds."""
        return self._means(_sums_by_round, model, measure)

    def _means(
        self, sums_of: Callable[..., list[tuple[float, float]]], model: Model, measure: Measure
    ) -> list[float]:
        model_on_workers = self.client.scatter(model, hash=False)
        sums = np.sum(self.gather(sums_of, model_on_workers, measure), axis=0)
        return [float(measure.divide(total, weight)) for total, weight in sums]


def _size(encoded: Encoded | None) -> tuple[int, int]:
    if encoded is None:
        return 0, 0
    return encoded.queries.n_rows, len(encoded.queries)


def _chunk(
    read: Callable[[Encoded], object], part: _Part, shape: tuple[int, ...], dtype: type
) -> DaskArray:
    return da.from_delayed(dask.delayed(read)(part.future), shape, dtype)


def _query_numbers(first: int, encoded: Encoded) -> np.ndarray:
    return first + encoded.queries.query_numbers()


def _final_sums(encoded: Encoded, model: Model, measure: Measure) -> list[tuple[float, float]]:
    return [measure.sums(encoded.queries, model.predict(encoded.X, Threads().count))]


def _sums_by_round(
    encoded: Encoded, model: TreeModel, measure: Measure
) -> list[tuple[float, float]]:
    return [measure.sums(encoded.queries, scores) for scores in model.stages(gathered(encoded.X))]
