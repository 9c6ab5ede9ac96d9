"""Give a model of format 1 its columns as they were read when it was trained.

Tables were then read through DuckDB. Such a model's scores depend on that reading, right or wrong.
"""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_JOINED_DIGITS = r"(\d)_(\d)"


def parquet_names(stored: Sequence[str]) -> list[str]:
    """Name a blank column by its place, and number those whose names differ only in case."""
    names = []
    n_seen: Counter[str] = Counter()
    for place, written in enumerate(stored):
        name = written or f"C{place}"
        n_earlier = n_seen[name.lower()]
        n_seen[name.lower()] += 1
        names.append(f"{name}_{n_earlier}" if n_earlier else name)
    return names


def numeric_cells(cells: pa.Array) -> tuple[pa.Array, str | None]:
    """Return a numeric feature's cells as they were read, and what was wrong with that, if any."""
    if pa.types.is_duration(cells.type):
        fault = f"its durations count ticks of 1 {cells.type.unit}, a unit that may vary by file"
        return cells.cast(pa.int64()), fault
    if cells.type != pa.string():
        return cells, None
    joined = cells.filter(pc.match_substring_regex(cells, _JOINED_DIGITS))
    if not len(joined):
        return cells, None
    for _ in range(2):  # In 1_2_3 the two matches overlap.
        cells = pc.replace_substring_regex(cells, _JOINED_DIGITS, r"\1\2")
    return cells, f"codes such as {joined[0].as_py()!r} are taken for numbers"
