"""Find the OpenMP runtimes in this process, and read the limits that were set through them.

There are often several: LightGBM uses the system's, and the wheels of XGBoost, scikit-learn and
PyTorch each bring their own.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from boostrank.core.runtime.interrupts import deferred_interrupts

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_HOST_LIBRARIES = {"lightgbm": "lib_lightgbm.so", "xgboost": "libxgboost.so"}
_PACKAGES_WITH_OPENMP = ("lightgbm", "sklearn", "torch", "xgboost")


class _Mapping(NamedTuple):
    """A part of a file that is mapped into memory."""

    start: int
    stop: int
    permissions: str
    path: str


def runtime_of(host: str) -> ctypes.CDLL | None:
    """Return a handle on the runtime that a loaded host trains with. Only Linux reveals it."""
    if sys.platform != "linux":
        return None
    try:
        mappings = _mappings_of(_HOST_LIBRARIES[host])
        library = ctypes.CDLL(mappings[0].path, mode=os.RTLD_NOLOAD)
    except (OSError, IndexError):
        return None
    if not hasattr(library, "GOMP_parallel_start"):
        return None
    # PyTorch offers its runtime to the whole process. A host that is loaded after it links to
    # that one instead of its own, and a host that was loaded before it does not.
    process = ctypes.CDLL(None)
    if hasattr(process, "GOMP_parallel_start") and _is_linked(mappings, process.GOMP_parallel):
        return process
    return library


def _mappings_of(library_name: str) -> list[_Mapping]:
    mappings = []
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        if f"/{library_name}" in line:
            addresses, permissions, *_, path = line.split(maxsplit=5)
            start, stop = (int(address, 16) for address in addresses.split("-"))
            mappings.append(_Mapping(start, stop, permissions, path))
    return mappings


def _is_linked(mappings: list[_Mapping], function: "ctypes._NamedFuncPointer") -> bool:
    """Whether a library's table of imported functions holds this function's address."""
    address = struct.pack("P", ctypes.cast(function, ctypes.c_void_p).value)
    # The table is in writable memory, or just before it if the loader has made it read-only.
    for index, mapping in enumerate(mappings):
        with_next = mappings[index : index + 2]
        may_hold_table = any("w" in neighbour.permissions for neighbour in with_next)
        if may_hold_table and "r" in mapping.permissions:
            content = ctypes.string_at(mapping.start, mapping.stop - mapping.start)
            if address in content:
                return True
    return False


def thread_limits() -> list[int]:
    """Return the limits from ``threadpoolctl.threadpool_limits`` and ``OMP_NUM_THREADS``."""
    limits = [runtime.omp_get_max_threads() for runtime in _runtimes()]
    # The variable may list a number for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal():
        limits.append(max(int(outermost), 1))
    return limits


def bound_cores(runtime: ctypes.CDLL) -> set[int]:
    """Return the cores that a runtime binds its threads to. Without ``OMP_PROC_BIND``, none."""
    if sys.platform != "linux" or not hasattr(runtime, "omp_get_num_places"):
        return set()
    if not runtime.omp_get_proc_bind():
        return set()
    cores: set[int] = set()
    for place in range(runtime.omp_get_num_places()):
        ids = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, ids)
        cores.update(ids)
    return cores


@contextmanager
def unbound() -> Iterator[None]:
    """Give this thread back the cores that ``OMP_PROC_BIND`` took from it, for one block.

    With that setting, a runtime binds the thread that loads it to one core. Every thread that it
    starts, and every runtime that it loads later, would believe that the machine has no other.
    """
    cores = {core for runtime in _runtimes() for core in bound_cores(runtime)}
    if not cores:
        yield
        return
    bound_to = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, bound_to)


def controller() -> "ThreadpoolController":
    """Return threadpoolctl's handle on all the loaded runtimes."""
    # A search takes milliseconds, so it is repeated only when an import may have added a runtime.
    return _search(tuple(name for name in _PACKAGES_WITH_OPENMP if name in sys.modules))


@cache
def _search(imported: tuple[str, ...]) -> "ThreadpoolController":
    """Look for runtimes. ``imported`` is only the key of the cache."""
    from threadpoolctl import ThreadpoolController

    with deferred_interrupts():  # The search calls back into Python.
        return ThreadpoolController().select(user_api="openmp")


def _runtimes() -> list[ctypes.CDLL]:
    return _unconfined(controller())


@cache
def _unconfined(found: "ThreadpoolController") -> list[ctypes.CDLL]:
    """The runtimes, except those that another has confined to a few cores."""
    runtimes = [library.dynlib for library in found.lib_controllers]
    most_cores = max((len(bound_cores(runtime)) for runtime in runtimes), default=0)
    return [runtime for runtime in runtimes if len(bound_cores(runtime)) == most_cores]
