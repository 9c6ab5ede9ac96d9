"""Working memory for kernels, which cannot allocate any.

A kernel declares its buffers as the fields of a NamedTuple, which may contain other such tuples::

    class SortScratch(NamedTuple):
        order: Integers
        scores: Doubles

The query loop gives each thread its own instance. A buffer starts with whatever its last use left.
"""

from typing import Annotated, Any, TypeAlias, get_type_hints

import numpy as np
from numpy.typing import DTypeLike

from boostrank.core.runtime.processor import WIDTH

Integers: TypeAlias = Annotated[np.ndarray, np.int32]
Doubles: TypeAlias = Annotated[np.ndarray, np.float64]
# In the kernel's working precision. A tuple of these may also hold the lanes that were read.
Floats: TypeAlias = Annotated[Any, None]

SPARE_VECTORS = 4
_CACHE_LINE = 64  # bytes


def buffer_length(longest_query: int) -> int:
    """Return the length of every buffer.

    It has room for `SPARE_VECTORS` past the end of any query, and for ``WIDTH`` vectors.
    """
    n_vectors = max(longest_query // WIDTH + 1 + SPARE_VECTORS, WIDTH)
    if n_vectors % 2 == 0:
        n_vectors += 1  # With an even number, buffers would compete for the same cache sets.
    return n_vectors * WIDTH


def allocate(layout: type, length: int, working_dtype: DTypeLike) -> tuple[Any, ...]:
    """Return an instance of a NamedTuple of buffers."""
    buffers: dict[str, object] = {}
    for name, hint in get_type_hints(layout, include_extras=True).items():
        if isinstance(hint, type):
            buffers[name] = allocate(hint, length, working_dtype)
        else:
            (dtype,) = hint.__metadata__
            buffers[name] = aligned_zeros(length, dtype or working_dtype)
    return layout(**buffers)


def aligned_zeros(length: int, dtype: DTypeLike) -> np.ndarray:
    """Return zeros that start on a cache line, so that no load of lanes straddles two."""
    n_bytes = length * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + n_bytes].view(dtype)
