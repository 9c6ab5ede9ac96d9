"""A stand-in for a GPU. It runs the very steps that a GPU would compile, one item after another."""

import contextlib
import types
from functools import cache

import numba
import numpy as np

from boostrank.core.cuda.device import Device, cuda_source


class SimulatedArray(np.ndarray):
    """An array that claims to be on GPU 0."""

    def __dlpack_device__(self):
        return (2, 0)

    def get(self):
        return np.array(self)

    def set(self, values):
        self[...] = values

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if any(type(value) is np.ndarray and value.ndim for value in inputs):
            raise TypeError("As in CuPy, an array on the GPU does not mix with one in main memory.")
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        return _simulated(result)

    def __array_function__(self, function, kinds, args, kwargs):
        return _simulated(super().__array_function__(function, kinds, args, kwargs))


def _simulated(value):
    return value.view(SimulatedArray) if isinstance(value, np.ndarray) else value


def _plain(value):
    return value.view(np.ndarray) if isinstance(value, np.ndarray) else value


class _Arrays:
    """NumPy, returning simulated arrays."""

    ndarray = SimulatedArray
    cuda = types.SimpleNamespace(
        Device=lambda number: contextlib.nullcontext(),
        alloc_pinned_memory=bytearray,
        runtime=types.SimpleNamespace(memGetInfo=lambda: (2**30, 2**30)),
    )

    def __getattr__(self, name):
        return lambda *args, **kwargs: _simulated(getattr(np, name)(*args, **kwargs))


class Simulator(Device):
    """Items run in a random order, which exposes a step that depends on another thread's work."""

    def __init__(self):
        self.number = 0
        self.arrays = _Arrays()
        self.rng = np.random.default_rng(0)
        self.kernels = {}  # The arguments of each GPU source that was asked for

    @property
    def name(self):
        return "cpu"  # Where XGBoost grows the trees

    def release_unused_memory(self):
        pass

    def compile(self, traces):
        return [self._launcher(trace) for trace in traces]

    def _launcher(self, trace):
        arguments = list(map(_plain, trace.arguments.values()))
        self.kernels[cuda_source(trace), *map(numba.typeof, arguments)] = arguments
        loop = _compile(tuple(trace.arguments), tuple(trace.lines))
        return lambda: loop(self.rng.permutation(trace.n_items).astype(np.int32), *arguments)

    def record(self, launches):
        return lambda: [launch() for launch in launches]


@numba.njit
def _not_negative(index):
    # NumPy would count from the end, where a GPU reads somebody else's memory.
    if index < 0:
        raise IndexError("a negative index")
    return index


@cache
def _compile(names, lines):
    body = [line.replace("[", "[not_negative(").replace("]", ")]") for line in lines]
    source = "\n".join(
        [
            f"def loop(items, {', '.join(names)}):",
            "    for item in items:",
            *(f"        {line}" for line in body),
        ]
    )
    namespace = {"np": np, "not_negative": _not_negative}
    exec(source, namespace)
    return numba.njit(namespace["loop"], boundscheck=True, error_model="numpy")
