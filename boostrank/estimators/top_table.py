"""List each query's best rows by their ids."""

import numpy as np
import pandas as pd

from boostrank.core.checks import check_length, finite_array
from boostrank.core.ids import count_queries, query_order
from boostrank.core.runtime.threads import Threads
from boostrank.core.simd.best_rows import best_rows
from boostrank.core.tabular.id_columns import FlatArray, IdColumns
from boostrank.core.tabular.numbering import refuse_nulls
from boostrank.core.typing import Column


def top_table(
    scores: np.ndarray, k: int, qid: Column, row_id: "Column | None", threads: Threads
) -> pd.DataFrame:
    """Return the frame of ``Ranker.top``. Only the ids that appear in it are copied."""
    scores = finite_array("Scores", scores)
    ids = IdColumns.of(qid)
    check_length("qid", ids, len(scores))
    rows, best_scores, offsets = _best(scores, k, ids, threads)

    sizes = np.diff(offsets)
    query_ids = _one_column(ids.take(rows[offsets[:-1]]))
    row_ids: FlatArray = rows
    if row_id is not None:
        all_ids = IdColumns.of(row_id, "row_id")
        check_length("row_id", all_ids, len(scores))
        best_ids = all_ids.take(rows)
        refuse_nulls(best_ids, "row_id", rows)
        row_ids = _one_column(best_ids)
    ranks = np.arange(1, len(rows) + 1)
    ranks -= np.repeat(offsets[:-1], sizes)
    columns = {
        "qid": query_ids.repeat(sizes),
        "row_id": row_ids,
        "rank": ranks,
        "score": best_scores,
    }
    return pd.DataFrame(columns, copy=False)


def _best(
    scores: np.ndarray, k: int, ids: IdColumns, threads: Threads
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the best rows by the caller's numbers, their scores, and their queries' offsets."""
    if not len(scores):
        return np.zeros(0, np.int64), scores, np.zeros(1, np.int64)
    offsets, codes = count_queries(ids)
    # On millions of shuffled rows, much of the time goes in being given fresh memory.
    row_type = np.uint32 if len(scores) < 2**32 else np.int64
    order = np.zeros(0, row_type) if codes is None else query_order(codes, offsets, row_type)
    best, best_offsets = best_rows(offsets, order, scores, k, threads)
    return best.rows, best.scores, best_offsets


def _one_column(ids: IdColumns) -> FlatArray:
    """Return ids in their own type, or as tuples. A list's integers become a column of integers."""
    if ids.width > 1:
        return ids.to_numpy(np.arange(len(ids)))
    (column,) = ids.columns
    if column.dtype == object and pd.api.types.infer_dtype(column) == "integer":
        return pd.Series(column).infer_objects().to_numpy()
    return column
