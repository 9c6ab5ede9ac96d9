"""Keep a benchmark's finished fits on disk, under a key that covers whatever produced them."""

import dis
import io
import json
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from boostrank.bench.contenders import Contender
from boostrank.bench.results import FitRecord
from boostrank.core.atomic_write import write_atomically

# Code in these folders is identified by its name and version, and other code by its content.
_LIBRARY_FOLDERS = [
    Path(__file__).parents[1],
    Path(sysconfig.get_path("stdlib")),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
]


class FitCache:
    """The fits of one run. ``run`` is what they share: the data, the plan and the versions.

    With no folder, nothing is kept. Nor are the fits of a contender that cannot be described.
    """

    def __init__(self, folder: Path | None, run: object, rows: Sequence[Contender]) -> None:
        self._folder = folder
        self._run = run
        # Taken before any fit, which might change what a contender refers to.
        self._digests = {row.name: contender_digest(row) for row in rows} if folder else {}

    def recall(self, name: str, fold: int, seed: int) -> FitRecord | None:
        """Return an earlier fit, unless there is none or its file is damaged."""
        path = self._path(name, fold, seed)
        if path is None:
            return None
        try:
            return FitRecord(**json.loads(path.read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def keep(self, name: str, fold: int, seed: int, record: FitRecord) -> None:
        """Store a fit."""
        path = self._path(name, fold, seed)
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(record._asdict()))

    def _path(self, name: str, fold: int, seed: int) -> Path | None:
        digest = self._digests.get(name)
        if self._folder is None or digest is None:
            return None
        key = sha256(json.dumps([self._run, digest, fold, seed]).encode()).hexdigest()
        return self._folder / f"{key}.json"


def contender_digest(row: Contender) -> str | None:
    """Hash a contender's code, with the arguments, variables and helpers that it refers to."""
    description = io.BytesIO()
    try:
        _Describer(description).dump([row.objective, row.backend, row.fit])
    except Exception:  # It holds what cannot be pickled, such as a lock. Each has its own error.
        return None
    return sha256(description.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Writes out the user's functions, classes and modules, which pickle would only name.

    The result is hashed, and never loaded.
    """

    def reducer_override(self, value: Any) -> Any:
        if value is list:  # The descriptions below are themselves written as lists.
            return NotImplemented
        parts = _parts(value)
        if parts is None:
            return NotImplemented
        # As a list's items, the parts may refer back to the value, as a recursive function does.
        return list, (), None, iter(parts)


def _parts(value: Any) -> list[Any] | None:
    """Return what determines a piece of code, or None for a value that pickle describes itself."""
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
            return _versioned(value.__name__)
        return [value.__name__, _without_dunders(vars(value))]
    if not isinstance(value, FunctionType | type):
        return None
    if isinstance(value, type):
        if _is_library(value.__module__):
            return [value.__qualname__, *_versioned(value.__module__)]
        return [value.__qualname__, value.__bases__, _without_dunders(vars(value))]
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    if _is_library(value.__module__):
        return [value.__qualname__, *_versioned(value.__module__), closure]
    names = _global_names(value.__code__)
    used = {name: value.__globals__[name] for name in names if name in value.__globals__}
    return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def _without_dunders(members: Mapping[str, Any]) -> dict[str, Any]:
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
    package = sys.modules.get(module_name.partition(".")[0])
    return [module_name, str(getattr(package, "__version__", ""))]
