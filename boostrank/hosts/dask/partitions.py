"""A frame's rows in partitions that hold whole queries, and stay on the workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from boostrank.core.checks import check_rows, finite_array
from boostrank.core.ids import number_ids
from boostrank.core.queries import Queries
from boostrank.core.tabular.times import comparable_times
from boostrank.hosts.contract import Encoded
from boostrank.hosts.dask.cluster import Client, Future
from boostrank.hosts.dask.encoded import EncodedPartitions
from boostrank.hosts.dask.frames import FrameWithRoles, columns_of_role, role_column

T = TypeVar("T")

_LABEL = role_column("label")
_WEIGHT = role_column("weight")
_TIME = role_column("time")
_SCALED_WEIGHT = role_column("scaled_weight")

# Marks a partition's rows to validate on, and those to train on.
HeldOut: TypeAlias = Callable[["Partition"], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Partition:
    """Some whole queries, as a worker sees them."""

    rows: pd.DataFrame
    width: int  # How many of the columns are the user's own. Those of the roles follow.

    def __sizeof__(self) -> int:
        """Dask spills to disk by this size, which would otherwise leave out the rows."""
        return sizeof(self.rows)

    @property
    def X(self) -> pd.DataFrame:
        """The user's own columns."""
        return self.rows.iloc[:, : self.width]

    @property
    def units(self) -> pd.Index:
        """Each row's group, or else its query. No split puts one on both sides."""
        ids = self.ids("group" if columns_of_role("group", self.rows.columns) else "qid")
        return pd.MultiIndex.from_frame(ids) if ids.shape[1] > 1 else pd.Index(ids.iloc[:, 0])

    def ids(self, role: str) -> pd.DataFrame:
        """Return the columns of the query ids or the groups, under the user's names for them."""
        added = self.rows[columns_of_role(role, self.rows.columns)]
        return added.rename(columns=lambda name: name.removeprefix(role_column(role)))

    def queries(self) -> Queries:
        """Arrange the rows by query. They have weights once `Partitions.reweighted` gave some."""
        weights = self.rows.get(_SCALED_WEIGHT)
        return Queries.build(self.rows[_LABEL], qid=self.ids("qid"), weight=weights)

    def given_weights(self) -> np.ndarray:
        """Return the user's weights, checked. All of one partition's may be zero."""
        weights = finite_array("Weights", self.rows[_WEIGHT])
        check_rows("Weights", weights, weights >= 0, "0 or more")
        return weights

    def check_groups(self) -> None:
        """Raise if a query lies in more than one group."""
        queries = self.queries()
        groups, _ = number_ids(self.ids("group"), "groups")
        queries.one_per_query(queries.arrange(groups), "groups")

    def check_times(self) -> None:
        """Raise if a time is missing, or cannot be put in order."""
        comparable_times(self.rows[_TIME])

    def query_times(self) -> pd.Series:
        """Return, for each row, the time of its query's last row."""
        query_of_row, _ = number_ids(self.ids("qid"))
        return comparable_times(self.rows[_TIME]).groupby(query_of_row).transform("max")

    def ends(self) -> pd.Series:
        """Return the time of each query's last row. The index has the queries' `units`."""
        is_first_row = ~self.ids("qid").duplicated().to_numpy()
        return self.query_times().set_axis(self.units)[is_first_row].sort_index()


@dataclass(frozen=True)
class Partitions:
    """The partitions of a frame that have rows. Each future yields a `Partition`."""

    client: Client
    futures: list[Future]

    @classmethod
    def of(cls, client: Client, source: FrameWithRoles) -> Self:
        """Compute a frame, moving all the rows of each query into one partition."""
        n_workers = len(client.nthreads())
        n_partitions = max(source.frame.npartitions, 2 * n_workers)
        id_columns = columns_of_role("qid", source.frame.columns)
        shuffled = source.frame.shuffle(on=id_columns, npartitions=n_partitions)
        frames = client.compute(shuffled.to_delayed())
        futures = client.map(Partition, frames, width=source.example.shape[1])
        partitions = cls(client, futures)._without_empty()
        if not partitions.futures:
            raise ValueError("X has no rows.")
        return partitions

    def gather(self, function: Callable[[Partition], T]) -> list[T]:
        """Call a function on each partition, on its worker, and bring the results here."""
        return self.client.gather(self._map(function))

    def reweighted(self, scale: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Give the rows their weights on another scale, and drop the queries of weight zero."""
        return replace(self, futures=self._map(partial(_reweighted, scale)))._without_empty()

    def encoded(self, encode: Callable[[Partition], Encoded]) -> EncodedPartitions:
        """Encode all the queries."""
        return EncodedPartitions.of(self.client, self._map(encode))

    def split(
        self, encode: Callable[[Partition], Encoded], held_out: HeldOut
    ) -> tuple[EncodedPartitions, EncodedPartitions]:
        """Encode the queries to train on, and those that are held out."""
        encode_part = partial(_encoded_part, encode, held_out)
        training = self._encoded_some(partial(encode_part, wants_held_out=False))
        validation = self._encoded_some(partial(encode_part, wants_held_out=True))
        return training, validation

    def _encoded_some(self, encode: Callable[[Partition], Encoded | None]) -> EncodedPartitions:
        futures = self._map(encode)
        encoded = EncodedPartitions.of(self.client, futures)
        if not encoded.n_queries:
            raise ValueError("There are too few queries or groups to hold some out. Pass X_val.")
        return encoded

    def _map(self, function: Callable[[Partition], object]) -> list[Future]:
        return self.client.map(function, self.futures, pure=False)

    def _without_empty(self) -> Self:
        lengths = self.gather(lambda partition: len(partition.rows))
        kept = [future for future, length in zip(self.futures, lengths, strict=True) if length]
        return replace(self, futures=kept)


def _reweighted(scale: Callable[[np.ndarray], np.ndarray], partition: Partition) -> Partition:
    weights = scale(partition.given_weights())
    query_of_row, _ = number_ids(partition.ids("qid"))
    query_has_weight = np.bincount(query_of_row, weights) > 0
    rows = partition.rows.assign(**{_SCALED_WEIGHT: weights})
    return replace(partition, rows=rows[query_has_weight[query_of_row]])


def _encoded_part(
    encode: Callable[[Partition], Encoded],
    held_out: HeldOut,
    partition: Partition,
    wants_held_out: bool,
) -> Encoded | None:
    """Return None if no query of this partition is wanted."""
    is_held_out, is_training = held_out(partition)
    rows = partition.rows[is_held_out if wants_held_out else is_training]
    if not len(rows):
        return None
    return encode(replace(partition, rows=rows))
