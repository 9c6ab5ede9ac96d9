"""Gather a table as it is read, holding numbers as float32 wherever that loses nothing."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from boostrank.core.runtime.threads import thread_pool

T = TypeVar("T")
R = TypeVar("R")

_SAMPLED_ROWS = 256  # Of each batch.
_SAMPLED_CELLS = 4096  # Of a whole column.
_LARGE = 2.0**16  # From here on, float32 rounds away hundredths.
_LOST_SHARE = 0.01


@dataclass
class Gathered:
    """A table's columns. Most numeric ones are in ``matrix``, and the others are as read."""

    matrix: np.ndarray
    matrix_names: list[str]
    arrays: dict[str, pa.ChunkedArray]
    blurred: list[str]  # Columns of the matrix that turned out to need float64 after all.


def gather_columns(
    columns: Iterable[tuple[str, pa.ChunkedArray]], may_narrow: Collection[str], n_rows: int
) -> Gathered:
    """Gather a table that comes a column at a time."""
    by_column = np.empty((len(may_narrow), n_rows), np.float32)
    narrow: list[str] = []
    others = {}
    for name, cells in columns:
        if name in may_narrow and _is_number(cells.type):
            values = cells.to_numpy()
            if not _is_blurred(_sample(values, _SAMPLED_CELLS)):
                with np.errstate(over="ignore"):  # A ranker reports the infinity.
                    by_column[len(narrow)] = values
                narrow.append(name)
                continue
        others[name] = cells
    return Gathered(by_column[: len(narrow)].T, narrow, others, blurred=[])


def gather_rows(
    batches: Iterable[pa.RecordBatch],
    names: Sequence[str],
    may_narrow: Collection[str],
    likely_rows: int,
) -> Gathered | None:
    """Gather a table that comes some rows at a time. Return None if there are none.

    The matrix grows in place, so the table is never held twice, nor whole as float64.
    """
    filled = (batch for batch in batches if batch.num_rows)
    if (first := next(filled, None)) is None:
        return None
    narrow = [name for name in names if name in may_narrow and _is_number(first[name].type)]
    if narrow:
        sample = _sample(_block(first, narrow), _SAMPLED_ROWS)
        # Large values are kept whole from the start, which spares reading the file again.
        is_wide = (np.abs(sample) >= _LARGE).any(axis=0) | _is_blurred(sample)
        narrow = [narrow[at] for at in np.flatnonzero(~is_wide)]
    # Memory that is never written to costs nothing, so there is room to spare.
    matrix = np.empty((likely_rows + likely_rows // 4, len(narrow)), np.float32)
    n_rows = 0
    is_blurred = np.zeros(len(narrow), bool)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in names}
    for name in narrow:
        del chunks[name]
    for batch in chain([first], filled):
        start = n_rows
        n_rows += batch.num_rows
        if n_rows > len(matrix):
            matrix.resize((n_rows, len(narrow)), refcheck=False)
        if narrow:
            block = _block(batch, narrow)
            with np.errstate(over="ignore"):  # A ranker reports the infinity.
                matrix[start:n_rows] = block
            is_blurred |= _is_blurred(_sample(block, _SAMPLED_ROWS))
        for name, arrays in chunks.items():
            arrays.append(batch[name])
    others = {name: pa.chunked_array(arrays) for name, arrays in chunks.items()}
    return Gathered(
        matrix[:n_rows], narrow, others, [narrow[at] for at in np.flatnonzero(is_blurred)]
    )


def map_ahead(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> Iterator[R]:
    """Like `map`, with threads that work a few items ahead."""
    with thread_pool(n_threads) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def _block(batch: pa.RecordBatch, names: list[str]) -> np.ndarray:
    return batch.select(names).to_tensor(null_to_nan=True, row_major=False).to_numpy()


def _sample(block: np.ndarray, n_rows: int) -> np.ndarray:
    """Return evenly spaced rows, with each column sorted."""
    step = max(len(block) // n_rows, 1)
    return np.sort(block[::step].astype(np.float64), axis=0)


def _is_blurred(sample: np.ndarray) -> np.ndarray:
    """Mark the columns in which float32 would merge values, or round large ones."""
    with np.errstate(over="ignore"):
        rounded = sample.astype(np.float32)
    is_step = sample[1:] > sample[:-1]
    is_merged = is_step & (rounded[1:] == rounded[:-1])
    is_coarse = (np.abs(sample) >= _LARGE) & (rounded != sample)
    n_lost = is_merged.sum(axis=0) + is_coarse.sum(axis=0)
    return n_lost > _LOST_SHARE * is_step.sum(axis=0)
