"""Boost with XGBoost."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from boostrank.core.cuda.device import Device
from boostrank.hosts.contract import Training
from boostrank.hosts.forks import with_live_workers
from boostrank.hosts.typing import Params
from boostrank.hosts.xgboost import cuda
from boostrank.hosts.xgboost.base_score import for_objective_of
from boostrank.hosts.xgboost.library import xgb
from boostrank.hosts.xgboost.matrices import (
    training_matrix,
    validation_matrices,
    with_explicit_zeros,
)
from boostrank.hosts.xgboost.model import Model
from boostrank.hosts.xgboost.params import parameters, with_start
from boostrank.objectives.callbacks.host_callback import Gradients


@with_live_workers
def train(training: Training) -> Model:
    """Boost, and cut the model to the rounds worth keeping."""
    params = parameters(training.settings)
    device = training.device
    if device is None:
        return _train(training, params)
    params = cuda.for_device(params, training.settings, device)
    with device.active():
        return _train(_moved_to(device, training), params)


def _moved_to(device: Device, training: Training) -> Training:
    """Return a training whose matrices are on a GPU."""
    X = device.put(with_explicit_zeros(training.X))
    X_val = None
    if training.X_val is not None:
        X_val = device.put(with_explicit_zeros(training.X_val))
    device.release_unused_memory()
    return replace(training, X=X, X_val=X_val)


def _train(training: Training, params: Params) -> Model:
    earlier = training.earlier_model
    if earlier is None:
        params, class_starts = with_start(params, training.settings, training.start_score)
    else:
        class_starts = np.zeros(())  # An earlier model brings its own start.
        # XGBoost would go on from whatever this thread drew last, and ignore the seed.
        params.setdefault("seed_per_iteration", True)

    booster = _boost(training, params, class_starts)
    booster.set_param("device", "cpu")  # The model must not need a GPU.

    n_rounds = training.monitor.best_round
    if earlier is not None:
        n_rounds += earlier.n_rounds
    best_index = booster.attr("best_iteration")
    if best_index is not None:  # A user's callback may ask for fewer.
        n_rounds = min(n_rounds, int(best_index) + 1)
    return Model(booster).cut(n_rounds).shifted(class_starts)


def _boost(training: Training, params: Params, class_starts: np.ndarray) -> xgb.Booster:
    round_end = _RoundEnd(training)
    callbacks = [round_end, *cast("Sequence[xgb.callback.TrainingCallback]", training.callbacks)]
    earlier = training.earlier_model
    if cuda.can_keep_scores(training):
        with cuda.preparing_objective(training):
            matrix = training_matrix(training, params, class_starts)
        booster = cuda.boost(params, matrix, training, class_starts, round_end.metric, callbacks)
    else:
        matrix = training_matrix(training, params, class_starts)
        booster = xgb.train(
            params,
            matrix,
            training.settings.common["n_estimators"],
            evals=validation_matrices(training, params, class_starts, reference=matrix),
            obj=None if training.gradients is None else partial(_gradients, training),
            custom_metric=round_end.metric,
            xgb_model=None if earlier is None else for_objective_of(params, earlier).booster,
            callbacks=callbacks,
            verbose_eval=False,
        )
    # An export asks for this, since the trees do not show whether their way for NaN was learned.
    is_complete = matrix.num_nonmissing() == matrix.num_row() * matrix.num_col()
    was_complete = earlier is None or earlier.booster.attr("saw_missing_values") == "no"
    booster.set_attr(saw_missing_values="no" if is_complete and was_complete else "yes")
    return booster


def _gradients(training: Training, scores: np.ndarray, matrix: xgb.DMatrix) -> Gradients:
    assert training.gradients is not None
    if training.device is not None:
        scores = training.device.put(scores)
    return training.gradients(scores, "xgboost")


class _RoundEnd(xgb.callback.TrainingCallback):
    """A callback that reports each round to a training's `Monitor`."""

    def __init__(self, training: Training) -> None:
        super().__init__()
        self.monitor = training.monitor
        self.abandoned = training.abandoned
        self.value: float | None = None

    def metric(self, scores: np.ndarray, matrix: xgb.DMatrix | None = None) -> tuple[str, float]:
        """Score the validation set. The value is kept, since XGBoost's log rounds it."""
        self.value = self.monitor.score(scores, "xgboost")
        # XGBoost joins names and values in one line, and splits it again at these characters.
        return re.sub(r"[\s:]", "_", self.monitor.name), self.value

    def after_iteration(self, model: xgb.Booster, epoch: int, evals_log: object) -> bool:
        """Return whether to stop."""
        return self.monitor.end_round(self.value) or self.abandoned.is_set()
