"""What an estimator asks of a host, and what it gets back."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from boostrank.core.checks import choice
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import Device
from boostrank.core.queries import Queries
from boostrank.core.runtime import openmp
from boostrank.core.typing import Matrix
from boostrank.forest.forest import Forest
from boostrank.hosts.monitor import Monitor
from boostrank.hosts.row_subset import RowSubset, gathered
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import Gradients
from boostrank.objectives.sampling import RowSampler
from boostrank.objectives.start_score import Parts, best_shift, is_far_off

if TYPE_CHECKING:
    from lightgbm.callback import CallbackEnv
    from xgboost.callback import TrainingCallback as XGBoostCallback

BACKENDS = ("lightgbm", "xgboost", "linear")
MAX_DENSE_CELLS = 1_000_000_000
# A pattern of the hosts' own objectives that compare the rows of a query, under all their aliases
RANKING_BUILT_INS = "lambdarank|.*xe_?ndcg.*|rank:.*"

LightGBMCallback: TypeAlias = "Callable[[CallbackEnv], None]"
TrainingCallback: TypeAlias = "LightGBMCallback | XGBoostCallback"

# These belong to the hosts, which have no type in common and need not be installed.
Booster: TypeAlias = Any  # LightGBM's or XGBoost's own model, or boostrank's linear one.
ParameterValue: TypeAlias = Any  # A number, a word or a list, as the parameter requires.
OnnxModel: TypeAlias = Any  # An onnx.ModelProto.
OnnxInput: TypeAlias = Any  # The name of an input, paired with its type in onnxmltools.


def host(backend: str) -> ModuleType:
    """Import a backend's module, which has ``train`` and ``Model``."""
    with openmp.unbound():  # Or a host that is loaded now would see only one core.
        return importlib.import_module(f"boostrank.hosts.{choice('backend', backend, BACKENDS)}")


class Model(Protocol):
    """A trained scoring function over an encoded matrix."""

    @property
    def booster(self) -> Booster:
        """The host's own model."""

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds, or of the optimiser's steps."""

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return each row's raw score, or for a multiclass model, a score for each grade."""

    def contributions(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return what each feature adds to each row's score."""

    def importances(self) -> np.ndarray:
        """Return each feature's total gain, or the size of its weights."""

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return features, and for each a value near which the score changes."""

    def to_onnx(self, inputs: list[OnnxInput]) -> OnnxModel:
        """Return the model in ONNX."""

    def to_bytes(self) -> bytes:
        """Return the model in the host's own file format."""

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Undo `to_bytes`."""


class TreeModel(Model, Protocol):
    """A model of boosted trees."""

    @property
    def forest(self) -> Forest:
        """The trees. `UnsupportedModelError` is raised for a model that only its host can score."""

    def prepare(self) -> None:
        """Read the trees and load the kernels now, so that no request has to wait for them."""

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""

    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds."""

    def shifted(self, shift: np.ndarray) -> Self:
        """Return the model with a constant added to each output."""

    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""


class Encoded(NamedTuple):
    """A matrix and its queries, in the same row order."""

    X: Matrix | RowSubset
    queries: Queries


@dataclass(frozen=True)
class TrainingSettings:
    """How to train. ``common`` has the estimator's own names; ``params`` has the host's."""

    common: Mapping[str, ParameterValue]
    chosen: frozenset[str]  # The common settings that the user gave.
    params: Mapping[str, ParameterValue]
    seed: int
    n_threads: int
    objective: Objective | str  # A string is the host's built-in.
    categories: Mapping[int, int]  # The size of each text column's vocabulary.
    monotone: Sequence[int] | None = None
    n_outputs: int = 1
    stops_early: bool = False
    host_defaults: Mapping[str, ParameterValue] = field(default_factory=dict)
    loss_scale: float = 1.0  # The factor by which `objective` exceeds the user's.
    sampled_share: float = 1.0  # The share of the rows that a `RowSampler` keeps for each tree.
    rows_for_bins: int | None = None  # How many rows bins are found from. None is the host's way.

    @property
    def built_in(self) -> str | None:
        """The name of the host's own objective, if that is what trains."""
        return self.objective if isinstance(self.objective, str) else None

    @property
    def calibrated_parts(self) -> Parts:
        """What decides the start score. A built-in objective works out its own."""
        return [] if isinstance(self.objective, str) else self.objective.calibrated_parts()

    def merged(
        self, names: Mapping[str, str], canonical: Callable[[str], str], reserved: Mapping[str, str]
    ) -> dict[str, ParameterValue]:
        """Return the common settings under the host's ``names``, overlaid with ``params``.

        ``canonical`` gives the host's main name for an alias. ``reserved`` maps each parameter that
        ``params`` may not set to the ranker's option for it.
        """
        result = dict(self.host_defaults)
        for ours, theirs in names.items():
            result[theirs] = self.common[ours]
        set_by = {names[ours]: ours for ours in self.chosen & names.keys()}
        for key, value in self.params.items():
            name = canonical(key)
            if name in reserved:
                raise ValueError(f"params cannot set {key!r}. Use the ranker's {reserved[name]}.")
            if name in set_by:
                raise ValueError(f"{key!r} in params repeats {set_by[name]}. Keep one of them.")
            result[name] = value
            set_by[name] = repr(key)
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


class GradientFunction(Protocol):
    """What a host calls in each round, with its scores and its own name."""

    def __call__(
        self, scores: np.ndarray, host: str, sampler: RowSampler | None = None
    ) -> Gradients: ...


@dataclass(frozen=True)
class Training:
    """One fit. Matrices are encoded and in query order."""

    settings: TrainingSettings
    X: Matrix | RowSubset
    queries: Queries
    gradients: GradientFunction | None  # A built-in objective has none.
    monitor: Monitor
    X_val: Matrix | RowSubset | None = None
    init_model: TreeModel | None = None
    callbacks: Sequence[TrainingCallback] = ()
    score_offsets: np.ndarray | None = None  # What `gradients` adds to each row's score, if any.
    device: Device | None = None  # The GPU to train on. The matrices may be there already.
    abandoned: threading.Event = field(default_factory=threading.Event)  # Set to end it early.

    @cached_property
    def start_score(self) -> np.ndarray:
        """The score before the first tree: a scalar, or one value for each class."""
        objective = self.settings.objective
        if isinstance(objective, str) or self.init_model is not None:
            return np.zeros(())
        parts = objective.calibrated_parts()
        if parts and self.score_offsets is not None:
            return best_shift(parts, self.queries, self.score_offsets)
        return objective.start_score(self.queries, self.settings.n_outputs)

    @cached_property
    def earlier_model(self) -> TreeModel | None:
        """The model to add rounds to, moved to these labels' level if it is far from it."""
        parts = self.settings.calibrated_parts
        if self.init_model is None or not parts:
            return self.init_model
        scores = self.scores_of(self.init_model)
        if self.score_offsets is not None:
            scores = scores + self.score_offsets
        if not is_far_off(parts, self.queries, scores):
            return self.init_model
        return self.init_model.shifted(best_shift(parts, self.queries, scores))

    def scores_of(self, model: TreeModel) -> np.ndarray:
        """Return a model's raw scores of the training rows, in main memory."""
        n_threads = self.settings.n_threads
        if isinstance(self.X, RowSubset):
            return model.predict(self.X.matrix, n_threads)[self.X.rows]
        return on_host(model.predict(self.X, n_threads))


def start_of_rows(start: np.ndarray, n_rows: int) -> np.ndarray | None:
    """Repeat a start score for each row, as the hosts take it. A start of 0 needs nothing."""
    return np.full((n_rows, *start.shape), start) if start.any() else None


def dense(X: Matrix | RowSubset, why: str) -> np.ndarray:
    """Return a matrix as an array, refusing a sparse one that would not fit."""
    X = gathered(X)
    if isinstance(X, np.ndarray) or is_on_device(X):
        return X
    if X.shape[0] * X.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"{why}, so sparse X is made dense, and {X.shape[0]:,} x {X.shape[1]:,} is over the "
            f"limit of {MAX_DENSE_CELLS:,} cells. Use fewer features, or Ranker's defaults."
        )
    return X.toarray()
