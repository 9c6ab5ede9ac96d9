"""Follow a training round by round: validation scores, early stopping and progress."""

import time
from collections.abc import Callable
from typing import Any

from tqdm.auto import tqdm

from boostrank.core.runtime.interrupts import raise_dropped_interrupt


class Monitor:
    """One rule for every host: keep the best round, and stop ``patience`` rounds after it."""

    def __init__(
        self,
        name: str,
        score: Callable[[Any, str], float],
        patience: int | None,
        n_rounds: int,
        verbose: bool,
    ) -> None:
        self.name, self.score, self.patience = name, score, patience
        self.values: list[float] = []
        self.seconds: list[float] = []
        self._best = 0
        self._started = time.perf_counter()
        self._bar = tqdm(total=n_rounds, unit="round") if verbose else None

    def end_round(self, value: float | None) -> bool:
        """Record a round, with its validation score if there is one. Return whether to stop."""
        raise_dropped_interrupt()
        self.seconds.append(time.perf_counter() - self._started)
        if value is not None:
            self.values.append(float(value))
            if value > self.values[self._best]:
                self._best = len(self.values) - 1
        if self._bar is not None:
            self._bar.set_postfix({} if value is None else {self.name: value}, refresh=False)
            self._bar.update()
        return self.patience is not None and len(self.values) - 1 - self._best >= self.patience

    @property
    def rounds_to_keep(self) -> int:
        return len(self.seconds) if self.patience is None else self._best + 1

    def close(self) -> None:
        """Finish the progress bar."""
        if self._bar is not None:
            self._bar.close()
