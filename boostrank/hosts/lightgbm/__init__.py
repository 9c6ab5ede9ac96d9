"""Train and predict with LightGBM."""

from boostrank.hosts.lightgbm.averaging import averaged, model_of_steps, why_not_averaged
from boostrank.hosts.lightgbm.model import Model
from boostrank.hosts.lightgbm.params import NAMES, canonical, parameters
from boostrank.hosts.lightgbm.training import train, why_not_sampled

__all__ = [
    "NAMES",
    "Model",
    "averaged",
    "canonical",
    "model_of_steps",
    "parameters",
    "train",
    "why_not_averaged",
    "why_not_sampled",
]
