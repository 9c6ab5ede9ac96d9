"""XGBoost itself, which is optional. Without it, the error names the extra that installs it."""

from typing import TYPE_CHECKING

from boostrank.core.checks import require

if TYPE_CHECKING:
    import xgboost as xgb
else:
    xgb = require("xgboost", "xgboost")

VERSION = tuple(int(number) for number in xgb.__version__.split(".")[:2])
