"""What an estimator asks of a host, and what it gets back."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np

from boostrank.core.checks import choice
from boostrank.core.queries import Queries
from boostrank.hosts.monitor import Monitor
from boostrank.objectives.base import Gradients, Objective

BACKENDS = ("lightgbm", "xgboost", "linear")
MAX_DENSE_CELLS = 1_000_000_000


def host(backend: str) -> ModuleType:
    """Import a backend's module, which has ``train`` and ``Model``."""
    return importlib.import_module(f"boostrank.hosts.{choice('backend', backend, BACKENDS)}")


class Model(Protocol):
    """A trained scoring function over an encoded matrix."""

    booster: Any

    @property
    def n_rounds(self) -> int: ...
    def predict(self, X: Any, n_threads: int) -> np.ndarray: ...
    def contributions(self, X: Any, n_threads: int) -> np.ndarray: ...
    def importances(self) -> np.ndarray: ...
    def to_bytes(self) -> bytes: ...
    @classmethod
    def from_bytes(cls, content: bytes) -> Self: ...


@dataclass(frozen=True)
class Settings:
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

    @property
    def built_in(self) -> str | None:
        return self.objective if isinstance(self.objective, str) else None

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

    def refuse_dart(self) -> None:
        """Raise if a model that keeps reweighting its trees would be cut to an earlier round."""
        if self.stops_early:
            raise ValueError(
                "dart cannot be cut to its best round. Set early_stopping_rounds=None."
            )


@dataclass(frozen=True)
class Training:
    """One fit. Matrices are encoded and in query order."""

    settings: Settings
    X: Any
    queries: Queries
    gradients: Callable[[Any, str], Gradients] | None
    monitor: Monitor
    X_val: Any = None
    init_model: Any = None
    callbacks: Sequence[Any] = ()


def dense(X: Any, why: str) -> np.ndarray:
    """Return a matrix as an array, refusing a sparse one that would not fit."""
    if isinstance(X, np.ndarray):
        return X
    if X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"{why}, so sparse X is made dense, and {X.shape[0]:,} x {X.shape[1]:,} is over the "
            f"limit of {MAX_DENSE_CELLS:,} cells. Use fewer features, or Ranker's defaults."
        )
    return X.toarray()
