"""Train and predict with LightGBM."""

from boostrank.hosts.lightgbm.model import Model
from boostrank.hosts.lightgbm.params import NAMES, canonical, parameters
from boostrank.hosts.lightgbm.training import train, why_not_sampled

__all__ = ["NAMES", "Model", "canonical", "parameters", "train", "why_not_sampled"]
