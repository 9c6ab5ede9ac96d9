"""Divide rows into parts without cutting a query, or a group of queries, in two.

These splits work alike. Each puts the *units* in some order, which are the groups if there are any
and otherwise the queries, and gives each row the part that its unit's place falls in. Tests on
later rows are in time_cuts.py.
"""

from typing import TypeAlias

import numpy as np
import pandas as pd

from boostrank.core.checks import check_length
from boostrank.core.ids import number_ids
from boostrank.core.tabular.times import time_ranks
from boostrank.core.typing import Column

RandomGenerator: TypeAlias = np.random.Generator | np.random.RandomState

_FLOAT_BITS = 53  # A float64 holds this many bits of a 64-bit hash exactly.
# Ties may multiply a share that is held out by this much, but not take it past a half.
_MOST_GROWTH_BY_TIES = 2
_MOST_HELD_OUT_FOR_TIES = 0.5


class SplitUnits:
    """The unit of each row: its group if ``groups`` is given, or else its query.

    Units are numbered from 0 by first appearance, so a seed gives the same split for ids of any
    type. Each method returns one value for each row.
    """

    def __init__(self, qid: "Column | None", groups: "Column | None" = None) -> None:
        if groups is None:
            self.of_row, names = number_ids(qid)
        else:
            self.of_row, names = number_ids(groups, "groups")
            if qid is not None:
                _check_whole_queries(qid, self.of_row)
        self.count = len(names)

    def hold_out(self, fraction: float, rng: RandomGenerator) -> np.ndarray:
        """Mark the rows of a random share of the units."""
        return self._places(rng) < count_held_out(fraction, self.count)

    def hold_out_validation(
        self, fraction: float, time: "Column | None", rng: RandomGenerator
    ) -> np.ndarray:
        """Mark the rows to validate on: the latest units, or without a time, random ones.

        Units that end at the same time stay together, unless that would hold out far more than
        ``fraction``. Some models never train on what is held out.
        """
        if time is None:
            return self.hold_out(fraction, rng)
        ends = self._ends(time)
        is_held_out = self._latest(fraction, ends)
        most_with_ties = min(_MOST_GROWTH_BY_TIES * fraction, _MOST_HELD_OUT_FOR_TIES)
        if is_held_out.mean() > max(fraction, most_with_ties):
            # The random part is less than the step between two ends, so it orders only the ties.
            untied_ends = ends * self.count + rng.permutation(self.count)
            is_held_out = self._latest(fraction, untied_ends)
        return is_held_out[self.of_row]

    def consecutive_folds(self, n_folds: int, rng: RandomGenerator | None) -> np.ndarray:
        """Cut the units into equal runs, after shuffling them unless ``rng`` is None."""
        self._check_enough_for(n_folds)
        return self._places(rng) * n_folds // self.count

    def dealt_folds(self, n_folds: int, rng: RandomGenerator) -> np.ndarray:
        """Shuffle the units, and deal them to the folds in turn."""
        self._check_enough_for(n_folds)
        return self._places(rng) % n_folds

    def of_queries(self, queries: "SplitUnits") -> np.ndarray:
        """Return the unit of each query, and not of each row."""
        unit_of_query = np.empty(queries.count, np.int64)
        unit_of_query[queries.of_row] = self.of_row
        return unit_of_query

    def _places(self, rng: RandomGenerator | None) -> np.ndarray:
        """Return the place of each row's unit, in a random order or in order of appearance."""
        return self.of_row if rng is None else rng.permutation(self.count)[self.of_row]

    def _ends(self, time: Column) -> np.ndarray:
        """Return the rank of the time of each unit's last row."""
        ends = np.zeros(self.count, np.int64)
        np.maximum.at(ends, self.of_row, time_ranks(time))
        return ends

    def _latest(self, fraction: float, ends: np.ndarray) -> np.ndarray:
        """Mark the share of the units that end last, and those that tie with them."""
        return ends >= np.sort(ends)[-count_held_out(fraction, self.count)]

    def _check_enough_for(self, n_folds: int) -> None:
        if self.count < n_folds:
            raise ValueError(
                f"Cross-validation needs {n_folds} queries or more, or as many groups, but there "
                f"are {self.count}."
            )


def count_held_out(fraction: float, n_units: int) -> int:
    """Turn a share into a number of units that leaves neither part empty."""
    if n_units < 2:
        raise ValueError(
            "Holding out queries needs at least two queries or groups, but there is one."
        )
    return int(np.clip(round(fraction * n_units), 1, n_units - 1))


def end_of_training(
    validation_times: np.ndarray, training_times: np.ndarray, fraction: float
) -> int:
    """Return the time that no training query may follow, and no validation query precede.

    It leaves out no query unless groups return over time. Training then gives up at most its
    latest ``fraction``, or there would be little more than one query of each group to validate on.
    """
    earliest_allowed = np.quantile(training_times, 1 - fraction, method="higher")
    return int(max(earliest_allowed, validation_times.min()))


def hashed_places(units: pd.Series | pd.Index, seed: int) -> np.ndarray:
    """Return a place from 0 up to 1 for each row, which depends only on its unit's id and the seed.

    A cluster orders its units in this way, because no worker sees them all to shuffle them.
    """
    hashes = pd.util.hash_pandas_object(units, index=False).to_numpy()
    seeded = pd.util.hash_array(hashes + np.uint64(seed))
    return (seeded >> np.uint64(64 - _FLOAT_BITS)) / 2.0**_FLOAT_BITS


def find_cut_query(qid: Column, parts: np.ndarray) -> object | None:
    """Return the id of a query that has rows in more than one of the parts, if there is one."""
    query_of_row, ids = number_ids(qid)
    check_length("groups", parts, len(query_of_row))
    part_of_query = np.empty(len(ids), parts.dtype)
    part_of_query[query_of_row] = parts
    is_elsewhere = part_of_query[query_of_row] != parts
    if not is_elsewhere.any():
        return None
    return ids.item(query_of_row[is_elsewhere.argmax()])


def _check_whole_queries(qid: Column, group_of_row: np.ndarray) -> None:
    query = find_cut_query(qid, group_of_row)
    if query is not None:
        raise ValueError(
            f"Query {query!r} lies in more than one of the groups. A group must hold whole "
            "queries; if ids repeat across groups, combine the two."
        )
