"""Read a running scikit-learn search or cross-validation from the variables of its functions.

scikit-learn tells an estimator nothing about the split that it is cloned for. The names of
its variables, which are read for want of a public way, all stand in this file.
"""

import copy
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Self, TypeAlias
from weakref import WeakKeyDictionary

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit

from boostrank.core.typing import Column, Features
from boostrank.estimators.selection.cut_queries import TrainAndTest

# The local variables of a function of scikit-learn's, or the keyword arguments that it will pass.
Variables: TypeAlias = dict[str, Any]

_CLONING_MODULES = ("sklearn.base", "boostrank.estimators.base")
_PERMUTATION_TEST = "permutation_test_score"  # It clones once for all of its splits.


@dataclass
class SearchMemory:
    """What all the splits of one search share.

    It is filled in at the first split. Later ones may be handed out by another thread, which has
    only the innermost function on its stack.
    """

    cv: BaseCrossValidator | None
    is_routed: bool  # Whether metadata routing is on.
    # For the repr of each qid_column, the ids that it holds after a pipeline's steps.
    transformed_ids: "dict[str, Column | None]" = field(default_factory=dict)


# Keyed by the joblib object that hands out a search's splits.
_memories: WeakKeyDictionary[object, SearchMemory] = WeakKeyDictionary()


class RunningSearch:
    """A search or a cross-validation, at the moment when it clones an estimator."""

    def __init__(self, innermost: FrameType) -> None:
        self._function = innermost.f_code.co_qualname
        scopes = []
        dispatcher = None
        frame: FrameType | None = innermost
        while frame is not None and _module(frame).startswith(("sklearn.", "joblib.")):
            if _module(frame).startswith("sklearn."):
                scopes.append(_variables_of(frame))
            elif dispatcher is None:
                dispatcher = frame.f_locals.get("self")
            frame = frame.f_back
        self._variables = ChainMap(*scopes)
        cv = self._variables.get("cv")
        cv = getattr(cv, "base_cv", cv)  # A halving search wraps it.
        self.memory = SearchMemory(cv, is_routed=get_config()["enable_metadata_routing"])
        if dispatcher is not None:
            self.memory = _memories.setdefault(dispatcher, self.memory)

    @classmethod
    def that_clones(cls, frame: FrameType | None) -> Self | None:
        """Return the search for which this frame is cloning an estimator, if it is."""
        while frame is not None and _module(frame) in _CLONING_MODULES:
            frame = frame.f_back
        if frame is None or not _module(frame).startswith("sklearn."):
            return None
        has_split = {"X", "train", "test"} <= frame.f_locals.keys()
        if has_split or frame.f_code.co_qualname.startswith(_PERMUTATION_TEST):
            return cls(frame)
        return None

    @property
    def X(self) -> Features:
        """The rows of all splits."""
        return self._variables["X"]

    @property
    def y(self) -> "Column | None":
        """The labels of all splits."""
        return self._variables.get("y")

    @property
    def estimator(self) -> BaseEstimator:
        """What the user passed, which may be a pipeline or another search."""
        return self._variables.get("base_estimator", self._variables.get("estimator"))

    @property
    def scorers(self) -> list[object]:
        """What ``scoring=`` holds. The list is empty where nothing is scored."""
        if "scoring" not in self._variables:
            return []
        scoring = self._variables["scoring"]
        return list(scoring.values()) if isinstance(scoring, dict) else [scoring]

    @property
    def has_candidates(self) -> bool:
        """Whether the clone is about to get other parameters or labels, and be compared."""
        if self._function.startswith(_PERMUTATION_TEST):
            return True
        return "parameters" in self._variables or "param_name" in self._variables

    @property
    def clones_a_grid_value(self) -> bool:
        """Whether the clone is itself a value in the grid, to become a step of a pipeline."""
        innermost = self._variables.maps[0]
        return "parameters" in self._variables and "error_score" in innermost

    def routed(self, receiver: str, method: str) -> Variables:
        """Return the very dictionary of keyword arguments that scikit-learn will pass."""
        return self._variables.get("routed_params", {}).get(receiver, {}).get(method, {})

    def current_splits(self) -> Iterable[TrainAndTest]:
        """Return the splits that this clone is for."""
        if self._function == _PERMUTATION_TEST:
            return self.all_splits()
        if self._function.startswith(_PERMUTATION_TEST):  # A permutation repeats the first's.
            return []
        return [(self._variables["train"], self._variables["test"])]

    def all_splits(self) -> Iterable[TrainAndTest]:
        """Return every split of the search."""
        cv = self.memory.cv
        if cv is None:
            return []
        if hasattr(cv, "random_state"):  # Drawing from it would change the splits yet to come.
            cv = copy.deepcopy(cv)
        return cv.split(self.X, self.y, **self.routed("splitter", "split"))

    @property
    def has_hand_made_splits(self) -> bool:
        """Whether the user chose each split's rows. scikit-learn's splitters know no times."""
        cv = self.memory.cv
        wraps_a_list = isinstance(getattr(cv, "cv", None), list)
        if wraps_a_list or isinstance(cv, PredefinedSplit):
            return True
        is_from_a_library = type(cv).__module__.startswith(("sklearn.", "boostrank."))
        return hasattr(cv, "split") and not is_from_a_library


def calls_score_method(scorer: object) -> bool:
    """Whether a scorer stands for the estimator's own ``score``."""
    return scorer is None or type(scorer).__name__ == "_PassthroughScorer"


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def _variables_of(frame: FrameType) -> Variables:
    """Return a function's variables. A search keeps ``scoring`` as an attribute."""
    variables = dict(frame.f_locals)
    if hasattr(variables.get("self"), "scoring"):
        variables["scoring"] = variables["self"].scoring
    return variables
