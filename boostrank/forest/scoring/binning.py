"""Turn a block of rows into the columns of bytes that `bins.py` plans."""

from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.jit import inlined, routine
from boostrank.core.runtime.processor import WIDTH
from boostrank.core.simd.lane_moves import load, repeat
from boostrank.forest.scoring.bins import Scales
from boostrank.forest.scoring.vectors import BLOCK_ROWS, count_true


class Rows(NamedTuple):
    """A matrix in either memory order. One type for both spares a second compilation."""

    values: np.ndarray  # Flat
    row_step: int
    column_step: int
    column_of_scale: np.ndarray


@routine
def fill_columns(
    plan: Scales, rows: Rows, first_row: int, n_rows: int, places: np.ndarray, columns: np.ndarray
) -> None:
    """Write `BLOCK_ROWS` bytes for each column. Those past ``n_rows`` stay as they were."""
    places = places[:n_rows]
    for number in range(len(plan.scales)):
        scale = plan.scales[number]
        keys = plan.keys[scale["first_key"] :]
        start = first_row * rows.row_step + rows.column_of_scale[number] * rows.column_step
        # With a constant number of levels, the search is unrolled.
        if scale["n_levels"] == 1:
            _find_places(keys, 1, rows, start, places)
        elif scale["n_levels"] == 2:
            _find_places(keys, 2, rows, start, places)
        elif scale["n_levels"] == 3:
            _find_places(keys, 3, rows, start, places)
        else:
            _find_places(keys, scale["n_levels"], rows, start, places)

        for own in range(scale["n_columns"]):
            table = plan.tables[scale["first_entry"] + own * scale["n_places"] :]
            column = columns[(scale["first_column"] + own) * BLOCK_ROWS :]
            for row in range(n_rows):
                column[row] = table[np.uint32(places[row])]


@inlined
def _find_places(
    keys: np.ndarray, n_levels: int, rows: Rows, start: int, places: np.ndarray
) -> None:
    """Count the edges at or below each row's value, with one comparison of lanes for each level."""
    for row in range(len(places)):
        value = repeat(rows.values, start + row * rows.row_step)
        place = 0
        level_start = 0
        level_size = WIDTH
        for _ in range(n_levels):
            node = place * WIDTH
            place = node + count_true(load(keys, level_start + node) <= value)
            level_start += level_size
            level_size *= WIDTH
        places[row] = place
