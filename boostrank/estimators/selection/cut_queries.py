"""Tell a split by time, which may cut a query's rows in two, from a split that leaks."""

from collections.abc import Callable, Iterable

import numpy as np

from boostrank.core.ids import number_ids
from boostrank.core.typing import Column

TrainAndTest = tuple[np.ndarray, np.ndarray]  # Row numbers or masks.


def leaking_query(
    ids: Column, split: TrainAndTest, all_splits: Callable[[], Iterable[TrainAndTest]] | None
) -> object | None:
    """Return the id of a query that the split cuts in a way that time cannot explain, if any.

    A query may be tested on rows that follow all its training rows. If the user made the splits,
    ``all_splits`` yields them. The rows may then be in any order, but time still runs one way: two
    splits never train on each other's test rows, as those of a k-fold do.
    """
    query_of_row, distinct_ids = number_ids(ids)
    n_rows = len(query_of_row)
    train, test = _row_numbers(split, n_rows)
    if np.array_equal(train, test):  # Scoring the training set cuts nothing.
        return None
    last_trained_row = np.full(len(distinct_ids), -1)
    np.maximum.at(last_trained_row, query_of_row[train], train)
    is_tested_early = test < last_trained_row[query_of_row[test]]
    leaking = query_of_row[test[is_tested_early]]
    if len(leaking) and all_splits is not None:
        leaking = _trained_both_ways(query_of_row, train, test, all_splits())
    return distinct_ids.item(leaking[0]) if len(leaking) else None


def _row_numbers(split: TrainAndTest, n_rows: int) -> TrainAndTest:
    train, test = split
    rows = np.arange(n_rows)
    return rows[train], rows[test]


def _trained_both_ways(
    query_of_row: np.ndarray, train: np.ndarray, test: np.ndarray, others: Iterable[TrainAndTest]
) -> np.ndarray:
    """Return queries in which this split and one of the others train on each other's test rows."""
    n_rows = len(query_of_row)
    is_trained = np.zeros(n_rows, bool)
    is_trained[train] = True
    is_tested = np.zeros(n_rows, bool)
    is_tested[test] = True
    for other in others:
        other_train, other_test = _row_numbers(other, n_rows)
        trained_here_tested_there = other_test[is_trained[other_test]]
        trained_there_tested_here = other_train[is_tested[other_train]]
        if len(trained_here_tested_there) and len(trained_there_tested_here):
            queries = np.intersect1d(
                query_of_row[trained_here_tested_there], query_of_row[trained_there_tested_here]
            )
            if len(queries):
                return queries
    return np.empty(0, np.int64)
