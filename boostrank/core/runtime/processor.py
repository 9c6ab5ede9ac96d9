"""What the processor that numba compiles for can do."""

import numba
from numba.core.codegen import get_host_cpu_features


def _has_avx512() -> bool:
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]  # NUMBA_CPU_FEATURES
    if features is None:
        features = get_host_cpu_features()
    return "+avx512f" in features.split(",")


HAS_AVX512 = _has_avx512()

# The number of lanes that kernels work on. As float32 they fill one register with AVX-512 or AVX2,
# and two of Arm's, which has twice as many. With more lanes, a pair's values would not fit in the
# registers.
WIDTH = 16 if HAS_AVX512 else 8
