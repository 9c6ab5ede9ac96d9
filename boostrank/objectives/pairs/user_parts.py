"""Fit a user's plain Python function into the pair loop."""

import inspect
from functools import cache
from types import CellType, FunctionType
from typing import Any, ClassVar, NamedTuple

import numba
import numpy as np
from numba.core import types
from numba.core.errors import NumbaError

from boostrank.core.checks import one_line
from boostrank.core.cuda.fallback import NotOnDevice
from boostrank.core.cuda.plain_functions import branching, on_symbols
from boostrank.core.cuda.tracing import Symbol, cast
from boostrank.core.runtime.jit import OPTIONS, Function, compose, inlined
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import count_from, filled, lane
from boostrank.core.simd.lanes import Lanes, LanesType
from boostrank.objectives.pairs.losses import Constants, Derivatives, Odds, PairLoss
from boostrank.objectives.pairs.ranked_rows import RankedRows, take
from boostrank.objectives.pairs.weightings import NDCGSwap


class Row(NamedTuple):
    """What a user's weighting knows about one row of a pair.

    ``gain`` is the row's gain above its query's lowest, divided by the query's ideal DCG.
    """

    label: float
    gain: float
    rank: float
    discount: float


class UserLoss(PairLoss):
    """A user's ``function(margin)``, which returns the loss, its slope and its curvature."""

    function: Function

    @property
    def constants(self) -> Constants:
        return ()

    def cpu_formula(self) -> Function:
        on_lanes = _loss_runs_on_lanes(self.function)
        adapter = _loss_on_lanes if on_lanes else _loss_lane_by_lane
        return compose(adapter, _frozen(self.function))

    def gpu_formula(self) -> Function:
        """Return the function for a GPU, in the precision that it has on the CPU."""
        on_lanes = _loss_runs_on_lanes(self.function)

        def terms(constants: Constants, margin: Symbol, odds: Odds) -> tuple[Symbol, ...]:
            results = _trace(self.function, margin if on_lanes else cast(margin, np.float64))
            return tuple(cast(result, margin.dtype) for result in results)

        return terms


class UserWeighting(NDCGSwap):
    """A user's ``function(upper, lower)``, which takes two of `Row` and returns a weight."""

    function: Function

    reads_labels: ClassVar[bool] = True

    @staticmethod
    def fill_columns(
        rows: RankedRows, order: np.ndarray, gains: np.ndarray, labels: np.ndarray
    ) -> None:
        take(gains, order, rows.gain)
        take(labels, order, rows.label)

    def cpu_formula(self) -> Function:
        on_lanes = _weight_runs_on_lanes(self.function)
        adapter = _weight_on_lanes if on_lanes else _weight_lane_by_lane
        return compose(adapter, _frozen(self.function))

    def gpu_formula(self) -> Function:
        """Return the function for a GPU, in the precision that it has on the CPU."""
        on_lanes = _weight_runs_on_lanes(self.function)

        def weight(
            constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Symbol
        ) -> Symbol:
            dtype = adjacency.dtype if on_lanes else np.float64

            def as_row(rows: RankedRows) -> Row:
                return Row._make(cast(field, dtype) for field in _public_fields(rows))

            return _trace(self.function, as_row(upper), as_row(lower))

        return weight


@cache
def _frozen(function: Function) -> Function:
    """Copy a function with the present values of its variables, for every kernel to share."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    variables = dict(function.__globals__)
    return FunctionType(function.__code__, variables, None, function.__defaults__, cells)


def _trace(function: Function, *arguments: Any) -> Any:
    try:
        return branching(on_symbols(_frozen(function)))(*arguments)
    except Exception as error:  # Branches that no pair can take are tried too, and may raise.
        reason = f"{function.__name__} needs more than arithmetic and if ({one_line(error)})"
        raise NotOnDevice(reason) from error


@cache
def _loss_runs_on_lanes(function: Function) -> bool:
    usage = "A pair loss takes (margin) and returns (loss, slope, curvature)"
    return _runs_on_lanes(function, lambda number: (number,), 3, usage)


@cache
def _weight_runs_on_lanes(function: Function) -> bool:
    usage = "A weighting takes (upper, lower) and returns a number"

    def arguments(number: Any) -> tuple[Any, ...]:
        return (types.NamedUniTuple(number, len(Row._fields), Row),) * 2

    return _runs_on_lanes(function, arguments, 1, usage)


def _runs_on_lanes(function: Function, arguments: Function, n_results: int, usage: str) -> bool:
    """Whether a function compiles for lanes. One with an ``if`` needs a pair at a time."""
    if not inspect.isfunction(function):
        raise TypeError(f"{usage}. It must be a plain function, not {function!r}.")
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return False
    trial = numba.njit(function, **OPTIONS)
    for number in (LanesType(types.float32), types.float64):
        try:
            trial.compile(arguments(number))
        except (NumbaError, TypeError) as error:
            failure = error
            continue
        result = trial.nopython_signatures[0].return_type
        n_returned = len(result) if isinstance(result, types.BaseTuple) else 1
        if n_returned != n_results:
            raise TypeError(f"{usage}, but {function.__name__} returns {result}.")
        return isinstance(number, LanesType)
    raise TypeError(
        f"{usage}, using only arithmetic, math and NumPy. numba cannot compile {function.__name__}."
    ) from failure


def _loss_on_lanes(function: Function) -> Function:
    def terms(constants: Constants, margin: Lanes, odds: Odds) -> Derivatives:
        return function(margin)

    return terms


def _loss_lane_by_lane(function: Function) -> Function:
    def terms(constants: Constants, margin: Lanes, odds: Odds) -> Derivatives:
        values = slopes = curvatures = margin
        for index in range(WIDTH):
            value, slope, curvature = function(np.float64(lane(margin, index)))
            values = _put(values, index, value)
            slopes = _put(slopes, index, slope)
            curvatures = _put(curvatures, index, curvature)
        return values, slopes, curvatures

    return terms


def _weight_on_lanes(function: Function) -> Function:
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        return function(_public_fields(upper), _public_fields(lower))

    return weight


def _weight_lane_by_lane(function: Function) -> Function:
    def weight(
        constants: Constants, upper: RankedRows, lower: RankedRows, adjacency: Lanes
    ) -> Lanes:
        weights = filled(0, adjacency)
        for index in range(WIDTH):
            weights = _put(
                weights, index, function(_row_in_lane(upper, index), _row_in_lane(lower, index))
            )
        return weights

    return weight


@inlined
def _put(values: Lanes, index: int, value: float) -> Lanes:
    """Return the lanes with one of them replaced."""
    return np.where(count_from(0) == index, filled(value, values), values)


@inlined
def _public_fields(rows: RankedRows) -> Row:
    return Row(rows.label, rows.gain, rows.rank, rows.discount)


@inlined
def _row_in_lane(rows: RankedRows, index: int) -> Row:
    return Row(
        label=float(lane(rows.label, index)),
        gain=float(lane(rows.gain, index)),
        rank=float(lane(rows.rank, index)),
        discount=float(lane(rows.discount, index)),
    )
