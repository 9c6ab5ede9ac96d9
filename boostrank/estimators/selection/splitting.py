"""Split data without cutting a query apart."""

import warnings
from collections.abc import Iterator
from typing import TypeAlias, TypeVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_consistent_length, check_random_state

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import number, whole_number
from boostrank.core.tabular.splits import SplitUnits
from boostrank.core.tabular.time_cuts import (
    FOR_LASTING_QUERIES,
    FOR_RETURNING_GROUPS,
    Spans,
    latest_groups,
    latest_queries,
)
from boostrank.core.tabular.times import time_ranks
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import QidColumn, query_ids, require_ids

Seed: TypeAlias = int | np.random.RandomState | None
PerRow = TypeVar("PerRow")


class QueryKFold(BaseCrossValidator):
    """K-fold cross-validation that keeps each query, and each group of queries, whole.

    The ids come from the ``qid`` argument of `split`, from ``qid_column``, or from ``groups``
    alone. Under scikit-learn's metadata routing, ``qid`` and ``groups`` are requested by default.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds, at least 2. The folds have equal numbers of queries, give or take one.
    qid_column : str, int or list of them, optional
        The name or index of each column of ``X`` that holds the query ids.
    shuffle : bool, default True
        Whether to assign queries to folds at random. If False, each fold is a run of queries, in
        order of first appearance.
    random_state : int, numpy.random.RandomState or None, default 0
        The seed of the shuffle. None gives other folds on every call.

    Examples
    --------
    >>> [test.tolist() for _, test in QueryKFold(2).split([[0]] * 3, qid=["a", "b", "a"])]
    [[1], [0, 2]]
    """

    __metadata_request__split = {"qid": True, "groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        *,
        qid_column: QidColumn | None = None,
        shuffle: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits, least=2)
        self.qid_column = qid_column
        self.shuffle = shuffle
        self.random_state = random_state

    def split(
        self,
        X: Features,
        y: "Column | None" = None,
        groups: "Column | None" = None,
        qid: "Column | None" = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The features. Only their number of rows and ``qid_column`` are read.
        y : array-like, optional
            The labels, which do not affect the folds.
        groups : array-like or data frame, optional
            For each row, a unit that is coarser than its query, such as its user. All the rows of
            a group go into one fold.
        qid : array-like or data frame, optional
            Each row's query id. It is not needed with ``qid_column`` or ``groups``.

        Yields
        ------
        train : numpy.ndarray
            The numbers of the rows to train on.
        test : numpy.ndarray
            The numbers of the rows to test on.
        """
        check_aligned(X=X, y=y, groups=groups, qid=qid)
        qid = query_ids(X, qid, self.qid_column)
        if groups is None:
            require_ids(qid, "QueryKFold")
        units = SplitUnits(qid, groups)
        check_consistent_length(X, units.of_row)
        rng = check_random_state(self.random_state) if self.shuffle else None
        fold_of_row = units.consecutive_folds(self.n_splits, rng)
        for fold in range(self.n_splits):
            yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)

    def get_n_splits(
        self,
        X: "Features | None" = None,
        y: "Column | None" = None,
        groups: "Column | None" = None,
        qid: "Column | None" = None,
    ) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : array, sparse matrix or data frame, optional
            Ignored. scikit-learn passes the same arguments as to `split`.
        y : array-like, optional
            Ignored.
        groups : array-like, optional
            Ignored.
        qid : array-like, optional
            Ignored.

        Returns
        -------
        int
            The value of ``n_splits``.
        """
        return self.n_splits


def train_test_split(
    *arrays: PerRow,
    qid: Column,
    test_size: float = 0.2,
    groups: "Column | None" = None,
    time: "Column | None" = None,
    random_state: Seed = 0,
) -> list[PerRow]:
    """Split each array into a training part and a test part, keeping queries whole.

    Parameters
    ----------
    *arrays : arrays, lists or data frames
        What to split, each with one entry per row. Include the ids to have them split too.
    qid : array-like or data frame
        Each row's query id, which may span columns.
    test_size : float, default 0.2
        The share of the queries, or of the groups if they are given, to test on.
    groups : array-like or data frame, optional
        For each row, a unit that is coarser than its query, such as its user. No group has rows in
        both parts. With ``time``, leave it out to test on users who return.
    time : array-like, optional
        Each row's time. If it is given, the test part has the latest queries, and every training
        row is earlier than every test row. Tied times stay together, which can change the share.
    random_state : int, numpy.random.RandomState or None, default 0
        The seed that chooses the test part. None gives another split on every call.

    Returns
    -------
    list
        The training part and the test part of the first array, then those of the second, and so
        on. Rows keep their order.

    Warns
    -----
    UserWarning
        If rows are in neither part, which only happens with ``time``. They are those of queries
        that span the cut, and those that a returning group has on the other side of it.

    Examples
    --------
    >>> train_test_split([10, 20, 30], qid=["a", "b", "a"], time=[1, 5, 2])
    [[10, 30], [20]]
    """
    named_arrays = {f"array {place}": array for place, array in enumerate(arrays, start=1)}
    check_aligned(**named_arrays, qid=qid, groups=groups, time=time)
    units = SplitUnits(require_ids(qid, "train_test_split"), groups)
    check_consistent_length(units.of_row, time, *arrays)
    if number("test_size", test_size) >= 1:
        raise ValueError(f"test_size is a share of the queries, so below 1, not {test_size!r}.")
    rng = check_random_state(random_state)
    if time is None:
        is_test = units.hold_out(test_size, rng)
        is_training = ~is_test
    elif groups is None:
        is_training, is_test = _split_in_time(units, None, time, test_size, rng)
    else:
        is_training, is_test = _split_in_time(SplitUnits(qid), units, time, test_size, rng)
    parts = np.flatnonzero(is_training), np.flatnonzero(is_test)
    return [_safe_indexing(array, rows) for array in arrays for rows in parts]


def _split_in_time(
    queries: SplitUnits,
    groups: SplitUnits | None,
    time: Column,
    test_size: float,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the training rows and the test rows, and warn of any others."""
    spans = Spans.of(queries.of_row, queries.count, time_ranks(time))
    if groups is None:
        is_training, is_test = latest_queries(spans, test_size)
    else:
        is_training, is_test = latest_groups(spans, groups.of_queries(queries), test_size, rng)
    is_left_out = ~(is_training | is_test)
    if is_left_out.any():
        cut = spans.starts[is_test].min()
        fits_a_side = (spans.ends < cut) | (spans.starts >= cut)
        if fits_a_side[is_left_out].any():
            reason = f"No group may be in both parts. {FOR_RETURNING_GROUPS}"
        else:
            reason = f"They begin before the cut and end after it. {FOR_LASTING_QUERIES}"
        warnings.warn(
            f"train_test_split left out {is_left_out[queries.of_row].sum():,} of "
            f"{len(queries.of_row):,} rows, in {is_left_out.sum():,} of {queries.count:,} queries, "
            f"so that no test row precedes a training row. {reason}",
            stacklevel=3,
        )
    return is_training[queries.of_row], is_test[queries.of_row]
