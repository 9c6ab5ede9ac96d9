"""Ctrl-C, sent by this process to itself at the moments when Python would drop it."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from boostrank.core import jit
from boostrank.core.interrupts import deferred_interrupts, kept_interrupts


@pytest.fixture(autouse=True)
def pythons_own_handler():
    """A process that was started in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    hook = sys.unraisablehook
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert sys.unraisablehook is hook


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


class InterruptedWhileFreed:
    def __del__(self):
        press_ctrl_c()


def test_a_deferred_interrupt_arrives_once_after_the_block():
    steps = []
    with pytest.raises(KeyboardInterrupt), deferred_interrupts():
        with deferred_interrupts():
            press_ctrl_c()
        press_ctrl_c()
        steps.append("finished")
    assert steps == ["finished"]


def test_a_programs_own_handler_is_the_one_that_is_called():
    received = []
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    with deferred_interrupts():
        press_ctrl_c()
        assert not received
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert received == [signal.SIGINT]


def test_other_threads_run_the_blocks_unchanged():
    def work():
        with deferred_interrupts(), kept_interrupts():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() is signal.default_int_handler


def test_only_interrupts_are_kept(monkeypatch):
    class Broken:
        def __del__(self):
            raise ValueError

    reported = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "unraisablehook", lambda dropped: reported.append(dropped.exc_type))
        with pytest.raises(KeyboardInterrupt), kept_interrupts():
            Broken()
            InterruptedWhileFreed()
    assert reported == [ValueError]


def test_a_kernel_that_is_interrupted_while_compiling_still_works(monkeypatch):
    def fill(values):
        values[0] = 1

    kernel = jit.compiled(fill)
    add_overload = kernel.add_overload
    monkeypatch.setattr(kernel, "add_overload", lambda code: (press_ctrl_c(), add_overload(code)))
    values = np.zeros(1)
    with pytest.raises(KeyboardInterrupt):
        kernel(values)
    kernel(values)
    assert values[0] == 1
