"""Fast, checked learning-to-rank objectives for LightGBM and XGBoost."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("DaskRanker", "TorchLoss")]  # These need extras.
