"""Objectives that carry something about each training row, which no host would pass along."""

from dataclasses import replace
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.callbacks import traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.ids import group_sizes, id_array
from boostrank.core.pairs import Pairs, judged_queries
from boostrank.core.queries import Queries
from boostrank.objectives.base import Gradients, Objective
from boostrank.objectives.native_start import started_gradients
from boostrank.objectives.registry import resolve


class RowBound:
    """A host callback for one training set and its LightGBM folds, each with its own state."""

    debiases: ClassVar[bool] = False

    def __init__(self, objective: Objective | str, n_rows: int) -> None:
        self.objective, self._n_rows = resolve(objective), n_rows
        self._forget()

    def _forget(self) -> None:
        self._cache = QueryCache()
        self._bound: WeakKeyDictionary[Any, tuple[Queries, Any]] = WeakKeyDictionary()

    def bind(self, queries: Queries, rows: np.ndarray | slice) -> Any:
        """Return ``gradients(scores, host)`` for some of the rows."""
        raise NotImplementedError

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> Gradients:
        call = HostCall.read(first, second, weight, group)
        traps.check_training(call, by_query=True, debiased=self.debiases)
        queries = self._cache.of_call(call, self.objective.n_jobs)
        queries.require_groups(type(self).__name__)
        key = queries if call.dataset is None else call.dataset
        if key not in self._bound or self._bound[key][0] is not queries:
            self._bound[key] = queries, self.bind(queries, self._rows(call, queries))
        parts = self.objective.calibrated_parts()
        return started_gradients(call, second, parts, queries, self._bound[key][1])

    def _rows(self, call: HostCall, queries: Queries) -> np.ndarray | slice:
        if queries.n_rows == self._n_rows:
            return slice(None)
        rows = call.fold_rows
        if rows is None or call.dataset.reference.num_data() != self._n_rows:
            raise ValueError(
                f"This {type(self).__name__} describes {self._n_rows} rows, but the data has "
                f"{queries.n_rows}. Make one per training set. xgb.cv hides which rows a fold has; "
                "cross-validate a boostrank.Ranker instead."
            )
        return rows

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # LightGBM trains on a copy, and what that learned would be lost.

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_cache", "_bound")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


class WithPairs(RowBound):
    """`RankNet` or `RankSVM` on explicit `Pairs`, for a host's own API.

    Pairs that the labels imply count too. For explicit pairs alone, make all labels 0.

    Parameters
    ----------
    objective : Objective or str
    pairs : Pairs
    qid, row_id : array-like
        The query and the id of each training row, in the host's row order.
    """

    def __init__(self, objective: Objective | str, pairs: Pairs, *, qid: Any, row_id: Any) -> None:
        check_aligned(qid=qid, row_id=row_id)
        self.pairs = pairs
        self._qid = id_array(qid)
        self._row_id = id_array(row_id, "row_id")
        super().__init__(objective, len(self._qid))

    def bind(self, queries: Queries, rows: np.ndarray | slice) -> Any:
        if not np.array_equal(group_sizes(self._qid[rows]), queries.sizes):
            raise ValueError("qid does not match the data's groups. Use group=group_sizes(qid).")
        named = judged_queries(None, self._qid[rows], row_id=self._row_id[rows], pairs=self.pairs)
        paired = replace(queries, ids=named.ids, pairs=named.pairs)
        return lambda scores, host: self.objective.for_host(paired, scores, host)
