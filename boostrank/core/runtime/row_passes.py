"""Simple passes over every row. In a callback they must share the threads, like the gradients."""

from typing import NamedTuple

import numpy as np

from boostrank.core.checks import finite_array
from boostrank.core.runtime.query_loop import for_each_stripe
from boostrank.core.runtime.threads import Threads

# For fewer rows, NumPy is done before a kernel could have been called.
_ROWS_WORTH_A_KERNEL = 50_000


def are_equal(first: np.ndarray, second: np.ndarray, threads: Threads) -> bool:
    """Whether two arrays of one type and shape hold the same values. Numbers go by their bits."""
    if first.ndim != 1 or first.dtype.kind not in "iuf":
        return np.array_equal(first, second)
    if not (_suits_kernels(first) and _suits_kernels(second)):
        return first.tobytes() == second.tobytes()  # NumPy's comparison takes longer to start.
    differ = np.zeros(1, bool)
    bits = f"u{first.itemsize}"  # As integers, floats of one size need no kernel of their own.
    job = _Comparison(first.view(bits), second.view(bits), differ)
    for_each_stripe(_compare_stripe, job, first.size, threads)
    return not differ[0]


class _Comparison(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    differ: np.ndarray  # The result


def _compare_stripe(job: _Comparison, stripe: int, start: int, stop: int, scratch: None) -> None:
    first = job.first[start:stop]
    second = job.second[start:stop]
    any_differs = False
    for row in range(len(first)):
        any_differs |= first[row] != second[row]
    if any_differs:
        job.differ[0] = True


def finite_scores(scores: object, n_rows: int, n_dimensions: int, threads: Threads) -> np.ndarray:
    """Return scores as finite float64 in main memory, or raise as `finite_array` does."""
    doubles = _finite_doubles(scores, threads)
    if doubles is not None and doubles.ndim == n_dimensions and len(doubles) == n_rows:
        return doubles
    return finite_array("Scores", scores, n_rows, n_dimensions)


def _finite_doubles(values: object, threads: Threads) -> np.ndarray | None:
    """Return a long array of finite floats as float64, in the same memory order.

    Returns None for anything else, which is left to slower code that can say what is wrong.
    """
    if not isinstance(values, np.ndarray) or not _suits_kernels(values):
        return None
    if values.dtype not in (np.float32, np.float64):
        return None
    # Kernels are compiled for writable arrays. A read-only one would compile them all again.
    needs_copy = values.dtype == np.float32 or not values.flags.writeable
    doubles = np.empty_like(values, np.float64) if needs_copy else values
    found_fault = np.zeros(1, bool)
    job = _Widening(values.ravel("K"), doubles.ravel("K"), needs_copy, found_fault)
    for_each_stripe(_widen_and_check, job, values.size, threads)
    return None if found_fault[0] else doubles


class _Widening(NamedTuple):
    values: np.ndarray
    doubles: np.ndarray
    needs_copy: bool
    found_fault: np.ndarray


def _widen_and_check(job: _Widening, stripe: int, start: int, stop: int, scratch: None) -> None:
    values = job.values[start:stop]
    doubles = job.doubles[start:stop]
    all_finite = True
    for row in range(len(values)):
        all_finite &= abs(values[row]) < np.inf
    if not all_finite:
        job.found_fault[0] = True
    if job.needs_copy:
        for row in range(len(values)):
            doubles[row] = values[row]


def _suits_kernels(values: np.ndarray) -> bool:
    if values.size < _ROWS_WORTH_A_KERNEL:
        return False
    is_plain = type(values) is np.ndarray and values.dtype.isnative and values.itemsize <= 8
    return is_plain and values.flags.forc  # It is one piece, in row order or in column order.
