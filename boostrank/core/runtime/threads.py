"""Decide how many threads there are, and who runs a kernel's blocks.

A host's idle OpenMP threads spin for longer than a whole callback takes, and starve any other
pool. So inside a host the work runs on those very threads. Elsewhere it runs on Python threads
that end with the call. Neither touches numba's threading layers or the environment.
"""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from boostrank.core.callbacks.caller import Booster, calling_booster, parameters_of
from boostrank.core.runtime import openmp

T = TypeVar("T")
Item = TypeVar("Item")

_THREADS_PARAMETER = {"lightgbm": "num_threads", "xgboost": "nthread"}
_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_ROWS_PER_COPY = 1 << 19
_FIRST_PID = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


@dataclass(frozen=True)
class Threads:
    """How many threads to use during one call, and which host is calling, if any."""

    n_jobs: int | None = None
    host: str | None = None
    booster: Booster = None  # The one that is calling, if that is known. It saves a search.

    @cached_property
    def count(self) -> int:
        """``n_jobs`` as scikit-learn reads it, except that None follows the host or the machine."""
        if self.n_jobs is not None:
            return self.n_jobs if self.n_jobs > 0 else max(_cores() + 1 + self.n_jobs, 1)
        if self.host in _THREADS_PARAMETER:
            booster = calling_booster(self.host) if self.booster is None else self.booster
            parameters = parameters_of(booster)
            asked_of_host = int(parameters.get(_THREADS_PARAMETER[self.host], 0))
            if asked_of_host > 0:
                return asked_of_host
        runtime = _openmp(self.host, os.getpid())
        if runtime is not None and self.host == "lightgbm":
            # LightGBM ignores a container's quota. With fewer threads than it uses, the runtime
            # would end the others and start them again in every round.
            return runtime.omp_get_max_threads()
        return min([_cores(), *openmp.thread_limits()])

    def run(self, work: Callable[[], object], count: int) -> None:
        """Call ``work`` on up to ``count`` threads. Any one call must be able to do it all."""
        if count == 1:
            work()
            return
        runtime = _openmp(self.host, os.getpid())
        if runtime is not None:
            _run_on_openmp(runtime, work, within_binding(self.host, count))
            return
        with thread_pool(count - 1) as pool:
            others = [pool.submit(work) for _ in range(count - 1)]
            work()
        for other in others:
            other.result()

    def copy(self, target: np.ndarray, source: np.ndarray) -> None:
        """Copy a long array. One thread alone cannot use all the memory's bandwidth."""
        starts = range(0, len(source), _ROWS_PER_COPY)
        remaining = iter(starts)

        def copy_pieces() -> None:
            for start in remaining:
                rows = slice(start, start + _ROWS_PER_COPY)
                target[rows] = source[rows]

        self.run(copy_pieces, self.count if len(starts) > 2 else 1)


@contextmanager
def thread_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Open a pool of Python threads that may run on every core, whatever ``OMP_PROC_BIND`` says."""
    with openmp.unbound(), ThreadPoolExecutor(n_threads) as pool:
        yield pool


def map_on_threads(work: Callable[[Item], T], items: Iterable[Item], n_threads: int) -> list[T]:
    """Return ``work(item)`` for each item, in order, computed on Python threads."""
    with thread_pool(n_threads) as pool:
        return list(pool.map(work, items))


@contextmanager
def on_new_thread(work: Callable[[], T]) -> Iterator[Future[T]]:
    """Run ``work`` on a new thread during a block. The block's end waits for it."""
    with thread_pool(1) as pool:
        yield pool.submit(work)


def within_binding(host: str | None, n_threads: int) -> int:
    """Return ``n_threads``, or fewer if ``OMP_PROC_BIND`` has left a loaded host fewer cores."""
    runtime = _openmp(host, os.getpid())
    n_cores = 0 if runtime is None else _n_bound_cores(runtime)
    return min(n_threads, n_cores) if n_cores else n_threads


def is_forked() -> bool:
    """Whether this process is a fork, in which a host must not be given more than one thread.

    GNU OpenMP would wait for ever on the parent's threads, which a forked child does not have.
    """
    return os.getpid() != _FIRST_PID or _was_imported_in_a_fork()


@cache
def _was_imported_in_a_fork() -> bool:
    try:
        status = Path("/proc/self/stat").read_bytes()
    except OSError:  # Only Linux has this file.
        return False
    fields_after_name = status.rpartition(b")")[2].split()
    flags = int(fields_after_name[6])
    return bool(flags & _FORKED_WITHOUT_EXEC)


def _run_on_openmp(runtime: ctypes.CDLL, work: Callable[[], object], count: int) -> None:
    errors: list[BaseException] = []

    @_TASK
    def task(_: object) -> None:
        try:
            work()
        except BaseException as error:  # ctypes would print it and carry on.
            errors.append(error)

    # Only the other threads are called back from C. This one does its share in plain Python,
    # because it is the one that signals interrupt, and a callback would drop their exceptions.
    start = runtime.GOMP_parallel_start
    wait_for_the_others = runtime.GOMP_parallel_end
    try:
        start(task, None, count)
        work()
    finally:
        wait_for_the_others()
    if errors:
        raise errors[0]


@cache
def _cores() -> int:
    import joblib

    with openmp.unbound():
        return joblib.cpu_count()


@cache
def _n_bound_cores(runtime: ctypes.CDLL) -> int:
    return len(openmp.bound_cores(runtime))


@cache
def _openmp(host: str | None, pid: int) -> ctypes.CDLL | None:
    """The host's OpenMP runtime, if its threads can be borrowed. A fork has another ``pid``."""
    if host not in _THREADS_PARAMETER or is_forked():
        return None
    return openmp.runtime_of(host)
