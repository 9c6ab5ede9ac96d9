"""Resolve a ranker's options into what a host is told."""

import re
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from boostrank.core.checks import choice, job_count, number, whole_number
from boostrank.core.cuda.device import Device, find_device, usable_device
from boostrank.core.runtime.threads import Threads
from boostrank.estimators.features.column_numbers import Numbering, monotone_signs, renumbered
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training import defaults
from boostrank.hosts.contract import BACKENDS, TrainingSettings, host
from boostrank.objectives.base import Objective
from boostrank.objectives.registry import resolve

MAX_GRADES = 64


def _depth(name: str, value: Any) -> int:
    return -1 if value == -1 else whole_number(name, value, most=1000)


_TREE_CHECKS: dict[str, Any] = {
    "n_estimators": partial(whole_number, most=1_000_000),
    "learning_rate": number,
    "num_leaves": partial(whole_number, least=2, most=131_072),
    "max_depth": _depth,
    "min_child_weight": partial(number, zero=True),
    "subsample": partial(number, most=1),
    "colsample_bytree": partial(number, most=1),
    "reg_alpha": partial(number, zero=True),
    "reg_lambda": partial(number, zero=True),
    "max_bin": partial(whole_number, least=2, most=65_535),
}
_ONLY_FOR_TREES = (
    *_TREE_CHECKS,
    "monotone_constraints",
    "validation_fraction",
    "params",
    "callbacks",
)


def backend_and_objective(ranker: Any, seed: int) -> tuple[str, Objective | str]:
    """Return the backend, and our objective or the bare name of the host's built-in."""
    backend, given = choice("backend", ranker.backend, [None, *BACKENDS]), ranker.objective
    if isinstance(given, str) and given.startswith("<not saved"):
        raise ValueError(
            f"This model's objective was your own code {given}. Set it again to refit."
        )
    if not (isinstance(given, str) and ":" in given):
        default = "xgboost" if _wants_gpu(ranker.device) else "lightgbm"
        return backend or default, resolve(given, seed)
    owner, _, built_in = given.partition(":")
    if owner not in ("lightgbm", "xgboost") or backend not in (None, owner):
        raise ValueError(
            f"A built-in objective names its host, as in 'lightgbm:lambdarank' or "
            f"'xgboost:rank:ndcg', and runs only there. Got {given!r} with backend={backend!r}."
        )
    if built_in.startswith(("multi", "softmax")):
        raise ValueError(f"A Ranker cannot run {given!r}. Use objective='multiclass' on {owner}.")
    return owner, built_in


def device_for(ranker: Any, backend: str) -> Device | None:
    """Return the GPU to train on, if any. XGBoost's own ``device`` in ``params`` names one too."""
    in_params = (ranker.params or {}).get("device") if backend == "xgboost" else None
    if ranker.device is not None and in_params is not None:
        raise ValueError("'device' in params repeats device. Keep one of them.")
    if not _wants_gpu(ranker.device):
        return usable_device(in_params)
    if backend != "xgboost":
        raise ValueError(f'device={ranker.device!r} needs backend="xgboost", not {backend!r}.')
    return find_device(ranker.device)


def _wants_gpu(device: object) -> bool:
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(
            f'device must be "cpu", "cuda" or, to pick a GPU, "cuda:1", not {device!r}.'
        )
    return device not in (None, "cpu")


def seed_of(random_state: Any) -> int:
    """Return a seed that every host takes."""
    if isinstance(random_state, int | np.integer):
        return whole_number("random_state", random_state, 0) % 2**31
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_applicable(ranker: Any, backend: str) -> None:
    """Raise for an option that this backend would ignore."""
    idle = ["C"]
    if backend == "linear":
        idle = [*_ONLY_FOR_TREES] + ["early_stopping_rounds"] * (
            ranker.early_stopping_rounds != "auto"
        )
    for name in idle:
        if getattr(ranker, name) is not None:
            raise ValueError(f"{name} has no effect with backend={backend!r}. Remove it.")


def host_settings(
    ranker: Any,
    backend: str,
    objective: Objective | str,
    seed: int,
    schema: Schema,
    size: defaults.Size,
    highest_label: float,
    stops_early: bool,
) -> TrainingSettings:
    """Fill in the defaults for data of this size."""
    given = {name: getattr(ranker, name) for name in _TREE_CHECKS}
    chosen = {name: _TREE_CHECKS[name](name, v) for name, v in given.items() if v is not None}
    if backend == "linear":
        common = {"C": number("C", 1.0 if ranker.C is None else ranker.C)}
    else:
        common = defaults.tree_settings(size, chosen, stops_early)
    n_outputs = 1
    if isinstance(objective, Objective) and objective.score_dimensions == 2:
        n_outputs = max(int(highest_label) + 1, 2)
        if n_outputs > MAX_GRADES:
            raise ValueError(f"multiclass takes grades below {MAX_GRADES}. Use another objective.")
    numbering = Numbering(schema, bool(ranker.relative_features))
    return TrainingSettings(
        common=common,
        chosen=frozenset(chosen),
        params=renumbered(ranker.params or {}, backend, numbering),
        seed=seed,
        n_threads=Threads(job_count(ranker.n_jobs)).count,
        objective=objective,
        categories={feature: len(values) for feature, values in schema.vocabularies.items()},
        monotone=monotone_signs(ranker.monotone_constraints, numbering),
        n_outputs=n_outputs,
        stops_early=stops_early,
        host_defaults=defaults.host_settings(backend, size),
    )


def as_used(settings: TrainingSettings, backend: str) -> dict[str, Any]:
    """Return ``settings_``. An alias in ``params`` shows under the name that it overrides."""
    used = {**settings.common, **settings.host_defaults}
    if settings.params:
        adapter = host(backend)
        own_names = {theirs: ours for ours, theirs in adapter.NAMES.items()}
        for key, value in settings.params.items():
            name = adapter.canonical(key)
            name = own_names.get(name, name)
            used[name if name in used else key] = value
    return {**used, "n_outputs": settings.n_outputs}
