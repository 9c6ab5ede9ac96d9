"""Train and predict with LightGBM."""

from boostrank.hosts.lightgbm.model import Model
from boostrank.hosts.lightgbm.params import NAMES, canonical, parameters
from boostrank.hosts.lightgbm.training import train

__all__ = ["NAMES", "Model", "canonical", "parameters", "train"]
