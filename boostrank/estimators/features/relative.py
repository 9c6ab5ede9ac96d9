"""Each numeric feature's standing within its query, as a percentile from 0 to 1."""

from typing import Any

import numpy as np
from scipy import sparse

from boostrank.core.queries import Queries
from boostrank.core.runtime.query_loop import Scratch, for_each_query
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import rank_rows
from boostrank.estimators.features.columns import Columns
from boostrank.estimators.features.schema import Schema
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
    _fill_standings(matrix, schema.numeric, queries, threads)
    if dtype is np.float32:
        # A query's timestamps may all be one float32, so these are ranked on their exact values.
        sources = schema.locate(columns)
        for feature in schema.large:
            values = columns.exact([sources[feature]])[:, 0]
            exact = np.empty((len(matrix), 2))
            exact[:, 0] = values if order is None else values[order]
            _fill_standings(exact, [0], queries, threads)
            matrix[:, len(schema.names) + schema.numeric.index(feature)] = exact[:, 1]
    return matrix


def _fill_standings(
    matrix: np.ndarray, features: list[int], queries: Queries, threads: Threads
) -> None:
    """Write the standings of some features into the last columns."""
    job = matrix, np.array(features, np.uint32)
    for_each_query(_standings, job, queries, threads, integers=3, doubles=3)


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
