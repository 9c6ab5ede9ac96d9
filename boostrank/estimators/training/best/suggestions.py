"""Candidates beyond the fixed list, which Optuna suggests from how the earlier ones fared."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from boostrank.estimators.training.best.candidates import FIXED_LIST, Candidate

if TYPE_CHECKING:
    import optuna

_OBJECTIVES = sorted({candidate.objective or "auto" for candidate in FIXED_LIST})
_RANDOM_TRIALS = 5  # Before the earlier scores guide the next suggestion


def is_available() -> bool:
    """Whether Optuna is installed."""
    return find_spec("optuna") is not None


class Suggestions:
    """One study. Call `ask` and `tell` in turn."""

    def __init__(self, seed: int, varies_objective: bool) -> None:
        import optuna

        self._objectives: Sequence[str | None] = _OBJECTIVES if varies_objective else [None]
        self._asked: optuna.Trial | None = None
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce the study.
        try:
            self._study = optuna.create_study(direction="maximize", sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def ask(self) -> Candidate:
        """Return the next candidate."""
        asked = self._study.ask()
        self._asked = asked
        return Candidate(
            objective=asked.suggest_categorical("objective", self._objectives),  # type: ignore[arg-type]
            leaves_factor=asked.suggest_float("leaves_factor", 0.25, 6, log=True),
            rate_factor=asked.suggest_float("rate_factor", 0.4, 1.25, log=True),
            penalty_factor=asked.suggest_float("penalty_factor", 0.1, 30, log=True),
            length_factor=asked.suggest_float("length_factor", 0.1, 1.5, log=True),
            feature_share=asked.suggest_float("feature_share", 0.2, 1, step=0.1),
            row_share=asked.suggest_categorical("row_share", [0.5, 0.75, 1.0]),
            splits_at_random=asked.suggest_categorical("splits_at_random", [False, True]),
        )

    def tell(self, value: float) -> None:
        """Report how good the last candidate was. Higher is better."""
        assert self._asked is not None
        self._study.tell(self._asked, value)
