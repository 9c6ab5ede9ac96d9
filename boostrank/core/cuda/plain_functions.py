"""Let a function that was written for plain numbers, as users' are, run on symbols."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import count
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from boostrank.core.cuda.tracing import Number, Symbol, cast, current_trace, where
from boostrank.core.runtime.jit import Function

_Global: TypeAlias = Any  # Whatever a function reads by name: a module, a function or a value.
_Result: TypeAlias = Any  # What a function returns: a `Number`, or a tuple of them.

_MOST_TESTS = 200  # Over all paths through a function. A while loop would never run out of them.


def on_symbols(function: Function) -> Function:
    """Return a copy of a function in which ``math``, ``max`` and casts accept symbols too.

    The functions that it calls are copied likewise. The original is left as it is.
    """
    code = function.__code__
    visible = {"min": min, "max": max, "float": float, "int": int, **function.__globals__}
    substitutes = {name: _substitute(visible[name]) for name in _names(code) if name in visible}
    cells = [CellType(_substitute(cell.cell_contents)) for cell in function.__closure__ or ()]
    return FunctionType(
        code, visible | substitutes, argdefs=function.__defaults__, closure=tuple(cells)
    )


def _names(code: CodeType) -> Iterator[str]:
    """Yield the names that some code reads, and those of the functions defined within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def branching(function: Function) -> Function:
    """Let a function without side effects use ``if`` on symbols.

    It is called once for each path through its branches, and `numpy.where` picks among the results.
    """
    return lambda *arguments: _explore(partial(function, *arguments), [], count())


def _explore(call: Callable[[], _Result], answers: list[bool], n_tests: Iterator[int]) -> _Result:
    """Return the joint result of all the paths whose first tests have these answers."""
    result, conditions = _follow_path(call, answers, n_tests)
    # Each later test was answered with True. Now try False for each of them, the last one first.
    for test in reversed(range(len(answers), len(conditions))):
        answers_before = answers + [True] * (test - len(answers))
        if_false = _explore(call, [*answers_before, False], n_tests)
        result = _choose(conditions[test], result, if_false)
    return result


def _follow_path(
    call: Callable[[], _Result], answers: list[bool], n_tests: Iterator[int]
) -> tuple[_Result, list[Symbol]]:
    """Answer a call's tests as given, then with True. Return its result, and what it tested."""
    conditions: list[Symbol] = []
    remaining_answers = iter(answers)

    def decide(condition: Symbol) -> bool:
        if next(n_tests) > _MOST_TESTS:
            raise TypeError("it loops or branches too much")
        conditions.append(condition)
        return next(remaining_answers, True)

    current_trace().decide = decide
    try:
        return call(), conditions
    finally:
        current_trace().decide = None


def _choose(condition: Symbol, if_true: _Result, if_false: _Result) -> _Result:
    if isinstance(if_true, tuple):
        return tuple(_choose(condition, *both) for both in zip(if_true, if_false, strict=True))
    return np.where(condition, if_true, if_false)


class _Module:
    """A module whose functions accept symbols."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> _Global:
        return _substitute(getattr(self._module, name))


def _substitute(value: _Global) -> _Global:
    """Return the form of a module or a function that accepts symbols, or a value as it is."""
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


_MATH_IN_NUMPY = [
    *("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "fabs", "hypot"),
    *("isnan", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
]
_CASTS = (float, int, np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64)
_SUBSTITUTES: list[tuple[object, object]] = [
    *((getattr(math, name), getattr(np, name)) for name in _MATH_IN_NUMPY),
    *((kind, _cast_to(kind)) for kind in _CASTS),
    (math.floor, lambda value: _cast_to(int)(np.floor(value))),
    (math.ceil, lambda value: _cast_to(int)(np.ceil(value))),
    (math.pow, np.power),
    (math.atan, np.arctan),
    (min, lambda *values: reduce(np.minimum, values)),
    (max, lambda *values: reduce(np.maximum, values)),
    (np.where, where),
]
