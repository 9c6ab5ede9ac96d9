"""Compile kernels from interchangeable parts, and keep them in numba's disk cache.

numba watches only a kernel's own file and names cache entries after ``__qualname__``. So each
kernel is renamed with a digest of its parts and of their sources: an edit anywhere recompiles it,
and two combinations of parts never share an index file or a symbol.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import is_jitted, register_jitable

import boostrank
from boostrank.core.runtime.interrupts import deferred_interrupts
from boostrank.core.runtime.kernel_cache import KernelCache
from boostrank.core.runtime.processor import WIDTH

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

# Kernels never allocate, so they go without reference counts, whose atomic updates would make
# threads fight over every shared array.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _register(function: Function, inline: bool) -> None:
    register_jitable(forceinline=inline, **OPTIONS)(function)


def inlined(function: F) -> F:
    """Let kernels call a plain function, which is inlined into them."""
    _register(function, True)
    return function


def routine(function: F) -> F:
    """Like `inlined`, for a function too large to be worth inlining."""
    _register(function, False)
    return function


@cache
def compose(template: Callable[..., Function], *parts: Function) -> Function:
    """Return ``template(*parts)``, remembering what it was made from."""
    function = template(*map(inlined, parts))
    function.__dict__["ingredients"] = [
        name for piece in (template, *parts) for name in _ingredients(piece)
    ]
    _rename(function, template.__name__)
    if _is_built_in(function):
        # numba's cache key holds a pickle of a kernel's parts. Only a pickle by name is the same
        # in every process, so the function is given a name that can be looked up.
        function.__module__ = __name__
        return globals().setdefault(function.__qualname__, function)
    return function


@cache
def compiled(function: Function) -> Function:
    """Return the kernel for a function. It compiles on its first call and releases the GIL."""
    dispatcher = numba.njit(function, nogil=True, **OPTIONS)
    if not is_jitted(dispatcher):  # NUMBA_DISABLE_JIT is set.
        return function
    if _is_built_in(function):
        with suppress(RuntimeError):  # There is nowhere to write a cache.
            dispatcher._cache = KernelCache(function)
    # LLVM calls back into Python for its machine code, both to compile and to load a kernel.
    dispatcher.compile = deferred_interrupts()(dispatcher.compile)
    return dispatcher


def kernel(function: Function) -> Function:
    """Decorate a kernel that has no interchangeable parts."""
    _rename(function, function.__name__)
    return compiled(function)


def _ingredients(function: Function) -> list[tuple[str, str]]:
    """Return the module and name of every plain function that went into this one."""
    return getattr(function, "ingredients", [(function.__module__ or "", function.__qualname__)])


def _is_built_in(function: Function) -> bool:
    return all(module.startswith("boostrank.") for module, _ in _ingredients(function))


def _rename(function: Function, stem: str) -> None:
    """Name a function after everything that its machine code depends on."""
    ingredients = _ingredients(function)
    layers = {module.split(".")[1] for module, _ in ingredients if module.startswith("boostrank.")}
    sources = [source_digest(layer) for layer in sorted(layers | {"core"})]
    checks_bounds = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
    identity = repr((ingredients, sources, checks_bounds, WIDTH))
    function.__qualname__ = f"{stem}_{sha256(identity.encode()).hexdigest()[:16]}"


@cache
def source_digest(layer: str) -> str:
    """Hash the source of one subpackage, or with an empty name, of them all."""
    package = Path(boostrank.__file__).parent
    paths = sorted((package / layer).rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
