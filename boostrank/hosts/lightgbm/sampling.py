"""Have LightGBM grow each tree on only the rows that a `RowSampler` chose.

LightGBM's GOSS skips the other rows, but not during the first ``1 / learning_rate`` rounds. So a
running booster is given a rate of 1, and the true rate multiplies the gradients. The trees are the
same, provided that the penalties which are measured against gradients are scaled with them.
"""

from weakref import WeakKeyDictionary

import lightgbm as lgb

from boostrank.core.callbacks.caller import forget_parameters, parameters_of, reset_running
from boostrank.hosts.lightgbm.params import main_names
from boostrank.hosts.typing import Params
from boostrank.objectives.sampling import RowSampler

# These keep every row, so they are harmless under any objective. `sampler_for` then lowers them.
GOSS_PARAMS = {"data_sample_strategy": "goss", "top_rate": 0.99, "other_rate": 0.01}
_NO_OTHER_ROWS = 1e-12  # GOSS also draws a share of the rows below its cut, which cannot be 0.

# The power of the learning rate by which each penalty is scaled. A split's gain is quadratic.
_PENALTY_POWERS = {"lambda_l1": 1, "max_delta_step": 1, "min_gain_to_split": 2, "cegb_tradeoff": 2}
_SCALED = ("learning_rate", *_PENALTY_POWERS)
_OFF = ("0", "false", "-")
# Each parameter that does not go with sampling, the values that do, and the reason
_CONFLICTS = {
    "boosting": (("gbdt", "gbrt"), "dart and rf reweigh their trees, and goss samples rows itself"),
    "bagging_fraction": (("1", "1.0"), "sample= takes its place"),
    "pos_bagging_fraction": (("1", "1.0"), "sample= takes its place"),
    "neg_bagging_fraction": (("1", "1.0"), "sample= takes its place"),
    "bagging_by_query": (_OFF, "sample= takes its place"),
    "linear_tree": (_OFF, "a leaf's few sampled rows cannot fit a linear model"),
    "use_quantized_grad": (_OFF, "a sample's gradients differ too much in size to be quantised"),
}


def conflict_with_sampling(params: Params) -> str | None:
    """Say which parameter, if any, rules sampling out, and why. Names must be the main ones."""
    for name, (allowed, reason) in _CONFLICTS.items():
        if name in params and str(params[name]).strip().lower() not in allowed:
            return f"{name}={params[name]} does not go with sampled rows: {reason}."
    return None


def sampler_for(booster: lgb.Booster, share: float) -> RowSampler:
    """Prepare a booster for its next round, and return the sampler for that round's gradients.

    Call it in every round, before the gradients. The booster must have `GOSS_PARAMS`.
    """
    if booster not in _trainings:
        _trainings[booster] = _SampledTraining(booster)
    return _trainings[booster].prepare(booster, share)


class _SampledTraining:
    """The true values of one booster's scaled parameters, which a callback may go on changing."""

    def __init__(self, booster: lgb.Booster) -> None:
        running = parameters_of(booster)
        conflict = conflict_with_sampling(dict(running))
        if conflict:
            raise ValueError(f"{conflict} Remove it, or train without sampling.")
        self._true_values = {name: float(running[name]) for name in _SCALED}
        self._seed = int(running["bagging_seed"]) % 2**31
        self._seen: Params = dict(booster.params)
        self._sampler: RowSampler | None = None

    def prepare(self, booster: lgb.Booster, share: float) -> RowSampler:
        was_reset = self._read_changes(booster)
        rate = self._true_values["learning_rate"]
        sampler = RowSampler.of(share, booster.train_set.num_data(), rate, self._seed)
        if was_reset or sampler != self._sampler:
            self._sampler = sampler
            self._apply(booster, sampler)
        return sampler

    def _read_changes(self, booster: lgb.Booster) -> bool:
        """Take in what ``reset_parameter`` has set since the last round. Return whether it has."""
        was_reset = False
        for key in _scaled_keys(booster):
            if booster.params[key] is not self._seen.get(key):
                self._true_values[main_names()[key]] = float(booster.params[key])
                was_reset = True
        return was_reset

    def _apply(self, booster: lgb.Booster, sampler: RowSampler) -> None:
        rate = sampler.gradient_scale
        running: Params = {
            name: self._true_values[name] * rate**n for name, n in _PENALTY_POWERS.items()
        }
        running["learning_rate"] = 1
        running["top_rate"] = sampler.goss_share
        running["other_rate"] = _NO_OTHER_ROWS
        reset_running(booster, running)
        forget_parameters(booster)
        # With new objects here, even a reset to the same value shows as a change.
        for key in _scaled_keys(booster):
            booster.params[key] = float(repr(self._true_values[main_names()[key]]))
        self._seen = dict(booster.params)


_trainings: WeakKeyDictionary[lgb.Booster, _SampledTraining] = WeakKeyDictionary()


def _scaled_keys(booster: lgb.Booster) -> list[str]:
    """Return the names, aliases too, under which the user has given scaled parameters."""
    return [key for key in booster.params if main_names().get(key) in _SCALED]
