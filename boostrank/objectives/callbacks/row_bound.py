"""Objectives that carry something about each training row, which no host would pass along."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np

from boostrank.core.alignment import check_aligned
from boostrank.core.callbacks import traps
from boostrank.core.callbacks.host_call import HostCall, QueryCache
from boostrank.core.ids import group_sizes, id_array
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.queries import Queries
from boostrank.core.typing import Column
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import Gradients, HostCallback
from boostrank.objectives.callbacks.native_start import started_gradients
from boostrank.objectives.registry import resolve
from boostrank.objectives.sampling import RowSampler


class SampledGradientsAt(Protocol):
    """Gives a round's gradients for some rows of the training set."""

    def __call__(self, scores: np.ndarray, host: str, sampler: RowSampler | None) -> Gradients: ...


class _Binding(NamedTuple):
    queries: Queries
    gradients_at: SampledGradientsAt


class RowBound(HostCallback):
    """A host callback for one training set and its LightGBM folds, each with its own state."""

    _debiases: ClassVar[bool] = False

    def __init__(self, objective: Objective | str, n_rows: int) -> None:
        self.objective = resolve(objective)
        self._n_rows = n_rows
        self._forget()

    def _forget(self) -> None:
        self._cache = QueryCache()
        self._bound: WeakKeyDictionary[object, _Binding] = WeakKeyDictionary()

    def _bind(
        self, call: HostCall, queries: Queries, rows: np.ndarray | slice
    ) -> SampledGradientsAt:
        """Return the function that gives the gradients of these rows of the training set."""
        raise NotImplementedError

    def _respond(self, call: HostCall, sampler: RowSampler | None) -> Gradients:
        traps.check_training(call, by_query=True, debiased=self._debiases)
        queries = self._cache.of_call(call, call.threads(self.objective.n_jobs))
        queries.require_groups(type(self).__name__)
        # Only a LightGBM Dataset can be a fold. Any other call is about the one training set.
        key = type(self) if call.dataset is None else call.dataset
        binding = self._bound.get(key)
        if binding is None or binding.queries is not queries:
            binding = _Binding(queries, self._bind(call, queries, self._rows(call, queries)))
            self._bound[key] = binding
        gradients_at = partial(binding.gradients_at, host=call.host, sampler=sampler)
        return started_gradients(call, self.objective.calibrated_parts(), queries, gradients_at)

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

    def __deepcopy__(self, memo: object) -> Self:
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
        One that takes pairs: `RankNet`, `RankSVM`, or a `PairObjective` with no weighting.
    pairs : Pairs
        The preferences, which name their rows by query and by ``row_id``.
    qid : array-like
        The query of each training row, in the host's row order.
    row_id : array-like
        The id of each training row, in the same order.
    """

    def __init__(
        self, objective: Objective | str, pairs: Pairs, *, qid: Column, row_id: Column
    ) -> None:
        check_aligned(qid=qid, row_id=row_id)
        self.pairs = pairs
        self._qid = id_array(qid)
        self._row_id = id_array(row_id, "row_id")
        super().__init__(objective, len(self._qid))

    def _bind(
        self, call: HostCall, queries: Queries, rows: np.ndarray | slice
    ) -> SampledGradientsAt:
        if not np.array_equal(group_sizes(self._qid[rows]), queries.sizes):
            raise ValueError("qid does not match the data's groups. Use group=group_sizes(qid).")
        named = build_queries(None, self._qid[rows], row_id=self._row_id[rows], pairs=self.pairs)
        paired = replace(queries, ids=named.ids, pairs=named.pairs)
        return partial(self.objective.for_host, paired)
