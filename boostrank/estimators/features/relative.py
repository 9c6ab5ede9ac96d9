"""Relative features: each numeric feature's percentile within its query, from 0 to 1."""

from typing import NamedTuple

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.query_loop import for_each_query
from boostrank.core.runtime.scratch import Doubles, Integers
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.ranking import SortScratch, rank_rows
from boostrank.estimators.features.columns import ArrayColumns, Columns, SparseColumns
from boostrank.estimators.features.schema import Schema
from boostrank.hosts.contract import dense


class _PercentileJob(NamedTuple):
    """A matrix whose last columns take the percentiles of some of its features."""

    matrix: np.ndarray
    features: np.ndarray


class _PercentileScratch(NamedTuple):
    sort: SortScratch
    present_rows: Integers  # Those that have a value
    present_values: Doubles


def encode_with_percentiles(
    schema: Schema,
    columns: Columns,
    dtype: type,
    order: np.ndarray | None,
    sizes: np.ndarray,
    threads: Threads,
) -> np.ndarray:
    """Return the features in query order, followed by the percentile of each numeric one.

    ``order`` brings each query's rows together, and ``sizes`` counts them.
    """
    if isinstance(columns, SparseColumns):
        columns = ArrayColumns(dense(columns.data, "Percentiles within a query are rarely zero"))
    matrix = schema.encode(columns, dtype, order, n_blank=len(schema.numeric))
    queries = Queries.build(np.zeros(len(matrix)), group=sizes)
    _fill_percentiles(matrix, schema.numeric, queries, threads)
    if dtype is np.float32:
        # A query's timestamps may all be one float32, so these are ranked on their exact values.
        sources = schema.locate(columns)
        for feature in schema.large:
            values = columns.float64_column(sources[feature])
            if order is not None:
                values = values[order]
            target = len(schema.names) + schema.numeric.index(feature)
            matrix[:, target] = _percentiles_of(values, queries, threads)
    return matrix


def _percentiles_of(values: np.ndarray, queries: Queries, threads: Threads) -> np.ndarray:
    values_and_percentiles = np.column_stack([values, np.empty(len(values))])
    _fill_percentiles(values_and_percentiles, [0], queries, threads)
    return values_and_percentiles[:, 1]


def _fill_percentiles(
    matrix: np.ndarray, features: list[int], queries: Queries, threads: Threads
) -> None:
    """Write the percentiles of some features into the last columns."""
    job = _PercentileJob(matrix, np.array(features, np.uint32))
    for_each_query(_query_percentiles, job, queries, threads, _PercentileScratch)


def _query_percentiles(
    job: _PercentileJob, query: int, start: int, stop: int, scratch: _PercentileScratch
) -> None:
    order = scratch.sort.ranking.rows
    ranked = scratch.sort.ranking.scores
    present_rows = scratch.present_rows
    present_values = scratch.present_values
    block = job.matrix[start:stop]
    first_target = block.shape[1] - len(job.features)
    for offset, feature in enumerate(job.features):
        target = first_target + offset
        n_present = 0
        for row in range(len(block)):
            # Listing every row, and overwriting a missing one next time, spares a slow branch.
            value = block[row, feature]
            block[row, target] = np.nan
            present_rows[n_present] = row
            present_values[n_present] = value
            if not np.isnan(value):
                n_present += 1
        if n_present == 0:
            continue
        rank_rows(present_values[:n_present], scratch.sort)
        tie_start = 0
        for tie_stop in range(1, n_present + 1):
            if tie_stop == n_present or ranked[tie_stop] != ranked[tie_start]:
                # Tied rows share the middle of their range, and the highest value comes first.
                percentile = 1 - (tie_start + tie_stop) / (2 * n_present)
                for place in range(tie_start, tie_stop):
                    block[present_rows[order[place]], target] = percentile
                tie_start = tie_stop
