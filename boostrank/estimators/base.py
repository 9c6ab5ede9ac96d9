"""What all rankers share: ranking, scoring and saving."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from boostrank.core.atomic_write import PathLike
from boostrank.core.cuda.arrays import on_host
from boostrank.core.gains import Gain
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_queries
from boostrank.estimators.features.columns import query_ids, require_ids
from boostrank.estimators.host_arguments import refuse_unknown
from boostrank.estimators.selection.scoring import SCORE_METADATA, mean_score
from boostrank.estimators.selection.search_guard import Split
from boostrank.estimators.training.label_scale import (
    METRICS_WITH_GAIN,
    gain_for,
    metric_for,
    requested_metric,
)
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import Objective

FIT_METADATA = (*SCORE_METADATA, "groups")
VALIDATION_METADATA = tuple(f"{name}_val" for name in ("X", "y", *FIT_METADATA))


class BaseRanker(BaseEstimator):
    """Subclasses supply ``fit``, ``predict(X, qid=)`` and ``qid_column``."""

    __metadata_request__predict = {"qid": True}  # noqa: RUF012
    __metadata_request__score = dict.fromkeys(SCORE_METADATA, True)

    qid_column: Any
    # One metric for all of a search's candidates, whatever gain or eval_metric each is given.
    _search_metric: Metric | None = None
    # A digest of labels that the next fit may not see, but that its metric must suit.
    _other_labels: Sequence[float] | np.ndarray = ()

    def predict(self, X: Any, qid: Any = None) -> np.ndarray:
        raise NotImplementedError

    def rank(self, X: Any, qid: Any = None, **unknown: object) -> np.ndarray:
        """Return each row's rank in its query, from 1. Tied rows keep their order."""
        self._refuse_unknown(BaseRanker.rank, unknown)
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
        **unknown: object,
    ) -> float:
        """Return the mean of ``metric_``, which validation used. Pairs alone get pair accuracy."""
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

    def _metric_for(self, labels: np.ndarray | None) -> Metric:
        """Return the metric to score by. Only a model of format 1, which has none, reads labels."""
        measure = self._search_metric or getattr(self, "metric_", None)
        if labels is None:
            return replace(measure or self._requested_metric(), kind="pair_accuracy", k=None)
        return measure or self._requested_metric(labels)

    def _gain_for(self, labels: np.ndarray) -> Gain:
        """Return the metric's gain, or if it uses none, the one that suited the fit's labels."""
        measure = self._metric_for(labels)
        if measure.kind in METRICS_WITH_GAIN:
            return measure.conventions.gain
        return self._default_gain or gain_for(labels)

    @property
    def _default_gain(self) -> Gain | None:
        return getattr(self, "settings_", {}).get("default_gain")

    def _requested_metric(self, labels: Sequence[float] | np.ndarray = ()) -> Metric:
        """Return the metric that a fit on these labels would have."""
        eval_metric = getattr(self, "eval_metric", None)
        return _suited(eval_metric, getattr(self, "objective", None), labels)

    def _refuse_unknown(self, method: Callable[..., object], unknown: dict[str, object]) -> None:
        if unknown:
            refuse_unknown(method, unknown, self._get_param_names())

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if len(self._other_labels):  # A search or a cascade inside a fold clones again.
            twin._other_labels = self._other_labels
        if (split := Split.being_cloned_for()) is None:
            return twin
        alias = self.get_metadata_routing().fit.requests.get("qid")
        split.check(self.qid_column, alias if isinstance(alias, str) else "qid")
        split.score_as_fitted()
        labels = twin._other_labels = np.append(self._other_labels, split.labels)
        if split.replaces_the_ranker:
            twin._search_metric = _suited(None, None, labels)
        elif split.has_candidates:
            twin._search_metric = self._requested_metric(labels)
        return twin

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, atomically. `load` reads it."""
        from boostrank.estimators.saving.model_file import save

        save(self, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _suited(
    eval_metric: str | Metric | None,
    objective: Objective | str | None,
    labels: Sequence[float] | np.ndarray,
) -> Metric:
    measure = requested_metric(eval_metric, objective)
    if not len(labels):
        return measure
    return metric_for(measure, np.asarray(labels), is_default=eval_metric is None)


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
