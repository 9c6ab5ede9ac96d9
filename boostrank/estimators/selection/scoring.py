"""Score a fitted ranker, or a pipeline that ends in one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import finite_array
from boostrank.core.pairs import judged_queries
from boostrank.estimators.features.columns import query_ids, require_ids
from boostrank.estimators.training.label_scale import check_measurable, with_gain
from boostrank.metrics.metric import Metric, metric

SCORE_METADATA = ("qid", "sample_weight", "position", "row_id", "pairs")


@dataclass(frozen=True)
class Scorer:
    """A metric in the form that scikit-learn's ``scoring=`` takes. Make one with `scorer`."""

    metric: Metric
    qid_column: str | int | None = None

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        qid: Any = None,
        sample_weight: Any = None,
        position: Any = None,
        row_id: Any = None,
        pairs: Any = None,
    ) -> float:
        """Return the metric's mean over queries."""
        return mean_score(
            estimator,
            X,
            y,
            self._suited_metric,
            qid=query_ids(X, qid, self.qid_column),
            sample_weight=sample_weight,
            position=position,
            row_id=row_id,
            pairs=pairs,
        )

    def _suited_metric(self, estimator: Any, labels: np.ndarray | None) -> Metric:
        """One of our rankers chose its gain by its labels, and a default gain follows it."""
        if labels is None or not hasattr(estimator, "_gain_for"):
            return self.metric
        return with_gain(self.metric, estimator._gain_for(labels))

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask scikit-learn for ids and everything else that a score depends on."""
        request = MetadataRequest(owner="scorer")
        for name in SCORE_METADATA:
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # scikit-learn asks this when metadata routing is off.


def mean_score(
    estimator: Any,
    X: Any,
    y: Any,
    choose_metric: Callable[[Any, np.ndarray | None], Metric],
    *,
    qid: Any,
    sample_weight: Any,
    position: Any,
    row_id: Any,
    pairs: Any,
) -> float:
    """Return the mean over queries of the metric that is chosen for the model and the labels."""
    check_aligned(X=X, y=y, qid=qid, sample_weight=sample_weight, position=position, row_id=row_id)
    estimator, X = _last_step(estimator, X)
    qid = require_ids(query_ids(X, qid, getattr(estimator, "qid_column", None)), "Scoring")
    queries = judged_queries(
        y, qid, weight=sample_weight, position=position, row_id=row_id, pairs=pairs
    )
    if getattr(estimator, "needs_qid", False):
        scores = estimator.predict(X, qid=qid)
    else:
        scores = estimator.predict(X)
    scores = finite_array("Scores", scores, queries.n_rows)
    queries = queries.with_weight()
    measure = choose_metric(estimator, None if y is None else queries.labels)
    if y is None and measure.kind != "pair_accuracy":
        raise ValueError(f"{measure.name} needs labels. With pairs alone, use pair_accuracy.")
    _check_labels(measure, queries.labels)
    measure = measure.with_propensities(getattr(estimator, "propensities_", None), queries)
    return measure.mean(queries, queries.arrange(scores))


def _check_labels(measure: Metric, labels: np.ndarray) -> None:
    try:
        check_measurable(measure, labels)
    except ValueError as error:
        raise ValueError(
            f"The model is scored by {measure!r}, which cannot take these labels. {error} Such "
            'options go to a scorer, as in boostrank.scorer("ndcg@10", gain="shifted"). Drop any '
            "rows that were never judged."
        ) from None


def _last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Unwrap searches and pipelines, transforming X on the way."""
    if hasattr(estimator, "best_estimator_"):
        return _last_step(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return _last_step(estimator[-1], X)
    return estimator, X


def scorer(
    name: str | Metric = "ndcg@10", *, qid_column: str | int | None = None, **options: Any
) -> Scorer:
    """Return a metric for ``scoring=``. ``name`` and ``options`` are those of `metric`.

    Ids come from routed ``qid``, from ``qid_column``, or from the ranker's own ``qid_column``.
    With routed ``position``, clicks are weighted by ``propensities=``, or else by the ranker's.
    A `Ranker` is scored with the gain that it was fitted with, unless ``gain`` is given.
    """
    return Scorer(metric(name, **options), qid_column)
