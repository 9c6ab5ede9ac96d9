"""Record what a step does to one item, as lines of scalar Python that a GPU compiler accepts.

`Symbol` stands for one number, and follows the rules of the CPU's lanes: Python numbers adopt its
type, so ``1 / (1 + x)`` stays in float32.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from boostrank.core.cuda.arrays import ForeignArray

Number: TypeAlias = Any  # A `Symbol`, or a constant.

_LOGICAL = {"bitwise_and", "bitwise_or", "bitwise_xor", "logical_and", "logical_or", "logical_not"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
# Ufuncs that CuPy compiles as they are
OPERATIONS = {
    *_LOGICAL,
    *_COMPARISONS,
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "negative"),
    *("left_shift", "right_shift", "absolute", "floor", "ceil", "sqrt", "hypot"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh", "arcsinh"),
}
_LARGEST_WHOLE_POWER = 16  # Up to here, a power is a product, which is faster and more exact.


class Trace:
    """The record of one step. Its ``lines`` read ``item`` and the names in ``arguments``."""

    def __init__(self, name: str, n_items: int) -> None:
        self.name = name
        self.n_items = n_items
        self.lines: list[str] = []
        self.arguments: dict[str, ForeignArray] = {}  # Arrays on the GPU, and NumPy scalars
        self.indent = ""
        self.decide: Callable[[Symbol], bool] | None = None  # Answers an ``if``; see `branching`.

    @classmethod
    def of(cls, step: Callable[["Symbol"], None], n_items: int) -> "Trace":
        """Call a step on a symbolic item."""
        trace = cls(step.__name__, n_items)
        token = _current.set(trace)
        try:
            step(Symbol("item", np.int32))
        finally:
            _current.reset(token)
        return trace

    def write(self, line: str) -> None:
        self.lines.append(self.indent + line)

    def assign(self, expression: str, dtype: DTypeLike) -> "Symbol":
        """Give an expression a new name."""
        symbol = Symbol(f"value_{len(self.lines)}", dtype)
        self.write(f"{symbol.name} = {expression}")
        return symbol

    def argument(self, value: ForeignArray) -> str:
        """Return the name under which the kernel receives an array or a number."""
        for name, known in self.arguments.items():
            if known is value:
                return name
        name = f"argument_{len(self.arguments)}"
        self.arguments[name] = value
        return name


_current: ContextVar[Trace] = ContextVar("trace")


def current_trace() -> Trace:
    """Return the record that is being written."""
    return _current.get()


class Symbol(NDArrayOperatorsMixin):
    """One number in a step. Operators, NumPy's ufuncs and `numpy.where` work on it."""

    def __init__(self, name: str, dtype: DTypeLike) -> None:
        self.name = name
        self.dtype = np.dtype(dtype)
        # The result of a comparison counts, in arithmetic, in the type that was compared.
        self.arithmetic_dtype = np.dtype(np.float32) if self.dtype == bool else self.dtype

    def astype(self, dtype: DTypeLike) -> "Symbol":
        return cast(self, dtype)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a symbol has no value until the GPU runs the step")

    def __bool__(self) -> bool:
        decide = current_trace().decide
        if decide is None:
            raise TypeError("A step cannot branch on a symbol. Use numpy.where.")
        return decide(self if self.dtype == bool else self != 0)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Number, out: object = None
    ) -> "Symbol":
        # ``x += 1`` passes ``out``. Like any number, a symbol never changes, so it is ignored.
        return _apply(ufunc, [_as_python_number(value) for value in inputs])

    def __array_function__(
        self, function: object, types: object, args: Sequence[Number], kwargs: object
    ) -> Number:
        if function is np.where:
            return where(*args)
        if function is np.full:  # On the CPU it fills lanes. A thread has a single one.
            _shape, value, *_ = args
            return cast(value, self.dtype)
        return NotImplemented


class Buffer:
    """A flat array on the device, which steps read and write by index."""

    def __init__(self, array: ForeignArray) -> None:
        self.array = array
        self.dtype: np.dtype = array.dtype

    def __getitem__(self, index: Number) -> Symbol:
        return current_trace().assign(self._element(index), self.dtype)

    def __setitem__(self, index: Number, value: Number) -> None:
        current_trace().write(f"{self._element(index)} = {_source(value, self.dtype)}")

    def set_if(self, condition: Symbol, index: Number, value: Number) -> None:
        """Write an element only where a condition holds."""
        trace = current_trace()
        trace.write(f"if {condition.name}:")
        trace.write(f"    {self._element(index)} = {_source(value, self.dtype)}")

    def _element(self, index: Number) -> str:
        return f"{current_trace().argument(self.array)}[{_source(index, np.int32)}]"


def cast(value: Number, dtype: DTypeLike) -> Symbol:
    """Return a symbol or a constant as a symbol of some type."""
    if isinstance(value, Symbol) and value.dtype == dtype:
        return value
    return current_trace().assign(_source(value, dtype), dtype)


def variable(value: float, dtype: DTypeLike) -> Symbol:
    """Pass a number to the kernel. Unlike a constant, it can change without a new compilation."""
    scalar = np.array(value, dtype)[()]
    return Symbol(current_trace().argument(scalar), dtype)


def where(condition: Number, if_true: Number, if_false: Number) -> Number:
    """Like `numpy.where`, for single numbers. A constant condition just picks its side."""
    if not isinstance(condition, Symbol):
        return if_true if condition else if_false
    choices = [_as_python_number(if_true), _as_python_number(if_false)]
    types = [value.dtype if isinstance(value, Symbol) else value for value in choices]
    if not any(isinstance(value, Symbol) for value in choices):
        types.append(condition.arithmetic_dtype)
    dtype = np.result_type(*types)
    test = _source(condition, bool)
    true_side, false_side = (_source(value, dtype) for value in choices)
    return current_trace().assign(f"{true_side} if {test} else {false_side}", dtype)


def fold(
    first: Number, stop: Number, initial: Sequence[Symbol], body: Callable[..., Sequence[Number]]
) -> list[Symbol]:
    """Loop: for each index in ``range(first, stop)``, ``values = body(index, *values)``."""
    trace = current_trace()
    values = [trace.assign(value.name, value.dtype) for value in initial]
    index = Symbol(f"index_{len(trace.lines)}", np.int32)
    trace.write(
        f"for {index.name} in range({_source(first, np.int32)}, {_source(stop, np.int32)}):"
    )
    outer_indent = trace.indent
    trace.indent += "    "
    for value, updated in zip(values, body(index, *values), strict=True):
        trace.write(f"{value.name} = {_source(updated, value.dtype)}")
    trace.indent = outer_indent
    return values


def sum_over(
    first: Number, stop: Number, terms: Callable[[Symbol], Sequence[Number]], *dtypes: DTypeLike
) -> list[Symbol]:
    """Add up each of ``terms(index)`` over ``range(first, stop)``, in the types given."""

    def add(index: Symbol, *sums: Symbol) -> list[Symbol]:
        pairs = zip(sums, terms(index), strict=True)
        return [total + cast(term, total.dtype) for total, term in pairs]

    return fold(first, stop, [cast(0, dtype) for dtype in dtypes], add)


def _source(value: Number, dtype: DTypeLike) -> str:
    """Return the source of a value, converted to a type."""
    name = "bool_" if np.dtype(dtype) == bool else np.dtype(dtype).name
    if isinstance(value, Symbol):
        return value.name if value.dtype == dtype else f"np.{name}({value.name})"
    with np.errstate(over="ignore"):
        constant = np.dtype(dtype).type(value)
    if not np.isfinite(constant):  # Infinity has no literal.
        return current_trace().argument(constant)
    return f"np.{name}({constant.item()!r})"


def _as_python_number(value: Number) -> Number:
    """Turn NumPy's floats into Python's, which adopt the type of the symbol they meet."""
    if isinstance(value, np.ndarray):
        value = value.reshape(())[()]
    return value.item() if isinstance(value, np.floating | np.bool_) else value


def _apply(ufunc: np.ufunc, inputs: list[Number]) -> Symbol:
    """Record a ufunc, in the form that suits a GPU."""
    name = ufunc.__name__
    if name in REWRITES:
        return REWRITES[name](*inputs)
    if name == "power":
        base, exponent = inputs
        if isinstance(exponent, int) and abs(exponent) <= _LARGEST_WHOLE_POWER:
            return _whole_power(base, exponent)
    if name not in OPERATIONS:
        raise TypeError(f"numpy.{name} is not available on the GPU")
    if name == "exp":  # It saturates on the CPU too, which keeps e / (1 + e) finite.
        (exponent,) = inputs
        inputs = [np.minimum(exponent, _largest_exponent(exponent.dtype))]
    if name == "divide" and all(isinstance(value, Symbol) for value in inputs):
        return _quotient(*inputs)
    return _call(ufunc, inputs)


def _largest_exponent(dtype: np.dtype) -> float:
    """Return the number whose exponential is a quarter of the largest float."""
    float_type = np.result_type(dtype, np.float32)
    return (np.finfo(float_type).maxexp - 2) * np.log(2)


def _quotient(numerator: Symbol, denominator: Symbol) -> Symbol:
    """Divide, avoiding a GPU's slow path for a numerator of 0, which many pairs' weights are."""
    is_zero = numerator == 0
    quotient = _call(np.divide, [where(is_zero, 1, numerator), denominator])
    return where(is_zero, numerator * quotient, quotient)


def _call(ufunc: np.ufunc, inputs: list[Number]) -> Symbol:
    """Record a ufunc as it is, with its operands cast as NumPy would cast them."""
    name = ufunc.__name__
    kinds = [_kind(value, is_logical=name in _LOGICAL) for value in inputs]
    *operand_types, result_type = ufunc.resolve_dtypes((*kinds, None))
    operands = ", ".join(map(_source, inputs, operand_types))
    result = current_trace().assign(f"np.{name}({operands})", result_type)
    if result_type == np.dtype(bool):
        symbols = [value for value in inputs if isinstance(value, Symbol)]
        result.arithmetic_dtype = np.result_type(*(value.arithmetic_dtype for value in symbols))
    return result


def _kind(value: Number, is_logical: bool) -> np.dtype | type:
    """Describe an operand to `numpy.ufunc.resolve_dtypes`."""
    if isinstance(value, Symbol):
        return value.dtype if is_logical else value.arithmetic_dtype
    if isinstance(value, bool):
        return np.dtype(bool)
    return value.dtype if isinstance(value, np.generic) else type(value)


def _whole_power(base: Symbol, exponent: int) -> Symbol:
    product = cast(1, base.arithmetic_dtype)
    for _ in range(abs(exponent)):
        product = product * base
    return product if exponent >= 0 else 1 / product


# Ufuncs that are recorded in terms of others
REWRITES: dict[str, Callable[..., Symbol]] = {
    "minimum": lambda left, right: where(right < left, right, left),
    "maximum": lambda left, right: where(right > left, right, left),
    "square": lambda value: value * value,
    "positive": lambda value: value,
    "fabs": np.absolute,
    "sign": lambda value: where(value > 0, 1, where(value < 0, -1, value)),
    "isnan": lambda value: value != value,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "invert": lambda value: np.logical_not(value) if value.dtype == bool else -1 - value,
}
