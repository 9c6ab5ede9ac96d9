"""Tell a split by time, which may cut a query's rows in two, from a split that leaks."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from boostrank.core.ids import number_ids

TrainAndTest = tuple[np.ndarray, np.ndarray]  # Row numbers or masks.


def leaking_query(
    ids: ArrayLike, split: TrainAndTest, all_splits: Callable[[], Iterable[TrainAndTest]] | None
) -> object | None:
    """Return the id of a query that the split cuts in a way that time cannot explain, if any.

    A query may be tested on rows that follow all its training rows. If the user made the splits,
    ``all_splits`` yields them. The rows may then be in any order, but time still runs one way: two
    splits never train on each other's test rows, as those of a k-fold do.
    """
    codes, distinct = number_ids(ids)
    rows = np.arange(len(codes))
    train, test = (rows[part] for part in split)
    if np.array_equal(train, test):  # Scoring the training set cuts nothing.
        return None
    last_trained = np.full(len(distinct), -1)
    np.maximum.at(last_trained, codes[train], train)
    leaking = codes[test[test < last_trained[codes[test]]]]
    if len(leaking) and all_splits is not None:
        others = ((rows[other_train], rows[other_test]) for other_train, other_test in all_splits())
        leaking = _trained_both_ways(codes, train, test, others)
    return distinct.item(leaking[0]) if len(leaking) else None


def _trained_both_ways(
    codes: np.ndarray, train: np.ndarray, test: np.ndarray, others: Iterable[TrainAndTest]
) -> np.ndarray:
    """Return queries in which this split and one of the others train on each other's test rows."""
    is_trained = np.zeros(len(codes), bool)
    is_trained[train] = True
    is_tested = np.zeros(len(codes), bool)
    is_tested[test] = True
    for other_train, other_test in others:
        we_learn = other_test[is_trained[other_test]]
        they_learn = other_train[is_tested[other_train]]
        if len(we_learn) and len(they_learn):
            both = np.intersect1d(codes[we_learn], codes[they_learn])
            if len(both):
                return both
    return codes[:0]
