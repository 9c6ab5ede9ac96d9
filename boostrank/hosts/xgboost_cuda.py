"""Boost with XGBoost while the scores stay on the GPU.

`xgboost.train` copies every row's score to main memory for a custom objective, and again for a
custom metric, which takes longer than the objective does. The loop here adds each new tree's
predictions to scores that never leave the device.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from boostrank.core.checks import require
from boostrank.core.cuda.device import Device, DeviceArray, device_of
from boostrank.core.runtime.threads import thread_pool
from boostrank.hosts.contract import Training, TrainingSettings

xgb: Any = require("xgboost", "xgboost")

_DART_PARAMETERS = {"booster", "rate_drop", "one_drop"}


@cache
def is_built_for_cuda() -> bool:
    """Whether the installed XGBoost can use a GPU. The package xgboost-cpu cannot."""
    return bool(xgb.build_info()["USE_CUDA"])


def for_device(
    params: dict[str, Any], settings: TrainingSettings, device: Device
) -> dict[str, Any]:
    """Return the parameters that grow the same trees on a GPU."""
    if not is_built_for_cuda():
        raise RuntimeError(
            "This XGBoost was built without GPU support. Uninstall xgboost-cpu, and install "
            "boostrank with its [cuda] extra."
        )
    if params["tree_method"] == "exact":
        raise ValueError('tree_method="exact" does not run on a GPU. Remove it from params.')
    params = {**params, "device": device.name}
    only_depth_binds = params["max_depth"] > 0 and params["max_leaves"] >= 2 ** params["max_depth"]
    if only_depth_binds and "grow_policy" not in settings.params:
        # The order of the splits is then of no account, and a GPU makes a whole level at once.
        params |= {"grow_policy": "depthwise", "max_leaves": 0}
    return params


def keeps_scores(training: Training) -> bool:
    """Whether `boost` applies. A built-in has its own scores, and dart changes earlier trees."""
    if training.device is None or training.gradients is None:
        return False
    return not _DART_PARAMETERS & training.settings.params.keys()


def predict(booster: Any, X: DeviceArray) -> DeviceArray:
    """Return raw scores on the GPU that holds the rows."""
    device = device_of(X)
    with device.active():
        moved = booster.copy()  # Other threads may be predicting with the booster itself.
        moved.set_param("device", device.name)
        return device.put(moved.inplace_predict(X, predict_type="margin").astype(np.float64))


class _Scores:
    """The scores of a matrix's rows under a growing model."""

    def __init__(self, booster: Any, X: DeviceArray, margin: np.ndarray) -> None:
        self._device = device = device_of(X)
        self.values = device.put(booster.inplace_predict(X, predict_type="margin").copy())
        self._starts_at_zero = not booster.num_boosted_rounds() and not self.values.any()
        if margin.any():  # It takes the place of base_score.
            self.values[...] = device.put(margin, np.float32)
        # A tree reads few features of every row, which is three times as fast by column.
        self._X = device.arrays.asfortranarray(X) if device.has_room_for(X) else X

    def add_last_round(self, booster: Any) -> None:
        n_rounds = booster.num_boosted_rounds()
        options = {"iteration_range": (n_rounds - 1, n_rounds), "predict_type": "margin"}
        if self._starts_at_zero:
            self.values += self._device.put(booster.inplace_predict(self._X, **options))
        else:  # This is slower, but keeps XGBoost from adding base_score again.
            self.values[...] = booster.inplace_predict(self._X, base_margin=self.values, **options)


@contextmanager
def preparing_objective(training: Training) -> Iterator[None]:
    """Have the objective study the labels on the CPU, while a block keeps the GPU busy."""
    assert training.device is not None and training.gradients is not None
    if training.queries.positions is not None:  # That objective learns from every call.
        yield
        return
    n_outputs = training.settings.n_outputs
    shape = (len(training.X), n_outputs) if n_outputs > 1 else (len(training.X),)
    with thread_pool(1) as pool:
        zeros = training.device.arrays.zeros(shape, np.float32)
        first_call = pool.submit(training.gradients, zeros, "xgboost")
        yield
    first_call.result()


def boost(
    params: dict[str, Any],
    data: Any,
    training: Training,
    margin: np.ndarray,
    metric: Callable[[DeviceArray, None], tuple[str, float]],
    callbacks: Sequence[Any],
) -> Any:
    """Return the booster that `xgboost.train` would. ``training``'s matrices are on the device."""
    assert training.gradients is not None
    earlier = training.earlier_model
    booster = xgb.Booster(params, [data], model_file=earlier and earlier.booster)
    booster.predict(data, output_margin=True, training=True)  # This completes a new booster.
    scores = _Scores(booster, training.X, margin)
    valid_scores = None
    if training.X_val is not None:
        valid_scores = _Scores(booster, training.X_val, margin)
    log: dict[str, dict[str, list[float]]] = {}

    for callback in callbacks:
        booster = callback.before_training(booster)
    for epoch in range(training.settings.common["n_estimators"]):
        if any(callback.before_iteration(booster, epoch, log) for callback in callbacks):
            break
        grad, hess = training.gradients(scores.values, "xgboost")
        booster.boost(data, epoch, grad=grad, hess=hess)
        scores.add_last_round(booster)
        if valid_scores is not None:
            valid_scores.add_last_round(booster)
            name, value = metric(valid_scores.values, None)
            log.setdefault("valid", {}).setdefault(name, []).append(value)
        if any(callback.after_iteration(booster, epoch, log) for callback in callbacks):
            break
    for callback in callbacks:
        booster = callback.after_training(booster)
    return booster
