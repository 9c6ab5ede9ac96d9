"""Decide who runs a kernel's blocks.

A host's idle OpenMP threads spin for longer than a whole callback takes, and starve any other
pool. So inside a host the work runs on those very threads. Elsewhere it runs on Python threads
that end with the call. Neither touches numba's threading layers or the environment.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_LIBRARIES = {"lightgbm": "lib_lightgbm.so", "xgboost": "libxgboost.so"}
_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_FIRST_PID = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


@dataclass(frozen=True)
class Threads:
    """How many threads to use, and which host is calling, if any."""

    n_jobs: int | None = None
    host: str | None = None

    @property
    def count(self) -> int:
        """``n_jobs`` as scikit-learn reads it, except that None follows the host or the machine."""
        if self.n_jobs is not None:
            return self.n_jobs if self.n_jobs > 0 else max(_cores() + 1 + self.n_jobs, 1)
        library = _openmp(self.host, os.getpid())
        if library is None:
            limit = os.environ.get("OMP_NUM_THREADS", "")
            return min(_cores(), max(int(limit), 1)) if limit.isdigit() else _cores()
        if hasattr(library, "OMP_NUM_THREADS"):  # LightGBM's own num_threads
            return library.OMP_NUM_THREADS()
        return min(_cores(), library.omp_get_max_threads())

    def run(self, work: Callable[[], object], count: int) -> None:
        """Call ``work`` on up to ``count`` threads. Any one call must be able to do it all."""
        library = _openmp(self.host, os.getpid())
        if count == 1:
            work()
        elif library is None:
            with ThreadPoolExecutor(count - 1) as pool:
                others = [pool.submit(work) for _ in range(count - 1)]
                work()
            for other in others:
                other.result()
        else:
            _run_on_openmp(library, work, count)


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
    return bool(int(fields_after_name[6]) & _FORKED_WITHOUT_EXEC)


def _run_on_openmp(library: ctypes.CDLL, work: Callable[[], object], count: int) -> None:
    errors: list[BaseException] = []

    def task(_: object) -> None:
        try:
            work()
        except BaseException as error:  # ctypes would print it and carry on, Ctrl-C included.
            errors.append(error)

    library.GOMP_parallel(_TASK(task), None, count, 0)
    if errors:
        raise errors[0]


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


@cache
def _openmp(host: str | None, pid: int) -> ctypes.CDLL | None:
    """The host's loaded library, through which its own OpenMP runtime is reached."""
    if host not in _LIBRARIES or sys.platform != "linux" or is_forked():
        return None
    try:
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        path = next(line[line.index("/") :] for line in mapped if f"/{_LIBRARIES[host]}" in line)
        library = ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
    except (OSError, StopIteration):
        return None
    return library if hasattr(library, "GOMP_parallel") else None
