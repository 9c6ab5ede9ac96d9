"""Hash a value together with the user's code that it refers to.

The digest changes when that code, or a variable or helper that it reads, is edited. It does not
change with comments, with unrelated code, or from one process to the next.
"""

import dis
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType

# Code in these folders is identified by its name and version, and other code by its content.
_LIBRARY_FOLDERS = [
    Path(__file__).parents[1],
    Path(sysconfig.get_path("stdlib")),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
]


def code_digest(value: object) -> str | None:
    """Return the digest, or None if the value holds something that cannot be pickled."""
    description = io.BytesIO()
    try:
        _CodePickler(description).dump(value)
    except Exception:  # A lock, an open file and a generator each raise an error of their own.
        return None
    return sha256(description.getvalue()).hexdigest()


class _CodePickler(pickle.Pickler):
    """Writes out the user's functions, classes and modules, which pickle would only name.

    The result is hashed, and never loaded.
    """

    def reducer_override(self, value: object) -> tuple:
        if value is list:  # The descriptions below are themselves written as lists.
            return NotImplemented
        parts = _parts(value)
        if parts is None:
            return NotImplemented
        # This tells pickle to make an empty list and then append the parts. They can therefore
        # refer back to the value, as a recursive function does.
        return list, (), None, iter(parts)


def _parts(value: object) -> list[object] | None:
    """Return what determines a piece of code, or None for a value that pickle describes itself."""
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, MappingProxyType):
        return list(value.items())
    if isinstance(value, ModuleType):
        if _is_library(value.__name__):
            return list(_versioned(value.__name__))
        return [value.__name__, _without_dunders(vars(value))]
    if isinstance(value, type):
        if _is_library(value.__module__):
            return [value.__qualname__, *_versioned(value.__module__)]
        return [value.__qualname__, value.__bases__, _without_dunders(vars(value))]
    return None


def _function_parts(function: FunctionType) -> list[object]:
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if _is_library(function.__module__):
        return [function.__qualname__, *_versioned(function.__module__), closure]
    used_globals = {
        name: function.__globals__[name]
        for name in _global_names(function.__code__)
        if name in function.__globals__
    }
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, closure, used_globals]


def _global_names(code: CodeType) -> Iterator[str]:
    """Yield the global names that some code reads, and those of the functions inside it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def _without_dunders(members: Mapping[str, object]) -> dict[str, object]:
    """Drop what Python adds to a class or a module. Methods such as ``__call__`` stay."""
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _is_library(module_name: str) -> bool:
    if module_name in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None)
    return file is not None and any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS))


def _versioned(module_name: str) -> list[str]:
    """Return a module's name and the version of its package."""
    package = sys.modules.get(module_name.partition(".")[0])
    return [module_name, str(getattr(package, "__version__", ""))]
