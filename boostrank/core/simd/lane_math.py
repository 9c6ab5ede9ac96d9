"""Exponentials, logarithms and powers of lanes, which LLVM would compute one lane at a time."""

import math
import operator
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import overload

from boostrank.core.runtime.jit import OPTIONS, Function, inlined
from boostrank.core.simd.lane_moves import convert, filled
from boostrank.core.simd.lanes import Emitter, Lanes, LanesType, native

_LN2 = math.log(2)
_LN2_HEAD = 355 / 512  # So short that its multiples are exact.
_LN2_TAIL = -2.1219444005469057e-4
_SAME_SIZE = {types.float32: types.int32, types.float64: types.int64}
_SAME_SIZE |= {integer: real for real, integer in _SAME_SIZE.items()}


def _bitcast(code: Emitter) -> Any:
    return code.builder.bitcast(code.values[0], code.context.get_value_type(code.result))


@native(lambda lanes: LanesType(_SAME_SIZE[lanes.dtype]), _bitcast)
def _reinterpret(values: Lanes) -> Lanes:
    """View floats as integers of the same width, or the reverse."""
    return values.view(f"{'i' if values.dtype.kind == 'f' else 'f'}{values.itemsize}")


def _horner(code: Emitter) -> Any:
    dtype = code.result.dtype
    x = code.values[0]
    result = None
    for index in reversed(range(len(code.kinds[1]))):
        scalar = code.builder.extract_value(code.values[1], index)
        term = code.splat(code.context.cast(code.builder, scalar, types.float64, dtype))
        result = term if result is None else code.intrinsic("fmuladd.{}", x.type, result, x, term)
    return result


@native(lambda lanes, _: lanes, _horner)
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    return np.polyval(coefficients[::-1], x)


def _for_lanes(*functions: Function) -> Function:
    """Register a builder that is given the lanes' `numpy.finfo` and returns the formula."""

    def register(build: Function) -> Function:
        def select(x: Lanes) -> Any:
            is_lanes = isinstance(x, LanesType) and not x.is_mask
            return build(np.finfo(x.dtype.name)) if is_lanes else None

        for function in functions:
            overload(function, jit_options={**OPTIONS, "forceinline": True}, strict=False)(select)
        return build

    return register


@_for_lanes(np.exp, math.exp)
def _exp(info: np.finfo) -> Function:
    """Write x as ``twos * log(2) + rest``. Then exp(x) is ``2**twos`` times a short series."""
    digits = int(info.nmant)
    bias = int(info.maxexp) - 1
    limit = (bias - 1) * _LN2
    rounder = 1.5 * 2.0**digits + bias  # Adding it leaves the biased exponent in the low bits.
    series = tuple(1 / math.factorial(k) for k in range(8 if info.bits == 32 else 14))

    def exp(x: Lanes) -> Lanes:
        # Saturating, where NumPy overflows, keeps formulas such as e / (1 + e) finite.
        inside = np.minimum(np.maximum(x, -limit), limit)
        rounded = inside * (1 / _LN2) + rounder
        twos = rounded - rounder
        rest = inside - twos * _LN2_HEAD - twos * _LN2_TAIL
        power = _reinterpret(_reinterpret(rounded) << digits)
        return np.where(x < -limit, 0.0, power * _polynomial(rest, series))

    return exp


@_for_lanes(np.log, math.log)
def _log(info: np.finfo) -> Function:
    """Write x as ``2**twos * near_one``. The log of ``near_one`` is the series of 2 artanh(t)."""
    digits = int(info.nmant)
    root_half = int(np.array(0.5**0.5, info.dtype).view(f"i{info.bits // 8}"))
    series = tuple(2 / (2 * k + 1) for k in range(5 if info.bits == 32 else 11))

    def log(x: Lanes) -> Lanes:
        twos = (_reinterpret(x) - root_half) >> digits
        near_one = _reinterpret(_reinterpret(x) - (twos << digits))
        t = (near_one - 1) / (near_one + 1)
        inside = convert(twos, x) * _LN2 + t * _polynomial(t * t, series)
        outside = np.where(x == 0, -np.inf, np.where(x > 0, x, np.nan))
        return np.where((x > 0) & (x < np.inf), inside, outside)

    return log


@_for_lanes(np.log1p, math.log1p)
def _log1p(_: np.finfo) -> Function:
    def log1p(x: Lanes) -> Lanes:
        rounded = 1 + x  # The second term below restores what this sum rounds away.
        return np.log(rounded) + (x - (rounded - 1)) / rounded

    return log1p


@_for_lanes(np.log2, math.log2)
def _log2(_: np.finfo) -> Function:
    return lambda x: np.log(x) * (1 / _LN2)


@overload(operator.pow, jit_options={**OPTIONS, "forceinline": True}, strict=False)
def _power(base: Any, exponent: Any) -> Any:
    def whole_power(base: Lanes, exponent: int) -> Lanes:
        result = filled(1, base)
        for _ in range(abs(exponent)):
            result = result * base
        return result if exponent >= 0 else 1 / result

    return whole_power if isinstance(base, LanesType) and exponent in types.integer_domain else None


@inlined
def softplus(x: Lanes, exp_minus_abs: Lanes) -> Lanes:
    """Return ``log(1 + exp(x))`` without overflow, given ``exp(-abs(x))``."""
    return np.maximum(x, 0) + np.log1p(exp_minus_abs)
