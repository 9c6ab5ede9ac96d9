"""The base of objectives, their parts and metrics: small immutable values."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Self, dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class _Frozen:
    """Makes each subclass a frozen dataclass, so that none needs the decorator."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False)(cls)


class Value(_Frozen):
    """An immutable set of options, by which it compares, hashes, pickles and prints.

    A subclass declares its options as dataclass fields, which are keyword-only. It checks each of
    them in ``__post_init__``, with `_check_option`.

    There is no ``get_params``, since `LGBMRanker` would hand its result to LightGBM as unknown
    parameters. Use `dataclasses.replace` for a changed copy.
    """

    def __post_init__(self) -> None:
        """Check the options. There are none here."""

    def _check_option(self, name: str, check: Callable[..., object], **limits: object) -> None:
        """Replace an option by ``check(name, value, **limits)``, which raises for a bad value."""
        self._set(name, check(name, getattr(self, name), **limits))

    def _set(self, name: str, value: object) -> None:
        """Replace an option while the value is being built, although its class is frozen."""
        object.__setattr__(self, name, value)

    def options(self) -> dict[str, Any]:
        """Return the keyword arguments that rebuild this object.

        Returns
        -------
        dict
            Every option by name, including those that were left at their defaults.
        """
        return {option.name: getattr(self, option.name) for option in fields(self)}  # type: ignore[arg-type]

    def __getstate__(self) -> dict[str, Any]:
        return self.options()  # Copies and pickles leave caches behind.

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.options())

    def __repr__(self) -> str:
        changed = []
        for name, value in self.options().items():
            default = getattr(type(self), name, MISSING)
            if value != default:
                # A user's function is shown by its name, without its address in memory.
                shown = getattr(value, "__qualname__", repr(value))
                changed.append(f"{name}={shown}")
        return f"{type(self).__name__}({', '.join(changed)})"
