"""Make Ctrl-C arrive, and only where it is safe.

Python raises KeyboardInterrupt in whichever Python code the main thread runs next. If that code is
a ``__del__`` method, or was called back from C, the exception cannot reach any caller. Python
prints it and carries on, and the C code is left with a result that was never computed.
"""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGACTION_BYTES = 256  # More than C's struct sigaction takes on any system.

_dropped: list[BaseException] = []


@contextmanager
def deferred_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until the end of a block whose C code calls back into Python."""
    handler = signal.getsignal(signal.SIGINT)
    if not _in_main_thread() or not callable(handler):
        yield
        return
    interrupted_at: list[FrameType | None] = []
    with _native_handler_restored():
        signal.signal(signal.SIGINT, lambda _, frame: interrupted_at.append(frame))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if interrupted_at:
                handler(signal.SIGINT, interrupted_at[0])


@contextmanager
def _native_handler_restored() -> Iterator[None]:
    """Libraries such as polars put a C handler before Python's, which `signal.signal` removes."""
    if os.name != "posix":
        yield
        return
    sigaction = ctypes.CDLL(None).sigaction
    saved = ctypes.create_string_buffer(_SIGACTION_BYTES)
    sigaction(signal.SIGINT, None, saved)
    try:
        yield
    finally:
        sigaction(signal.SIGINT, saved, None)


@contextmanager
def kept_interrupts() -> Iterator[None]:
    """Keep any Ctrl-C that Python drops in a block, and raise it by the block's end.

    A long block calls `raise_dropped_interrupt` from time to time.
    """
    if not _in_main_thread():
        yield
        return
    report = sys.unraisablehook

    def keep(unraisable: "sys.UnraisableHookArgs") -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            _dropped.append(KeyboardInterrupt())
        else:
            report(unraisable)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = report
        raise_dropped_interrupt()


def raise_dropped_interrupt() -> None:
    """Raise the Ctrl-C that `kept_interrupts` is keeping, if there is one."""
    if _dropped and _in_main_thread():
        interrupt = _dropped[0]
        _dropped.clear()
        raise interrupt


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
