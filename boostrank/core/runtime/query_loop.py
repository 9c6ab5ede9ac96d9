"""The one threaded loop. Objectives and metrics supply only the work for a single query.

Work that ignores queries runs in the same loop, over stripes of rows.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
from numba.core import types
from numpy.typing import DTypeLike

from boostrank.core.ids import query_of
from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compiled, compose
from boostrank.core.runtime.scratch import allocate, buffer_length
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.lanes import Emitter, native

STRIPE_ROWS = 1024
# Starting threads takes about as long as ranking so many rows, or as reading ten times as many.
_RANKED_ROWS_WORTH_THREADS = 20_000
_READ_ROWS_WORTH_THREADS = 200_000
_ROWS_PER_BLOCK = 8192


class Schedule:
    """Runs of rows, such as queries, and the blocks of runs that threads claim one at a time.

    A run is never shared between threads, so results do not depend on their number.
    """

    def __init__(
        self,
        offsets: np.ndarray,
        block_starts: np.ndarray | None = None,
        rows_worth_threads: int = _RANKED_ROWS_WORTH_THREADS,
    ) -> None:
        """``block_starts`` has each block's first run. By default, blocks have similar sizes."""
        if block_starts is None:
            block_starts = query_of(offsets, np.arange(0, offsets[-1], _ROWS_PER_BLOCK))
        self._offsets = offsets
        self._blocks = _blocks(offsets, block_starts)
        self._is_worth_threads = offsets[-1] >= rows_worth_threads and len(self._blocks) > 1
        self._buffer_length = buffer_length(int(np.diff(offsets).max()))
        self._idle_scratch: defaultdict[object, list[object]] = defaultdict(list)

    def run(
        self,
        one_run: Function,
        job: tuple[Any, ...],
        threads: Threads,
        scratch: type | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        """Call ``one_run(job, number, start, stop, scratch)`` for every run.

        ``scratch`` is a NamedTuple of the buffers that it needs, and ``dtype`` is that of its
        `Floats`.
        """
        loop = compiled(compose(_loop_over_blocks, one_run))
        next_block = np.zeros(1, np.int64)
        idle = self._idle_scratch[scratch, dtype]

        def work() -> None:
            try:
                buffers = idle.pop()
            except IndexError:
                buffers = None if scratch is None else allocate(scratch, self._buffer_length, dtype)
            loop(job, self._offsets, self._blocks, next_block, buffers)
            idle.append(buffers)

        threads.run(work, threads.count if self._is_worth_threads else 1)


def for_each_query(
    one_query: Function,
    job: tuple[Any, ...],
    queries: Queries,
    threads: Threads,
    scratch: type | None = None,
    dtype: DTypeLike = np.float32,
) -> None:
    """Call ``one_query(job, query, start, stop, scratch)`` for every query, as `Schedule.run`."""
    queries.derived(_schedule_of_queries).run(one_query, job, threads, scratch, dtype)


def for_each_stripe(
    one_stripe: Function,
    job: tuple[Any, ...],
    n_rows: int,
    threads: Threads,
    scratch: type | None = None,
) -> None:
    """Call ``one_stripe(job, stripe, start, stop, scratch)`` for every `STRIPE_ROWS` rows."""
    _schedule_of_stripes(n_rows).run(one_stripe, job, threads, scratch)


def _schedule_of_queries(queries: Queries) -> Schedule:
    return Schedule(queries.offsets)


@lru_cache(maxsize=64)
def _schedule_of_stripes(n_rows: int) -> Schedule:
    offsets = np.append(np.arange(0, n_rows, STRIPE_ROWS), n_rows)
    return Schedule(offsets, rows_worth_threads=_READ_ROWS_WORTH_THREADS)


def _blocks(offsets: np.ndarray, block_starts: np.ndarray) -> np.ndarray:
    """Return the first run of each block, and the one after its last.

    Huge blocks go first, so that no thread ends late.
    """
    edges = np.unique(np.append(block_starts, len(offsets) - 1))
    size_class = np.diff(offsets[edges]) // (2 * _ROWS_PER_BLOCK)
    largest_first = np.argsort(-size_class, kind="stable")
    return np.column_stack([edges[:-1], edges[1:]])[largest_first]


def _loop_over_blocks(one_run: Function) -> Function:
    def loop(
        job: Any, offsets: np.ndarray, blocks: np.ndarray, next_block: np.ndarray, scratch: Any
    ) -> None:
        while True:
            block = _claim(next_block)
            if block >= len(blocks):
                return
            for run in range(blocks[block, 0], blocks[block, 1]):
                one_run(job, run, offsets[run], offsets[run + 1], scratch)

    return loop


def _atomic_increment(code: Emitter) -> Any:
    counter = code.array(code.kinds[0], code.values[0])
    one = code.context.get_constant(types.int64, 1)
    return code.builder.atomic_rmw("add", counter.data, one, "monotonic")


@native(lambda _: types.int64, _atomic_increment)
def _claim(counter: np.ndarray) -> int:
    """Return a counter and add one to it, atomically when compiled."""
    counter[0] += 1
    return counter[0] - 1
