"""The vector instructions that scoring needs beyond those of `core.simd`. All are portable.

`Bytes` is a byte for each row of a block, and behaves like a NumPy array of int8. With
``NUMBA_DISABLE_JIT=1`` it is one.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import address_of
from boostrank.core.simd.lanes import Emitter, Lanes, LanesType, define, native

# Four registers with AVX2. With fewer, each instruction would have to wait for the one before it.
BLOCK_ROWS = 128
# AVX-512's wider comparisons go through its mask registers, which is slower.
_PART_ROWS = 32

Bytes: TypeAlias = Any  # A type that exists only inside compiled code

_BYTE = ir.IntType(8)
_LANE = ir.IntType(32)
_INDEX = ir.IntType(64)
_PART = ir.VectorType(_BYTE, _PART_ROWS)
_BLOCK = ir.ArrayType(_PART, BLOCK_ROWS // _PART_ROWS)


class _BytesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Bytes")


@register_model(_BytesType)
class _BytesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _BytesType) -> None:
        super().__init__(manager, kind, _BLOCK)


_BYTES = _BytesType()


def _parts(code: Emitter, argument: int) -> list[ir.Value]:
    """Return the vectors of an argument. A number is copied to every row."""
    kind = code.kinds[argument]
    value = code.values[argument]
    if kind == _BYTES:
        return cgutils.unpack_tuple(code.builder, value)
    byte = code.context.cast(code.builder, value, kind, types.int8)
    first = code.builder.insert_element(_PART(ir.Undefined), byte, _LANE(0))
    return [code.shuffle(first, [0] * _PART_ROWS)] * _BLOCK.count


def _part_addresses(code: Emitter) -> list[ir.Value]:
    first = code.builder.bitcast(_address(code, 0, BLOCK_ROWS), _PART.as_pointer())
    return [code.builder.gep(first, [_INDEX(part)]) for part in range(_BLOCK.count)]


def _address(code: Emitter, array: int, count: int) -> ir.Value:
    """Return where ``count`` elements lie. The argument after ``array`` has the first's index."""
    start = array + 1
    index = code.context.cast(code.builder, code.values[start], code.kinds[start], types.int64)
    return address_of(code, code.kinds[array], code.values[array], index, _INDEX(count))


def _define_operator(function: Callable[..., object], instruction: Callable[..., ir.Value]) -> None:
    def result(*kinds: types.Type) -> _BytesType | None:
        return _BYTES if _BYTES in kinds else None

    def emit(code: Emitter) -> ir.Value:
        pairs = zip(_parts(code, 0), _parts(code, 1), strict=True)
        return cgutils.pack_array(
            code.builder, [instruction(code.builder, *pair) for pair in pairs]
        )

    patterns = [(_BytesType, _BytesType), (_BytesType, types.Integer), (types.Integer, _BytesType)]
    define(function, result, emit, *patterns)


def _greater(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.zext(builder.icmp_signed(">", left, right), _PART)


_define_operator(operator.add, ir.IRBuilder.add)
_define_operator(operator.sub, ir.IRBuilder.sub)
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.gt, _greater)


@native(lambda _: _BYTES, lambda code: cgutils.pack_array(code.builder, _parts(code, 0)))
def repeated_byte(value: int) -> Bytes:
    """Return the same byte for every row."""
    return np.full(BLOCK_ROWS, value, np.int8)


def _load_bytes(code: Emitter) -> ir.Value:
    parts = [code.builder.load(address, align=1, typ=_PART) for address in _part_addresses(code)]
    return cgutils.pack_array(code.builder, parts)


@native(lambda *_: _BYTES, _load_bytes)
def load_bytes(array: np.ndarray, start: int) -> Bytes:
    """Read a byte for each row."""
    return array[start : start + BLOCK_ROWS].copy()


def _store_bytes(code: Emitter) -> None:
    for part, address in zip(_parts(code, 2), _part_addresses(code), strict=True):
        code.builder.store(part, address, align=1)


@native(lambda *_: types.none, _store_bytes)
def store_bytes(array: np.ndarray, start: int, values: Bytes) -> None:
    """Write a byte for each row."""
    array[start : start + BLOCK_ROWS] = values


def _look_up(code: Emitter) -> ir.Value:
    builder = code.builder
    first_index = _address(code, 1, WIDTH)
    found = code.context.get_value_type(code.result)(ir.Undefined)
    # Separate loads are faster than the processors' own instructions for gathering.
    for lane in range(WIDTH):
        index = builder.zext(builder.load(builder.gep(first_index, [_INDEX(lane)])), _INDEX)
        entry = builder.load(address_of(code, code.kinds[0], code.values[0], index, _INDEX(1)))
        found = builder.insert_element(found, entry, _LANE(lane))
    return found


@native(lambda table, *_: LanesType(table.dtype), _look_up)
def look_up(table: np.ndarray, indices: np.ndarray, start: int) -> Lanes:
    """Return a table's entry for each of `WIDTH` bytes, which are read as unsigned."""
    return table[indices[start : start + WIDTH].view(np.uint8)]


def _count_true(code: Emitter) -> ir.Value:
    builder = code.builder
    bits = builder.zext(builder.bitcast(code.values[0], ir.IntType(WIDTH)), _INDEX)
    kind = ir.FunctionType(_INDEX, [_INDEX])
    count_ones = cgutils.get_or_insert_function(builder.module, kind, "llvm.ctpop.i64")
    return builder.call(count_ones, [bits])


@native(lambda _: types.int64, _count_true)
def count_true(mask: Lanes) -> int:
    """Return how many lanes of a comparison hold."""
    return int(np.count_nonzero(mask))
