"""Turn a ranker's settings into XGBoost's parameters, refusing any that would have no effect."""

import json
import math
from collections.abc import Iterator, Mapping

import numpy as np

from boostrank.core.callbacks.caller import parameters_of
from boostrank.core.runtime.threads import within_binding
from boostrank.hosts.contract import TrainingSettings
from boostrank.hosts.typing import Params
from boostrank.hosts.xgboost.library import VERSION, xgb

# XGBoost's name for each of the ranker's own settings
NAMES = {
    "learning_rate": "eta",
    "num_leaves": "max_leaves",
    "max_depth": "max_depth",
    "min_child_weight": "min_child_weight",
    "subsample": "subsample",
    "colsample_bytree": "colsample_bytree",
    "reg_alpha": "alpha",
    "reg_lambda": "lambda",
    "max_bin": "max_bin",
}
_ALIASES = {**NAMES, "min_split_loss": "gamma", "random_state": "seed", "n_jobs": "nthread"}
# What params may not set, and the part of the ranker to use instead
_RESERVED = {
    "objective": "objective",
    "num_class": "objective",
    "eval_metric": "eval_metric",
    "seed": "random_state",
    "nthread": "n_jobs",
    "monotone_constraints": "monotone_constraints",
}
_IN_UNITS_OF_THE_LOSS = {"lambda", "alpha", "gamma", "min_child_weight"}


def parameters(settings: TrainingSettings) -> Params:
    """Return XGBoost's parameters, refusing any that would have no effect. See `with_start` too."""
    params = settings.merged(NAMES, canonical, _RESERVED)
    params["max_depth"] = max(int(params["max_depth"]), 0)  # For no limit, XGBoost takes only 0.
    _refuse_unsupported(params)
    if params.get("tree_method") == "exact":
        params = _for_exact(params, settings)
    if settings.loss_scale != 1:
        for name in params.keys() & _IN_UNITS_OF_THE_LOSS:
            params[name] = float(params[name]) * settings.loss_scale
    if settings.monotone is not None:
        params["monotone_constraints"] = tuple(settings.monotone)
    if settings.built_in:
        params["objective"] = settings.built_in
    if settings.n_outputs > 1:
        params |= {"objective": "multi:softprob", "num_class": settings.n_outputs}
    defaults = {"tree_method": "hist", "grow_policy": "lossguide"}
    fixed = {
        "seed": settings.seed,
        "nthread": within_binding("xgboost", settings.n_threads),
        "disable_default_eval_metric": 1,
    }
    params = {**defaults, **params, **fixed}
    if settings.params:
        _refuse_idle(params, settings)
    return params


def canonical(key: str) -> str:
    """Return XGBoost's main name for a parameter."""
    return _ALIASES.get(key, key)


def with_start(
    params: Params, settings: TrainingSettings, start: np.ndarray
) -> tuple[Params, np.ndarray]:
    """Return the parameters of a new model with this start score, and what they cannot hold of it.

    Before 3.1 XGBoost has one ``base_score`` for all classes. So a start for each class is left to
    be given as ``base_margin`` in training, and to `Model.shifted` afterwards.
    """
    nothing_left = np.zeros(())
    if settings.built_in or "base_score" in params:
        return params, nothing_left
    if start.ndim == 0:
        return {**params, "base_score": float(start)}, nothing_left
    return {**params, "base_score": 0}, start


def is_dart(params: Params) -> bool:
    """Whether XGBoost would reweight earlier trees, which newer releases do under any booster."""
    if params.get("booster") == "dart":
        return True
    one_cell = xgb.DMatrix(np.zeros((1, 1)), nthread=1)  # It must live as long as the probe.
    return _drops_trees(parameters_of(_probe_booster(params, one_cell)))


def _refuse_unsupported(params: Params) -> None:
    if params.get("booster") == "gblinear":
        raise ValueError('For a linear model, use backend="linear".')
    if params.get("multi_strategy") == "multi_output_tree" and VERSION < (3, 2):
        # Asking for such trees' gains crashes the process.
        raise ValueError("multi_output_tree needs XGBoost 3.2 or later. Remove it from params.")


def _for_exact(params: Params, settings: TrainingSettings) -> Params:
    """Limit trees by depth alone, since the exact method has no bins and grows whole levels."""
    if settings.given(NAMES, canonical) & {"max_leaves", "max_bin"}:
        raise ValueError(
            'num_leaves and max_bin have no effect with tree_method="exact". Set max_depth instead.'
        )
    if settings.categories:
        raise ValueError('tree_method="exact" cannot split on text columns. Remove it from params.')
    depth = params["max_depth"] or math.ceil(math.log2(params["max_leaves"]))
    return {"grow_policy": "depthwise", **params, "max_depth": depth, "max_leaves": 0}


def _refuse_idle(params: Params, settings: TrainingSettings) -> None:
    """Raise if the user gave a parameter that this training would not read."""
    one_cell = xgb.DMatrix(np.zeros((1, 1)), nthread=1)  # It must live as long as the probe.
    probe = _probe_booster(params, one_cell)
    used = set(_nested_keys(json.loads(probe.save_config())))
    used |= {"verbosity", "interaction_constraints"}
    if not settings.built_in:
        used -= {"scale_pos_weight"}
    if _drops_trees(parameters_of(probe)):
        settings.refuse_dart()
    elif params.get("booster") != "dart":
        used -= {"sample_type", "normalize_type", "skip_drop"}
    for key in settings.params:
        if canonical(key) not in used:
            raise ValueError(
                f"XGBoost does not use the parameter {key!r} here. Check its spelling or remove it."
            )


def _probe_booster(params: Params, matrix: xgb.DMatrix) -> xgb.Booster:
    """Have XGBoost read the parameters, since it takes several spellings of a value."""
    # The probe has one feature and no GPU, so it cannot take constraints or a device.
    harmless = {key: value for key, value in params.items() if "constraints" not in key}
    harmless.pop("device", None)
    return xgb.Booster({**harmless, "validate_parameters": False}, [matrix])


def _drops_trees(understood: Mapping[str, str]) -> bool:
    return float(understood.get("rate_drop", 0)) > 0 or understood.get("one_drop") == "1"


def _nested_keys(config: object) -> Iterator[str]:
    """Yield the keys of parsed JSON, at every depth."""
    if isinstance(config, dict):
        for key, value in config.items():
            yield key
            yield from _nested_keys(value)
    elif isinstance(config, list):
        for value in config:
            yield from _nested_keys(value)
