"""Train and predict with XGBoost."""

from boostrank.hosts.xgboost.matrices import matrix_options
from boostrank.hosts.xgboost.model import Model
from boostrank.hosts.xgboost.params import NAMES, canonical, parameters, with_start
from boostrank.hosts.xgboost.training import train

__all__ = ["NAMES", "Model", "canonical", "matrix_options", "parameters", "train", "with_start"]
