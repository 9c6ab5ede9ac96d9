"""What a fit returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from boostrank.estimators.features.schema import Schema
from boostrank.estimators.training.measures.readings import Measure
from boostrank.estimators.training.races.outcome import Calibration
from boostrank.hosts.contract import Model, ParameterValue
from boostrank.objectives.base import Objective


class Trained(NamedTuple):
    """A model that was cut to its best round, and what was recorded of its training."""

    model: Model
    # By name, the values after each round, with the metric first. It is empty without validation.
    validation_scores: dict[str, list[float]]
    round_seconds: list[float]
    propensities: np.ndarray | None
    ran_out_of_time: bool = False
    # These also count the rounds that found no split, which LightGBM leaves out of its model.
    # Neither counts those of an earlier model.
    best_round: int = 0  # Without early stopping, it is the last.
    n_rounds_run: int = 0


@dataclass(frozen=True)
class FitResult:
    """All the fitted state of a `Ranker`, which shows each field as an attribute."""

    model: Model
    schema: Schema
    backend: str
    objective: Objective | str  # A string names a built-in and its host.
    metric: Measure | None  # A model of format 1 has none, nor a loaded one whose metric was code.
    settings: dict[str, ParameterValue]
    relative_features: bool
    best_iteration: int
    evals_result: dict[str, dict[str, list[float]]]
    propensities: np.ndarray | None
    round_seconds: list[float] = field(default_factory=list)
    trials: list[dict[str, ParameterValue]] = field(default_factory=list)  # Of effort="best".
    calibration: Calibration = field(default_factory=dict)

    @property
    def n_outputs(self) -> int:
        """The number of grades of a multiclass model, and 1 for any other."""
        return self.settings["n_outputs"]
