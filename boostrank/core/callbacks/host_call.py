"""Read what a host hands to an objective or a metric."""

import ctypes
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakSet

import numpy as np

from boostrank.core.callbacks.caller import calling_booster, calling_frame, parameters_of
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import device_of, usable_device
from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads

_CACHED_DATASETS = 32
_CACHED_ROWS = 20_000_000
_LABELS_WORTH_A_VIEW = 100_000
_ONE_THREAD = Threads(1)

_weighted_datasets: WeakSet[Any] = WeakSet()


@dataclass(frozen=True)
class HostCall:
    """The arguments of one callback, whichever entry point made it."""

    host: str
    scores: Any
    labels: Any
    weights: Any
    group: Any
    dataset: Any = None  # Only LightGBM's native API passes one that can be inspected.
    booster: Any = None  # The one that is calling. None if the user calls the callback directly.
    weighs_queries: bool = False  # Whether there is one weight for each query, as in XGBoost.

    @classmethod
    def read(cls, first: Any, second: Any, weight: Any, group: Any) -> Self:
        """Native APIs pass ``(scores, data)``, and `LGBMRanker` passes plain arrays."""
        host = "xgboost" if hasattr(second, "get_uint_info") else "lightgbm"
        booster = calling_booster(host)
        if not hasattr(second, "get_label"):
            return cls(host, second, first, weight, group, booster=booster)
        if host == "lightgbm":
            labels = second.get_label()
            weights = _dataset_weights(second)
            return cls(host, first, labels, weights, second.get_group(), second, booster)
        labels = _matrix_labels(second)
        if not len(labels):
            raise ValueError("The DMatrix has no labels. Pass label= when you build it.")
        weights = _or_none(second.get_weight())
        sizes = _or_none(np.diff(on_host(second.get_uint_info("group_ptr"))))
        weighs_queries = weights is not None and sizes is not None and len(weights) == len(sizes)
        return cls(host, first, labels, weights, sizes, None, booster, weighs_queries)

    def with_class_scores(self, data: Any) -> Self:
        """Return a metric's call with each class's score, where XGBoost passed only the best class.

        ``data`` is the second argument of the callback.
        """
        if self.params.get("objective") != "multi:softmax" or np.ndim(self.scores) != 1:
            return self
        logits = self.booster.predict(data, output_margin=True)
        # A user's own function may have worked out other scores on their way here.
        is_best_class = np.array_equal(self.scores, logits.argmax(axis=1))
        return replace(self, scores=logits) if is_best_class else self

    def on_its_device(self, scores: Any) -> Any:
        """Move scores to the GPU on which XGBoost is training, if it is."""
        device = usable_device(self.params.get("device")) if self.host == "xgboost" else None
        return scores if device is None else device.put_quickly(scores, Threads(host=self.host))

    @property
    def params(self) -> Mapping[str, str]:
        """The calling booster's parameters, as `parameters_of` describes them."""
        return parameters_of(self.booster)

    @property
    def has_class_probabilities(self) -> bool:
        """Whether a metric's scores are probabilities, as under a built-in multiclass objective."""
        if self.booster is None or np.ndim(self.scores) != 2:
            return False
        if self.host == "lightgbm":
            transformed = self.params["objective"] in ("multiclass", "multiclassova")
        else:
            frame = calling_frame("xgboost.core", "Booster.eval_set")
            raw = frame is None or frame.f_locals["output_margin"]
            transformed = not raw and self.params["objective"] == "multi:softprob"
        # A user's own function may have turned them back into logits on their way here.
        return transformed and np.min(self.scores) >= 0

    @property
    def fold_rows(self) -> np.ndarray | None:
        """For a LightGBM fold or subset, its rows in the full Dataset."""
        rows = getattr(self.dataset, "used_indices", None)
        return None if rows is None else np.asarray(rows)


def _matrix_labels(matrix: Any) -> Any:
    """Return a DMatrix's labels, which may be a view that is valid only during this callback.

    ``get_label`` copies them, which on large data takes longer than a GPU's gradients do.
    """
    library = getattr(sys.modules.get("xgboost.core"), "_LIB", None)
    describe = getattr(library, "XGDMatrixGetInfoRef", None)  # From XGBoost 3.2
    if describe is None or matrix.num_row() < _LABELS_WORTH_A_VIEW:
        return matrix.get_label()
    text = ctypes.c_char_p()
    failed = describe(matrix.handle, b"label", ctypes.byref(text))
    layout = {} if failed else json.loads(text.value or b"{}")
    is_plain = layout.get("typestr") == "<f4" and layout["shape"] == [matrix.num_row()]
    if not is_plain or "stream" in layout:  # A stream would mean that they are on a GPU.
        return matrix.get_label()
    address = ctypes.cast(layout["data"][0], ctypes.POINTER(ctypes.c_float))
    return np.ctypeslib.as_array(address, layout["shape"])


def with_its_source(dataset: Any) -> list[Any]:
    """Return a LightGBM Dataset and, if it is a fold or a subset, the one that it came from."""
    return [dataset] if dataset.used_indices is None else [dataset, dataset.reference]


def _dataset_weights(dataset: Any) -> np.ndarray | None:
    """Return a LightGBM Dataset's weights, unless they were removed since an earlier call.

    ``set_weight`` with None or all ones only clears an attribute, which ``get_weight`` would fill
    with the old weights again.
    """
    owners = with_its_source(dataset)
    had_weights = any(owner in _weighted_datasets for owner in owners)
    if had_weights and all(owner.weight is None for owner in owners):
        return None
    weights = dataset.get_weight()
    if weights is not None:
        _weighted_datasets.update(owner for owner in owners if owner.weight is not None)
    return weights


def _or_none(values: np.ndarray) -> np.ndarray | None:
    return values if len(values) else None


class QueryCache:
    """Recent datasets, recognised by content, since hosts reuse, copy and change their arrays."""

    def __init__(self) -> None:
        self._entries: list[tuple[list[np.ndarray | None], Queries]] = []

    def of_call(self, call: HostCall, n_jobs: int | None) -> Queries:
        """Return the `Queries` that a host's callback is about."""
        return self.queries(
            call.labels,
            call.group,
            call.weights,
            weighs_queries=call.weighs_queries,
            threads=Threads(n_jobs, call.host),
        )

    def queries(
        self,
        labels: Any,
        group: Any,
        weights: Any,
        qid: Any = None,
        *,
        weighs_queries: bool = False,
        threads: Threads = _ONE_THREAD,
    ) -> Queries:
        """Return the `Queries` for these arrays. Those on a GPU are recognised there."""
        ids = _comparable(qid, id_array)
        arrays = [ids, *(_comparable(values, np.asarray) for values in (group, labels, weights))]
        arrays.append(np.array(weighs_queries))
        for known, queries in self._entries:
            if all(_same(*both, threads) for both in zip(known, arrays, strict=True)):
                return queries
        if weighs_queries:
            weights = np.repeat(on_host(weights), group)
        queries = Queries.build(labels, group=group, qid=ids, weight=weights)
        entries = [([a if a is None else a.copy() for a in arrays], queries), *self._entries]
        older_rows = np.cumsum([0] + [entry[1].n_rows for entry in entries[1:]])
        # One assignment, so that another thread sees the old list or the new one.
        self._entries = entries[: min(_CACHED_DATASETS, (older_rows <= _CACHED_ROWS).sum())]
        return queries


def _comparable(values: Any, to_array: Callable[[Any], Any]) -> Any:
    if values is None:
        return None
    return device_of(values).put(values) if is_on_device(values) else to_array(values)


def _same(known: Any, given: Any, threads: Threads) -> bool:
    if known is None or given is None:
        return known is given
    if known.dtype != given.dtype:
        return False
    if is_on_device(known) or is_on_device(given):
        return _same_on_device(known, given)
    if not isinstance(known, np.ndarray):  # A pandas array of ids
        return known.equals(given)
    if known.shape != given.shape or not known.ndim:
        return np.array_equal(known, given)
    try:
        return all(
            threads.over_blocks(len(known), lambda rows: np.array_equal(known[rows], given[rows]))
        )
    except TypeError:  # pandas.NA among objects. Building the queries reports it.
        return False


def _same_on_device(known: Any, given: Any) -> bool:
    if not (is_on_device(known) and is_on_device(given)) or known.shape != given.shape:
        return False
    device = device_of(given)
    with device.active():
        return device is device_of(known) and bool((known == given).all())
