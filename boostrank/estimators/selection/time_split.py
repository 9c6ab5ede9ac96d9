"""Cross-validate forward in time, by whole queries."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, whole_number
from boostrank.core.tabular.gaps import Gap, clean_gap, starts_of_gaps
from boostrank.core.tabular.splits import SplitUnits
from boostrank.core.tabular.time_cuts import (
    FOR_LASTING_QUERIES,
    FOR_RETURNING_GROUPS,
    Spans,
    walking_cuts,
)
from boostrank.core.tabular.times import time_ranks
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import (
    QidColumn,
    columns_of,
    find_time_column,
    query_ids,
    require_ids,
)


class QueryTimeSplit(BaseCrossValidator):
    """Cross-validation that tests on later and later queries, and trains on all earlier ones.

    Queries stay whole, and every training row is earlier than every test row. A query is tested in
    the period in which it starts, and trained on once it has ended. Rows may be in any order.

    The ids come from the ``qid`` argument of `split`, from ``qid_column``, or from ``groups``
    alone, and the times from ``time`` or ``time_column``. Under scikit-learn's metadata routing,
    ``qid``, ``groups`` and ``time`` are requested by default.

    Parameters
    ----------
    n_splits : int, default 5
        The number of test periods. They have about as many queries each as the first training
        part, as far as tied times allow.
    gap : number, timedelta, str or pandas.DateOffset, optional
        Training ends more than this long before testing starts, as it must if labels arrive late.
        For times that are numbers it is a number in their unit, so that 1 leaves out one numbered
        week. For dates it is a duration, such as ``"7D"``. It does not move the test periods.
    qid_column : str, int or list of them, optional
        The name or index of each column of ``X`` that holds the query ids.
    time_column : str or int, optional
        The name or index of the column of ``X`` that holds the times.

    Examples
    --------
    >>> splits = QueryTimeSplit(2).split([[0]] * 4, qid=list("abca"), time=[1, 9, 5, 2])
    >>> [(train.tolist(), test.tolist()) for train, test in splits]
    [([0, 3], [2]), ([0, 2, 3], [1])]
    """

    __metadata_request__split = {"qid": True, "groups": True, "time": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        gap: Gap | None = None,
        *,
        qid_column: QidColumn | None = None,
        time_column: str | int | None = None,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits)
        clean_gap(gap)
        self.gap = gap
        self.qid_column = qid_column
        self.time_column = time_column

    def split(
        self,
        X: Features,
        y: "Column | None" = None,
        groups: "Column | None" = None,
        qid: "Column | None" = None,
        time: "Column | None" = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each period, from the earliest.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The features. Only their number of rows, ``qid_column`` and ``time_column`` are read.
        y : array-like, optional
            The labels, which do not affect the splits.
        groups : array-like or data frame, optional
            For each row, a unit that is coarser than its query, such as its user. A split does not
            train on the groups that it tests. Leave it out to test on users who return.
        qid : array-like or data frame, optional
            Each row's query id. It is not needed with ``qid_column`` or ``groups``.
        time : array-like, optional
            When each row happened, as in ``Ranker.fit``. It is not needed with ``time_column``.

        Yields
        ------
        train : numpy.ndarray
            The numbers of the rows to train on.
        test : numpy.ndarray
            The numbers of the rows to test on.
        """
        check_aligned(X=X, y=y, groups=groups, qid=qid, time=time)
        qid = query_ids(X, qid, self.qid_column)
        if groups is None:
            require_ids(qid, "QueryTimeSplit")
        units = SplitUnits(qid, groups)
        queries = units if qid is None or groups is None else SplitUnits(qid)
        check_consistent_length(X, queries.of_row)
        group_of_query = units.of_queries(queries)
        time = self._times(X, time)
        ranks = time_ranks(time)
        check_length("time", ranks, len(queries.of_row))

        spans = Spans.of(queries.of_row, queries.count, ranks)
        cuts = walking_cuts(spans, self.n_splits)
        gap = clean_gap(self.gap)
        training_stops = cuts if gap is None else starts_of_gaps(time, ranks, cuts, gap)
        test_stops = [*cuts[1:], len(ranks)]
        for training_stop, cut, test_stop in zip(training_stops, cuts, test_stops, strict=True):
            is_test = (spans.starts >= cut) & (spans.starts < test_stop)
            has_ended = spans.ends < training_stop
            is_training = has_ended & ~np.isin(group_of_query, group_of_query[is_test])
            self._check_training(spans.starts < training_stop, has_ended, is_training)
            yield (
                np.flatnonzero(is_training[queries.of_row]),
                np.flatnonzero(is_test[queries.of_row]),
            )

    def get_n_splits(
        self,
        X: "Features | None" = None,
        y: "Column | None" = None,
        groups: "Column | None" = None,
        qid: "Column | None" = None,
        time: "Column | None" = None,
    ) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X : array, sparse matrix or data frame, optional
            Ignored. scikit-learn passes the same arguments as to `split`.
        y, groups, qid, time : array-like, optional
            Ignored.

        Returns
        -------
        int
            The value of ``n_splits``.
        """
        return self.n_splits

    def _times(self, X: Features, time: "Column | None") -> Column:
        if time is not None:
            return time
        if self.time_column is None:
            raise ValueError(
                "QueryTimeSplit needs times. Pass time=, or keep them in X and give it "
                "time_column=. (In a search, time= needs enable_metadata_routing=True.)"
            )
        columns = columns_of(X)
        return columns.values(find_time_column(columns, self.time_column))

    def _check_training(
        self, has_started: np.ndarray, has_ended: np.ndarray, is_training: np.ndarray
    ) -> None:
        """Raise if a split has no query to train on, and warn if it must leave out most."""
        if not has_ended.any():
            raise ValueError(
                f"With gap={self.gap!r}, no query ends early enough to train the first split on. "
                "Lower gap or n_splits."
            )
        if not is_training.any():
            raise ValueError(
                "A split has nothing to train on, since all its earlier groups return in its test "
                f"period. {FOR_RETURNING_GROUPS}"
            )
        if is_training.sum() < has_started.sum() / 2:
            n_lasting = np.count_nonzero(has_started & ~has_ended)
            n_returning = np.count_nonzero(has_ended & ~is_training)
            if n_returning > n_lasting:
                reason = f"{n_returning:,} are of groups that it tests. {FOR_RETURNING_GROUPS}"
            else:
                reason = f"{n_lasting:,} have not ended in time. {FOR_LASTING_QUERIES}"
            warnings.warn(
                f"A split trains on only {is_training.sum():,} of its {has_started.sum():,} "
                f"earlier queries: {reason}",
                stacklevel=3,
            )
