"""Follow a training round by round: validation scores, early stopping and progress."""

import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from tqdm.auto import tqdm

from boostrank.core.runtime.interrupts import raise_dropped_interrupt

# Takes the validation set's scores, and the name of the host that is calling.
Score: TypeAlias = Callable[[np.ndarray, str], float]


class EarlyStopping:
    """One rule for every host: keep the best round, and stop ``patience`` rounds after it."""

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._n_rounds = 0
        self._best_value = -np.inf
        self.best_round = 1  # Counted from 1, so it is also the number of rounds to keep.

    def record(self, value: float, loss: float | None = None) -> bool:
        """Record a round's metric, or its loss if it has one. Return whether to stop."""
        if loss is not None:
            value = -loss
        self._n_rounds += 1
        if self._n_rounds == 1 or value > self._best_value:
            self._best_value = value
            self.best_round = self._n_rounds
        return self._n_rounds - self.best_round >= self._patience


class Monitor:
    """What a host reports to. Each round it calls `score`, if it validates, and then `end_round`.

    ``metric`` is recorded under ``name``. With a ``patience``, it also picks the best round, unless
    there is a ``loss`` to do that. A progress bar over ``n_rounds`` is shown if ``verbose``.
    """

    def __init__(
        self,
        name: str,
        metric: Score,
        *,
        loss: Score | None,
        patience: int | None,
        n_rounds: int,
        verbose: bool,
    ) -> None:
        self.name = name
        self.values: list[float] = []
        self.seconds: list[float] = []  # From the start to the end of each round.
        self._metric = metric
        self._loss = loss
        self._latest_loss: float | None = None
        self._stopping = None if patience is None else EarlyStopping(patience)
        self._started = time.perf_counter()
        self._bar = tqdm(total=n_rounds, unit="round") if verbose else None

    def score(self, scores: np.ndarray, host: str) -> float:
        """Return the metric of the validation set's scores."""
        if self._loss is not None:
            self._latest_loss = self._loss(scores, host)
        return self._metric(scores, host)

    def end_round(self, value: float | None) -> bool:
        """Record a round, with its validation score if there is one. Return whether to stop."""
        raise_dropped_interrupt()
        self.seconds.append(time.perf_counter() - self._started)
        if self._bar is not None:
            self._bar.set_postfix({} if value is None else {self.name: value}, refresh=False)
            self._bar.update()
        if value is None:
            return False
        self.values.append(float(value))
        return self._stopping is not None and self._stopping.record(value, self._latest_loss)

    @property
    def rounds_to_keep(self) -> int:
        """The best round, or without early stopping, the last."""
        return len(self.seconds) if self._stopping is None else self._stopping.best_round

    def close(self) -> None:
        """Finish the progress bar."""
        if self._bar is not None:
            self._bar.close()
