"""Read the labels, weights and groups of an `xgboost.DMatrix` without copying them.

XGBoost's own getters parse a description and copy the array in every call. On large data that takes
longer than a GPU's gradients do.
"""

import ctypes
import json
import sys
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

_Matrix: TypeAlias = Any  # An `xgboost.DMatrix`. This layer does not import XGBoost.


def matrix_field(matrix: _Matrix, name: str) -> np.ndarray:
    """Return ``label``, ``weight`` or ``group_ptr``, which is empty if the matrix has none.

    The result may be a view that is valid only during this callback.
    """
    library = getattr(sys.modules.get("xgboost.core"), "_LIB", None)
    describe = getattr(library, "XGDMatrixGetInfoRef", None)  # From XGBoost 3.2
    if describe is not None:
        description = ctypes.c_char_p()
        failed = describe(matrix.handle, name.encode(), ctypes.byref(description))
        view = None if failed else _view_of(description.value)
        if view is not None:
            return view
    return matrix.get_uint_info(name) if name == "group_ptr" else matrix.get_float_info(name)


@lru_cache(maxsize=128)
def _view_of(description: bytes) -> np.ndarray | None:
    """Return the memory that an array interface in JSON describes, if it is a plain vector.

    The description holds the address, so a cached view is used only while it is valid.
    """
    layout = json.loads(description)
    dtype = np.dtype(layout["typestr"])
    is_on_device = "stream" in layout
    if is_on_device or layout.get("strides") != [dtype.itemsize]:
        return None
    (length,) = layout["shape"]
    if not length:
        return np.empty(0, dtype)
    address, _ = layout["data"]
    memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype)
