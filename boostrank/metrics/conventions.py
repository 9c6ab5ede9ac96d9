"""The choices on which libraries' metrics differ."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from boostrank.core.checks import choice, number, optional
from boostrank.core.gains import DEFAULT_GAIN, MAX_GRADE_LIMIT, Gain, clean_gain
from boostrank.core.propensities import DEFAULT_CLIP, clean_propensities
from boostrank.core.value import Value

_JUST_ABOVE_HALF = math.nextafter(0.5, 1)  # To LightGBM, a label above 0.5 is relevant.

PRESETS: dict[str, dict[str, Any]] = {
    "lightgbm": {"ties": "order", "empty": "one", "threshold": _JUST_ABOVE_HALF},
    "xgboost": {"ties": "order", "empty": "one"},
    "sklearn": {"gain": "linear", "empty": "zero"},
    "trec_eval": {"gain": "linear", "ties": "order", "empty": "zero", "threshold": 1.0},
    "kaggle": {"ties": "order", "empty": "zero"},
}

# Names that other libraries use, and that no spelling check would match with ours.
_OTHER_NAMES = {
    "label_gain": "gain",
    "query_id": "qid",
    "alpha": "confidence",
    "seed": "random_state",
}
_CUTOFF_NAMES = ("k", "at", "eval_at", "cutoff", "top_k")


class ConventionOptions(TypedDict, total=False):
    """The keywords by which the public functions take `Conventions`."""

    gain: str | Sequence[float]
    ties: str
    empty: str
    threshold: float | None
    max_grade: float
    propensities: ArrayLike | None
    clip: float
    preset: str | None


class Conventions(Value):
    """How metrics are computed. The function `metric` describes each of these options."""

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
        """Name the three conventions that most often differ, and any other that was changed."""
        stated = {}
        for name, value in self.options().items():
            if name in ("gain", "ties", "empty") or value != getattr(Conventions, name):
                stated[name] = value
        if self.gain == DEFAULT_GAIN:  # Its check does not change the formula.
            stated["gain"] = "exp"
        if self.propensities is not None:
            stated["propensities"] = "given"
        return ", ".join(f"{name}={value}" for name, value in stated.items())


def conventions(preset: str | None = None, **options: Any) -> Conventions:
    """Return a preset's conventions, or the default ones, with some options changed."""
    check_option_names(options)
    if preset is not None:
        options = PRESETS[choice("preset", preset, PRESETS)] | options
    return Conventions(preset=preset, **options)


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
