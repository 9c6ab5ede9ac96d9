"""Compile a step for a real GPU on a machine that has none. CuPy has no public way to."""

import numpy as np
from cupy._core import core
from cupy.cuda import compiler
from cupyx.jit import _compile, _cuda_types

from boostrank.core.cuda.device import cuda_kernel


def compile_for(architecture, source, arguments):
    """Return the machine code of a `cuda_source`, for arguments like these."""
    kinds = [
        _cuda_types.CArray(value.dtype, 1, True, True)
        if isinstance(value, np.ndarray)
        else _cuda_types.Scalar(value.dtype)
        for value in (np.int32(0), *arguments)
    ]
    function = cuda_kernel(source)._func
    result = _compile.transpile(
        function, ['extern "C"', "__global__"], "cuda", kinds, _cuda_types.void
    )
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(result.options))
    options += (f"-arch={architecture}", "--device-as-default-execution-space")
    code = "#include <cupy/complex.cuh>\n#include <cupy/carray.cuh>\n" + result.code
    return compiler._NVRTCProgram(code, method="cubin").compile(options)[0]
