"""Follow a training round by round: validation scores, early stopping and progress."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from boostrank.core.runtime.interrupts import raise_dropped_interrupt
from boostrank.hosts.stopping import EarlyStopping

# Takes the validation set's scores, and the name of the host that is calling.
Score: TypeAlias = Callable[[np.ndarray, str], float]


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

    ``metric`` is recorded under ``name``. With ``stopping``, it also picks the best round, unless
    there is a ``loss`` to do that. A progress bar over ``n_rounds`` is shown if ``verbose``.
    The first round that ends after the ``deadline`` is the last.
    """

    def __init__(
        self,
        name: str,
        metric: Score,
        *,
        loss: Score | None,
        stopping: EarlyStopping | None,
        n_rounds: int,
        verbose: bool,
        deadline: Deadline = NO_DEADLINE,
    ) -> None:
        self.name = name
        self.values: list[float] = []  # One for each round that the model has.
        self.seconds: list[float] = []  # From the start to the end of each round.
        self.ran_out_of_time = False
        self._added_trees: list[bool] = []  # Whether each round did.
        self._metric = metric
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
            "", _no_score, loss=None, stopping=None, n_rounds=0, verbose=False, deadline=deadline
        )

    def score(self, scores: np.ndarray, host: str) -> float:
        """Return the metric of the validation set's scores."""
        if self._loss is not None:
            self._latest_loss = self._loss(scores, host)
        return self._metric(scores, host)

    def end_round(self, value: float | None, added_trees: bool = True) -> bool:
        """Record a round, with its validation score if there is one. Return whether to stop.

        A round that finds no split adds no trees in LightGBM. It uses up patience, but is no round
        of the model, and so it has no place in ``values``.
        """
        raise_dropped_interrupt()
        self._added_trees.append(added_trees)
        self.seconds.append(self._deadline.clock() - self._started)
        if self._bar is not None:
            self._bar.set_postfix({} if value is None else {self.name: value}, refresh=False)
            self._bar.update()
        if value is not None:
            if added_trees:
                self.values.append(float(value))
            if self._stopping is not None and self._stopping.record(value, self._latest_loss):
                return True
        is_last_round = len(self.seconds) == self._n_rounds
        return not is_last_round and self.is_out_of_time()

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


def _no_score(scores: np.ndarray, host: str) -> float:
    return math.nan
