"""Notice when a user edits a booster, since the trees that were read from it are then stale."""

from collections.abc import Callable
from functools import wraps
from types import MethodType

import lightgbm as lgb

_METHODS_THAT_EDIT = ("set_leaf_output", "shuffle_models", "model_from_string", "rollback_one_iter")


def edit_count(booster: lgb.Booster) -> int:
    """Return how often a booster was edited since this was first asked."""
    is_watched = hasattr(booster.set_leaf_output, "__wrapped__")
    if not is_watched:
        _watch(booster)
    return vars(booster)["n_edits"]


def _watch(booster: lgb.Booster) -> None:
    """Wrap the object's methods. A subclass would confuse tools that go by the exact class."""
    vars(booster)["n_edits"] = 0
    for name in _METHODS_THAT_EDIT:
        method = _counted(getattr(type(booster), name))
        setattr(booster, name, MethodType(method, booster))


def _counted(method: Callable[..., object]) -> Callable[..., object]:
    @wraps(method)
    def counted(booster: lgb.Booster, *args: object, **kwargs: object) -> object:
        try:
            return method(booster, *args, **kwargs)
        finally:
            vars(booster)["n_edits"] += 1

    return counted
