"""Gather the columns of a Parquet table, which may store numbers as text."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from boostrank.data.layout import Layout
from boostrank.data.tables.batches import Gathered, gather_columns
from boostrank.data.tables.decimal_marks import (
    PARQUET,
    MarkEvidence,
    choose_notation,
    find_evidence,
)
from boostrank.data.tables.spelled_numbers import MISSING, Notation, are_codes, as_floats, may_hold
from boostrank.data.tables.table import ColumnRequest, is_text

Columns = Iterable[tuple[str, pa.ChunkedArray]]

_FIRST_CELLS = 256
# 0.5 or 1250.125, say. Only in a cell such as 1.250 could the point separate thousands.
_SURE_POINT = r"^[-+]?(?:0?|\d{4,})\.\d|\.(?:\d\d?|\d{4,})$"


def gather_stored(
    columns: Columns, request: ColumnRequest, n_rows: int, layout: Layout, source: object
) -> tuple[Gathered, Notation]:
    """Return the columns, and the notation of the numbers that are still text."""
    caster = _Caster(request, layout)
    gathered = gather_columns(caster.cast(columns), request.float32_candidates, n_rows)
    texts = (
        (name, array.combine_chunks())
        for name, array in gathered.arrays.items()
        if is_text(array.type) and name in request.maybe_numbers
    )
    if caster.has_point:
        evidence = MarkEvidence(proven=".")
    else:
        evidence = find_evidence(texts, PARQUET, layout)
    return gathered, choose_notation(evidence, PARQUET, layout, source)


class _Caster:
    """Lets Arrow parse the columns of plain numbers, which is many times quicker."""

    def __init__(self, request: ColumnRequest, layout: Layout) -> None:
        self._names = set(request.maybe_numbers).difference(request.verbatim)
        self._sure_numbers = {*request.numbers, *request.measures}
        self._stated_mark = layout.decimal
        self.has_point = layout.decimal == "."

    def cast(self, columns: Columns) -> Iterator[tuple[str, pa.ChunkedArray]]:
        for name, cells in columns:
            if name in self._names and is_text(cells.type):
                numbers = self._plain_numbers(name, cells.combine_chunks())
                if numbers is not None:
                    cells = pa.chunked_array([numbers])
            yield name, cells

    def _plain_numbers(self, name: str, cells: pa.Array) -> pa.Array | None:
        """Return None for a column that needs a closer look."""
        numbers = as_floats(cells)
        if numbers is None:
            cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
            numbers = as_floats(cells)
        if numbers is None:
            return None
        if may_hold(cells, b"."):
            if not self.has_point and not self._stated_mark:
                is_sure = pc.match_substring_regex(cells.drop_null()[:_FIRST_CELLS], _SURE_POINT)
                self.has_point = bool(pc.any(is_sure).as_py())
            return numbers if self.has_point else None
        if name not in self._sure_numbers and are_codes(cells.filter(pc.is_finite(numbers))):
            return None
        return numbers
