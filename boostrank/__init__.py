"""Fast, checked learning-to-rank objectives for LightGBM and XGBoost.

`Ranker` is a scikit-learn estimator that learns to rank. Objectives such as `LambdaRank`, and the
metrics that `metric` returns, can also be passed straight to LightGBM or XGBoost. `evaluate`
measures a ranking, and `compare` tests one against another.
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `from boostrank import *` must work without the extras that these two need.
__all__ = [name for name in _names if name not in ("DaskRanker", "TorchLoss")]
