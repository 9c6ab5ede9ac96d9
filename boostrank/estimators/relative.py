"""Each numeric feature's standing within its query, as a percentile from 0 to 1."""

from typing import Any

import numpy as np
from scipy import sparse

from boostrank.core.queries import Queries
from boostrank.core.query_loop import Scratch, for_each_query
from boostrank.core.ranking import rank_rows
from boostrank.core.threads import Threads
from boostrank.estimators.columns import Columns
from boostrank.estimators.schema import Schema
from boostrank.hosts.contract import dense


def encode_with_standings(
    schema: Schema,
    columns: Columns,
    dtype: type,
    order: np.ndarray | None,
    sizes: np.ndarray,
    threads: Threads,
) -> np.ndarray:
    """Return the features in query order, followed by the standing of each numeric one."""
    if sparse.issparse(columns.data):
        columns = Columns(dense(columns.data, "Standings within a query are rarely zero"))
    matrix = schema.encode(columns, dtype, order, spare=len(schema.numeric))
    queries = Queries.build(np.zeros(len(matrix)), group=sizes)
    job = matrix, np.array(schema.numeric, np.uint32)
    for_each_query(_standings, job, queries, threads, integers=3, doubles=3)
    return matrix


def _standings(job: Any, query: int, start: int, stop: int, scratch: Scratch) -> None:
    matrix, numeric = job
    order, rows = scratch.integers[0], scratch.integers[2]
    ranked, values = scratch.doubles[0], scratch.doubles[2]
    block = matrix[start:stop]
    for index, feature in enumerate(numeric):
        column, known = matrix.shape[1] - len(numeric) + index, 0
        for row in range(len(block)):
            block[row, column], rows[known], values[known] = np.nan, row, block[row, feature]
            known += not np.isnan(values[known])
        if known:
            rank_rows(values[:known], scratch.integers, scratch.doubles)
        first = 0
        for end in range(1, known + 1):
            if end == known or ranked[end] != ranked[first]:
                for place in range(first, end):  # Tied rows share the middle of their range.
                    block[rows[order[place]], column] = 1 - (first + end) / (2 * known)
                first = end
