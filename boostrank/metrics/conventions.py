"""The choices on which libraries' metrics differ."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from boostrank.core.checks import choice, number, optional
from boostrank.core.gains import DEFAULT_GAIN, MAX_GRADE_LIMIT, Gain, clean_gain
from boostrank.core.propensities import DEFAULT_CLIP, clean_propensities
from boostrank.core.value import Value

_JUST_ABOVE_HALF = 0.5 + 2**-53

PRESETS: dict[str, dict[str, Any]] = {
    "lightgbm": {"ties": "order", "empty": "one", "threshold": _JUST_ABOVE_HALF},
    "xgboost": {"ties": "order", "empty": "one"},
    "sklearn": {"gain": "linear", "empty": "zero"},
    "trec_eval": {"gain": "linear", "ties": "order", "empty": "zero", "threshold": 1.0},
}

# Names that other libraries use, and that no spelling check would match with ours.
_OTHER_NAMES = {
    "label_gain": "gain",
    "query_id": "qid",
    "alpha": "confidence",
    "seed": "random_state",
}
_CUTOFF_NAMES = ("k", "at", "eval_at", "cutoff", "top_k")


class Conventions(Value):
    """How metrics are computed.

    Parameters
    ----------
    gain : {"grades", "exp", "linear", "shifted"} or sequence, default "grades"
        ``"grades"`` is ``2**label - 1`` for whole labels up to 31 or any up to 10, and refuses
        others. ``"exp"`` is the same without that check. ``"linear"`` is the label itself, and
        ``"shifted"`` the label minus its query's lowest. A sequence is a table by grade.
    ties : {"average", "order", "worst"}, default "average"
        The exact mean over all orders of tied rows; row order; or the lowest labels first.
    empty : {"skip", "zero", "one"}, default "skip"
        What a query with no relevant row, or no pair, counts as. Its DCG and precision are 0
        unless it is skipped.
    threshold : float, optional
        The lowest label that is relevant. By default any above 0 is.
    max_grade : float, default 4
        For ERR, the top of the label scale.
    propensities : sequence, optional
        The chance that display ranks 1, 2, ... are examined. Clicks are divided by it.
    clip : float, default 0.02
        The floor on propensities.
    preset : {"lightgbm", "xgboost", "sklearn", "trec_eval"}, optional
        Reproduce that tool, or raise where its figure cannot be reproduced. Other options
        override its choices.
    """

    gain: Gain = DEFAULT_GAIN
    ties: str = "average"
    empty: str = "skip"
    threshold: float | None = None
    max_grade: float = 4.0
    propensities: tuple[float, ...] | None = None
    clip: float = DEFAULT_CLIP
    preset: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_option("gain", clean_gain)
        self._check_option("ties", choice, options=("average", "order", "worst"))
        self._check_option("empty", choice, options=("skip", "zero", "one"))
        self._check_option("threshold", optional(number))
        self._check_option("max_grade", number, most=MAX_GRADE_LIMIT)
        self._check_option("clip", number, most=1)
        self._check_option("preset", choice, options=(None, *PRESETS))
        if self.propensities is not None:
            self._set("propensities", clean_propensities(self.propensities))

    def __str__(self) -> str:
        stated = {
            name: "given" if name == "propensities" else value
            for name, value in self.options().items()
            if name in ("gain", "ties", "empty") or value != getattr(Conventions, name)
        }
        if self.gain == DEFAULT_GAIN:  # Its check does not change the formula.
            stated["gain"] = "exp"
        return ", ".join(f"{name}={value}" for name, value in stated.items())


def conventions(preset: str | None = None, **options: Any) -> Conventions:
    """Return a preset's conventions, or the default ones, with some options changed."""
    check_option_names(options)
    base = {} if preset is None else PRESETS[choice("preset", preset, PRESETS)]
    return Conventions(**{**base, **options, "preset": preset})


def check_option_names(names: Iterable[str], other_arguments: Iterable[str] = ()) -> None:
    """Raise unless each name is a convention. The message also offers ``other_arguments``."""
    known = [*other_arguments, *Conventions().options()]
    for name in names:
        if name in known:
            continue
        similar = get_close_matches(_OTHER_NAMES.get(name, name), known, n=1)
        advice = ""
        if name in _CUTOFF_NAMES:
            advice = " Put the cut-off in the metric's name, as in 'ndcg@10'."
        elif similar:
            advice = f" Did you mean {similar[0]}=?"
        raise TypeError(
            f"There is no argument {name}=.{advice} The options are {', '.join(known)}."
        )
