"""Read what a host hands to an objective or a metric."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias
from weakref import WeakSet

import numpy as np

from boostrank.core.callbacks.caller import Booster, calling_booster, calling_frame, parameters_of
from boostrank.core.callbacks.matrix_fields import matrix_field
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.device import device_of, usable_device
from boostrank.core.ids import id_array
from boostrank.core.queries import Queries
from boostrank.core.runtime.row_passes import are_equal
from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Column

_CACHED_DATASETS = 32
_CACHED_ROWS = 20_000_000

# A `lightgbm.Dataset` or an `xgboost.DMatrix`. Only `hosts` may import those libraries.
HostData: TypeAlias = Any

_weighted_datasets: WeakSet[HostData] = WeakSet()


class HostCall(NamedTuple):
    """The arguments of one callback, whichever entry point made it."""

    host: str
    scores: np.ndarray
    labels: np.ndarray
    weights: "Column | None"
    group: "Column | None"
    dataset: HostData = None  # LightGBM's. Only its native API passes one.
    matrix: HostData = None  # XGBoost's
    booster: Booster = None  # The one that is calling. None if the user calls the callback.
    offsets: np.ndarray | None = None  # XGBoost gives these in place of ``group``.

    @classmethod
    def read(
        cls,
        first: np.ndarray,
        second: HostData,
        weight: "Column | None",
        group: "Column | None",
    ) -> Self:
        """Native APIs pass ``(scores, data)``, and `LGBMRanker` passes plain arrays."""
        host = "xgboost" if hasattr(second, "get_uint_info") else "lightgbm"
        booster = calling_booster(host)
        if not hasattr(second, "get_label"):
            return cls(
                host, scores=second, labels=first, weights=weight, group=group, booster=booster
            )
        if host == "lightgbm":
            return cls(
                host,
                scores=first,
                labels=second.get_label(),
                weights=_dataset_weights(second),
                group=second.get_group(),
                dataset=second,
                booster=booster,
            )
        labels = matrix_field(second, "label")
        if not len(labels):
            raise ValueError("The DMatrix has no labels. Pass label= when you build it.")
        weights = matrix_field(second, "weight")
        offsets = matrix_field(second, "group_ptr")
        return cls(
            host,
            scores=first,
            labels=labels,
            weights=weights if len(weights) else None,
            group=None,
            matrix=second,
            booster=booster,
            offsets=offsets if len(offsets) > 1 else None,
        )

    def with_class_scores(self) -> Self:
        """Return a metric's call with each class's score, where XGBoost passed only the best."""
        if self.params.get("objective") != "multi:softmax" or np.ndim(self.scores) != 1:
            return self
        logits = self.booster.predict(self.matrix, output_margin=True)
        # A user's own function may have worked out other scores on their way here.
        is_best_class = np.array_equal(self.scores, logits.argmax(axis=1))
        return self._replace(scores=logits) if is_best_class else self

    def on_its_device(self, scores: np.ndarray) -> np.ndarray:
        """Move scores to the GPU on which XGBoost is training, if it is."""
        device = usable_device(self.params.get("device")) if self.host == "xgboost" else None
        return scores if device is None else device.put_quickly(scores, self.threads(None))

    def threads(self, n_jobs: int | None) -> Threads:
        """Return the threads on which to answer this call."""
        return Threads(n_jobs, self.host, self.booster)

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


def with_its_source(dataset: HostData) -> list[HostData]:
    """Return a LightGBM Dataset and, if it is a fold or a subset, the one that it came from."""
    return [dataset] if dataset.used_indices is None else [dataset, dataset.reference]


def _dataset_weights(dataset: HostData) -> np.ndarray | None:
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


class _Description(NamedTuple):
    """The arrays that a `Queries` is built from. Each may be None, or on a GPU."""

    qid: Any
    group: Any
    offsets: Any
    labels: Any
    weights: Any

    def matches(self, other: "_Description", threads: Threads) -> bool:
        for known, given in zip(self, other, strict=True):
            if known is not given and not _same(known, given, threads):
                return False
        return True

    def copy(self) -> "_Description":
        return _Description._make(None if array is None else array.copy() for array in self)


class QueryCache:
    """Recent datasets, recognised by content, since hosts reuse, copy and change their arrays."""

    def __init__(self) -> None:
        self._entries: list[tuple[_Description, Queries]] = []

    def of_call(self, call: HostCall, threads: Threads) -> Queries:
        """Return the `Queries` that a host's callback is about."""
        return self.queries(call.labels, call.group, call.weights, threads, offsets=call.offsets)

    def queries(
        self,
        labels: Column,
        group: "Column | None",
        weights: "Column | None",
        threads: Threads,
        *,
        qid: "Column | None" = None,
        offsets: np.ndarray | None = None,
    ) -> Queries:
        """Return the `Queries` for these arrays. Those on a GPU are recognised there.

        With XGBoost's ``offsets``, there may be one weight for each query.
        """
        given = _Description(
            qid=_comparable(qid, id_array),
            group=_comparable(group, np.asarray),
            offsets=_comparable(offsets, np.asarray),
            labels=_comparable(labels, np.asarray),
            weights=_comparable(weights, np.asarray),
        )
        for known, queries in self._entries:
            if known.matches(given, threads):
                return queries
        if offsets is not None:
            group = np.diff(on_host(offsets))
            if given.weights is not None and len(given.weights) == len(group):
                weights = np.repeat(on_host(weights), group)
        queries = Queries.build(labels, group=group, qid=given.qid, weight=weights)
        self._remember(given.copy(), queries)
        return queries

    def _remember(self, description: _Description, queries: Queries) -> None:
        """Keep the newest dataset whatever its size, and as many older ones as the limits allow."""
        entries = [(description, queries)]
        n_older_rows = 0
        for entry in self._entries[: _CACHED_DATASETS - 1]:
            _, older = entry
            n_older_rows += older.n_rows
            if n_older_rows > _CACHED_ROWS:
                break
            entries.append(entry)
        self._entries = entries  # One assignment, so another thread sees the old list or the new.


def _comparable(values: Any, to_array: Callable[[Any], Any]) -> Any:
    if values is None:
        return None
    return device_of(values).put(values) if is_on_device(values) else to_array(values)


def _same(known: Any, given: Any, threads: Threads) -> bool:
    if known is None or given is None or known.dtype != given.dtype:
        return False
    if is_on_device(known) or is_on_device(given):
        return _same_on_device(known, given)
    if not isinstance(known, np.ndarray):  # A pandas array of ids
        return known.equals(given)
    try:
        return known.shape == given.shape and are_equal(known, given, threads)
    except TypeError:  # pandas.NA among objects. Building the queries reports it.
        return False


def _same_on_device(known: Any, given: Any) -> bool:
    if not (is_on_device(known) and is_on_device(given)) or known.shape != given.shape:
        return False
    device = device_of(given)
    with device.active():
        return device is device_of(known) and bool((known == given).all())
