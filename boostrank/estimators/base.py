"""What all rankers share: ranking, scoring and saving."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from boostrank.core.cuda.arrays import on_host
from boostrank.core.files import PathLike
from boostrank.core.queries import Queries
from boostrank.core.ranking import rank_queries
from boostrank.core.threads import Threads
from boostrank.estimators.columns import query_ids, require_ids
from boostrank.estimators.label_scale import metric_for, requested_metric
from boostrank.estimators.scoring import SCORE_METADATA, mean_score
from boostrank.estimators.search_guard import Split
from boostrank.metrics.metric import Metric

FIT_METADATA = (*SCORE_METADATA, "groups")
VALIDATION_METADATA = tuple(f"{name}_val" for name in ("X", "y", *FIT_METADATA))


class BaseRanker(BaseEstimator):
    """Subclasses supply ``fit``, ``predict(X, qid=)`` and ``qid_column``."""

    __metadata_request__predict = {"qid": True}  # noqa: RUF012
    __metadata_request__score = dict.fromkeys(SCORE_METADATA, True)

    qid_column: Any
    _search_metric: tuple[Metric, bool] | None = None  # Only a search's candidates have one.

    def predict(self, X: Any, qid: Any = None) -> np.ndarray:
        raise NotImplementedError

    def rank(self, X: Any, qid: Any = None) -> np.ndarray:
        """Return each row's rank in its query, from 1. Tied rows keep their order."""
        qid = require_ids(query_ids(X, qid, self.qid_column), "rank")
        return ranks_within(self.predict(X, qid=qid), qid)

    def score(
        self,
        X: Any,
        y: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        position: Any = None,
        row_id: Any = None,
        pairs: Any = None,
    ) -> float:
        """Return the mean of ``metric_``, which validation used. Pairs alone get pair accuracy."""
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

    def _metric_for(self, labels: np.ndarray | None) -> Metric:
        """Return ``metric_``, with its defaults widened if these labels go beyond the fit's."""
        measure, is_default = self._search_metric or self._own_metric()
        if labels is None:
            return replace(measure, kind="pair_accuracy", k=None)
        return metric_for(measure, labels, is_default=is_default)

    def _own_metric(self) -> tuple[Metric, bool]:
        """Return the metric, and whether it is the default. Early model files do not hold one."""
        measure = getattr(self, "metric_", None) or self._requested_metric()
        return measure, getattr(self, "eval_metric", None) is None

    def _requested_metric(self) -> Metric:
        eval_metric = getattr(self, "eval_metric", None)
        return requested_metric(eval_metric, getattr(self, "objective", None))

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if (split := Split.being_cloned_for()) is None:
            return twin
        alias = self.get_metadata_routing().fit.requests.get("qid")
        split.check(self.qid_column, alias if isinstance(alias, str) else "qid")
        if split.has_candidates:
            twin._search_metric = self._metric_of_search(split)
        return twin

    def _metric_of_search(self, split: Split) -> tuple[Metric, bool]:
        """Return one metric for all candidates, whatever gain or eval_metric each is given."""
        is_default = getattr(self, "eval_metric", None) is None
        measure = self._requested_metric()
        if split.replaces_the_ranker:
            measure = requested_metric(None, None)
            is_default = True
        if (labels := split.labels) is not None:
            measure = metric_for(measure, labels, is_default=is_default)
        return measure, is_default

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, atomically. `load` reads it."""
        from boostrank.estimators.model_file import save

        save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def unlabelled_queries(qid: Any, n_rows: int) -> Queries:
    """Arrange rows by query where there are no labels."""
    return Queries.build(np.zeros(n_rows), qid=qid)


def ranks_within(scores: np.ndarray, qid: Any) -> np.ndarray:
    """Return each score's rank in its query, from 1."""
    scores = on_host(scores)
    queries = unlabelled_queries(qid, len(scores))
    ranks = np.empty(len(scores), np.int64)
    ranks[rank_queries(queries, queries.arrange(scores), Threads()).rows] = queries.places() + 1
    return queries.restore(ranks)
