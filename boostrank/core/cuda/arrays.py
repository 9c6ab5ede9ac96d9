"""Tell arrays on a GPU from others, without importing any GPU library."""

from typing import Any, TypeAlias

import numpy as np

# An array of any library. CuPy, PyTorch and JAX are all optional, and share no type.
ForeignArray: TypeAlias = Any

_CUDA_MEMORY = (2, 13)  # DLPack's codes for plain and for managed CUDA memory


def is_on_device(values: object) -> bool:
    """Whether this is an array on a CUDA GPU, such as CuPy's or PyTorch's."""
    if type(values) is np.ndarray:  # Every callback asks this many times.
        return False
    locate = getattr(type(values), "__dlpack_device__", None)
    if locate is None:
        return False
    try:
        memory_kind, _ = locate(values)
    except TypeError:  # Arrow raises for text and for missing values, which are in main memory.
        return False
    return memory_kind in _CUDA_MEMORY


def device_number(values: ForeignArray) -> int:
    """Return the number of the GPU that holds an array."""
    _, number = values.__dlpack_device__()
    return int(number)


def on_host(values: ForeignArray) -> ForeignArray:
    """Return a NumPy copy of an array on a GPU, and anything else as it is."""
    if not is_on_device(values):
        return values
    if hasattr(values, "get"):  # CuPy
        return values.get()
    if hasattr(values, "cpu"):  # PyTorch
        return np.asarray(values.cpu())
    return np.asarray(values)  # JAX
