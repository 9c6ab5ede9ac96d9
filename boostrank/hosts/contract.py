"""What an estimator asks of a host, and what it gets back."""

import importlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np

from boostrank.core.checks import choice
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import Device
from boostrank.core.queries import Queries
from boostrank.core.runtime import openmp
from boostrank.hosts.monitor import Monitor
from boostrank.objectives.base import Gradients, Objective
from boostrank.objectives.start_score import Parts, best_shift, is_far_off

BACKENDS = ("lightgbm", "xgboost", "linear")
MAX_DENSE_CELLS = 1_000_000_000


def host(backend: str) -> ModuleType:
    """Import a backend's module, which has ``train`` and ``Model``."""
    with openmp.unbound():  # Or a host that is loaded now would see only one core.
        return importlib.import_module(f"boostrank.hosts.{choice('backend', backend, BACKENDS)}")


class Model(Protocol):
    """A trained scoring function over an encoded matrix."""

    booster: Any

    @property
    def n_rounds(self) -> int: ...
    def predict(self, X: Any, n_threads: int) -> np.ndarray: ...
    def contributions(self, X: Any, n_threads: int) -> np.ndarray: ...
    def importances(self) -> np.ndarray: ...
    def split_points(self) -> tuple[np.ndarray, np.ndarray]: ...
    def to_bytes(self) -> bytes: ...
    @classmethod
    def from_bytes(cls, content: bytes) -> Self: ...


@dataclass(frozen=True)
class TrainingSettings:
    """How to train. ``common`` has the estimator's own names; ``params`` has the host's."""

    common: Mapping[str, Any]
    chosen: frozenset[str]  # The common settings that the user gave.
    params: Mapping[str, Any]
    seed: int
    n_threads: int
    objective: Objective | str  # A string is the host's built-in.
    categories: Mapping[int, int]  # The size of each text column's vocabulary.
    monotone: Sequence[int] | None = None
    n_outputs: int = 1
    stops_early: bool = False
    host_defaults: Mapping[str, Any] = field(default_factory=dict)
    loss_scale: float = 1.0  # The factor by which `objective` exceeds the user's.

    @property
    def built_in(self) -> str | None:
        return self.objective if isinstance(self.objective, str) else None

    @property
    def calibrated_parts(self) -> Parts:
        """What decides the start score. A built-in objective works out its own."""
        return [] if isinstance(self.objective, str) else self.objective.calibrated_parts()

    def merged(
        self, names: Mapping[str, str], canonical: Callable[[str], str], reserved: Mapping[str, str]
    ) -> dict[str, Any]:
        """Return the common settings under the host's ``names``, overlaid with ``params``."""
        result = {**self.host_defaults, **{names[n]: self.common[n] for n in names}}
        taken = {names[name]: name for name in self.chosen & names.keys()}
        for key, value in self.params.items():
            name = canonical(key)
            if name in reserved:
                raise ValueError(f"params cannot set {key!r}. Use the ranker's {reserved[name]}.")
            if name in taken:
                raise ValueError(f"{key!r} in params repeats {taken[name]}. Keep one of them.")
            result[name], taken[name] = value, repr(key)
        return result

    def given(self, names: Mapping[str, str], canonical: Callable[[str], str]) -> set[str]:
        """Return the host's main names for all that the user set, in either way."""
        common = {names[name] for name in self.chosen & names.keys()}
        return common | set(map(canonical, self.params))

    def refuse_dart(self) -> None:
        """Raise if a model that keeps reweighting its trees would be cut to an earlier round."""
        if self.stops_early:
            raise ValueError(
                "dart cannot be cut to its best round. Set early_stopping_rounds=None."
            )


@dataclass(frozen=True)
class Training:
    """One fit. Matrices are encoded and in query order."""

    settings: TrainingSettings
    X: Any
    queries: Queries
    gradients: Callable[[Any, str], Gradients] | None
    monitor: Monitor
    X_val: Any = None
    init_model: Any = None
    callbacks: Sequence[Any] = ()
    score_offsets: np.ndarray | None = None  # What `gradients` adds to each row's score, if any.
    device: Device | None = None  # The GPU to train on. The matrices may be there already.
    abandoned: threading.Event = field(default_factory=threading.Event)  # Set to end it early.

    @cached_property
    def start_score(self) -> np.ndarray:
        """The score before the first tree: a scalar, or one value for each class."""
        objective = self.settings.objective
        if isinstance(objective, str) or self.init_model is not None:
            return np.zeros(())
        if self.score_offsets is not None and (parts := objective.calibrated_parts()):
            return best_shift(parts, self.queries, self.score_offsets)
        return objective.start_score(self.queries, self.settings.n_outputs)

    @cached_property
    def earlier_model(self) -> Any:
        """The model to add rounds to, moved to these labels' level if it is far from it."""
        parts = self.settings.calibrated_parts
        if self.init_model is None or not parts:
            return self.init_model
        scores = on_host(self.init_model.predict(self.X, self.settings.n_threads))
        if self.score_offsets is not None:
            scores = scores + self.score_offsets
        if not is_far_off(parts, self.queries, scores):
            return self.init_model
        return self.init_model.shifted(best_shift(parts, self.queries, scores))


def start_of_rows(start: np.ndarray, n_rows: int) -> np.ndarray | None:
    """Repeat a start score for each row, as the hosts take it. A start of 0 needs nothing."""
    return np.full((n_rows, *start.shape), start) if start.any() else None


def dense(X: Any, why: str) -> np.ndarray:
    """Return a matrix as an array, refusing a sparse one that would not fit."""
    if isinstance(X, np.ndarray) or is_on_device(X):
        return X
    if X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"{why}, so sparse X is made dense, and {X.shape[0]:,} x {X.shape[1]:,} is over the "
            f"limit of {MAX_DENSE_CELLS:,} cells. Use fewer features, or Ranker's defaults."
        )
    return X.toarray()
