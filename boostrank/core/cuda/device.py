"""One GPU: its arrays, and the kernels that CuPy compiles for it."""

import linecache
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from boostrank.core.checks import one_line, require
from boostrank.core.cuda.arrays import ForeignArray, device_number, is_on_device
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.cuda.tracing import Trace
from boostrank.core.runtime.threads import Threads, map_on_threads

DeviceArray: TypeAlias = Any  # A `cupy.ndarray`. CuPy is optional, and ships no types.
Kernel = Callable[[tuple[int], tuple[int], tuple[object, ...]], None]  # Grid, block and arguments
Launch = Callable[[], None]

_THREADS_PER_BLOCK = 128
_OUT_OF_MEMORY = re.compile("out of memory|MemoryAllocation|memory allocation", re.I)


class Device:
    """A CUDA GPU. Get one from `find_device` or `device_of`."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.arrays = require("cupy", "cuda")  # It has NumPy's functions.
        self._compiled: set[tuple[object, ...]] = set()  # Kernels, with their arguments' types
        try:
            n_devices = self.arrays.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise RuntimeError(
                f'No CUDA GPU was found ({one_line(error)}). Check nvidia-smi, or use device="cpu".'
            ) from None
        if number >= n_devices:
            raise RuntimeError(
                f"There is no GPU cuda:{number}. This machine's are numbered 0 to {n_devices - 1}."
            )

    @property
    def name(self) -> str:
        return f"cuda:{self.number}"

    @contextmanager
    def active(self) -> Iterator[None]:
        """Work on this GPU, and report too little memory in one line, whoever ran out of it."""
        try:
            with self.arrays.cuda.Device(self.number):
                yield
        except Exception as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            total = self.arrays.cuda.runtime.getDeviceProperties(self.number)["totalGlobalMem"]
            raise MemoryError(
                f"The GPU {self.name} ran out of its {total / 2**30:.0f} GiB of memory. Free some, "
                'use fewer rows or features, or use device="cpu".'
            ) from None

    def put(self, values: ForeignArray, dtype: DTypeLike | None = None) -> DeviceArray:
        """Return an array of any library as a CuPy array here, copying it only if need be."""
        with self.active():
            if isinstance(values, self.arrays.ndarray):
                return self.arrays.asarray(values, dtype)
            if is_on_device(values):
                return self.arrays.asarray(self.arrays.from_dlpack(values), dtype)
            # cupy.asarray would first copy the whole array to pinned memory, and keep that.
            source = np.asarray(values, dtype, order="C")
            array = self.arrays.empty(source.shape, source.dtype)
            array.set(source)
            return array

    def put_quickly(self, values: np.ndarray, threads: Threads) -> DeviceArray:
        """Like `put`, for an array that comes every round. It goes through pinned memory."""
        with self.active():
            memory = self.arrays.cuda.alloc_pinned_memory(values.nbytes)
            pinned = np.frombuffer(memory, values.dtype, values.size).reshape(values.shape)
            threads.copy(pinned, values)
            return self.put(pinned)

    def has_room_for(self, array: DeviceArray) -> bool:
        """Whether a copy of an array would leave most of the free memory free."""
        free, _ = self.arrays.cuda.runtime.memGetInfo()
        return array.nbytes < free / 3

    def put_scores(self, scores: ForeignArray) -> DeviceArray:
        """Like `put`, for scores. Those in float32 stay so, and any others become float64."""
        with self.active():
            array = self.put(scores)
            return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)

    def release_unused_memory(self) -> None:
        """Give back what CuPy keeps for later arrays, which XGBoost could not use otherwise."""
        self.arrays.get_default_memory_pool().free_all_blocks()

    def compile(self, traces: Sequence[Trace]) -> list[Launch]:
        """Return, for each step, a function that starts it and does not wait for it."""
        launches: list[Launch] = []
        uncompiled: dict[tuple[object, ...], Launch] = {}
        for trace in traces:
            kernel = cuda_kernel(cuda_source(trace))
            launches.append(partial(_launch, kernel, trace, trace.n_items))
            variant = (kernel, *(argument.dtype for argument in trace.arguments.values()))
            if variant not in self._compiled:
                uncompiled[variant] = partial(_launch, kernel, trace, n_items=0)
        # A kernel compiles when it is first launched, even on no items. That takes half a second,
        # so the new ones do it side by side.
        map_on_threads(self._launch_here, uncompiled.values(), Threads().count)
        self._compiled.update(uncompiled)
        return launches

    def _launch_here(self, launch: Launch) -> None:
        with self.active():
            launch()

    def record(self, launches: Sequence[Launch]) -> Launch:
        """Join launches into one CUDA graph, which starts for the price of one of them."""
        with self.arrays.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for launch in launches:
                    launch()
            finally:
                graph = stream.end_capture()
        return graph.launch


def find_device(name: str) -> Device:
    """Return the GPU named "cuda" or "cuda:N"."""
    _, _, number = name.partition(":")
    return _numbered(int(number or 0))


@cache
def usable_device(name: object) -> Device | None:
    """Return the GPU that XGBoost's ``device`` names, if we can use it too. If not, say why."""
    if not re.fullmatch(r"(cuda|gpu)(:\d+)?", str(name)):
        return None
    try:
        return find_device(str(name))
    except (ImportError, RuntimeError) as error:
        warn_of_fallback("boostrank", one_line(error).removesuffix("."))
        return None


def device_of(array: ForeignArray) -> Device:
    """Return the GPU that holds an array."""
    return _numbered(device_number(array))


def working_beside(values: object) -> AbstractContextManager[None]:
    """Make the GPU that holds an array the current one, as CuPy needs. Others need nothing."""
    return device_of(values).active() if is_on_device(values) else nullcontext()


@cache
def _numbered(number: int) -> Device:
    return Device(number)


def _launch(kernel: Kernel, trace: Trace, n_items: int) -> None:
    n_blocks = max(math.ceil(n_items / _THREADS_PER_BLOCK), 1)
    arguments = (np.int32(n_items), *trace.arguments.values())
    kernel((n_blocks,), (_THREADS_PER_BLOCK,), arguments)


def cuda_source(trace: Trace) -> str:
    """Return a step as a Python function for `cupyx.jit`, with one thread for each item."""
    return "\n".join(
        [
            f"def {trace.name}({', '.join(['n_items', *trace.arguments])}):",
            "    item = np.int32(jit.grid(1))",
            "    if item >= n_items:",
            "        return",
            *(f"    {line}" for line in trace.lines),
            "",
        ]
    )


@cache
def cuda_kernel(source: str) -> Kernel:
    """Return the kernel for a `cuda_source`. CuPy compiles it when called, with a disk cache."""
    import cupy
    from cupyx import jit

    # CuPy reads a function's source, so this one is given a file name that Python can look up.
    filename = f"<boostrank step {sha256(source.encode()).hexdigest()[:16]}>"
    modified_time = None  # Which tells linecache that there is no file to check.
    lines = source.splitlines(keepends=True)
    linecache.cache[filename] = (len(source), modified_time, lines, filename)
    defined: dict[str, Callable[..., None]] = {}
    exec(compile(source, filename, "exec"), {"np": cupy, "jit": jit}, defined)
    (function,) = defined.values()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # CuPy calls its JIT experimental.
        return jit.rawkernel()(function)
