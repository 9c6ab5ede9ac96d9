"""What every objective and metric checks when a host calls it."""

from boostrank.core.callbacks import lightgbm_traps, xgboost_traps
from boostrank.core.callbacks.host_call import HostCall


def check_training(call: HostCall, *, by_query: bool, debiased: bool) -> None:
    """Raise or warn if this training would not do what its author expects."""
    if call.host == "lightgbm":
        lightgbm_traps.check_training(call, by_query=by_query, debiased=debiased)
    else:
        xgboost_traps.check_training(call, by_query=by_query, debiased=debiased)


def check_scoring(call: HostCall) -> None:
    """Raise if a metric on this data would be wrong, or would harm the model."""
    if call.host == "lightgbm":
        lightgbm_traps.check_scoring(call)
    else:
        xgboost_traps.check_scoring(call)
