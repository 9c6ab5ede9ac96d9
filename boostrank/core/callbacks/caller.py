"""Find the booster that is calling an objective or a metric, and read its parameters.

Neither host passes its booster to a callback, and a reused `lightgbm.Dataset` remembers only the
parameters of its first training. But every callback is made from a method of the booster, so the
booster is found in the calling frames.
"""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

# A `lightgbm.Booster` or an `xgboost.Booster`. This layer imports neither library.
Booster: TypeAlias = Any

_BOOSTER_MODULES = {"lightgbm": "lightgbm.basic", "xgboost": "xgboost.core"}
_parameters: WeakKeyDictionary[Booster, Mapping[str, str]] = WeakKeyDictionary()


def calling_frame(module: str, prefix: str | tuple[str, ...]) -> FrameType | None:
    """Return the nearest frame of ``module`` whose function's full name starts with ``prefix``."""
    frame = inspect.currentframe()
    while frame is not None:
        in_module = frame.f_globals.get("__name__") == module
        if in_module and frame.f_code.co_qualname.startswith(prefix):
            return frame
        frame = frame.f_back
    return None


def calling_booster(host: str) -> Booster:
    """Return the host's booster that is calling, or None if the call comes from elsewhere."""
    frame = calling_frame(_BOOSTER_MODULES[host], "Booster.")
    return None if frame is None else frame.f_locals.get("self")


def parameters_of(booster: Booster) -> Mapping[str, str]:
    """Return every parameter as the host itself understood it, or nothing for no booster.

    Names are the host's main ones, defaults are filled in, and values are text: "1" and "0" stand
    for true and false. They are read once for each booster, which takes up to a millisecond.
    """
    if booster is None:
        return {}
    parameters = _parameters.get(booster)
    if parameters is None:
        is_xgboost = hasattr(booster, "save_config")
        read = _xgboost_parameters if is_xgboost else _lightgbm_parameters
        parameters = read(booster)
        _parameters[booster] = parameters
    return parameters


def forget_parameters(booster: Booster) -> None:
    """Have `parameters_of` read a booster's parameters again, since they have changed."""
    _parameters.pop(booster, None)


def reset_running(booster: Booster, values: Mapping[str, object]) -> None:
    """Change a LightGBM booster's running parameters, but not its record of what the user gave."""
    users_params = dict(booster.params)
    booster.reset_parameter(dict(values))
    booster.params = users_params


def _lightgbm_parameters(booster: Booster) -> dict[str, str]:
    """Read the lines like ``[name: value]`` that end a model's text."""
    _, _, section = booster.model_to_string(num_iteration=1).rpartition("\nparameters:\n")
    return dict(re.findall(r"^\[(\w+): (.*)\]$", section, re.MULTILINE))


def _xgboost_parameters(booster: Booster) -> dict[str, str]:
    learner = json.loads(booster.save_config())["learner"]
    metrics = ",".join(metric["name"] for metric in learner["metrics"])
    return {**dict(_settings_within(learner)), "eval_metric": metrics}


def _settings_within(section: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Yield the names and values in a part of XGBoost's configuration, at every depth."""
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _settings_within(value)
        elif isinstance(value, str) and name != "name":
            yield name, value
