"""The base of objectives, their parts and metrics: small immutable values."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, ClassVar, dataclass_transform

from boostrank.core import checks
from boostrank.core.gains import clean_gain
from boostrank.core.propensities import clean_propensities


def _optional(clean: Any) -> Any:
    return lambda value: None if value is None else clean(value)


# An option of a given name means the same everywhere, so it is checked in one place.
_CLEANERS = {
    "k": _optional(partial(checks.whole_number, "k")),
    "n_jobs": checks.job_count,
    "random_state": partial(checks.whole_number, "random_state", least=0),
    "gain": partial(clean_gain, "gain"),
    "threshold": _optional(partial(checks.number, "threshold")),
    "propensities": _optional(clean_propensities),
    **{name: partial(checks.number, name, most=1) for name in ("decay", "clip")},
    "max_grade": partial(checks.number, "max_grade", most=50),
    **{name: partial(checks.number, name) for name in ("sigma", "margin")},
    **{name: partial(checks.number, name, zero=True) for name in ("mu", "noise")},
    **{name: partial(checks.whole_number, name, most=10_000) for name in ("draws", "per_row")},
}


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False)(cls)


class Value(_Frozen):
    """Options are keyword-only fields. Values compare, hash, pickle and print by them.

    There is no ``get_params``, since `LGBMRanker` would hand its result to LightGBM as unknown
    parameters. Use `dataclasses.replace` for a changed copy.
    """

    choices: ClassVar[dict[str, tuple[Any, ...]]] = {}

    def __post_init__(self) -> None:
        for name, value in self.options().items():
            if name in self.choices:
                self._set(name, checks.choice(name, value, self.choices[name]))
            elif name in _CLEANERS:
                self._set(name, _CLEANERS[name](value))

    def _check_option(self, name: str, check: Callable[..., object], **limits: object) -> None:
        """Replace an option by ``check(name, value, **limits)``, which raises for a bad value."""
        self._set(name, check(name, getattr(self, name), **limits))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments that rebuild this value."""
        return {option.name: getattr(self, option.name) for option in fields(self)}  # type: ignore[arg-type]

    def __getstate__(self) -> dict[str, Any]:
        return self.options()  # Copies and pickles leave caches behind.

    def __sklearn_clone__(self) -> Any:
        return type(self)(**self.options())

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(value, '__qualname__', None) or repr(value)}"
            for name, value in self.options().items()
            if value != getattr(type(self), name, ...)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
