"""Score a fitted ranker, or a pipeline that ends in one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, Unpack, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from boostrank.core.alignment import check_aligned, column_names
from boostrank.core.checks import finite_array
from boostrank.core.pairs import Pairs
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import QidColumn, query_ids, require_ids
from boostrank.estimators.training.datasets.labels import labelled_queries
from boostrank.estimators.training.label_scale import check_measurable, with_gain
from boostrank.estimators.training.measures.readings import Measure, signed
from boostrank.metrics.conventions import ConventionOptions
from boostrank.metrics.metric import Metric, metric
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.goals.labels import GoalWeights, checked_weights

SCORE_METADATA = ("qid", "sample_weight", "position", "row_id", "pairs")

Model = TypeVar("Model", bound=BaseEstimator)


@dataclass(frozen=True)
class Scorer:
    """A metric in the form that scikit-learn's ``scoring=`` takes. Make one with `scorer`.

    Attributes
    ----------
    metric : Metric
        What is measured on each query.
    qid_column : str, int, list or None
        The column or columns of ``X`` that hold the query ids, if the scorer was given one.
    goals : dict or None
        The weight of each goal, if the scorer was given its own.
    """

    metric: Metric
    qid_column: QidColumn | None = None
    goals: GoalWeights | None = field(default=None, hash=False)

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Features,
        y: "Column | None" = None,
        *,
        qid: "Column | None" = None,
        sample_weight: "Column | None" = None,
        position: "Column | None" = None,
        row_id: "Column | None" = None,
        pairs: Pairs | None = None,
    ) -> float:
        """Score a fitted model's predictions for some rows.

        Parameters
        ----------
        estimator : estimator
            A fitted ranker or other model with ``predict``, or a pipeline or search that ends in
            one.
        X : array, sparse matrix or data frame
            The features.
        y : array-like or data frame, optional
            The labels, or a column of them for each goal. Only ``pair_accuracy`` on ``pairs`` can
            do without them.
        qid : array-like, optional
            Each row's query id. It is not needed if the scorer or the ranker has a ``qid_column``.
        sample_weight : array-like, optional
            One weight per row. A query counts by the mean weight of its rows.
        position : array-like, optional
            The display rank, from 1, at which each row was shown. Clicks are corrected for it.
        row_id : array-like, optional
            The ids by which ``pairs`` names the rows.
        pairs : Pairs, optional
            Explicit preferences between rows.

        Returns
        -------
        float
            The metric's mean over the queries. Higher is better, so a loss is negated.
        """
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
            goals=self.goals,
        )

    def _suited_metric(self, estimator: BaseEstimator, labels: np.ndarray | None) -> Metric:
        """Return the metric. If it was given no gain, it takes the one that our ranker chose."""
        if self.goals is not None:  # It judges all models alike, whatever each was fitted for.
            return self.metric
        if labels is None or not hasattr(estimator, "_gain_for"):
            return self.metric
        return with_gain(self.metric, estimator._gain_for(labels))

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask scikit-learn for ids and everything else that a score depends on.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            A request for ``qid``, ``sample_weight``, ``position``, ``row_id`` and ``pairs``.
        """
        request = MetadataRequest(owner="scorer")
        for name in SCORE_METADATA:
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # scikit-learn asks this when metadata routing is off.


def mean_score(
    estimator: Model,
    X: Features,
    y: "Column | None",
    choose_metric: Callable[[Model, np.ndarray | None], Measure],
    *,
    qid: "Column | None",
    sample_weight: "Column | None",
    position: "Column | None",
    row_id: "Column | None",
    pairs: Pairs | None,
    goals: GoalWeights | None = None,
) -> float:
    """Return the mean over queries of the metric that is chosen for the model and the labels.

    A frame of labels is weighed by ``goals``, or else by the model's. A loss is negated.
    """
    check_aligned(X=X, y=y, qid=qid, sample_weight=sample_weight, position=position, row_id=row_id)
    estimator, X = _last_step(estimator, X)
    qid = require_ids(query_ids(X, qid, getattr(estimator, "qid_column", None)), "Scoring")
    if goals is None and column_names(y) is not None:
        goals = _goals_of(estimator)
    queries = labelled_queries(
        X,
        y,
        qid,
        goals,
        n_rows=None,
        weight=sample_weight,
        position=position,
        row_id=row_id,
        pairs=pairs,
    )
    if getattr(estimator, "needs_qid", False):
        scores = estimator.predict(X, qid=qid)
    else:
        scores = estimator.predict(X)
    scores = finite_array("Scores", scores, queries.n_rows)
    queries = queries.without_zero_weight()
    measure = choose_metric(estimator, None if y is None else queries.labels)
    if y is None and cast(Metric, measure).kind != "pair_accuracy":
        raise ValueError(f"{measure.name} needs labels. With pairs alone, use pair_accuracy.")
    measure = _over_goals(measure, goals)
    _check_labels(measure, queries.labels)
    measure = measure.with_propensities(getattr(estimator, "propensities_", None), queries)
    value = measure.mean(queries, queries.arrange(scores))
    return signed(measure, value)


def _goals_of(estimator: BaseEstimator) -> GoalWeights | None:
    """Return the goals that a model is judged by. In a search, all candidates have the same."""
    fitted = getattr(estimator, "metric_", None)
    shared = getattr(estimator, "_search_metric", None)
    if isinstance(shared, GoalMetric):
        return shared.weights
    if not isinstance(fitted, GoalMetric):
        return None
    if shared is not None:
        raise ValueError(
            "Each candidate would be judged by its own goals, so their scores would not compare. "
            "Give the goals to judge by to the ranker that the search is given, or pass "
            'scoring=boostrank.scorer("ndcg@10", goals=...).'
        )
    return fitted.weights


def _over_goals(measure: Measure, goals: GoalWeights | None) -> Measure:
    """Return the measure for a frame of labels with these goals, or else for one column."""
    if goals is not None and isinstance(measure, Metric):
        return GoalMetric(metric=measure, weights=goals)
    if goals is None and isinstance(measure, GoalMetric):
        raise ValueError(
            f"This ranker is scored on its goals, so y must be a frame with the columns "
            f"{list(measure.weights)}. To measure one alone, use boostrank.evaluate."
        )
    return measure


def _check_labels(measure: Measure, labels: np.ndarray) -> None:
    try:
        check_measurable(measure, labels)
    except ValueError as error:
        raise ValueError(
            f"The model is scored by {measure!r}, which cannot take these labels. {error} Such "
            'options go to a scorer, as in boostrank.scorer("ndcg@10", gain="shifted"). Drop any '
            "rows that were never judged."
        ) from None


def _last_step(estimator: BaseEstimator, X: Features) -> tuple[BaseEstimator, Features]:
    """Unwrap searches and pipelines, transforming X on the way."""
    if hasattr(estimator, "best_estimator_"):
        return _last_step(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        for transformer in transformers_of(estimator):
            X = transformer.transform(X)
        return _last_step(estimator[-1], X)
    return estimator, X


def transformers_of(pipeline: Pipeline) -> list[BaseEstimator]:
    """Return the steps before the last, other than those that are switched off."""
    return [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]


def scorer(
    name: str | Metric = "ndcg@10",
    *,
    qid_column: QidColumn | None = None,
    goals: GoalWeights | None = None,
    **options: Unpack[ConventionOptions],
) -> Scorer:
    """Return a ranking metric for the ``scoring`` argument of scikit-learn's model selection.

    The scorer takes the query ids from a routed ``qid``, from ``qid_column``, or from the ranker's
    own ``qid_column``, in that order. If ``position`` is routed too, it weights clicks by the
    ``propensities`` option, or else by the ranker's propensities.

    Parameters
    ----------
    name : str or Metric, default "ndcg@10"
        The metric, named as for `metric`.
    qid_column : str, int or list of them, optional
        The name or index of each column that holds the query ids, in the ``X`` that is passed to
        the search.
    goals : dict, optional
        For a frame of labels, the weight of each goal in the mean. By default they are the ranker's
        own, or in a search, those of the ranker that the search was given.
    **options : dict
        The options of `metric`, such as ``gain`` and ``ties``. Unless ``gain`` is given, a `Ranker`
        is scored with the gain that it was fitted with.

    Returns
    -------
    Scorer
        A callable that takes a fitted model, ``X`` and ``y``, and returns the metric's mean over
        the queries.

    Examples
    --------
    >>> scorer("map@5", qid_column="query").metric
    metric('map@5')
    """
    weights = None if goals is None else checked_weights("goals", goals)
    return Scorer(metric(name, **options), qid_column, weights)
