"""Ctrl-C, sent by this process to itself at the moments when Python would drop it."""

import faulthandler
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import boostrank as br
from boostrank.core.runtime import jit, threads
from boostrank.core.runtime.interrupts import deferred_interrupts, kept_interrupts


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


@pytest.mark.skipif(os.name != "posix", reason="needs faulthandler.register")
def test_a_c_librarys_handler_survives(tmp_path):
    with (tmp_path / "log").open("w") as log:
        faulthandler.register(signal.SIGINT, log, all_threads=False, chain=True)
        with deferred_interrupts():
            pass
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c()
        faulthandler.unregister(signal.SIGINT)
    assert "press_ctrl_c" in (tmp_path / "log").read_text()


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

    def interrupted_add_overload(code):
        press_ctrl_c()
        add_overload(code)

    monkeypatch.setattr(kernel, "add_overload", interrupted_add_overload)
    values = np.zeros(1)
    with pytest.raises(KeyboardInterrupt):
        kernel(values)
    kernel(values)
    assert values[0] == 1


def test_an_interrupt_that_python_drops_ends_a_fit_within_a_round(data, host, monkeypatch):
    rounds = []
    derive = br.RankNet.derive

    def interrupted(self, request):
        rounds.append(len(rounds))
        if len(rounds) == 3:
            InterruptedWhileFreed()
        return derive(self, request)

    monkeypatch.setattr(br.RankNet, "derive", interrupted)
    with pytest.raises(KeyboardInterrupt):
        br.Ranker("ranknet", backend=host, n_estimators=20).fit(data.X, data.y, qid=data.qid)
    assert len(rounds) == 3


def test_an_interrupt_while_xgboost_reads_the_rows_does_not_kill_the_process(python):
    code = """
import signal, boostrank as br
from xgboost.data import SingleBatchInternalIter
signal.signal(signal.SIGINT, signal.default_int_handler)
read = SingleBatchInternalIter.next
def interrupted_read(*arguments):
    signal.raise_signal(signal.SIGINT)
    return read(*arguments)
SingleBatchInternalIter.next = interrupted_read
data = br.make_ranking(20)
try:
    br.Ranker(backend="xgboost", n_estimators=2).fit(data.X, data.y, qid=data.qid)
except KeyboardInterrupt:
    print("stopped")
"""
    assert python(code) == "stopped\n"


def test_an_interrupt_that_is_pending_when_the_hosts_threads_start_arrives(host, monkeypatch):
    __import__(host)
    runtime = threads._openmp(host, os.getpid())
    if runtime is None:
        pytest.skip("the host's OpenMP threads cannot be borrowed here")
    start = runtime.GOMP_parallel_start

    def interrupted_start(*arguments):
        start(*arguments)
        press_ctrl_c()

    monkeypatch.setattr(runtime, "GOMP_parallel_start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        threads.Threads(2, host).run(lambda: None, 2)
    assert not runtime.omp_in_parallel()
