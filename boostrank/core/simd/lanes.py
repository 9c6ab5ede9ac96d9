"""A SIMD vector type for kernels: `WIDTH` numbers that behave like a small NumPy array.

LLVM's own vectoriser is built for long loops, and a query is short. With explicit lanes, a formula
written for one pair runs on a whole vector of pairs, with no scalar loop for the remainder. Python
numbers adopt the lanes' type, so ``1 / (1 + x)`` stays in float32.

This module defines the type and its arithmetic, in LLVM's portable vector instructions. With
``NUMBA_DISABLE_JIT=1``, lanes are arrays.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from boostrank.core.runtime.jit import F, Function
from boostrank.core.runtime.processor import WIDTH

Lanes: TypeAlias = Any  # A type that exists only inside compiled code


class LanesType(types.Type):
    """numba's type for lanes. A mask remembers the type of the lanes that were compared."""

    def __init__(self, dtype: Any, is_mask: bool = False) -> None:
        self.dtype = dtype
        self.is_mask = is_mask
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        element = ir.IntType(1) if kind.is_mask else manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


class Emitter:
    """Writes the LLVM instructions for one call."""

    def __init__(self, context: Any, builder: Any, call: Any, values: Sequence[Any]) -> None:
        self.context = context
        self.builder = builder
        self.kinds = call.args  # numba's type of each argument
        self.result = call.return_type
        self.values = values  # LLVM's value of each argument

    def array(self, kind: Any, value: Any) -> Any:
        """Return an array's fields, such as ``data`` and ``nitems``."""
        return self.context.make_array(kind)(self.context, self.builder, value)

    def operand(self, index: int, dtype: Any) -> Any:
        """Return an argument, be it lanes, a mask or a number, as lanes of ``dtype``."""
        kind = self.kinds[index]
        value = self.values[index]
        if not isinstance(kind, LanesType):
            return self.splat(self.context.cast(self.builder, value, kind, dtype))
        if kind.is_mask:
            vector = self.context.get_value_type(LanesType(dtype))
            return self.builder.select(value, vector([1] * WIDTH), vector([0] * WIDTH))
        return value

    def splat(self, value: Any) -> Any:
        """Copy one value to every lane."""
        empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
        first = self.builder.insert_element(empty, value, ir.IntType(32)(0))
        return self.shuffle(first, [0] * WIDTH)

    def shuffle(self, vector: Any, lanes: Sequence[int]) -> Any:
        """Rearrange lanes."""
        picks = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return self.builder.shuffle_vector(vector, vector, picks)

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        """Compare lane by lane, treating NaN as Python does."""
        if isinstance(left.type.element, ir.IntType):
            return self.builder.icmp_signed(symbol, left, right)
        if symbol == "!=":
            return self.builder.fcmp_unordered(symbol, left, right)
        return self.builder.fcmp_ordered(symbol, left, right)

    def intrinsic(self, name: str, result: Any, *values: Any, fastmath: Sequence[str] = ()) -> Any:
        """Call one of LLVM's own functions. ``{}`` in its name stands for the lanes' type."""
        vectors = [value.type for value in values if isinstance(value.type, ir.VectorType)]
        numbers = next(vector for vector in vectors if vector.element != ir.IntType(1))
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(result, [value.type for value in values]),
            "llvm." + name.format(f"v{numbers.count}{numbers.element.intrinsic_name}"),
        )
        return self.builder.call(function, values, fastmath=fastmath)


Emit = Callable[[Emitter], Any]


def define(function: Function, result: Function, emit: Emit, *patterns: Sequence[Any]) -> None:
    """Teach numba a function: ``result`` maps argument types to its type, or None to decline."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            kinds = [types.unliteral(kind) for kind in args]
            returned = None if kws else result(*kinds)
            return None if returned is None else signature(returned, *kinds)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        value = emit(Emitter(context, builder, call, values))
        return context.get_dummy_value() if value is None else value

    Template.key = function
    infer_global(function, types.Function(Template))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def native(result: Function, emit: Emit) -> Callable[[F], F]:
    """Give a function a compiled form. Its Python body says what that form does."""

    def register(function: F) -> F:
        define(function, result, emit, [types.VarArg(types.Any)])
        return function

    return register


def _common_dtype(*kinds: Any) -> Any:
    dtypes = {kind.dtype for kind in kinds if isinstance(kind, LanesType)}
    numeric = all(isinstance(kind, LanesType | types.Number | types.Boolean) for kind in kinds)
    return dtypes.pop() if numeric and len(dtypes) == 1 else None


def _elementwise(functions: Sequence[Function], arity: int, emit: Emit, mask: bool = False) -> None:
    def result(*kinds: Any) -> LanesType | None:
        dtype = _common_dtype(*kinds)
        return LanesType(dtype, mask) if dtype and len(kinds) == arity else None

    choices = product([LanesType, types.Number, types.Boolean], repeat=arity)
    patterns = [pattern for pattern in choices if LanesType in pattern]
    for function in functions:
        define(function, result, emit, *patterns)


def _operands(code: Emitter) -> list[Any]:
    return [code.operand(index, code.result.dtype) for index in range(len(code.values))]


def _arithmetic(instruction: str) -> Emit:
    def emit(code: Emitter) -> Any:
        if isinstance(code.result.dtype, types.Integer):
            return getattr(code.builder, instruction)(*_operands(code))
        # Fusing a multiply with an add is allowed. Reordering is not: it would undo exact sums.
        return getattr(code.builder, "f" + instruction)(*_operands(code), flags=["contract"])

    return emit


def _bitwise(instruction: str) -> Emit:
    return lambda code: getattr(code.builder, instruction)(*_operands(code))


def _comparison(symbol: str) -> Emit:
    return lambda code: code.compare(symbol, *_operands(code))


def _extreme(symbol: str) -> Emit:
    def emit(code: Emitter) -> Any:
        left, right = _operands(code)
        return code.builder.select(code.compare(symbol, right, left), right, left)

    return emit


def _unary(name: str) -> Emit:
    def emit(code: Emitter) -> Any:
        (value,) = _operands(code)
        return code.intrinsic(name + ".{}", value.type, value)

    return emit


def _where(code: Emitter) -> Any:
    dtype = code.result.dtype
    return code.builder.select(code.values[0], code.operand(1, dtype), code.operand(2, dtype))


def _is_mask(kind: Any) -> bool:
    return isinstance(kind, LanesType) and kind.is_mask


def _where_result(*kinds: Any) -> LanesType | None:
    if len(kinds) != 3 or not _is_mask(kinds[0]):
        return None
    dtype = _common_dtype(*kinds[1:]) or _common_dtype(*kinds)
    return None if dtype is None else LanesType(dtype)


def _mask_result(*kinds: Any) -> Any:
    return kinds[0] if all(map(_is_mask, kinds)) else None


_elementwise([operator.add, operator.iadd], 2, _arithmetic("add"))
_elementwise([operator.sub, operator.isub], 2, _arithmetic("sub"))
_elementwise([operator.mul, operator.imul], 2, _arithmetic("mul"))
_elementwise([operator.truediv, operator.itruediv], 2, _arithmetic("div"))
_elementwise([operator.lshift], 2, _bitwise("shl"))
_elementwise([operator.rshift], 2, _bitwise("ashr"))
_elementwise([operator.neg], 1, lambda code: code.builder.fneg(*_operands(code)))
_elementwise([abs, np.abs, math.fabs], 1, _unary("fabs"))
_elementwise([np.sqrt, math.sqrt], 1, _unary("sqrt"))
_elementwise([np.minimum, min], 2, _extreme("<"))
_elementwise([np.maximum, max], 2, _extreme(">"))
_elementwise([operator.lt], 2, _comparison("<"), mask=True)
_elementwise([operator.le], 2, _comparison("<="), mask=True)
_elementwise([operator.gt], 2, _comparison(">"), mask=True)
_elementwise([operator.ge], 2, _comparison(">="), mask=True)
_elementwise([operator.eq], 2, _comparison("=="), mask=True)
_elementwise([operator.ne], 2, _comparison("!="), mask=True)
define(operator.and_, _mask_result, lambda code: code.builder.and_(*code.values), [LanesType] * 2)
define(operator.or_, _mask_result, lambda code: code.builder.or_(*code.values), [LanesType] * 2)
define(np.where, _where_result, _where, [LanesType, types.Any, types.Any])
