"""Refuse a scikit-learn search or cross-validation whose figures would be wrong.

``fit`` and ``score`` cannot do this. The rows that ``cv=5`` cuts from a query look just like a
later week of the same user, and scikit-learn turns an error in either method into a NaN score.
But it clones the estimator for each split before that, in the user's process and outside any
``try``. So a ranker that is being cloned reads the split from its caller's variables.
"""

import inspect
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from boostrank.core.alignment import check_aligned
from boostrank.core.typing import Column, Features
from boostrank.estimators.features.columns import (
    QidColumn,
    columns_of,
    listed_id_columns,
    query_ids,
)
from boostrank.estimators.selection.cut_queries import leaking_query
from boostrank.estimators.selection.running_search import RunningSearch, calls_score_method
from boostrank.estimators.selection.scoring import Scorer, transformers_of
from boostrank.estimators.training.label_scale import weighted_digest
from boostrank.objectives.goals.labels import GoalWeights

_CHANGES_THE_SCORE = ("position", "pairs", "sample_weight")
_ADVICE_FOR_AN_ARGUMENT = (
    "Pass cv=boostrank.QueryKFold(5), which keeps queries whole, and give it the ids: as qid under "
    "metadata routing, or else as groups=."
)
_ADVICE_FOR_A_COLUMN = (
    "Pass cv=boostrank.QueryKFold(5, qid_column=c), which keeps queries whole. Here c is the name "
    "or number of the column that holds the ids in the X that you pass, or a list of them."
)


@dataclass(frozen=True)
class SearchSplit:
    """The checks on one split of a running search."""

    search: RunningSearch

    @classmethod
    def being_cloned_for(cls) -> Self | None:
        """Return the split for which scikit-learn is cloning an estimator, if it is."""
        frame = inspect.currentframe()
        search = RunningSearch.that_clones(None if frame is None else frame.f_back)
        return None if search is None else cls(search)

    @property
    def has_candidates(self) -> bool:
        """Whether the clone is about to get other parameters or labels, and be compared."""
        return self.search.has_candidates

    @property
    def replaces_the_ranker(self) -> bool:
        """Whether the clone is itself a value in the grid, to become a step of a pipeline."""
        return self.search.clones_a_grid_value

    @property
    def labels(self) -> np.ndarray:
        """A digest of the labels of all splits."""
        return weighted_digest(self.search.y, self._fit_argument("sample_weight"))

    @property
    def goals(self) -> GoalWeights | None:
        """The goals of the ranker that the search was given, by which all its rivals are judged."""
        return getattr(_unwrapped(self.search.estimator).last_step, "goals", None)

    def check(self, qid_column: QidColumn | None, qid_argument: str) -> None:
        """Raise if the split cuts queries apart, or ``X`` and ``y`` do not line up.

        ``qid_argument`` is the name under which the ids are routed to ``fit``.
        """
        search = self.search
        check_aligned(X=search.X, y=search.y)  # No single fold would show it.
        if self.replaces_the_ranker and _unwrapped(search.estimator).ends_in_ranker:
            return  # The ranker that it replaces has checked, and knew more than a worker does.
        fit_arguments = search.routed("estimator", "fit")
        by_name = {_without_prefix(name): value for name, value in fit_arguments.items()}
        ids = by_name.get(qid_argument, by_name.get("qid"))
        if ids is not None:
            self._refuse_cut_queries(ids, _ADVICE_FOR_AN_ARGUMENT)
        elif qid_column is not None:
            ids = self._ids_in_column(qid_column)
            if ids is not None:
                self._refuse_cut_queries(ids, _ADVICE_FOR_A_COLUMN)

    def score_as_fitted(self) -> None:
        """Without routing, hand the fit's weights to the scorers, and raise for what cannot be.

        scikit-learn does so itself for a search over a bare ranker, but not for a pipeline or in
        cross-validation. With routing, what does not reach a scorer was withheld on purpose.
        """
        scorers = self.search.scorers
        if self.search.memory.is_routed or not any(map(_is_ours, scorers)):
            return
        score_arguments = self.search.routed("scorer", "score")
        for name in _CHANGES_THE_SCORE:
            value = self._fit_argument(name)
            if value is None or name in score_arguments:
                continue
            if name != "sample_weight" or not all(map(self._takes_weights, scorers)):
                raise ValueError(
                    f"{name}= would reach fit but not score, so models would be judged without it. "
                    "Call sklearn.set_config(enable_metadata_routing=True), and pass it as "
                    f"{name!r}, with no step's name before it. To score without it on purpose, "
                    "pass scoring=lambda model, X, y: model.score(X, y) instead."
                )
            score_arguments[name] = value

    def _refuse_cut_queries(self, ids: Column, advice: str) -> None:
        search = self.search
        check_consistent_length(search.X, ids)
        all_splits = search.all_splits if search.has_hand_made_splits else None
        for split in search.current_splits():
            query = leaking_query(ids, split, all_splits)
            if query is not None:
                raise ValueError(
                    f"This cross-validation cuts queries apart: query {query!r} has rows in both "
                    f"the training and the test part. Its scores would be too high. {advice} To "
                    "test on later rows of the same queries, list the splits, as in "
                    "cv=[(numpy.flatnonzero(week < k), numpy.flatnonzero(week == k)) for k in ...]."
                )

    def _takes_weights(self, scorer: object) -> bool:
        if calls_score_method(scorer):
            return "sample_weight" in inspect.signature(self.search.estimator.score).parameters
        return isinstance(scorer, Scorer)

    def _fit_argument(self, name: str) -> "Column | None":
        """Return what the last step's ``fit`` is given. Other steps may have their own."""
        arguments = self.search.routed("estimator", "fit")
        prefix = _unwrapped(self.search.estimator).prefix
        return arguments.get(prefix + name, arguments.get(name))

    def _ids_in_column(self, qid_column: QidColumn) -> "Column | None":
        """Return the ids that the ranker will find, or None if they cannot be known yet."""
        X = self.search.X
        model = _unwrapped(self.search.estimator)
        if model.ends_in_ranker and not model.prefix:
            return query_ids(X, None, qid_column)
        if hasattr(X, "columns"):
            columns = columns_of(X)
            known_names = columns.names or []
            # A ColumnTransformer puts its step's name before the column's.
            names = [
                name if name in known_names else _without_prefix(name)
                for name in listed_id_columns(qid_column)
                if isinstance(name, str)
            ]
            are_all_names = len(names) == len(listed_id_columns(qid_column))
            if are_all_names and set(names).issubset(known_names):
                return query_ids(columns, None, names)
        if not model.ends_in_ranker:
            return None
        known = self.search.memory.transformed_ids
        key = repr(qid_column)
        if key not in known:
            known[key] = _ids_after(model.transformers, X, self.search.y, qid_column)
        return known[key]


class _Unwrapped(NamedTuple):
    """The inside of nested searches and pipelines."""

    transformers: list[BaseEstimator]
    last_step: BaseEstimator
    prefix: str  # Of the last step's arguments, such as "rank__".

    @property
    def ends_in_ranker(self) -> bool:
        return hasattr(self.last_step, "qid_column")


def _unwrapped(estimator: BaseEstimator) -> _Unwrapped:
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        inner = _unwrapped(last_step)
        transformers = transformers_of(estimator) + inner.transformers
        return _Unwrapped(transformers, inner.last_step, prefix=f"{name}__{inner.prefix}")
    if hasattr(estimator, "estimator"):
        return _unwrapped(estimator.estimator)
    return _Unwrapped([], estimator, prefix="")


def _ids_after(
    transformers: list[BaseEstimator], X: Features, y: "Column | None", qid_column: QidColumn
) -> "Column | None":
    """Run copies of a pipeline's steps, since nothing else tells which column becomes the ids."""
    try:
        for transformer in transformers:
            X = clone(transformer).fit_transform(X, y)
        return query_ids(X, None, qid_column)
    except Exception:  # A step may need the search's parameters. A real fault will show in fit.
        return None


def _is_ours(scorer: object) -> bool:
    """Whether this is one of our scorers, or stands for ``score``. A user's own needs nothing."""
    return calls_score_method(scorer) or isinstance(scorer, Scorer)


def _without_prefix(name: str) -> str:
    """Turn ``rank__qid`` into ``qid``."""
    _, _, own_name = name.rpartition("__")
    return own_name
