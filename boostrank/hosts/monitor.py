"""Follow a training round by round: validation scores, early stopping and progress."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from boostrank.core.runtime.interrupts import raise_dropped_interrupt
from boostrank.hosts.stopping import EarlyStopping


class Reading(NamedTuple):
    """One value that was measured on the validation set."""

    name: str
    value: float
    higher_is_better: bool


# Both take the validation set's scores, and the name of the host that is calling.
Loss: TypeAlias = Callable[[np.ndarray, str], float]
Readings: TypeAlias = Callable[[np.ndarray, str], list[Reading]]


class Deadline(NamedTuple):
    """The reading of a clock at which work must end."""

    clock: Callable[[], float] = time.perf_counter
    end: float = math.inf

    def seconds_left(self) -> float:
        """Return the time until the end, which is negative after it."""
        return self.end - self.clock()

    def earlier_by(self, seconds: float) -> Self:
        """Return a deadline that leaves time for other work."""
        return self._replace(end=self.end - seconds)


NO_DEADLINE = Deadline()


class Monitor:
    """What a host reports to. Each round it calls `score`, if it validates, and then `end_round`.

    All that ``read`` returns is recorded, and the first is the metric. With ``stopping``, that
    picks the best round, unless there is a ``loss`` to do so. A progress bar over ``n_rounds`` is
    shown if ``verbose``. The first round that ends after the ``deadline`` is the last.
    """

    def __init__(
        self,
        read: Readings,
        *,
        loss: Loss | None,
        stopping: EarlyStopping | None,
        n_rounds: int,
        verbose: bool,
        deadline: Deadline = NO_DEADLINE,
    ) -> None:
        # The latest readings say what the metric is, which for a function only a call can tell.
        self.name = "metric"
        self.higher_is_better = True
        # By name, each round's own value, for the rounds that the model has
        self.curves: dict[str, list[float]] = {}
        self.seconds: list[float] = []  # From the start to the end of each round.
        self.ran_out_of_time = False
        self._added_trees: list[bool] = []  # Whether each round did.
        self._read = read
        self._other_readings: list[Reading] = []
        self._loss = loss
        self._latest_loss: float | None = None
        self._stopping = stopping
        self._n_rounds = n_rounds
        self._deadline = deadline
        self._started = deadline.clock()
        self._bar = tqdm(total=n_rounds, unit="round") if verbose else None

    @classmethod
    def without_validation(cls, deadline: Deadline = NO_DEADLINE) -> Self:
        """Return a monitor that only keeps the time."""
        return cls(
            _no_readings, loss=None, stopping=None, n_rounds=0, verbose=False, deadline=deadline
        )

    def score(self, scores: np.ndarray, host: str) -> float:
        """Return the metric of the validation set's scores."""
        if self._loss is not None:
            self._latest_loss = self._loss(scores, host)
        readings = self._read(scores, host)
        names = [reading.name for reading in readings]
        if len(set(names)) < len(names):
            raise ValueError(f"The history needs another name for each curve, but has {names}.")
        self.name, value, self.higher_is_better = readings[0]
        self._other_readings = readings[1:]
        return value

    def end_round(self, value: float | None, added_trees: bool = True) -> bool:
        """Record a round, with its validation score if there is one. Return whether to stop.

        A round that finds no split adds no trees in LightGBM. It uses up patience, but is no round
        of the model, and so it has no place in ``curves``.
        """
        raise_dropped_interrupt()
        self._added_trees.append(added_trees)
        self.seconds.append(self._deadline.clock() - self._started)
        if self._bar is not None:
            self._bar.set_postfix({} if value is None else {self.name: value}, refresh=False)
            self._bar.update()
        if value is not None:
            if added_trees:
                self._record(float(value))
            merit = value if self.higher_is_better else -value
            if self._stopping is not None and self._stopping.record(merit, self._latest_loss):
                return True
        is_last_round = len(self.seconds) == self._n_rounds
        return not is_last_round and self.is_out_of_time()

    def _record(self, value: float) -> None:
        self.curves.setdefault(self.name, []).append(value)
        for reading in self._other_readings:
            self.curves.setdefault(reading.name, []).append(reading.value)

    def is_out_of_time(self) -> bool:
        """Whether the deadline has passed, in which case the caller must stop."""
        self.ran_out_of_time = self._deadline.seconds_left() <= 0
        return self.ran_out_of_time

    @property
    def best_round(self) -> int:
        """The best of the rounds that ran, or without early stopping, the last."""
        return len(self.seconds) if self._stopping is None else self._stopping.best_round

    def rounds_added_by(self, last_round: int) -> int:
        """Count the rounds up to this one that added trees to the model."""
        return self._added_trees[:last_round].count(True)

    def close(self) -> None:
        """Finish the progress bar."""
        if self._bar is not None:
            self._bar.close()


def _no_readings(scores: np.ndarray, host: str) -> list[Reading]:
    return []
