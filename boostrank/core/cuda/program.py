"""A list of steps over fixed buffers, which is prepared once and run every round."""

from collections.abc import Callable

from numpy.typing import ArrayLike, DTypeLike

from boostrank.core.cuda.device import Device, Launch
from boostrank.core.cuda.tracing import Buffer, Symbol, Trace

Step = Callable[[Symbol], None]


class Program:
    """Steps that run in the order in which they were added. Each ends before the next begins."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._traces: list[Trace] = []
        self._launches: list[Launch] | None = None
        self._recording: Launch | None = None

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> Buffer:
        """Copy an array to the device."""
        return Buffer(self.device.put(values, dtype))

    def buffer(self, size: int, dtype: DTypeLike) -> Buffer:
        """Return zeros on the device."""
        return Buffer(self.device.arrays.zeros(size, dtype))

    def for_each(self, n_items: int) -> Callable[[Step], None]:
        """Decorate a step, to add it for the items 0 to ``n_items - 1``."""

        def add(step: Step) -> None:
            if n_items:
                self._traces.append(Trace.of(step, int(n_items)))

        return add

    def run(self) -> None:
        """Start all steps. Reading a buffer waits for them."""
        if self._launches is None:
            # A program that runs only once, as for one batch of a network, is not worth recording.
            self._launches = self.device.compile(self._traces)
            for launch in self._launches:
                launch()
            return
        if self._recording is None:
            self._recording = self.device.record(self._launches)
        self._recording()
