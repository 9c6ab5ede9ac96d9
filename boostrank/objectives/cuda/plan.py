"""The program that computes one objective's terms for one dataset on a GPU."""

import math
import threading
from collections.abc import Callable

import numpy as np

from boostrank.core.cuda.device import Device, DeviceArray
from boostrank.core.cuda.fallback import NotOnDevice
from boostrank.core.cuda.program import Program
from boostrank.core.cuda.segments import MAX_ITEMS, Segments
from boostrank.core.cuda.tracing import Number, Symbol, cast, variable
from boostrank.core.queries import Queries
from boostrank.objectives.finishing import is_valid

AddTerms = Callable[[Number, Number, Number, Number], None]


class DevicePlan:
    """Scores, and the sums to which each part of an objective adds its terms.

    With several scores per row, the buffers hold one row's scores after another.
    """

    def __init__(
        self,
        device: Device,
        queries: Queries,
        shape: tuple[int, ...],
        score_dtype: np.dtype,
        precise: bool,
    ) -> None:
        self.n_scores = math.prod(shape)
        if self.n_scores > MAX_ITEMS:
            raise NotOnDevice(f"the GPU's drivers take at most {MAX_ITEMS:,} scores")
        self.queries = queries
        self.precise = precise
        self.dtype = np.float64 if precise else np.float32
        self.shape = shape
        self.draw_numbers = np.arange(len(queries))  # Each query's number, for its random draws
        self.program = program = Program(device)
        self.rows = Segments(program, queries.sizes)
        self.scores = program.buffer(self.n_scores, score_dtype)
        self.grad = program.buffer(self.n_scores, self.dtype)
        self.hess = program.buffer(self.n_scores, self.dtype)
        self.values = program.buffer(self.n_scores if precise else 0, np.float64)
        self.is_faulty = program.buffer(1, np.int32)

        @program.for_each(self.n_scores)
        def clear(cell: Symbol) -> None:
            self.grad[cell] = 0
            self.hess[cell] = 0
            if precise:
                self.values[cell] = 0
            self.is_faulty.set_if(cell == 0, 0, 0)

    def adder(self, share: float) -> AddTerms:
        """Return ``add(row, loss, slope, curvature)``, for a step to add a share of its terms."""

        def add(row: Number, value: Number, slope: Number, curvature: Number) -> None:
            factor = variable(share, self.dtype)
            self.grad[row] += factor * cast(slope, self.dtype)
            self.hess[row] += factor * cast(curvature, self.dtype)
            if self.precise:
                self.values[row] += factor * value

        return add

    def finish(self) -> "DeviceObjective":
        """Add the last step, which applies the weights and checks the results."""
        n_columns = math.prod(self.shape[1:])
        weights = None
        if self.queries.weights is not None:
            weights = self.program.constant(self.queries.weights, self.dtype)

        @self.program.for_each(self.n_scores)
        def weigh_and_check(cell: Symbol) -> None:
            if weights is not None:
                weight = weights[cell // n_columns]
                self.grad[cell] *= weight
                self.hess[cell] *= weight
                if self.precise:
                    self.values[cell] *= weight
            has_finite_score = abs(self.scores[cell]) < np.inf
            is_sound = has_finite_score & is_valid(self.grad[cell], self.hess[cell])
            self.is_faulty.set_if(~is_sound, 0, 1)

        return DeviceObjective(self)


class DeviceObjective:
    """A finished plan. Its queries own it, and a reference back would delay freeing both."""

    def __init__(self, plan: DevicePlan) -> None:
        self._program = plan.program
        self._scores = plan.scores.array.reshape(plan.shape)
        self._grad = plan.grad.array.reshape(plan.shape)
        self._hess = plan.hess.array.reshape(plan.shape)
        self._values = plan.values.array
        self._is_faulty = plan.is_faulty.array
        self._lock = threading.Lock()  # Every call uses the same buffers.

    def __call__(self, scores: DeviceArray) -> tuple[DeviceArray, ...] | None:
        """Return new arrays of gradients, Hessians and losses, or None if any is not valid."""
        with self._lock:
            self._scores[...] = scores
            self._program.run()
            results = self._grad.copy(), self._hess.copy(), self._values.copy()
            return None if self._is_faulty.item() else results
