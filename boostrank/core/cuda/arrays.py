"""Tell arrays on a GPU from others, without importing any GPU library."""

from typing import Any

import numpy as np

_CUDA_MEMORY = (2, 13)  # DLPack's codes for plain and for managed CUDA memory


def is_on_device(values: Any) -> bool:
    """Whether this is an array on a CUDA GPU, such as CuPy's or PyTorch's."""
    locate = getattr(type(values), "__dlpack_device__", None)
    if locate is None:
        return False
    try:
        return locate(values)[0] in _CUDA_MEMORY
    except TypeError:  # Arrow raises for text and for missing values, which are in main memory.
        return False


def device_number(values: Any) -> int:
    """Return the number of the GPU that holds an array."""
    return int(values.__dlpack_device__()[1])


def on_host(values: Any) -> Any:
    """Return a NumPy copy of an array on a GPU, and anything else as it is."""
    if not is_on_device(values):
        return values
    if hasattr(values, "get"):  # CuPy
        return values.get()
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values)  # PyTorch, or JAX
