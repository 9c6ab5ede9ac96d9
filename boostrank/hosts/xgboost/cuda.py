"""Boost with XGBoost while the scores stay on the GPU.

`xgboost.train` copies every row's score to main memory for a custom objective, and again for a
custom metric, which takes longer than the objective does. The loop here adds each new tree's
predictions to scores that never leave the device.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import numpy as np

from boostrank.core.cuda.device import Device, DeviceArray, device_of
from boostrank.core.runtime.threads import on_new_thread
from boostrank.hosts.contract import Training, TrainingSettings
from boostrank.hosts.typing import Params
from boostrank.hosts.xgboost.library import xgb
from boostrank.hosts.xgboost.params import is_dart, parameters


@cache
def is_built_for_cuda() -> bool:
    """Whether the installed XGBoost can use a GPU. The package xgboost-cpu cannot."""
    return bool(xgb.build_info()["USE_CUDA"])


def for_device(params: Params, settings: TrainingSettings, device: Device) -> Params:
    """Return the parameters that grow the same trees on a GPU."""
    if not is_built_for_cuda():
        raise RuntimeError(
            "This XGBoost was built without GPU support. Uninstall xgboost-cpu, and install "
            "boostrank with its [cuda] extra."
        )
    if params["tree_method"] == "exact":
        raise ValueError('tree_method="exact" does not run on a GPU. Remove it from params.')
    params = {**params, "device": device.name}
    depth = params["max_depth"]
    only_depth_limits_trees = depth > 0 and params["max_leaves"] >= 2**depth
    if only_depth_limits_trees and "grow_policy" not in settings.params:
        # The order of the splits then makes no difference, and a GPU makes a whole level at once.
        params |= {"grow_policy": "depthwise", "max_leaves": 0}
    return params


def can_keep_scores(training: Training) -> bool:
    """Whether `boost` applies. A built-in has its own scores, and dart changes earlier trees."""
    if training.device is None or training.gradients is None:
        return False
    return not is_dart(parameters(training.settings))


def predict(booster: xgb.Booster, X: DeviceArray) -> DeviceArray:
    """Return raw scores on the GPU that holds the rows."""
    device = device_of(X)
    with device.active():
        moved = booster.copy()  # Other threads may be predicting with the booster itself.
        moved.set_param("device", device.name)
        scores = moved.inplace_predict(X, predict_type="margin")
        return device.put(scores.astype(np.float64))


class _Scores:
    """The scores of a matrix's rows under a growing model."""

    def __init__(self, booster: xgb.Booster, X: DeviceArray, class_starts: np.ndarray) -> None:
        device = device_of(X)
        self._device = device
        self.values = device.put(booster.inplace_predict(X, predict_type="margin").copy())
        self._starts_at_zero = booster.num_boosted_rounds() == 0 and not self.values.any()
        if class_starts.any():  # They take the place of base_score.
            self.values[...] = device.put(class_starts, np.float32)
        # A tree reads few features of every row, which is three times as fast by column.
        self._X = device.arrays.asfortranarray(X) if device.has_room_for(X) else X

    def add_last_round(self, booster: xgb.Booster) -> None:
        n_rounds = booster.num_boosted_rounds()
        predict_last_round = partial(
            booster.inplace_predict, iteration_range=(n_rounds - 1, n_rounds), predict_type="margin"
        )
        if self._starts_at_zero:
            self.values += self._device.put(predict_last_round(self._X))
        else:  # This is slower, but keeps XGBoost from adding base_score again.
            self.values[...] = predict_last_round(self._X, base_margin=self.values)


@contextmanager
def preparing_objective(training: Training) -> Iterator[None]:
    """Make the objective's first call on another thread, while a block keeps the GPU busy.

    That call is slow, since it works out on the CPU all that depends only on the labels.
    """
    assert training.device is not None and training.gradients is not None
    if training.queries.positions is not None:  # That objective learns from every call.
        yield
        return
    n_outputs = training.settings.n_outputs
    shape = (len(training.X), n_outputs) if n_outputs > 1 else (len(training.X),)
    zeros = training.device.arrays.zeros(shape, np.float32)
    with on_new_thread(partial(training.gradients, zeros, "xgboost")) as first_call:
        yield
    first_call.result()


def boost(
    params: Params,
    matrix: xgb.DMatrix,
    training: Training,
    class_starts: np.ndarray,
    metric: Callable[[DeviceArray], tuple[str, float]],
    callbacks: Sequence[xgb.callback.TrainingCallback],
) -> xgb.Booster:
    """Return the booster that `xgboost.train` would. ``training``'s matrices are on the device."""
    assert training.gradients is not None
    earlier = training.earlier_model
    booster = xgb.Booster(params, [matrix], model_file=None if earlier is None else earlier.booster)
    # A new booster is not fully configured until it has predicted once.
    booster.predict(matrix, output_margin=True, training=True)
    scores = _Scores(booster, training.X, class_starts)
    valid_scores = None
    if training.X_val is not None:
        valid_scores = _Scores(booster, training.X_val, class_starts)
    log: dict[str, dict] = {}  # Each validation set's values of each metric, for callbacks

    for callback in callbacks:
        booster = callback.before_training(booster)
    for epoch in range(training.settings.common["n_estimators"]):
        if any(callback.before_iteration(booster, epoch, log) for callback in callbacks):
            break
        grad, hess = training.gradients(scores.values, "xgboost")
        booster.boost(matrix, epoch, grad=grad, hess=hess)
        scores.add_last_round(booster)
        if valid_scores is not None:
            valid_scores.add_last_round(booster)
            name, value = metric(valid_scores.values)
            log.setdefault("valid", {}).setdefault(name, []).append(value)
        if any(callback.after_iteration(booster, epoch, log) for callback in callbacks):
            break
    for callback in callbacks:
        booster = callback.after_training(booster)
    return booster
