"""The choices on which libraries' metrics differ."""

from typing import Any, ClassVar

from boostrank.core.checks import choice
from boostrank.core.gains import DEFAULT_GAIN, Gain
from boostrank.core.propensities import DEFAULT_CLIP
from boostrank.core.value import Value

_JUST_ABOVE_HALF = 0.5 + 2**-53

PRESETS: dict[str, dict[str, Any]] = {
    "lightgbm": {"ties": "order", "empty": "one", "threshold": _JUST_ABOVE_HALF},
    "xgboost": {"ties": "order", "empty": "one"},
    "sklearn": {"gain": "linear", "empty": "zero"},
    "trec_eval": {"gain": "linear", "ties": "order", "empty": "zero", "threshold": 1.0},
}


class Conventions(Value):
    """How metrics are computed.

    Parameters
    ----------
    gain : {"exp", "linear"} or sequence, default "exp"
        ``2**label - 1``, the label itself, or a table by grade.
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
        Reproduce that tool. Other options override its choices.
    """

    gain: Gain = DEFAULT_GAIN
    ties: str = "average"
    empty: str = "skip"
    threshold: float | None = None
    max_grade: float = 4.0
    propensities: tuple[float, ...] | None = None
    clip: float = DEFAULT_CLIP
    preset: str | None = None

    choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        "ties": ("average", "order", "worst"),
        "empty": ("skip", "zero", "one"),
        "preset": (None, *PRESETS),
    }

    def __str__(self) -> str:
        stated = {
            name: "given" if name == "propensities" else value
            for name, value in self.options().items()
            if name in ("gain", "ties", "empty") or value != getattr(Conventions, name)
        }
        return ", ".join(f"{name}={value}" for name, value in stated.items())


def conventions(preset: str | None = None, **options: Any) -> Conventions:
    """Return a preset's conventions, or the default ones, with some options changed."""
    base = {} if preset is None else PRESETS[choice("preset", preset, PRESETS)]
    return Conventions(**{**base, **options, "preset": preset})
