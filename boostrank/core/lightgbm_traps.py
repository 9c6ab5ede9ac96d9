"""Catch the ways in which LightGBM silently misbehaves under a custom objective."""

import warnings
from typing import Any
from weakref import WeakSet

import numpy as np

from boostrank.core.callback import HostCall

_training_sets: WeakSet[Any] = WeakSet()
_scored_sets: WeakSet[Any] = WeakSet()

_IGNORED_OPTIONS = {
    "lambdarank_truncation_level": "k",
    "lambdarank_norm": "normalize",
    "sigmoid": "sigma",
    "label_gain": "gain",
}


def check_training(call: HostCall, *, by_query: bool, debiased: bool) -> None:
    """Raise or warn if training on this Dataset would not do what its author expects."""
    dataset = call.dataset
    if dataset is None:
        return
    params = dataset.params or {}
    if _is_on(params.get("bagging_by_query")):
        raise ValueError(
            "LightGBM's bagging_by_query does not work with a custom objective: it samples nothing "
            "or returns an empty model. Remove it; bagging_fraction alone samples rows."
        )
    if not debiased and _has_positions(dataset):
        raise ValueError(
            "The Dataset carries positions, which this objective would ignore. "
            "Train with boostrank.Debiased(objective, position=display_ranks)."
        )
    if dataset in _training_sets:
        return
    if by_query:
        _check_whole_queries(call)
    for message in _doubts(params):
        warnings.warn(message, stacklevel=3)
    _training_sets.add(dataset)


def check_scoring(call: HostCall) -> None:
    """Raise if a metric on this Dataset would be wrong, or would harm the model."""
    dataset = call.dataset
    if dataset is None:
        return
    if dataset in _training_sets and _uses_dart(dataset.params or {}):
        raise ValueError(
            "With dart and a custom objective, scoring the training set changes LightGBM's model. "
            "Leave the training set out of valid_sets."
        )
    if dataset not in _scored_sets:
        _check_whole_queries(call)
        _scored_sets.add(dataset)


def _check_whole_queries(call: HostCall) -> None:
    rows = call.fold_rows
    if rows is None or (sizes := call.dataset.reference.get_group()) is None:
        return
    taken = np.bincount(np.searchsorted(np.cumsum(sizes), rows, "right"), minlength=len(sizes))
    if ((taken > 0) & (taken != sizes)).any():
        raise ValueError(
            "This fold or subset cuts queries apart, as lgb.cv does with a custom objective, which "
            "inflates its scores. Pass folds=sklearn.model_selection.GroupKFold(n) to lgb.cv."
        )


def _has_positions(dataset: Any) -> bool:
    # Folds lose their positions, so the Dataset they came from is asked too.
    owners = [dataset] if dataset.used_indices is None else [dataset, dataset.reference]
    return any(getattr(owner, "position", None) is not None for owner in owners)


def _doubts(params: dict[str, Any]) -> list[str]:
    doubts = [
        f"LightGBM's {name} has no effect on a custom objective. Set the objective's {ours}=."
        for name, ours in _IGNORED_OPTIONS.items()
        if name in params
    ]
    if _uses_dart(params):
        doubts.append("With a custom objective, LightGBM's dart may not repeat from run to run.")
    if _is_on(params.get("use_quantized_grad")) and not _is_on(
        params.get("quant_train_renew_leaf")
    ):
        doubts.append("use_quantized_grad can ruin a ranker. Add quant_train_renew_leaf=True.")
    return doubts


def _uses_dart(params: dict[str, Any]) -> bool:
    return any(params.get(name) == "dart" for name in ("boosting", "boosting_type", "boost"))


def _is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "+", "1")
