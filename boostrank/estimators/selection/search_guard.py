"""Refuse a scikit-learn search or cross-validation whose figures would be wrong.

``fit`` and ``score`` cannot do this. The rows that ``cv=5`` cuts from a query look just like a
later week of the same user, and scikit-learn turns an error in either method into a NaN score.
But it clones the estimator for each split before that, in the user's process and outside any
``try``. So a ranker that is being cloned reads the split from its caller's variables.
"""

import copy
import inspect
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn import clone, get_config
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from boostrank.core.alignment import check_aligned
from boostrank.estimators.features.columns import columns_of, query_ids
from boostrank.estimators.selection.cut_queries import TrainAndTest, leaking_query
from boostrank.estimators.selection.scoring import Scorer
from boostrank.estimators.training.label_scale import weighted_digest

_CLONING_MODULES = ("sklearn.base", "boostrank.estimators.base")
_CHANGES_THE_SCORE = ("position", "pairs", "sample_weight")
_CLONES_ONCE_FOR_ALL_SPLITS = "permutation_test_score"

# What is known of each running search, by the joblib object that hands out its splits.
_notes: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Split:
    """One split of a running search.

    ``variables`` are those of scikit-learn's functions, of which ``function`` is the innermost.
    ``notes`` are shared by all the splits.
    """

    variables: ChainMap[str, Any]
    function: str
    notes: dict[str, Any]

    @classmethod
    def being_cloned_for(cls) -> Self | None:
        """Return the split for which scikit-learn is cloning an estimator, if it is."""
        frame = inspect.currentframe()
        frame = frame and frame.f_back
        while frame is not None and _module(frame) in _CLONING_MODULES:
            frame = frame.f_back
        if frame is None or not _module(frame).startswith("sklearn."):
            return None
        function = frame.f_code.co_qualname
        has_split = {"X", "train", "test"} <= frame.f_locals.keys()
        if not has_split and not function.startswith(_CLONES_ONCE_FOR_ALL_SPLITS):
            return None
        scopes = []
        notes = None
        while frame is not None and _module(frame).startswith(("sklearn.", "joblib.")):
            if _module(frame).startswith("sklearn."):
                scopes.append(_variables_of(frame))
            elif notes is None and "self" in frame.f_locals:
                notes = _notes.setdefault(frame.f_locals["self"], {})
            frame = frame.f_back
        split = cls(ChainMap(*scopes), function, {} if notes is None else notes)
        # Later splits may be handed out by another thread, which has only the innermost frame.
        cv = split.variables.get("cv")
        split.notes.setdefault("cv", getattr(cv, "base_cv", cv))  # A halving search wraps it.
        split.notes.setdefault("is_routed", get_config()["enable_metadata_routing"])
        return split

    @property
    def has_candidates(self) -> bool:
        """Whether the clone is about to get other parameters or labels, and be compared."""
        if self.function.startswith(_CLONES_ONCE_FOR_ALL_SPLITS):
            return True
        return "parameters" in self.variables or "param_name" in self.variables

    @property
    def replaces_the_ranker(self) -> bool:
        """Whether the clone is itself a value in the grid, to become a step of a pipeline."""
        return "parameters" in self.variables and "error_score" in self.variables.maps[0]

    @property
    def labels(self) -> np.ndarray:
        """A digest of the labels of all splits."""
        weights = self._fit_argument("sample_weight")
        return weighted_digest(self.variables.get("y"), weights)

    def check(self, qid_column: str | int | None, qid_argument: str) -> None:
        """Raise if the split cuts queries apart, or ``X`` and ``y`` do not line up."""
        check_aligned(X=self.variables["X"], y=self.variables.get("y"))  # No fold shows it.
        _, _, last = _unwrapped(self._estimator)
        if self.replaces_the_ranker and hasattr(last, "qid_column"):
            return  # The ranker that it replaces has checked, and knew more than a worker does.
        given = {
            _without_prefix(name): ids for name, ids in self._routed("estimator", "fit").items()
        }
        ids = given.get(qid_argument, given.get("qid"))
        advice = (
            "Pass cv=boostrank.QueryKFold(5), which keeps queries whole, and give it the ids: as "
            "qid under metadata routing, or else as groups=."
        )
        if ids is None and qid_column is not None:
            ids = self._id_column(qid_column)
            advice = (
                "Pass cv=boostrank.QueryKFold(5, qid_column=c), which keeps queries whole. Here c "
                "is the name or number of the column that holds the ids in the X that you pass."
            )
        if ids is None:
            return
        check_consistent_length(self.variables["X"], ids)
        for split in self._own_splits():
            query = leaking_query(ids, split, self._all_splits if self._is_hand_made else None)
            if query is not None:
                raise ValueError(
                    f"This cross-validation cuts queries apart: query {query!r} has rows in both "
                    f"the training and the test part. Its scores would be too high. {advice} To "
                    "test on later rows of the same queries, list the splits, as in "
                    "cv=[(numpy.flatnonzero(week < k), numpy.flatnonzero(week == k)) for k in ...]."
                )

    def score_as_fitted(self) -> None:
        """Without routing, hand the fit's weights to the scorers, and raise for what cannot be.

        scikit-learn does so itself for a search over a bare ranker, but not for a pipeline or in
        cross-validation. With routing, what does not reach a scorer was withheld on purpose.
        """
        scoring = self.variables.get("scoring", "unknown")
        scorers = list(scoring.values()) if isinstance(scoring, dict) else [scoring]
        if self.notes["is_routed"] or not any(map(_is_ours, scorers)):
            return
        score_arguments = self._routed("scorer", "score")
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

    def _takes_weights(self, scorer: object) -> bool:
        if isinstance(scorer, Scorer):
            return True
        if not _is_ours(scorer):
            return False
        return "sample_weight" in inspect.signature(self._estimator.score).parameters

    def _routed(self, receiver: str, method: str) -> dict[str, Any]:
        """Return the very dictionary of keyword arguments that scikit-learn will pass."""
        return self.variables.get("routed_params", {}).get(receiver, {}).get(method, {})

    def _fit_argument(self, name: str) -> Any:
        """Return what the last step's ``fit`` is given. Other steps may have their own."""
        arguments = self._routed("estimator", "fit")
        prefix, _, _ = _unwrapped(self._estimator)
        return arguments.get(prefix + name, arguments.get(name))

    @property
    def _estimator(self) -> Any:
        return self.variables.get("base_estimator", self.variables.get("estimator"))

    def _id_column(self, qid_column: str | int) -> Any:
        """Return the ids that the ranker will find, or None if they cannot be known yet."""
        X = self.variables["X"]
        _, steps, last = _unwrapped(self._estimator)
        is_last = hasattr(last, "qid_column")
        if is_last and not steps:
            return query_ids(X, None, qid_column)
        if hasattr(X, "columns"):
            columns = columns_of(X)
            for name in (str(qid_column), _without_prefix(str(qid_column))):
                if isinstance(qid_column, str) and name in (columns.names or ()):
                    return query_ids(columns, None, name)
        if not is_last:
            return None
        key = f"ids in {qid_column}"
        if key not in self.notes:
            self.notes[key] = _ids_after(steps, X, self.variables.get("y"), qid_column)
        return self.notes[key]

    def _own_splits(self) -> Iterable[TrainAndTest]:
        """Return the splits that this clone is for. Permutations repeat those of the first."""
        if self.function == _CLONES_ONCE_FOR_ALL_SPLITS:
            return self._all_splits()
        if self.function.startswith(_CLONES_ONCE_FOR_ALL_SPLITS):
            return []
        return [(self.variables["train"], self.variables["test"])]

    def _all_splits(self) -> Iterable[TrainAndTest]:
        cv = self.notes["cv"]
        if hasattr(cv, "random_state"):  # Drawing from it would change the splits yet to come.
            cv = copy.deepcopy(cv)
        arguments = self._routed("splitter", "split")
        return cv.split(self.variables["X"], self.variables.get("y"), **arguments)

    @property
    def _is_hand_made(self) -> bool:
        """Whether the user chose each split's rows. scikit-learn's splitters know no times."""
        cv = self.notes["cv"]
        if isinstance(cv, PredefinedSplit) or isinstance(getattr(cv, "cv", None), list):
            return True
        return hasattr(cv, "split") and not type(cv).__module__.startswith(
            ("sklearn.", "boostrank.")
        )


def _is_ours(scorer: object) -> bool:
    """Whether this is one of our scorers, or stands for ``score``. A user's own needs nothing."""
    calls_score = scorer is None or type(scorer).__name__ == "_PassthroughScorer"
    return calls_score or isinstance(scorer, Scorer)


def _unwrapped(estimator: Any) -> tuple[str, list[Any], Any]:
    """Look inside searches and pipelines.

    Return the prefix of the last step's arguments, the steps before it, and that step.
    """
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        prefix, steps, last = _unwrapped(last)
        return f"{name}__{prefix}", [step for _, step in estimator.steps[:-1]] + steps, last
    if hasattr(estimator, "estimator"):
        return _unwrapped(estimator.estimator)
    return "", [], estimator


def _ids_after(steps: list[Any], X: Any, y: Any, qid_column: str | int) -> Any:
    """Run copies of a pipeline's steps, since nothing else tells which column becomes the ids."""
    try:
        for step in steps:
            if step not in (None, "passthrough"):
                X = clone(step).fit_transform(X, y)
        return query_ids(X, None, qid_column)
    except Exception:  # A step may need the search's parameters. A real fault will show in fit.
        return None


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
