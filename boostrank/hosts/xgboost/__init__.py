"""Train and predict with XGBoost."""

from boostrank.hosts.xgboost.averaging import averaged, model_of_steps, why_not_averaged
from boostrank.hosts.xgboost.matrices import matrix_options
from boostrank.hosts.xgboost.model import Model
from boostrank.hosts.xgboost.params import NAMES, canonical, parameters, with_start
from boostrank.hosts.xgboost.training import train

__all__ = [
    "NAMES",
    "Model",
    "averaged",
    "canonical",
    "matrix_options",
    "model_of_steps",
    "parameters",
    "train",
    "why_not_averaged",
    "with_start",
]
