"""Catch the ways in which LightGBM silently misbehaves under a custom objective."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias
from weakref import WeakSet

import numpy as np

from boostrank.core.callbacks.caller import Booster, calling_frame
from boostrank.core.callbacks.host_call import HostCall, with_its_source
from boostrank.core.checks import finite_array
from boostrank.core.ids import offsets_of, query_of

_Dataset: TypeAlias = Any  # A `lightgbm.Dataset`. This layer does not import LightGBM.

_checked_boosters: WeakSet[Booster] = WeakSet()
_sets_of_whole_queries: WeakSet[_Dataset] = WeakSet()

# The parameters of the built-in lambdarank, each with the option of ours that takes its place
_IGNORED_OPTIONS = {
    "lambdarank_truncation_level": "k",
    "lambdarank_norm": "normalize",
    "sigmoid": "sigma",
    "label_gain": "gain",
}
_CLASS_BALANCE_DEFAULTS = {
    "is_unbalance": "0",
    "scale_pos_weight": "1",
    "pos_bagging_fraction": "1",
    "neg_bagging_fraction": "1",
}


def check_training(call: HostCall, *, by_query: bool, debiased: bool) -> None:
    """Raise or warn if this training would not do what its author expects."""
    if by_query:
        _check_whole_queries(call)
    if call.booster is None or call.booster in _checked_boosters:
        return
    if call.params.get("bagging_by_query") == "1":
        raise ValueError(
            "LightGBM's bagging_by_query does not work with a custom objective: it samples nothing "
            "or returns an empty model. Remove it; bagging_fraction alone samples rows."
        )
    if not debiased and _has_positions(call.booster.train_set):
        raise ValueError(
            "The Dataset carries positions, which this objective would ignore. Train with "
            "boostrank.Debiased(objective, position=display_ranks), or build a new Dataset "
            "without them."
        )
    _check_estimator_labels(call)
    for message in _warnings_about(call):
        warnings.warn(message, stacklevel=4)
    _checked_boosters.add(call.booster)


def check_scoring(call: HostCall) -> None:
    """Raise if a metric on this data would be wrong, or would harm the model."""
    _check_whole_queries(call)
    if call.params.get("boosting") != "dart" or call.params["objective"] != "custom":
        return
    # LGBMRanker passes no Dataset, but its labels are the Dataset's own array.
    if call.labels is call.booster.train_set.get_label():
        raise ValueError(
            "With dart and a custom objective, scoring the training set changes LightGBM's model. "
            "Leave the training set out of valid_sets or eval_set."
        )


def _check_whole_queries(call: HostCall) -> None:
    if call.dataset is None or call.dataset in _sets_of_whole_queries:
        return
    rows = call.fold_rows
    if rows is not None and _cuts_queries(rows, call.dataset.reference.get_group()):
        raise ValueError(
            "This fold or subset cuts queries apart, as lgb.cv does with a custom objective, "
            "which inflates its scores. Pass folds=sklearn.model_selection.GroupKFold(n) to "
            "lgb.cv."
        )
    _sets_of_whole_queries.add(call.dataset)


def _cuts_queries(rows: np.ndarray, sizes: np.ndarray | None) -> bool:
    """Whether these rows hold only a part of one of the queries with these sizes."""
    if sizes is None:
        return False
    query_of_row = query_of(offsets_of(sizes), rows)
    n_taken = np.bincount(query_of_row, minlength=len(sizes))
    return bool(((n_taken > 0) & (n_taken != sizes)).any())


def _has_positions(dataset: _Dataset) -> bool:
    # Folds lose their positions, so the Dataset they came from is asked too.
    owners = with_its_source(dataset)
    # The field also holds positions that LightGBM read from a file beside the data.
    return any(owner.get_field("position") is not None for owner in owners)


def _check_estimator_labels(call: HostCall) -> None:
    """A Dataset turns missing labels into 0. Only an estimator's ``fit`` still has the user's."""
    frame = calling_frame("lightgbm.sklearn", "LGBMModel.fit")
    if frame is not None and call.dataset is None:
        finite_array("Labels", frame.f_locals["y"])


def ignored_parameters(given: Mapping[str, object]) -> dict[str, str]:
    """Return a message for each of these parameters that only the built-in lambdarank reads."""
    return {
        name: f"LightGBM's {name} has no effect on a custom objective. Set the objective's {ours}=."
        for name, ours in _IGNORED_OPTIONS.items()
        if name in given
    }


def _warnings_about(call: HostCall) -> list[str]:
    """Return a message for each parameter that is ignored or risky."""
    params = call.params
    messages = list(ignored_parameters(call.booster.params).values())
    messages += [
        f"LightGBM's {name} has no effect on a custom objective. Weight the rows instead."
        for name, default in _CLASS_BALANCE_DEFAULTS.items()
        if params[name] != default
    ]
    if params["boosting"] == "dart":
        messages.append("With a custom objective, LightGBM's dart may not repeat from run to run.")
    if params["use_quantized_grad"] == "1" and params["quant_train_renew_leaf"] == "0":
        messages.append("use_quantized_grad can ruin a ranker. Add quant_train_renew_leaf=True.")
    return messages
