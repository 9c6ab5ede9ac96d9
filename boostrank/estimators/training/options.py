"""A ranker's parameters, checked and resolved as far as they can be without the data."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from boostrank.core.checks import choice, job_count, number, whole_number
from boostrank.core.cuda.device import Device, find_device, usable_device
from boostrank.estimators.features.columns import QidColumn
from boostrank.estimators.features.schema import CATEGORIES, DROP, STATISTICS
from boostrank.estimators.selection.splitting import Seed
from boostrank.estimators.training.label_scale import requested_metric
from boostrank.estimators.training.measures.function_metric import NOT_SAVED, FunctionMetric
from boostrank.estimators.training.measures.readings import EvalMetric, Measure
from boostrank.hosts.contract import BACKENDS, ParameterValue, TrainingCallback
from boostrank.metrics.metric import Metric
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import HostCallback
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.goals.labels import GoalWeights, checked_weights
from boostrank.objectives.goals.merging import Merger, for_merged_labels
from boostrank.objectives.registry import resolve
from boostrank.objectives.sampling import checked_share
from boostrank.objectives.user_function import FunctionObjective, UserFunction

MonotoneConstraints: TypeAlias = Mapping[str, int] | Sequence[int]
TextEncoding: TypeAlias = str | dict[str, str]

EFFORTS = ("fast", "balanced", "best")
_NO_DEPTH_LIMIT = -1
_DEEPEST_FULL_TREE = 12


@dataclass
class TreeOptions:
    """The settings that both hosts have. One that is None gets a default for the data's size."""

    n_estimators: int | None
    learning_rate: float | None
    num_leaves: int | None
    max_depth: int | None
    min_child_weight: float | None
    subsample: float | None
    colsample_bytree: float | None
    reg_alpha: float | None
    reg_lambda: float | None
    max_bin: int | None

    def __post_init__(self) -> None:
        if self.n_estimators is not None:
            self.n_estimators = whole_number("n_estimators", self.n_estimators, most=1_000_000)
        if self.learning_rate is not None:
            self.learning_rate = number("learning_rate", self.learning_rate)
        if self.num_leaves is not None:
            self.num_leaves = whole_number("num_leaves", self.num_leaves, least=2, most=131_072)
        if self.max_depth == _NO_DEPTH_LIMIT:
            self.max_depth = _NO_DEPTH_LIMIT  # It may have been a float, or one of NumPy's types.
        elif self.max_depth is not None:
            self.max_depth = whole_number("max_depth", self.max_depth, most=1000)
        if self.min_child_weight is not None:
            self.min_child_weight = number("min_child_weight", self.min_child_weight, zero=True)
        if self.subsample is not None:
            self.subsample = number("subsample", self.subsample, most=1)
        if self.colsample_bytree is not None:
            self.colsample_bytree = number("colsample_bytree", self.colsample_bytree, most=1)
        if self.reg_alpha is not None:
            self.reg_alpha = number("reg_alpha", self.reg_alpha, zero=True)
        if self.reg_lambda is not None:
            self.reg_lambda = number("reg_lambda", self.reg_lambda, zero=True)
        if self.max_bin is not None:
            self.max_bin = whole_number("max_bin", self.max_bin, least=2, most=65_535)

    def chosen(self) -> dict[str, float]:
        """Return the settings that the user gave."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def implied(self) -> dict[str, float]:
        """Return the user's settings, with those that must follow from them."""
        chosen = self.chosen()
        if self.max_depth is None or self.max_depth == _NO_DEPTH_LIMIT:
            return chosen
        # Whoever sets only the depth expects to get it.
        return {"num_leaves": 2 ** min(self.max_depth, _DEEPEST_FULL_TREE), **chosen}


@dataclass
class Options:
    """All that a fit needs to know of its ranker. `Ranker` documents most of the fields."""

    backend: str
    objective: Objective | str  # A string is a built-in of the backend, without the host's name.
    objective_is_open: bool  # Whether the user left it at the name "auto".
    goals: GoalWeights | None
    effort: str
    time_budget: float | None
    clock: Callable[[], float]
    trees: TreeOptions
    sample: float | None
    monotone_constraints: MonotoneConstraints | None
    C: float | None
    early_stopping_rounds: int | str | None
    validation_fraction: float | None
    eval_metric: EvalMetric | None
    relative_features: bool
    text_encoding: TextEncoding
    qid_column: QidColumn | None
    time_column: str | int | None
    allow_perfect_features: bool | Sequence[str | int]
    propensities: ArrayLike | None
    propensity_clip: float
    params: Mapping[str, ParameterValue] | None
    callbacks: Sequence[TrainingCallback] | None
    device: Device | None
    n_jobs: int | None
    seed: int
    verbose: bool
    metric: Measure = field(init=False)  # The one that was asked for, before the labels are known.

    def __post_init__(self) -> None:
        self.effort = choice("effort", self.effort, EFFORTS)
        if self.goals is not None:
            self.goals = checked_weights("goals", self.goals)
            for_merged_labels(self.objective)  # It raises for one that cannot weigh goals.
        self.metric = requested_metric(self.eval_metric, self.objective, self.goals)
        if isinstance(self.metric, FunctionMetric):
            self.metric.caller()  # It raises now what it would raise after the first round.
        self.relative_features = choice("relative_features", self.relative_features, (True, False))
        _check_text_encoding(self.text_encoding, self.backend)
        self._refuse_unused()
        self._check_search()
        if self.sample is not None:
            self.sample = _checked_sample(self.sample, self.backend)
        if self.C is not None:
            self.C = number("C", self.C)
        if self.early_stopping_rounds not in (None, "auto"):
            self.early_stopping_rounds = whole_number(
                "early_stopping_rounds", self.early_stopping_rounds
            )
        if self.validation_fraction is not None:
            self.validation_fraction = number(
                "validation_fraction", self.validation_fraction, zero=True, most=0.9
            )
        self.n_jobs = job_count(self.n_jobs)

    @property
    def is_multiclass(self) -> bool:
        """Whether the model gives each row a score for each grade."""
        return isinstance(self.objective, Objective) and self.objective.score_dimensions == 2

    @property
    def is_fast(self) -> bool:
        """Whether the defaults are chosen for time. A linear model has no such choices."""
        return self.effort == "fast" and self.backend != "linear"

    @property
    def merger(self) -> Merger | None:
        """What makes one label of the goals, if there are any."""
        if not isinstance(self.metric, GoalMetric):
            return None
        return Merger.of(self.metric.weights, self.objective, self.metric.metric.kind)

    def _check_search(self) -> None:
        if self.effort != "best":
            if self.time_budget is not None:
                raise ValueError(
                    f'time_budget is the time that effort="best" may take, but effort is '
                    f'{self.effort!r}. Set effort="best", or remove time_budget.'
                )
            return
        if self.time_budget is not None:
            self.time_budget = number("time_budget, in seconds,", self.time_budget)
        if self.backend == "linear":
            raise ValueError('effort="best" makes a forest, so it needs LightGBM or XGBoost.')
        if self.callbacks:
            raise ValueError(
                'callbacks follow one training, and effort="best" runs many. Remove one of them.'
            )

    def _refuse_unused(self) -> None:
        """Raise for an option that this backend would ignore."""
        of_other_backends: dict[str, object] = {"C": self.C}
        if self.backend == "linear":
            if isinstance(self.objective, FunctionObjective):
                raise ValueError(
                    'backend="linear" minimises a loss, and a function as the objective gives only '
                    "gradients. Use a tree backend, or PairObjective for your own loss."
                )
            of_other_backends = {
                **self.trees.chosen(),
                "monotone_constraints": self.monotone_constraints,
                "validation_fraction": self.validation_fraction,
                "params": self.params,
                "callbacks": self.callbacks,
            }
            if self.early_stopping_rounds != "auto":
                of_other_backends["early_stopping_rounds"] = self.early_stopping_rounds
        for name, value in of_other_backends.items():
            if value is not None:
                raise ValueError(f"{name} has no effect with backend={self.backend!r}. Remove it.")


def _check_text_encoding(given: TextEncoding, backend: str) -> None:
    for encoding in given.values() if isinstance(given, dict) else [given]:
        choice("text_encoding", encoding, ("auto", CATEGORIES, STATISTICS, DROP))
        if encoding == STATISTICS and backend == "linear":
            raise ValueError('text_encoding="statistics" needs a tree backend. Use "categories".')


def _checked_sample(sample: float, backend: str) -> float:
    share = checked_share(sample)
    if share < 1 and backend != "lightgbm":
        raise ValueError(f'sample needs backend="lightgbm", not {backend!r}. Remove it.')
    return share


def backend_and_objective(
    backend: str | None,
    objective: Objective | UserFunction | str,
    device: str | None,
    seed: int,
    earlier_backend: str | None = None,
) -> tuple[str, Objective | str]:
    """Return the backend, and our objective or the bare name of the host's built-in.

    ``earlier_backend`` is that of a model to add rounds to.
    """
    backend = choice("backend", backend, [None, *BACKENDS])
    if isinstance(objective, str) and objective.startswith(NOT_SAVED):
        raise ValueError(
            f"This model's objective was your own code {objective}. Set it again to refit."
        )
    if isinstance(objective, str) and ":" in objective:
        return _host_and_built_in(objective, backend)
    default_backend = "xgboost" if _is_gpu(device) or earlier_backend == "xgboost" else "lightgbm"
    return backend or default_backend, resolved_objective(objective, seed)


def resolved_objective(objective: Objective | UserFunction | str, seed: int) -> Objective:
    """Return the objective that a name or a plain function stands for."""
    if isinstance(objective, Objective | str):
        return resolve(objective, seed)
    if isinstance(objective, HostCallback):
        raise TypeError(
            f"{type(objective).__name__} is for the hosts' own APIs. A Ranker takes goals=, and "
            "its fit takes position= and pairs=."
        )
    if not callable(objective) or isinstance(objective, type | Metric):
        raise TypeError(
            "objective must be a name, an object such as LambdaRank(), or a function that returns "
            f"gradients and Hessians, not {objective!r}."
        )
    return FunctionObjective(function=objective)


def _host_and_built_in(objective: str, backend: str | None) -> tuple[str, str]:
    owner, _, built_in = objective.partition(":")
    if owner not in ("lightgbm", "xgboost") or backend not in (None, owner):
        raise ValueError(
            f"A built-in objective names its host, as in 'lightgbm:lambdarank' or "
            f"'xgboost:rank:ndcg', and runs only there. Got {objective!r} with backend={backend!r}."
        )
    if built_in.startswith(("multi", "softmax")):
        raise ValueError(
            f"A Ranker cannot run {objective!r}. Use objective='multiclass' on {owner}."
        )
    return owner, built_in


def training_device(
    device: str | None, backend: str, params: Mapping[str, ParameterValue] | None = None
) -> Device | None:
    """Return the GPU to train on, if any. XGBoost's own ``device`` in ``params`` names one too."""
    in_params = params.get("device") if params and backend == "xgboost" else None
    if device is not None and in_params is not None:
        raise ValueError("'device' in params repeats device. Keep one of them.")
    if device is None or not _is_gpu(device):
        return usable_device(in_params)
    if backend != "xgboost":
        raise ValueError(f'device={device!r} needs backend="xgboost", not {backend!r}.')
    return find_device(device)


def _is_gpu(device: object) -> bool:
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(
            f'device must be "cpu", "cuda" or, to pick a GPU, "cuda:1", not {device!r}.'
        )
    return device not in (None, "cpu")


def seed_of(random_state: Seed) -> int:
    """Return a seed that every host takes."""
    if isinstance(random_state, int | np.integer):
        return whole_number("random_state", random_state, least=0) % 2**31
    return int(check_random_state(random_state).randint(2**31 - 1))
