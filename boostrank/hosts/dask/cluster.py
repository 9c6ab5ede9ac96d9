"""Find the cluster, and give up on it when a worker is lost."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from boostrank.core.checks import require

if TYPE_CHECKING:
    import distributed
else:
    distributed = require("distributed", "dask")

Client: TypeAlias = "distributed.Client"
Future: TypeAlias = "distributed.Future"

T = TypeVar("T")

_POLL_SECONDS = 0.5


def current_client() -> Client:
    """Return the default client."""
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError("DaskRanker needs a cluster. Create a dask.distributed.Client.") from None


def run_watched(client: Client, work: Callable[[], T]) -> T:
    """Do work on the cluster, giving up if a worker is lost: the hosts would wait for ever."""
    workers = set(client.nthreads())
    outcome = _start_thread(client, work)
    while not futures.wait([outcome], _POLL_SECONDS).done:
        _check_workers(client, workers, cause=None)
    error = outcome.exception()
    if error is not None:
        time.sleep(2 * _POLL_SECONDS)  # A peer may notice a loss before the scheduler does.
        _check_workers(client, workers, cause=error)
    return outcome.result()


def _start_thread(client: Client, work: Callable[[], T]) -> futures.Future[T]:
    """Start work on a daemon thread. An executor's would keep Python from exiting if it hung."""
    outcome: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            with client.as_current():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _check_workers(client: Client, expected: set[str], cause: BaseException | None) -> None:
    lost = expected - set(client.nthreads())
    if lost:
        raise RuntimeError(
            f"The worker {min(lost)} was lost in training, so no model was made. Find the "
            "cause (often memory) in its log, call client.restart(), and fit again."
        ) from cause
