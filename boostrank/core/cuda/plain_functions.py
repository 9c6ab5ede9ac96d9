"""Let a function that was written for plain numbers, as users' are, run on symbols."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import count
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from boostrank.core.cuda.tracing import Number, Symbol, cast, current_trace
from boostrank.core.runtime.jit import Function

_MOST_TESTS = 200  # Over all ways through a function. A while loop would have no end of them.


def on_symbols(function: Function) -> Function:
    """Return a copy of a function in which ``math``, ``max`` and casts accept symbols too.

    The functions that it calls are copied likewise. The original is left as it is.
    """
    code = function.__code__
    known = {"min": min, "max": max, "float": float, "int": int, **function.__globals__}
    used = {name: _substitute(known[name]) for name in _names(code) if name in known}
    cells = [CellType(_substitute(cell.cell_contents)) for cell in function.__closure__ or ()]
    return FunctionType(code, known | used, None, function.__defaults__, tuple(cells))


def _names(code: CodeType) -> Iterator[str]:
    """Yield the names that some code reads, and those of the functions defined within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def branching(function: Function) -> Function:
    """Let a function without side effects use ``if`` on symbols.

    It is called once for each way through its branches, and `numpy.where` picks among the results.
    """

    def explore(arguments: tuple[Any, ...], answers: list[bool], n_tests: Iterator[int]) -> Any:
        conditions: list[Symbol] = []

        def decide(condition: Symbol) -> bool:
            if next(n_tests) > _MOST_TESTS:
                raise TypeError("it loops or branches too much")
            conditions.append(condition)
            return len(conditions) > len(answers) or answers[len(conditions) - 1]

        current_trace().decide = decide
        try:
            result = function(*arguments)
        finally:
            current_trace().decide = None
        # Every new question was answered with True. Visit each other answer, the last one first.
        for asked in reversed(range(len(answers), len(conditions))):
            path = [*answers, *[True] * (asked - len(answers)), False]
            result = _choose(conditions[asked], result, explore(arguments, path, n_tests))
        return result

    return lambda *arguments: explore(arguments, [], count())


def _choose(condition: Symbol, if_true: Any, if_false: Any) -> Any:
    if isinstance(if_true, tuple):
        return tuple(_choose(condition, *both) for both in zip(if_true, if_false, strict=True))
    return np.where(condition, if_true, if_false)


class _Module:
    """A module whose functions accept symbols."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _substitute(getattr(self._module, name))


def _substitute(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return _Module(value)
    for original, substitute in _SUBSTITUTES:
        if value is original:
            return substitute
    function = getattr(value, "py_func", value)  # numba keeps the function that it compiled.
    if isinstance(function, FunctionType):
        return lambda *args, **kwargs: on_symbols(function)(*args, **kwargs)
    return value


def _cast_to(kind: type) -> Callable[[Number], Number]:
    return lambda value: cast(value, kind) if isinstance(value, Symbol) else kind(value)


def _scalar_where(condition: Number, if_true: Number, if_false: Number) -> Number:
    if isinstance(condition, Symbol):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


_MATH_IN_NUMPY = [
    *("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "fabs", "hypot"),
    *("isnan", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
]
_CASTS = (float, int, np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64)
_SUBSTITUTES: list[tuple[Any, Any]] = [
    *((getattr(math, name), getattr(np, name)) for name in _MATH_IN_NUMPY),
    *((kind, _cast_to(kind)) for kind in _CASTS),
    (math.floor, lambda value: _cast_to(int)(np.floor(value))),
    (math.ceil, lambda value: _cast_to(int)(np.ceil(value))),
    (math.pow, np.power),
    (math.atan, np.arctan),
    (min, lambda *values: reduce(np.minimum, values)),
    (max, lambda *values: reduce(np.maximum, values)),
    (np.where, _scalar_where),
]
