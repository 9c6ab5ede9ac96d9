"""What all rankers share: ranking, scoring and saving."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boostrank.core.alignment import check_aligned
from boostrank.core.atomic_write import PathLike
from boostrank.core.checks import whole_number
from boostrank.core.cuda.arrays import on_host
from boostrank.core.gains import Gain
from boostrank.core.pairs import Pairs
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import QidColumn, has_no_rows, query_ids, require_ids
from boostrank.estimators.host_arguments import refuse_unknown
from boostrank.estimators.saving.file_format import SavedModel, write_model
from boostrank.estimators.selection.scoring import SCORE_METADATA, mean_score
from boostrank.estimators.selection.search_guard import SearchSplit
from boostrank.estimators.top_table import top_table
from boostrank.estimators.training.label_scale import (
    METRICS_WITH_GAIN,
    gain_for,
    metric_for,
    requested_metric,
)
from boostrank.estimators.training.measures.readings import EvalMetric, Measure
from boostrank.metrics.metric import Metric, metric
from boostrank.objectives.base import Objective
from boostrank.objectives.goals.labels import GoalWeights
from boostrank.objectives.user_function import UserFunction

FIT_METADATA: tuple[str, ...] = (*SCORE_METADATA, "groups", "time")
VALIDATION_METADATA: tuple[str, ...] = tuple(f"{name}_val" for name in ("X", "y", *FIT_METADATA))
NO_LABELS: np.ndarray = np.zeros(0)


class BaseRanker(BaseEstimator):
    """Subclasses supply ``fit``, `predict`, `_saved_model` and the four options below."""

    __metadata_request__predict = {"qid": True}  # noqa: RUF012
    __metadata_request__score = dict.fromkeys(SCORE_METADATA, True)

    objective: Objective | UserFunction | str
    goals: GoalWeights | None
    eval_metric: EvalMetric | None
    qid_column: QidColumn | None

    # One metric for all of a search's candidates, whatever gain, metric or goals each is given.
    _search_metric: Measure | None = None
    # A digest of labels that the next fit may not see, but that its metric must suit.
    _other_labels: np.ndarray = NO_LABELS

    def predict(self, X: Features, qid: Column | None = None) -> np.ndarray:
        """Return a score for each row.

        Parameters
        ----------
        X : array-like or data frame
            The rows to score.
        qid : array-like, optional
            Each row's query id.

        Returns
        -------
        ndarray
            The scores. Within a query, a higher one ranks first.
        """
        raise NotImplementedError

    def rank(self, X: Features, qid: Column | None = None, **unknown: object) -> np.ndarray:
        """Return each row's rank within its query.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to rank, with the features that ``fit`` was given.
        qid : array-like or data frame, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        ndarray of int
            The ranks, in the order of the rows. The best row of a query has rank 1, and rows with
            equal scores keep their order.
        """
        self._refuse_unknown(BaseRanker.rank, unknown)
        if has_no_rows(X):
            check_is_fitted(self)
            return np.zeros(0, np.int64)
        qid = require_ids(query_ids(X, qid, self.qid_column), "rank")
        return ranks_within(self.predict(X, qid=qid), qid)

    def top(
        self,
        X: Features,
        k: int = 10,
        qid: Column | None = None,
        *,
        row_id: Column | None = None,
        **unknown: object,
    ) -> pd.DataFrame:
        """Return each query's best rows.

        Parameters
        ----------
        X : array-like, data frame or list of dicts
            The rows to choose from, in any order, with the features that ``fit`` was given.
        k : int, default 10
            How many rows to return for each query. A shorter query gives all that it has.
        qid : array-like or data frame, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        row_id : array-like or data frame, optional
            What to call each row, such as its item. By default it is the row's number, from 0.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        pandas.DataFrame
            The columns ``qid``, ``row_id``, ``rank`` and ``score``, with the ranks of `rank` and
            the scores of `predict`. Queries are in order of first appearance, each with its best
            row first. An id that spans columns is a tuple.
        """
        self._refuse_unknown(BaseRanker.top, unknown)
        k = whole_number("k", k)
        check_aligned(X=X, qid=qid, row_id=row_id)
        threads = Threads(getattr(self, "n_jobs", None))
        if has_no_rows(X):
            check_is_fitted(self)
            return top_table(np.zeros(0), k, [] if qid is None else qid, row_id, threads)
        qid = require_ids(query_ids(X, qid, self.qid_column), "top")
        return top_table(self.predict(X, qid=qid), k, qid, row_id, threads)

    def score(
        self,
        X: Features,
        y: Column | None = None,
        qid: Column | None = None,
        sample_weight: Column | None = None,
        position: Column | None = None,
        row_id: Column | None = None,
        pairs: Pairs | None = None,
        **unknown: object,
    ) -> float:
        """Return the mean of ``metric_``, which validation used, over the queries.

        Parameters
        ----------
        X : array-like or data frame
            The rows to score, with the features that ``fit`` was given.
        y : array-like or data frame, optional
            Each row's label, or with ``goals``, a column for each. Without labels, the result is
            the accuracy on ``pairs``.
        qid : array-like or data frame, optional
            Each row's query id. By default the ids are read from ``qid_column``.
        sample_weight : array-like, optional
            Each row's weight. A query counts by the mean weight of its rows.
        position : array-like, optional
            The display rank, from 1, at which each row was shown. Clicks are then weighted by the
            ranker's ``propensities_``.
        row_id : array-like, optional
            The ids by which ``pairs`` names the rows.
        pairs : Pairs, optional
            Explicit preferences between rows.
        **unknown : object
            Any other argument raises a ``TypeError`` that says what to write instead.

        Returns
        -------
        float
            The metric's mean. Higher is better, so ``winner_log_loss`` is negated.
        """
        self._refuse_unknown(BaseRanker.score, unknown)
        return mean_score(
            self,
            X,
            y,
            BaseRanker._metric_for,
            qid=qid,
            sample_weight=sample_weight,
            position=position,
            row_id=row_id,
            pairs=pairs,
        )

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which ``boostrank.load`` reads.

        The file holds no pickle and no code, and every later release opens it.

        Parameters
        ----------
        path : str or path
            Where to write. A file that is already there is replaced only by a complete one.
        """
        check_is_fitted(self)
        write_model(path, self._saved_model())

    def _saved_model(self) -> SavedModel:
        """Return what the model file holds of this fitted ranker."""
        raise NotImplementedError

    def _metric_for(self, labels: np.ndarray | None) -> Measure:
        """Return the metric to score by. Only a model of format 1, which has none, reads labels."""
        measure = self._search_metric or getattr(self, "metric_", None)
        if measure is None:
            known_labels = NO_LABELS if labels is None else labels
            measure = _metric_of_fit(self.eval_metric, self.objective, self.goals, known_labels)
        if labels is None:
            if not isinstance(measure, Metric):
                return metric("pair_accuracy")
            return replace(measure, kind="pair_accuracy", k=None)
        return measure

    def _gain_for(self, labels: np.ndarray) -> Gain:
        """Return the metric's gain, or if it uses none, the one that suited the fit's labels."""
        measure = self._metric_for(labels)
        if isinstance(measure, Metric) and measure.kind in METRICS_WITH_GAIN:
            return measure.conventions.gain
        return self._default_gain or gain_for(labels)

    @property
    def _default_gain(self) -> Gain | None:
        """The gain that suited the fit's labels. A model of format 1 did not record it."""
        return getattr(self, "settings_", {}).get("default_gain")

    def _refuse_unknown(self, method: Callable[..., object], unknown: dict[str, object]) -> None:
        if unknown:
            refuse_unknown(method, unknown, self._get_param_names())

    def __sklearn_clone__(self) -> Self:
        """Clone. If that is for a split of a search, check the split and note all its labels."""
        clone = super().__sklearn_clone__()
        if len(self._other_labels):  # A search or a cascade inside a fold clones again.
            clone._other_labels = self._other_labels
        split = SearchSplit.being_cloned_for()
        if split is None:
            return clone
        alias = self.get_metadata_routing().fit.requests.get("qid")
        split.check(self.qid_column, alias if isinstance(alias, str) else "qid")
        split.score_as_fitted()
        labels = np.append(self._other_labels, split.labels)
        clone._other_labels = labels
        if split.replaces_the_ranker:  # Its rivals are other rankers, with options of their own.
            clone._search_metric = _metric_of_fit(None, "auto", split.goals, labels)
        elif split.has_candidates:
            clone._search_metric = _metric_of_fit(
                self.eval_metric, self.objective, self.goals, labels
            )
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def _metric_of_fit(
    eval_metric: EvalMetric | None,
    objective: Objective | UserFunction | str,
    goals: GoalWeights | None,
    labels: np.ndarray,
) -> Measure:
    """Return the metric that a fit with these options would have, on these labels if any."""
    measure = requested_metric(eval_metric, objective, goals)
    if not len(labels):
        return measure
    return metric_for(measure, labels, is_default=eval_metric is None)


def unlabelled_queries(qid: Column, n_rows: int) -> Queries:
    """Arrange rows by query where there are no labels."""
    return Queries.build(np.zeros(n_rows), qid=qid)


def ranks_within(scores: np.ndarray, qid: Column) -> np.ndarray:
    """Return each score's rank in its query, from 1."""
    scores = on_host(scores)
    queries = unlabelled_queries(qid, len(scores))
    rows_by_rank = rank_queries(queries, queries.arrange(scores), Threads()).rows
    ranks = np.empty(len(scores), np.int64)
    ranks[rows_by_rank] = queries.places() + 1
    return queries.restore(ranks)
