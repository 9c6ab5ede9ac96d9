"""Split data without cutting a query apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_consistent_length, check_random_state

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, number, whole_number
from boostrank.core.ids import number_ids, number_values
from boostrank.estimators.features.columns import query_ids, require_ids


def split_units(qid: Any, groups: Any) -> np.ndarray:
    """Number, for each row, the unit that must stay whole: its group if given, or its query."""
    if groups is None:
        return number_ids(qid)[0]
    units = number_ids(groups, "groups")[0]
    if qid is not None:
        queries, ids = number_ids(qid)
        check_length("groups", units, len(queries))
        unit_of = np.empty(len(ids), units.dtype)
        unit_of[queries] = units
        if (cut := unit_of[queries] != units).any():
            raise ValueError(
                f"Query {ids.item(queries[cut.argmax()])!r} lies in more than one of the groups. "
                "A group must hold whole queries; if ids repeat across groups, combine the two."
            )
    return units


def hold_out(units: np.ndarray, fraction: float, random_state: Any) -> np.ndarray:
    """Mark the rows of a random share of the units."""
    count = units.max() + 1
    return (check_random_state(random_state).permutation(count) < _share(count, fraction))[units]


def _share(count: int, fraction: float) -> int:
    if count < 2:
        raise ValueError(
            "Holding out queries needs at least two queries or groups, but there is one."
        )
    return int(np.clip(round(fraction * count), 1, count - 1))


class QueryKFold(BaseCrossValidator):
    """K-fold cross-validation that keeps each query, and each of ``groups``, whole.

    Ids come from ``qid=``, from ``qid_column``, or from ``groups=`` alone. Under metadata routing,
    ``qid`` and ``groups`` are requested by default.

    Parameters
    ----------
    n_splits : int, default 5
    qid_column : str or int, optional
        The column of ``X`` that holds query ids.
    shuffle : bool, default True
        False makes each fold a run of queries, in order of first appearance.
    random_state : int, default 0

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
        qid_column: str | int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits, least=2)
        self.qid_column, self.shuffle, self.random_state = qid_column, shuffle, random_state

    def split(
        self, X: Any, y: Any = None, groups: Any = None, qid: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold."""
        check_aligned(X=X, y=y, groups=groups, qid=qid)
        qid = query_ids(X, qid, self.qid_column)
        require_ids(groups if qid is None else qid, "QueryKFold")
        units = split_units(qid, groups)
        check_consistent_length(X, units)
        count = units.max() + 1
        if count < self.n_splits:
            raise ValueError(f"{count} queries or groups cannot fill {self.n_splits} folds.")
        turns = (
            check_random_state(self.random_state).permutation(count)
            if self.shuffle
            else np.arange(count)
        )
        folds = (turns * self.n_splits // count)[units]
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, qid: Any = None
    ) -> int:
        """Return the number of folds."""
        return self.n_splits


def train_test_split(
    *arrays: Any,
    qid: Any,
    test_size: float = 0.2,
    groups: Any = None,
    time: Any = None,
    random_state: Any = 0,
) -> list[Any]:
    """Split arrays into a training and a test part each, keeping queries whole.

    Parameters
    ----------
    *arrays
        Arrays or data frames with one entry per row. Include the ids to have them split too.
    qid, groups : array-like
        Query ids, and optionally a coarser unit to keep whole.
    test_size : float, default 0.2
        The share of queries, or of groups, to test on.
    time : array-like, optional
        Each row's time. The queries or groups whose last row is latest then form the test part.
    random_state : int, default 0

    Examples
    --------
    >>> train_test_split([10, 20, 30], qid=["a", "b", "a"], time=[1, 5, 2])
    [[10, 30], [20]]
    """
    import pandas as pd

    numbered = {f"array {number}": array for number, array in enumerate(arrays, start=1)}
    check_aligned(**numbered, qid=qid, groups=groups, time=time)
    units = split_units(require_ids(qid, "train_test_split"), groups)
    check_consistent_length(units, time, *arrays)
    if number("test_size", test_size) >= 1:
        raise ValueError(f"test_size is a share of the queries, so below 1, not {test_size!r}.")
    if time is None:
        is_test = hold_out(units, test_size, random_state)
    else:
        codes, moments = number_values(time, "time")
        if pd.api.types.infer_dtype(moments) == "string":
            raise ValueError("time is text, which may not sort by date. Use pandas.to_datetime.")
        ends = np.zeros(units.max() + 1, np.int64)
        np.maximum.at(ends, units, moments.argsort().argsort()[codes])
        is_test = (ends >= np.sort(ends)[-_share(len(ends), test_size)])[units]
        if is_test.all():
            raise ValueError(
                "No query ends before the test period. Lower test_size, or check time."
            )
    parts = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    return [_safe_indexing(array, rows) for array in arrays for rows in parts]
