"""The clock of ``time_budget``."""

import math
from contextlib import AbstractContextManager

from numba.core import event

from boostrank.estimators.training.options import Options
from boostrank.hosts.monitor import Deadline

_SHARE_TO_SPARE = 0.02
_MOST_SHARE_FOR_COMPILING = 0.25


class Budget:
    """The time that a fit may take, from now.

    Compiling cannot be interrupted, and happens once after an installation. If all of it counted,
    a short budget could be over before the first model had a second round. So up to the end
    of the first trial, it counts for at most a share of the budget.
    """

    def __init__(self, options: Options) -> None:
        self._clock = options.clock
        self._seconds = options.time_budget
        self._compiling = event.TimingListener()
        self._most_excusable = math.inf
        self.deadline = Deadline(options.clock)
        if self._seconds is not None:
            end = options.clock() + self._seconds * (1 - _SHARE_TO_SPARE)
            self.deadline = Deadline(self._counted_time, end)

    def watching_the_compiler(self) -> AbstractContextManager[None]:
        """Return the block in which compiling is told from other work."""
        return event.install_listener("numba:compile", self._compiling)

    def end_first_trial(self) -> None:
        """Count all further compiling, since there is now a model to return."""
        self._most_excusable = self._seconds_compiling()

    def working_time(self) -> float:
        """Read a clock that stands still during compiling, and so predicts later trainings."""
        return self._clock() - self._seconds_compiling()

    def _counted_time(self) -> float:
        assert self._seconds is not None
        excusable = min(self._seconds_compiling(), self._most_excusable)
        excused = max(excusable - _MOST_SHARE_FOR_COMPILING * self._seconds, 0)
        return self._clock() - excused

    def _seconds_compiling(self) -> float:
        return self._compiling.duration if self._compiling.done else 0.0
