"""Catch or correct the ways in which XGBoost misbehaves under a custom objective or metric."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from boostrank.core.callbacks.caller import Booster, calling_frame
from boostrank.core.callbacks.host_call import HostCall

# An `xgboost.callback.EarlyStopping`. This layer does not import XGBoost.
_EarlyStopping: TypeAlias = Any
_Arguments: TypeAlias = Mapping[str, Any]  # Of ``xgb.train`` or ``xgb.cv``, by name

_LOG_PRECISION = 1e-6  # XGBoost passes a metric's value on as text, with six decimals.


@dataclass
class _FirstRound:
    """How things stood before an ``EarlyStopping`` first acted."""

    maximize: bool | None  # As the user gave it, before XGBoost put its guess in place of None
    # What each of our metrics returned, by name: a value for each dataset or fold
    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    higher_is_better: dict[str, bool] = field(default_factory=dict)  # By name, too


_checked_for_training: WeakSet[Booster] = WeakSet()
_checked_for_scoring: WeakSet[Booster] = WeakSet()
_first_rounds: WeakKeyDictionary[_EarlyStopping, _FirstRound] = WeakKeyDictionary()


def check_training(call: HostCall, *, by_query: bool, debiased: bool) -> None:
    """Raise if this training would not do what its author expects."""
    if call.booster is None or call.booster in _checked_for_training:
        return
    if not debiased and call.params.get("lambdarank_unbiased") == "1":
        raise ValueError(
            "XGBoost's lambdarank_unbiased has no effect on a custom objective. "
            "Train with boostrank.Debiased(objective, position=display_ranks)."
        )
    _check_fold_weights(call)
    _check_default_metric(call, by_query)
    _checked_for_training.add(call.booster)


def check_scoring(call: HostCall) -> None:
    """Raise if a metric on this data would be wrong."""
    if call.booster is not None and call.booster not in _checked_for_scoring:
        _check_fold_weights(call)
        _checked_for_scoring.add(call.booster)


def refuse_xgbranker() -> None:
    """Raise if ``XGBRanker`` is calling a metric, since its mean would not be the metric's."""
    if calling_frame("xgboost.sklearn", "ltr_metric_decorator") is not None:
        raise ValueError(
            "XGBRanker cannot use a boostrank metric: it scores each query alone, and averages "
            'them by its own rules. Use boostrank.Ranker("xgboost:rank:ndcg", eval_metric=...), '
            "or xgboost.train with custom_metric=."
        )


def direct_early_stopping(metric: object, name: str, value: float, higher_is_better: bool) -> None:
    """Tell any ``EarlyStopping`` that follows this metric which way is better.

    XGBoost guesses the direction from a metric's name, and minimises those it does not know. Only
    after the first round is it certain which metric a callback follows. That is early enough,
    since the second round makes the first comparison.
    """
    arguments = _training_arguments()
    for stopper in _early_stoppers(arguments):
        if not stopper.stopping_history:  # This is the first round.
            first = _first_rounds.setdefault(stopper, _FirstRound(stopper.maximize))
            first.values[name].append(value)
            first.higher_is_better[name] = higher_is_better
        elif stopper in _first_rounds:  # This is the second.
            is_wrapped = arguments["custom_metric"] is not metric
            _correct_direction(stopper, _first_rounds.pop(stopper), is_wrapped=is_wrapped)


def _correct_direction(stopper: _EarlyStopping, first: _FirstRound, *, is_wrapped: bool) -> None:
    (history,) = stopper.stopping_history.values()  # It follows one metric on one dataset.
    (name,) = history
    if not _is_ours(name, history[name][0], first, is_wrapped=is_wrapped):
        return
    higher_is_better = first.higher_is_better[name]
    if bool(stopper.maximize) == higher_is_better:
        return
    if first.maximize is not None:
        raise ValueError(
            f"Early stopping has maximize={first.maximize}, so it would keep the worst round of "
            f"{name}. Remove maximize, or set it to {higher_is_better}."
        )
    stopper.maximize = higher_is_better


def _is_ours(
    name: str, followed: float | tuple[float, float], first: _FirstRound, *, is_wrapped: bool
) -> bool:
    """Whether a first value is of one of our metrics, which a user's function may have wrapped."""
    if name not in first.values:
        return False
    if not is_wrapped:
        return True
    # A user's function may turn our value into a loss, and keep its name.
    if isinstance(followed, tuple):  # xgb.cv records the mean of its folds, and their spread.
        followed, _ = followed
    ours = first.values[name]
    return min(ours) - _LOG_PRECISION <= followed <= max(ours) + _LOG_PRECISION


def _check_fold_weights(call: HostCall) -> None:
    frame = calling_frame("xgboost.training", "cv")
    if frame is None or call.weights is not None:
        return
    if len(np.unique(frame.f_locals["dtrain"].get_weight())) > 1:
        raise ValueError(
            "xgb.cv has dropped the query weights from its folds. Use XGBoost 3.5 or later, or "
            "cross-validate a boostrank.Ranker."
        )


def _check_default_metric(call: HostCall, by_query: bool) -> None:
    """Unless it is told otherwise, XGBoost scores each row's error, such as RMSE."""
    params = call.params
    if params["eval_metric"] or params["disable_default_eval_metric"] == "1":
        return
    if params["objective"].startswith("rank:"):
        return
    arguments = _training_arguments()
    if not arguments:
        return
    has_query_weights = _scores_data_with_query_weights(arguments)
    # Unless it is given a name, early stopping follows the last metric, and a custom one is last.
    follows_last = any(stopper.metric_name is None for stopper in _early_stoppers(arguments))
    stops_on_default = follows_last and arguments["custom_metric"] is None
    if stops_on_default and (by_query or has_query_weights):
        raise ValueError(
            "Early stopping would follow XGBoost's default metric, each row's error, which does "
            'not measure a ranking. Pass custom_metric=boostrank.metric("ndcg@10").'
        )
    if has_query_weights:  # That metric expects one weight for each row, and aborts the process.
        call.booster.set_param("disable_default_eval_metric", 1)


def _scores_data_with_query_weights(arguments: _Arguments) -> bool:
    is_cv = "nfold" in arguments
    matrices = [arguments["dtrain"]] if is_cv else [matrix for matrix, _ in arguments["evals"]]
    return any(len(matrix.get_weight()) not in (0, matrix.num_row()) for matrix in matrices)


def _training_arguments() -> _Arguments:
    """The arguments of the ``xgb.train`` or ``xgb.cv`` that is running, if one is."""
    frame = calling_frame("xgboost.training", ("train", "cv"))
    return {} if frame is None else frame.f_locals


def _early_stoppers(arguments: _Arguments) -> list[_EarlyStopping]:
    """The ``EarlyStopping`` callbacks, with the one that ``early_stopping_rounds`` adds."""
    return [item for item in arguments.get("callbacks", ()) if hasattr(item, "stopping_history")]
