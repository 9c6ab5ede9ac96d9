"""Check a ranker's device before any fit."""

from typing import Any

from boostrank.core.cuda.device import Device
from boostrank.estimators.training.options import training_device


def device_for(ranker: Any, backend: str) -> Device | None:
    """Return the GPU that a ranker would train on, if any."""
    return training_device(ranker.device, backend, ranker.params)
