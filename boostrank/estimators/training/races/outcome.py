"""What a model keeps of its calibration: the link from scores to chances, or why it has none."""

from typing import TypeAlias

from boostrank.estimators.training.races.softmax import Link

# Either the fields of a `Link` and "n_races", or a "refusal". The model file holds it as it is, so
# none of these names may change. An imported or a format-1 model has an empty one.
Calibration: TypeAlias = dict[str, float | int | str]

FEWEST_RACES = 20

_PASS_X_VAL = "Fit with X_val=, y_val= and qid_val=, from queries that the model has never seen."
_ASK = 'Fit with eval_metric="winner_log_loss", which asks for it.'
_REASONS = {
    "no_winners": f"most of its queries had no single row with the highest label. {_ASK}",
    "not_asked": (
        "its fit held out no queries, and did not take the time to train models that would. It "
        f"does so unasked only for labels that look like winners or grades of places. {_ASK}"
    ),
    "too_few": f"fewer than {FEWEST_RACES} held-out queries had a winner. Fit on more queries.",
    "position": "it was fitted with position=, so its scores do not predict which row is chosen.",
    "goals": "it was fitted with several goals, so its queries had no one winner.",
    "continued": f"init_model may have trained on any of its queries. {_PASS_X_VAL}",
    "no_more_trainings": (
        "its fit held out too few queries, and with callbacks, with validation_fraction=0 or on "
        "Dask, it trains no other models that would. Raise validation_fraction, or pass X_val."
    ),
    "seen": f"X_val repeated its training queries. {_PASS_X_VAL}",
    "out_of_time": "time_budget ended before any held-out queries were scored. Raise it.",
    "fold_failed": f"no model could be trained on a part of its queries. {_PASS_X_VAL}",
}
_NOT_FITTED_HERE = "it was imported, or saved by an earlier release. Fit it with this one."


def refusal(reason: str) -> Calibration:
    """Return the calibration of a model that has none, for one of the known reasons."""
    assert reason in _REASONS
    return {"refusal": reason}


def link_of(calibration: Calibration) -> Link:
    """Return the link, or raise with the reason why there is none."""
    if "n_races" in calibration:
        return Link(*(float(calibration[name]) for name in Link._fields))
    reason = _REASONS.get(str(calibration.get("refusal")), _NOT_FITTED_HERE)
    raise ValueError(f"This model's chances of winning are not calibrated: {reason}")
