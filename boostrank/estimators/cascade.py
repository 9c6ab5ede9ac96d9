"""Two rankers in a row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from boostrank.core.checks import whole_number
from boostrank.core.cuda.arrays import is_on_device
from boostrank.core.cuda.device import device_of, working_beside
from boostrank.core.gains import Gain
from boostrank.core.tabular.id_columns import IdColumns
from boostrank.core.typing import Column, Features
from boostrank.estimators.base import FIT_METADATA, BaseRanker, ranks_within
from boostrank.estimators.features.columns import (
    QidColumn,
    has_no_rows,
    is_records,
    listed_id_columns,
    query_ids,
    require_ids,
    take_records,
)
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.saving.file_format import SavedModel
from boostrank.estimators.training.label_scale import weighted_digest
from boostrank.estimators.training.measures.readings import EvalMetric, Measure
from boostrank.objectives.base import Objective
from boostrank.objectives.goals.labels import GoalWeights
from boostrank.objectives.user_function import UserFunction

T = TypeVar("T")

# The arguments of `Ranker.fit` by name. Each has a type of its own there.
_FitKeywords: TypeAlias = dict[str, Any]

_ROUTED = ("qid", "sample_weight", "position", "groups", "time")
_ROUTED_FOR_VALIDATION = tuple(f"{name}_val" for name in ("X", "y", *_ROUTED))


class CascadeRanker(BaseRanker):
    """A cheap ranker keeps each query's best rows, and a costly one reorders only those.

    The second is trained on the rows that the first keeps. Rows that tie at the cut are kept in
    row order.

    Parameters
    ----------
    first : Ranker
        The ranker that sees every row.
    second : Ranker
        The ranker that orders the rows that are kept. It needs the same ``qid_column`` and
        ``time_column``.
    keep : int, default 100
        How many rows of each query reach the second ranker.

    Attributes
    ----------
    first_ : Ranker
        A fitted clone of ``first``.
    second_ : Ranker
        A fitted clone of ``second``.
    """

    __metadata_request__fit = dict.fromkeys([*_ROUTED, *_ROUTED_FOR_VALIDATION], True)

    first_: Ranker
    second_: Ranker

    def __init__(self, first: Ranker, second: Ranker, keep: int = 100) -> None:
        self.first = first
        self.second = second
        self.keep = keep

    @property
    def needs_qid(self) -> bool:
        """Whether ``predict`` needs query ids, which for a cascade it always does."""
        return True

    @property
    def qid_column(self) -> QidColumn | None:  # type: ignore[override]
        """The column of ``X`` from which both rankers read the query ids, if any."""
        return self.first.qid_column

    @property
    def eval_metric(self) -> EvalMetric | None:  # type: ignore[override]
        """The ``eval_metric`` of the second ranker, which makes the final order."""
        return self.second.eval_metric

    @property
    def objective(self) -> Objective | UserFunction | str:  # type: ignore[override]
        """The ``objective`` of the second ranker, which makes the final order."""
        return self.second.objective

    @property
    def goals(self) -> GoalWeights | None:  # type: ignore[override]
        """The ``goals`` of the second ranker, which makes the final order."""
        return self.second.goals

    @property
    def metric_(self) -> Measure | None:
        """The metric that ``score`` measures, which is the fitted second ranker's."""
        return self.second_.metric_

    @property
    def _default_gain(self) -> Gain | None:
        return self.second_._default_gain

    def fit(self, X: Features, y: Column, qid: Column | None = None, **metadata: object) -> Self:
        """Fit both rankers. If anything fails, the cascade stays as it was.

        Parameters
        ----------
        X : array-like or data frame
            The features, with a row for each item of each query.
        y : array-like, data frame or dict
            Each row's label. Higher is better. It has a column for each goal of either ranker, if
            both have ``goals``.
        qid : array-like, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        **metadata : object
            The other arguments of ``Ranker.fit``, except for ``pairs`` and ``pairs_val``.

        Returns
        -------
        CascadeRanker
            This cascade, fitted.
        """
        whole_number("keep", self.keep)
        if metadata.get("pairs") is not None or metadata.get("pairs_val") is not None:
            raise ValueError("CascadeRanker learns from labels, not from pairs.")
        if listed_id_columns(self.first.qid_column) != listed_id_columns(self.second.qid_column):
            raise ValueError("Give both rankers the same qid_column, or one would learn from ids.")
        if self.first.time_column != self.second.time_column:
            raise ValueError("Give both rankers the same time_column, or one would learn from it.")
        if (self.first.goals is None) != (self.second.goals is None):
            raise ValueError("Both rankers get the same y, so give goals to both or to neither.")
        given: _FitKeywords = {"X": X, "y": y, "qid": qid, **metadata}
        first = clone(self.first).fit(**given)
        second = clone(self.second)
        kept = dict(given)
        suffixes = [""] if given.get("X_val") is None else ["", "_val"]
        for suffix in suffixes:
            # The second ranker's metric must suit all the rows, not only those that it trains on.
            labels = weighted_digest(given.get("y" + suffix), given.get("sample_weight" + suffix))
            second._other_labels = np.append(second._other_labels, labels)
            kept |= self._kept_rows(first, given, suffix)
        second.fit(**kept)
        # One update, so that a failure or an interrupt never leaves stages from different fits.
        self.__dict__.update(first_=first, second_=second)
        return self

    def _kept_rows(self, first: Ranker, given: _FitKeywords, suffix: str) -> _FitKeywords:
        """Return the arguments whose names end in ``suffix``, for the rows that ``first`` keeps."""
        ranks = first.rank(given["X" + suffix], given.get("qid" + suffix))
        rows = np.flatnonzero(ranks <= self.keep)
        names = [name + suffix for name in ("X", "y", *FIT_METADATA)]
        return {name: _take(given[name], rows) for name in names if given.get(name) is not None}

    def predict(self, X: Features, qid: Column | None = None, **unknown: object) -> np.ndarray:
        """Return minus each row's final rank, since the two rankers' scores share no scale.

        Parameters
        ----------
        X : array-like or data frame
            The rows to score, with the features that ``fit`` was given.
        qid : array-like, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        ndarray
            The scores, in the order of the rows: -1 for the best row of a query, then -2, and so
            on. For ``X`` on a GPU, they are a CuPy array on that GPU.
        """
        self._refuse_unknown(CascadeRanker.predict, unknown)
        check_is_fitted(self)
        if has_no_rows(X):
            return np.zeros(0)
        qid = require_ids(query_ids(X, qid, self.qid_column), "CascadeRanker.predict")
        ranks = self.first_.rank(X, qid)
        kept = np.flatnonzero(ranks <= self.keep)
        kept = kept[np.argsort(ranks[kept], kind="stable")]  # The first ranker breaks ties.
        kept_ids = IdColumns.of(qid).take(kept)
        second_scores = self.second_.predict(_take(X, kept), qid=kept_ids)
        ranks[kept] = ranks_within(second_scores, kept_ids)
        scores = -ranks.astype(np.float64)
        return device_of(X).put(scores) if is_on_device(X) else scores

    def export(self, *args: object, **kwargs: object) -> None:
        """Raise a ``ValueError``, since no other runtime runs two models in a row.

        Export ``first_`` and ``second_`` one by one instead.

        Parameters
        ----------
        *args, **kwargs : object
            The arguments of ``Ranker.export``. They are not used.
        """
        raise ValueError(
            "A CascadeRanker cannot be exported. Export first_ and second_ one by one."
        )

    def _saved_model(self) -> SavedModel:
        return SavedModel([self.first_._saved_stage(), self.second_._saved_stage()], int(self.keep))


def _take(values: T, rows: np.ndarray) -> T:
    if isinstance(values, Mapping):  # Labels, by goal
        return cast(T, {goal: _take(labels, rows) for goal, labels in values.items()})
    if is_records(values):
        return cast(T, take_records(values, rows))
    with working_beside(values):
        return _safe_indexing(values, rows)
