"""Notice when a user edits a booster, since the trees that were read from it are then stale."""

from collections.abc import Callable, Sequence
from functools import wraps
from types import MethodType
from typing import Any

_COUNT = "_n_edits"


def edit_count(booster: object, methods_that_edit: Sequence[str]) -> int:
    """Return how often a booster was edited since this was first asked."""
    attributes = booster.__dict__
    if _COUNT not in attributes:
        _watch(booster, methods_that_edit)
    return attributes[_COUNT]


def _watch(booster: object, methods_that_edit: Sequence[str]) -> None:
    """Wrap the object's methods. A subclass would confuse tools that go by the exact class."""
    added: dict[str, object] = {_COUNT: 0}
    for name in methods_that_edit:
        added[name] = MethodType(_counted(getattr(type(booster), name)), booster)

    def state_without_watch(booster: object) -> dict[str, object]:
        # A copy that took over the wrapped methods would edit the original with them.
        state: Any = type(booster).__getstate__(booster)
        return {name: value for name, value in state.items() if name not in added}

    added["__getstate__"] = MethodType(state_without_watch, booster)
    vars(booster).update(added)


def _counted(method: Callable[..., object]) -> Callable[..., object]:
    @wraps(method)
    def counted(booster: object, *args: object, **kwargs: object) -> object:
        try:
            return method(booster, *args, **kwargs)
        finally:
            vars(booster)[_COUNT] += 1

    return counted
