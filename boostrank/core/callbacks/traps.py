"""What every objective and metric checks when a host calls it."""

from boostrank.core.callbacks import lightgbm_traps, xgboost_traps
from boostrank.core.callbacks.caller import calling_frame
from boostrank.core.callbacks.host_call import HostCall
from boostrank.core.queries import Queries
from boostrank.core.tabular.finishing_places import PlaceCounts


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


def metric_result(
    call: HostCall, metric: object, name: str, value: float, higher_is_better: bool
) -> tuple[str, float, bool] | tuple[str, float]:
    """Return what a host expects of a metric. XGBoost must be told the direction another way."""
    if call.host == "lightgbm":
        return name, value, higher_is_better
    xgboost_traps.direct_early_stopping(metric, name, value, higher_is_better)
    return name, value


def check_ranked_labels(call: HostCall, queries: Queries) -> None:
    """Raise if a host is training a ranking objective on what may be finishing places."""
    if call.booster is None or not queries.grouped:
        return
    # A worker sees only some of the queries, and its error would leave the others waiting.
    if queries.derived(_are_places) and calling_frame(f"{call.host}.dask", "") is None:
        queries.derived(PlaceCounts.of).refuse_places("The labels")


def _are_places(queries: Queries) -> bool:
    """The verdict is kept beside the counts, since every round asks for it."""
    return queries.derived(PlaceCounts.of).are_places
