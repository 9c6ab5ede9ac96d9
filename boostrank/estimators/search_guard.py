"""Refuse a scikit-learn search or cross-validation whose figures would be wrong.

``fit`` and ``score`` cannot do this. The rows that ``cv=5`` cuts from a query look just like a
later week of the same user, and scikit-learn turns an error in either method into a NaN score.
But it clones the estimator for each split before that, in the user's process and outside any
``try``. So a ranker that is being cloned reads the split from its caller's variables.
"""

import inspect
from collections import ChainMap
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import check_consistent_length

from boostrank.core.ids import number_ids
from boostrank.estimators.columns import columns_of, query_ids
from boostrank.estimators.scoring import Scorer

_CLONING_MODULES = ("sklearn.base", "boostrank.estimators.base", __name__)
_CHANGES_THE_SCORE = ("position", "sample_weight", "pairs")


@dataclass(frozen=True)
class Split:
    """One split of a running search. ``variables`` are those of scikit-learn's functions."""

    variables: ChainMap[str, Any]

    @classmethod
    def being_cloned_for(cls) -> Self | None:
        """Return the split for which scikit-learn is cloning an estimator, if it is."""
        frame = inspect.currentframe()
        while frame is not None and _module(frame) in _CLONING_MODULES:
            frame = frame.f_back
        if frame is None or not _module(frame).startswith("sklearn."):
            return None
        if not {"X", "train", "test"} <= frame.f_locals.keys():
            return None
        # Later splits may be handed out by another thread, which has only the innermost frame.
        scopes = []
        while frame is not None and _module(frame).startswith(("sklearn.", "joblib.")):
            if _module(frame).startswith("sklearn."):
                scopes.append(_variables_of(frame))
            frame = frame.f_back
        return cls(ChainMap(*scopes))

    @property
    def has_candidates(self) -> bool:
        """Whether the clone is about to get other parameters, and be compared with others."""
        return "parameters" in self.variables or "param_name" in self.variables

    @property
    def replaces_the_ranker(self) -> bool:
        """Whether the clone is itself a value in the grid, to become a step of a pipeline."""
        return "parameters" in self.variables and "error_score" in self.variables.maps[0]

    @property
    def labels(self) -> np.ndarray | None:
        """The labels of all splits, if they are numbers. Otherwise ``fit`` will say so."""
        labels = np.asarray(self.variables.get("y"))
        return labels.astype(np.float64).ravel() if labels.dtype.kind in "biuf" else None

    def check(self, qid_column: str | int | None, qid_argument: str) -> None:
        """Raise if the split cuts queries apart, or scoring lacks what fitting is given."""
        fit_arguments = self._arguments("estimator", "fit")
        ids = fit_arguments.get("qid", fit_arguments.get(qid_argument))
        if ids is None and qid_column is not None:
            ids = self._id_column(qid_column)
        if ids is not None and not self._was_made_by_hand:
            check_consistent_length(self.variables["X"], ids)
            _check_whole_queries(ids, self.variables["train"], self.variables["test"])
        # With routing, whatever does not reach the scorer was withheld on purpose. Only the
        # user's own thread, which also has the variable cv, knows whether routing is on.
        is_unrouted = "cv" in self.variables and not get_config()["enable_metadata_routing"]
        if is_unrouted and self._scores_with_boostrank:
            _check_scored_alike(fit_arguments, self._arguments("scorer", "score"))

    def _arguments(self, receiver: str, method: str) -> dict[str, Any]:
        """Return the keyword arguments of a method, without the prefixes of pipeline steps."""
        routed = self.variables.get("routed_params", {})
        given = routed.get(receiver, {}).get(method, {})
        return {_without_prefix(name): value for name, value in given.items() if value is not None}

    def _id_column(self, qid_column: str | int) -> Any:
        """Return the ids in the search's own X, or None if a pipeline's steps make that column."""
        estimator = self.variables.get("base_estimator", self.variables.get("estimator"))
        estimator = getattr(estimator, "estimator", estimator)  # A search may be nested.
        if hasattr(estimator, "qid_column"):
            return query_ids(self.variables["X"], None, qid_column)
        if not hasattr(self.variables["X"], "columns"):
            return None
        columns = columns_of(self.variables["X"])
        for name in (str(qid_column), _without_prefix(str(qid_column))):
            if name in (columns.names or ()):
                return query_ids(columns, None, name)
        return None

    @property
    def _was_made_by_hand(self) -> bool:
        """Whether the user listed the rows of a single split, which is as fitting and scoring."""
        cv = self.variables.get("cv")
        is_listed = isinstance(cv, PredefinedSplit) or isinstance(getattr(cv, "cv", None), list)
        return is_listed and cv.get_n_splits() == 1  # type: ignore[union-attr]

    @property
    def _scores_with_boostrank(self) -> bool:
        """Whether ``score`` or one of our scorers is used. The user's own needs nothing from us."""
        scoring = self.variables.get("scoring", "unknown")
        scorers = scoring.values() if isinstance(scoring, dict) else [scoring]
        return any(scorer is None or isinstance(scorer, Scorer) for scorer in scorers)


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def _variables_of(frame: FrameType) -> dict[str, Any]:
    """Return a function's variables. A search keeps ``scoring`` as an attribute."""
    variables = dict(frame.f_locals)
    if hasattr(variables.get("self"), "scoring"):
        variables["scoring"] = variables["self"].scoring
    return variables


def _without_prefix(name: str) -> str:
    return name.rpartition("__")[2]


def _check_whole_queries(ids: Any, train: np.ndarray, test: np.ndarray) -> None:
    """Raise if a query is on both sides, unless all its test rows follow its training rows.

    That is how a split by time cuts a user's rows.
    """
    codes, distinct = number_ids(ids)
    rows = np.arange(len(codes))
    train = rows[train]  # Either may be a mask.
    test = rows[test]
    if np.array_equal(train, test):  # Scoring the training set cuts nothing.
        return
    last_trained = np.full(len(distinct), -1)
    np.maximum.at(last_trained, codes[train], train)
    too_early = test < last_trained[codes[test]]
    if too_early.any():
        example = distinct.item(codes[test[too_early.argmax()]])
        raise ValueError(
            f"This cross-validation cuts queries apart: query {example!r} has rows in both the "
            "training and the test part. Its scores would be too high. Pass "
            "cv=boostrank.QueryKFold(5, qid_column=...), which keeps queries whole. To test on "
            "later rows of the same queries, sort the rows by time and use TimeSeriesSplit, or "
            "give each period of a query its own id."
        )


def _check_scored_alike(fit_arguments: dict[str, Any], score_arguments: dict[str, Any]) -> None:
    for name in _CHANGES_THE_SCORE:
        if name in fit_arguments and name not in score_arguments:
            raise ValueError(
                f"{name}= would reach fit but not score, so models would be judged without it. "
                "Call sklearn.set_config(enable_metadata_routing=True), and pass it under that "
                f"name. To score without it on purpose, add set_score_request({name}=False)."
            )
