"""Keep the hosts working in a forked process, as under ``gunicorn --preload``.

GNU OpenMP gives each thread a pool of workers. A fork copies the forking thread and the record of
its pool, but not the workers, so the next parallel region on that thread waits for ever. Short
calls therefore run there without workers. A training moves to a new thread, which gets a new pool.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import TypeVar

from boostrank.core.runtime import openmp
from boostrank.core.runtime.threads import is_forked, on_new_thread, within_binding
from boostrank.hosts.contract import Training

T = TypeVar("T")


def has_lost_workers() -> bool:
    """Whether this is the thread that a fork copied."""
    # On Linux, that thread's id is the id of the new process.
    return is_forked() and threading.get_native_id() == os.getpid()


def usable_threads(host: str, n_threads: int) -> int:
    """Return how many threads a host may be given here."""
    return 1 if has_lost_workers() else within_binding(host, n_threads)


def openmp_threads(host: str, n_threads: int) -> AbstractContextManager[object]:
    """Set OpenMP's default number of threads within a block, for the calling thread alone."""
    return openmp.controller().limit(limits=usable_threads(host, n_threads))


@contextmanager
def avoiding_lost_workers(host: str) -> Iterator[None]:
    """In a fork, lower OpenMP's default number of threads to one for a block."""
    if has_lost_workers():
        with openmp_threads(host, 1):
            yield
    else:
        yield


def with_live_workers(train: Callable[[Training], T]) -> Callable[[Training], T]:
    """Make a host's ``train`` run on a new thread if it is called in a fork.

    ``train`` must end soon after ``training.abandoned`` is set.
    """

    @wraps(train)
    def safe_train(training: Training) -> T:
        if not has_lost_workers():
            return train(training)
        with on_new_thread(partial(train, training)) as outcome:
            try:
                return outcome.result()
            finally:
                training.abandoned.set()  # Ctrl-C reaches only the thread that waits here.

    return safe_train
