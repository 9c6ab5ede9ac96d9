"""Move numbers between arrays, lanes and scalars.

`load`, `repeat` and `gather` also take a NamedTuple of arrays, and return the same NamedTuple of
lanes. The compiler drops the fields that nobody reads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from boostrank.core.runtime.jit import inlined
from boostrank.core.runtime.processor import HAS_AVX512, WIDTH
from boostrank.core.simd.lanes import Emit, Emitter, Lanes, LanesType, native

_INDEX = ir.IntType(64)


def address_of(code: Emitter, kind: Any, array: Any, index: Any, count: Any) -> Any:
    """Return the address of ``count`` elements, checked if ``NUMBA_BOUNDSCHECK`` is set."""
    view = code.array(kind, array)
    if code.context.enable_boundscheck:
        for edge in (index, code.builder.add(index, code.builder.sub(count, _INDEX(1)))):
            cgutils.do_boundscheck(code.context, code.builder, edge, view.nitems)
    return code.builder.gep(view.data, [index])


def _integer(code: Emitter, argument: int) -> Any:
    return code.context.cast(code.builder, code.values[argument], code.kinds[argument], types.int64)


def _vector_address(code: Emitter, kind: Any, array: Any, count: Any) -> tuple[Any, Any]:
    vector = code.context.get_value_type(LanesType(kind.dtype))
    address = address_of(code, kind, array, _integer(code, 1), count)
    return code.builder.bitcast(address, vector.as_pointer()), vector


def _lanes_of(source: Any, *_: Any) -> Any:
    if isinstance(source, types.Array):
        return LanesType(source.dtype) if source.layout == "C" else None
    return types.BaseTuple.from_types([_lanes_of(field) for field in source], source.instance_class)


def _each_field(read: Callable[[Emitter, Any, Any], Any]) -> Emit:
    def emit(code: Emitter) -> Any:
        kind = code.kinds[0]
        source = code.values[0]
        if isinstance(kind, types.Array):
            return read(code, kind, source)
        fields = zip(kind, cgutils.unpack_tuple(code.builder, source), strict=True)
        return code.context.make_tuple(code.builder, code.result, [read(code, *f) for f in fields])

    return emit


def _pick(source: Any, index: Any) -> Any:
    if isinstance(source, tuple):
        return type(source)(*(field[index] for field in source))
    return source[index]


def _load(code: Emitter, kind: Any, array: Any) -> Any:
    address, vector = _vector_address(code, kind, array, _INDEX(WIDTH))
    return code.builder.load(address, align=1, typ=vector)


@native(_lanes_of, _each_field(_load))
def load(source: Any, start: int) -> Lanes:
    """Read a vector of neighbours."""
    return _pick(source, np.arange(start, start + WIDTH))


def _repeat(code: Emitter, kind: Any, array: Any) -> Any:
    return code.splat(
        code.builder.load(address_of(code, kind, array, _integer(code, 1), _INDEX(1)))
    )


@native(_lanes_of, _each_field(_repeat))
def repeat(source: Any, index: int) -> Lanes:
    """Read one element into every lane."""
    return _pick(source, np.full(WIDTH, index))


def _gather(code: Emitter, kind: Any, array: Any) -> Any:
    builder = code.builder
    indices = code.values[1]
    if code.context.enable_boundscheck:  # Checking every lane would take minutes to compile.
        for extreme in ("smin", "smax"):
            edge = code.intrinsic(f"vector.reduce.{extreme}.{{}}", indices.type.element, indices)
            address_of(code, kind, array, builder.sext(edge, _INDEX), _INDEX(1))
    data = code.array(kind, array).data
    vector = code.context.get_value_type(LanesType(kind.dtype))(ir.Undefined)
    for position in map(ir.IntType(32), range(WIDTH)):
        index = builder.sext(builder.extract_element(indices, position), _INDEX)
        vector = builder.insert_element(vector, builder.load(builder.gep(data, [index])), position)
    return vector


@native(_lanes_of, _each_field(_gather))
def gather(source: Any, indices: Lanes) -> Lanes:
    """Read one element for each lane, from anywhere."""
    return _pick(source, indices)


def _choose(code: Emitter) -> Any:
    mask, if_true, if_false = code.values
    pairs = zip(
        *(cgutils.unpack_tuple(code.builder, side) for side in (if_true, if_false)), strict=True
    )
    fields = [code.builder.select(mask, one, other) for one, other in pairs]
    return code.context.make_tuple(code.builder, code.result, fields)


@native(lambda mask, if_true, if_false: if_true, _choose)
def choose(mask: Lanes, if_true: Any, if_false: Any) -> Any:
    """Apply `numpy.where` to each field of two NamedTuples of lanes."""
    pairs = zip(if_true, if_false, strict=True)
    return if_true._make(np.where(mask, one, other) for one, other in pairs)


def _store(code: Emitter) -> None:
    address, _ = _vector_address(code, code.kinds[0], code.values[0], _INDEX(WIDTH))
    code.builder.store(code.operand(2, code.kinds[0].dtype), address, align=1)


@native(lambda *_: types.none, _store)
def store(array: np.ndarray, start: int, values: Lanes) -> None:
    """Write lanes, or one number for each lane."""
    array[start : start + WIDTH] = values


def _masked_address(code: Emitter) -> tuple[Any, Any, Any]:
    """The address, alignment and mask that reach only the lanes inside the array."""
    builder = code.builder
    kind = code.kinds[0]
    view = code.array(kind, code.values[0])
    left = builder.sub(view.nitems, _integer(code, 1))
    count = builder.select(builder.icmp_signed("<", left, _INDEX(WIDTH)), left, _INDEX(WIDTH))
    limit = code.splat(builder.trunc(count, ir.IntType(32)))
    inside = code.compare("<", limit.type(list(range(WIDTH))), limit)
    return _vector_address(code, kind, code.values[0], count)[0], ir.IntType(32)(1), inside


def _masked_load(code: Emitter) -> Any:
    fill = code.operand(2, code.result.dtype)
    return code.intrinsic("masked.load.{}.p0", fill.type, *_masked_address(code), fill)


@native(_lanes_of, _masked_load)
def _load_masked(array: np.ndarray, start: int, fill: float) -> Lanes:
    inside = array[start : start + WIDTH]
    return np.append(inside, np.full(WIDTH - len(inside), fill, array.dtype))


def _masked_store(code: Emitter) -> None:
    values = code.operand(2, code.kinds[0].dtype)
    code.intrinsic("masked.store.{}.p0", ir.VoidType(), values, *_masked_address(code))


@native(lambda *_: types.none, _masked_store)
def _store_masked(array: np.ndarray, start: int, values: Lanes) -> None:
    inside = array[start : start + WIDTH]
    inside[:] = np.broadcast_to(values, WIDTH)[: len(inside)]


@inlined
def load_padded(array: np.ndarray, start: int, fill: float) -> Lanes:
    """Like `load`, with ``fill`` in the lanes past the array's end."""
    if _avoids_mask(array, start):
        return load(array, start)
    return _load_masked(array, start, fill)


@inlined
def store_clipped(array: np.ndarray, start: int, values: Lanes) -> None:
    """Like `store`, dropping the lanes past the array's end."""
    if _avoids_mask(array, start):
        store(array, start, values)
    else:
        _store_masked(array, start, values)


@inlined
def _avoids_mask(array: np.ndarray, start: int) -> bool:
    """Masks are free with AVX-512. On other processors they can cost ten times a plain store."""
    return not HAS_AVX512 and start + WIDTH <= len(array)


def _convert(code: Emitter) -> Any:
    source = code.kinds[0].dtype
    target = code.result.dtype
    if source == target:
        return code.values[0]
    if isinstance(target, types.Integer):
        instruction = "fptosi"
    elif isinstance(source, types.Integer):
        instruction = "sitofp"
    else:
        instruction = "fpext" if source.bitwidth < target.bitwidth else "fptrunc"
    vector = code.context.get_value_type(code.result)
    return getattr(code.builder, instruction)(code.values[0], vector)


@native(lambda _, like: LanesType(like.dtype), _convert)
def convert(values: Lanes, like: Any) -> Lanes:
    """Convert lanes to the element type of an array or of other lanes."""
    return values.astype(like.dtype)


@native(lambda _, like: LanesType(like.dtype), lambda code: code.operand(0, code.result.dtype))
def filled(value: Any, like: Any) -> Lanes:
    """Return a number, a mask or lanes as lanes with the element type of ``like``."""
    return np.full(WIDTH, value, like.dtype, like=like)


def _count_up(code: Emitter) -> Any:
    start = code.operand(0, types.int32)
    return code.builder.add(start, start.type(list(range(WIDTH))))


@native(lambda _: LanesType(types.int32), _count_up)
def count_from(start: int) -> Lanes:
    """Return ``start, start + 1, ...``."""
    return np.arange(start, start + WIDTH, dtype=np.int32)


@native(lambda lanes, _: lanes.dtype, lambda code: code.builder.extract_element(*code.values))
def lane(values: Lanes, index: int) -> Any:
    """Read one lane."""
    return values[index]


def _sum(code: Emitter) -> Any:
    element = code.values[0].type.element
    arguments = element(-0.0), code.values[0]
    return code.intrinsic("vector.reduce.fadd.{}", element, *arguments, fastmath=["reassoc"])


@native(lambda lanes: lanes.dtype, _sum)
def total(values: Lanes) -> Any:
    """Add the lanes up."""
    return values.sum()


def _totals(code: Emitter) -> Any:
    builder = code.builder
    vector = code.context.get_value_type(code.result)
    address = address_of(code, code.kinds[0], code.values[0], _INDEX(0), _INDEX(WIDTH * WIDTH))
    first = builder.bitcast(address, vector.as_pointer())
    sums = [
        builder.load(builder.gep(first, [_INDEX(i)]), align=1, typ=vector) for i in range(WIDTH)
    ]
    picks = ir.VectorType(ir.IntType(32), WIDTH)
    # Each step halves the number of vectors. Lanes with the bit `half` clear go on summing a vector
    # of the first half, and the other lanes one of the second.
    while len(sums) > 1:
        half = len(sums) // 2
        source = [WIDTH if lane & half else 0 for lane in range(WIDTH)]
        own = picks([source[lane] + lane for lane in range(WIDTH)])
        partner = picks([source[lane] + (lane ^ half) for lane in range(WIDTH)])
        sums = [
            builder.fadd(builder.shuffle_vector(a, b, own), builder.shuffle_vector(a, b, partner))
            for a, b in zip(sums[:half], sums[half:], strict=True)
        ]
    return sums[0]


@native(_lanes_of, _totals)
def totals(array: np.ndarray) -> Lanes:
    """Return the `total` of each of an array's first `WIDTH` vectors, in a third of the time."""
    return array[: WIDTH * WIDTH].reshape(WIDTH, WIDTH).sum(axis=1)


def _largest(code: Emitter) -> Any:
    (values,) = code.values
    return code.intrinsic("vector.reduce.fmax.{}", values.type.element, values, fastmath=["nnan"])


@native(lambda lanes: lanes.dtype, _largest)
def largest(values: Lanes) -> Any:
    """Return the largest lane."""
    return values.max()


def _is_double(code: Emitter) -> Any:
    return ir.IntType(1)(int(code.kinds[0].dtype == types.float64))


@native(lambda _: types.boolean, _is_double)
def is_double(values: Any) -> bool:
    """Whether an array or lanes hold float64. It is a constant, so the other branch is dropped."""
    return values.dtype == np.float64


def _prefetch(for_writing: bool) -> Emit:
    def emit(code: Emitter) -> None:
        view = code.array(code.kinds[0], code.values[0])
        element = code.builder.gep(view.data, [_integer(code, 1)])
        address = code.builder.bitcast(element, cgutils.voidptr_t)
        into_every_cache_level = 3
        is_data = 1
        options = [ir.IntType(32)(n) for n in (int(for_writing), into_every_cache_level, is_data)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *options)])
        function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
        code.builder.call(function, [address, *options])

    return emit


@native(lambda *_: types.none, _prefetch(False))
def will_read(array: np.ndarray, index: int) -> None:
    """Start fetching an element's cache line. An index past the end is harmless."""


@native(lambda *_: types.none, _prefetch(True))
def will_write(array: np.ndarray, index: int) -> None:
    """Like `will_read`, for a line that is about to be written."""
