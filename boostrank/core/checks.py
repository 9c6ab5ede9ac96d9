"""Turn what users pass into clean numbers, or say what is wrong with it."""

import importlib
import math
from collections.abc import Callable, Iterable, Sized
from numbers import Integral, Real
from types import ModuleType
from typing import TypeVar

import numpy as np

from boostrank.core.cuda.arrays import on_host

T = TypeVar("T")


def finite_array(name: str, values: object, n_rows: int | None = None, ndim: int = 1) -> np.ndarray:
    """Return one finite float64 per row, or one row of them if ``ndim`` is 2."""
    try:
        array = np.asarray(on_host(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers, with none missing: {error}") from None
    if ndim == 1 and array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != ndim:
        raise ValueError(f"{name} must be a {ndim}-d array, but has shape {array.shape}.")
    check_length(name, array, n_rows)
    finite = np.isfinite(array)
    if not finite.all():
        row = np.argwhere(~finite)[0, 0]
        value = array[~finite][0]
        shown = "NaN" if np.isnan(value) else value
        raise ValueError(
            f"{name} must be finite, but row {row} is {shown}. Correct or drop that row."
        )
    # Kernels are compiled for writable arrays. A read-only one would compile them all again.
    return np.require(array, requirements=["C", "W"])


def check_length(name: str, values: Sized, n_rows: int | None) -> None:
    """Raise unless there is one value per row."""
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} values for {n_rows} rows. Give one per row.")


def check_rows(
    name: str, values: np.ndarray, valid: np.ndarray, rule: str, rows: np.ndarray | None = None
) -> None:
    """Raise, naming the first row that is not ``valid``.

    If the values have been reordered, ``rows`` holds the number by which the user knows each.
    """
    if not valid.all():
        index = int(np.argmin(valid))
        row = index if rows is None else rows[index]
        raise ValueError(f"{name} must be {rule}, but row {row} is {values[index]:g}.")


def number(name: str, value: object, *, zero: bool = False, most: float = math.inf) -> float:
    """Return a positive option as a float. ``zero`` allows 0 too."""
    if isinstance(value, Real) and not isinstance(value, bool):
        result = float(value)
        is_high_enough = result >= 0 if zero else result > 0
        if math.isfinite(result) and is_high_enough and result <= most:
            return result
    lower = "of at least 0" if zero else "above 0"
    upper = f" and at most {most:g}" if most < math.inf else ""
    raise ValueError(f"{name} must be a number {lower}{upper}, not {value!r}.")


def whole_number(name: str, value: object, least: int = 1, most: int = 2**62) -> int:
    """Return a counting option as an int."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} can be at most {most:,}, not {value!r}.")
    return int(value)


def job_count(value: object) -> int | None:
    """Return a valid ``n_jobs``."""
    if value is None:
        return None
    if value == 0:
        raise ValueError("n_jobs cannot be 0. Give a number of threads, -1 for all cores, or None.")
    return whole_number("n_jobs", value, least=-1024, most=1024)


def choice(name: str, value: object, options: Iterable[T]) -> T:
    """Return the one of ``options`` that equals the value, such as True for ``np.True_``."""
    options = list(options)
    for option in options:
        if option == value:
            return option
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def flag(name: str, value: object) -> bool:
    """Return an option that must be True or False."""
    return choice(name, value, (True, False))


def optional(check: Callable[..., T]) -> Callable[..., T | None]:
    """Return a check that lets None through, and passes any other value to ``check``."""

    def check_unless_none(name: str, value: object, **limits: object) -> T | None:
        return None if value is None else check(name, value, **limits)

    return check_unless_none


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. Install boostrank with its [{extra}] extra.",
            name=error.name,
        ) from None


def one_line(error: BaseException) -> str:
    """Return an error's message, without the stack trace that a host may append."""
    message, _, _ = str(error).partition("Stack trace:")
    return " ".join(message.split()) or type(error).__name__
