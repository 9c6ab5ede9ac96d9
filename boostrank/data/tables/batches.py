"""Gather a table as it is read, holding numbers as float32 wherever that loses nothing."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from boostrank.core.tabular.float32 import as_float32, is_coarse, merged_steps

_SAMPLED_ROWS = 256  # Of each batch.
_SAMPLED_CELLS = 4096  # Of a whole column.
_LOST_SHARE = 0.01  # Of a column's distinct values, which float32 may merge or round.


@dataclass
class Gathered:
    """A table's columns. Most numeric ones are in ``matrix``, and the others are as read."""

    matrix: np.ndarray
    matrix_names: list[str]
    arrays: dict[str, pa.ChunkedArray]
    need_float64: list[str]  # Columns of the matrix for which later rows showed float32 to be poor.


def gather_columns(
    columns: Iterable[tuple[str, pa.ChunkedArray]], float32_candidates: Collection[str], n_rows: int
) -> Gathered:
    """Gather a table that comes a column at a time."""
    by_column = np.empty((len(float32_candidates), n_rows), np.float32)
    narrow: list[str] = []
    others = {}
    for name, cells in columns:
        if name in float32_candidates and _is_number(cells.type):
            values = cells.to_numpy()
            if not _needs_float64(_sample(values, _SAMPLED_CELLS)):
                with np.errstate(over="ignore"):  # A ranker reports the infinity.
                    by_column[len(narrow)] = values
                narrow.append(name)
                continue
        others[name] = cells
    return Gathered(by_column[: len(narrow)].T, narrow, others, need_float64=[])


def gather_rows(
    batches: Iterable[pa.RecordBatch],
    names: Sequence[str],
    float32_candidates: Collection[str],
    likely_rows: int,
) -> Gathered | None:
    """Gather a table that comes some rows at a time. Return None if there are none.

    The matrix grows in place, so the table is never held twice, nor whole as float64.
    """
    filled = (batch for batch in batches if batch.num_rows)
    first = next(filled, None)
    if first is None:
        return None
    narrow = _fit_for_float32(first, [name for name in names if name in float32_candidates])
    chunks: dict[str, list[pa.Array]] = {name: [] for name in names}
    for name in narrow:
        del chunks[name]

    # Memory that is never written to costs nothing, so there is room to spare.
    matrix = np.empty((likely_rows + likely_rows // 4, len(narrow)), np.float32)
    n_rows = 0
    needs_float64 = np.zeros(len(narrow), bool)
    for batch in chain([first], filled):
        start = n_rows
        n_rows += batch.num_rows
        if n_rows > len(matrix):
            matrix.resize((n_rows, len(narrow)), refcheck=False)
        if narrow:
            block = _block(batch, narrow)
            with np.errstate(over="ignore"):  # A ranker reports the infinity.
                matrix[start:n_rows] = block
            needs_float64 |= _needs_float64(_sample(block, _SAMPLED_ROWS))
        for name, arrays in chunks.items():
            arrays.append(batch[name])
    others = {name: pa.chunked_array(arrays) for name, arrays in chunks.items()}
    return Gathered(matrix[:n_rows], narrow, others, list(compress(narrow, needs_float64)))


def _fit_for_float32(batch: pa.RecordBatch, candidates: list[str]) -> list[str]:
    """Return the columns that float32 will do for, as far as one batch shows."""
    numeric = [name for name in candidates if _is_number(batch[name].type)]
    if not numeric:
        return []
    sample = _sample(_block(batch, numeric), _SAMPLED_ROWS)
    # Large values are kept whole from the start, which spares reading the file again.
    is_unfit = is_coarse(sample).any(axis=0) | _needs_float64(sample)
    return list(compress(numeric, ~is_unfit))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def _block(batch: pa.RecordBatch, names: list[str]) -> np.ndarray:
    return batch.select(names).to_tensor(null_to_nan=True, row_major=False).to_numpy()


def _sample(block: np.ndarray, n_rows: int) -> np.ndarray:
    """Return evenly spaced rows, with each column sorted."""
    step = max(len(block) // n_rows, 1)
    return np.sort(block[::step].astype(np.float64), axis=0)


def _needs_float64(sample: np.ndarray) -> np.ndarray:
    """Mark the columns in which float32 would merge values, or round large ones."""
    n_steps = np.count_nonzero(sample[1:] > sample[:-1], axis=0)
    n_merged = np.count_nonzero(merged_steps(sample), axis=0)
    n_rounded = np.count_nonzero(is_coarse(sample) & (as_float32(sample) != sample), axis=0)
    return n_merged + n_rounded > _LOST_SHARE * n_steps
