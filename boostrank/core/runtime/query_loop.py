"""The one loop over queries. Objectives and metrics supply only the work for a single query."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from boostrank.core.queries import Queries
from boostrank.core.runtime.jit import Function, compiled, compose
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.lane_moves import aligned_zeros
from boostrank.core.simd.lanes import WIDTH, Emitter, native

_BLOCK_ROWS = 2048
_ROWS_WORTH_THREADS = 20_000


class Scratch(NamedTuple):
    """One thread's work space. Every row is longer than the longest query, and than 16 lanes."""

    integers: np.ndarray  # int32; rows 0 and 1 belong to `rank_rows`
    doubles: np.ndarray  # float64; rows 0 and 1 belong to `rank_rows`
    columns: np.ndarray  # in the kernel's working precision


def for_each_query(
    one_query: Function,
    job: tuple[Any, ...],
    queries: Queries,
    threads: Threads,
    *,
    integers: int = 0,
    doubles: int = 0,
    columns: int = 0,
    dtype: Any = np.float32,
) -> None:
    """Call ``one_query(job, query, start, stop, scratch)`` for every query.

    ``integers``, ``doubles`` and ``columns`` are the numbers of scratch rows that it needs. A query
    is never shared between threads, so results do not depend on their number.
    """
    blocks = queries.derived(_blocks)
    alone = queries.n_rows < _ROWS_WORTH_THREADS or len(blocks) == 1
    count = 1 if alone else threads.count
    # An odd number of lanes keeps a scratch's rows from competing for the same cache sets.
    length = (max(queries.longest // WIDTH + 2, WIDTH) | 1) * WIDTH
    workers = min(count, len(blocks))
    spaces = (
        aligned_zeros((workers, integers, length), np.int32),
        aligned_zeros((workers, doubles, length), np.float64),
        aligned_zeros((workers, columns, length), dtype),
    )
    loop = compiled(compose(_query_loop, one_query))
    tickets = np.zeros(2, np.int64)
    threads.run(partial(loop, job, queries.offsets, blocks, tickets, *spaces), count)


def _query_loop(one_query: Function) -> Function:
    def loop(
        job: Any,
        offsets: np.ndarray,
        blocks: np.ndarray,
        tickets: np.ndarray,
        integers: np.ndarray,
        doubles: np.ndarray,
        columns: np.ndarray,
    ) -> None:
        worker = _take_ticket(tickets, 0)
        if worker >= len(integers):
            return
        scratch = Scratch(integers[worker], doubles[worker], columns[worker])
        while True:
            block = _take_ticket(tickets, 1)
            if block >= len(blocks):
                return
            for query in range(blocks[block, 0], blocks[block, 1]):
                one_query(job, query, offsets[query], offsets[query + 1], scratch)

    return loop


def _blocks(queries: Queries) -> np.ndarray:
    """Runs of queries with similar row counts. Huge ones go first, so no thread ends late."""
    offsets = queries.offsets
    marks = np.arange(0, queries.n_rows, _BLOCK_ROWS)
    edges = np.unique(np.append(np.searchsorted(offsets, marks, "right") - 1, len(queries)))
    bulk = np.diff(offsets[edges]) // (2 * _BLOCK_ROWS)
    return np.column_stack([edges[:-1], edges[1:]])[np.argsort(-bulk, kind="stable")]


def _atomic_increment(code: Emitter) -> Any:
    array = code.context.make_array(code.kinds[0])(code.context, code.builder, code.values[0])
    address = code.builder.gep(array.data, [code.values[1]])
    return code.builder.atomic_rmw("add", address, code.values[1].type(1), "monotonic")


@native(lambda *_: types.int64, _atomic_increment)
def _take_ticket(tickets: np.ndarray, which: int) -> int:
    """Return a counter and add one to it, atomically when compiled."""
    tickets[which] += 1
    return tickets[which] - 1
