"""Put a training's rows in XGBoost's own matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from boostrank.core.runtime.interrupts import deferred_interrupts
from boostrank.core.runtime.threads import within_binding
from boostrank.core.typing import Matrix
from boostrank.hosts.contract import Training, TrainingSettings, dense, start_of_rows
from boostrank.hosts.row_subset import RowSubset, subset_of
from boostrank.hosts.typing import Params
from boostrank.hosts.xgboost.library import xgb

# XGBoost builds and scores a plain matrix about three times as fast as a quantised one. But it
# takes eight bytes for each cell in place of two, so this limit allows it half a gigabyte.
_MOST_PLAIN_VALIDATION_CELLS = 1 << 26


def with_explicit_zeros(X: Matrix | RowSubset) -> np.ndarray:
    """Return a sparse matrix as an array, and any other as it is."""
    return dense(X, "XGBoost would take omitted zeros for missing values")


def matrix_options(settings: TrainingSettings, n_features: int) -> Params:
    """Return the arguments of a DMatrix that set its threads and mark its text columns."""
    options: Params = {"nthread": within_binding("xgboost", settings.n_threads)}
    if settings.categories:
        options["enable_categorical"] = True
        options["feature_types"] = [
            "c" if column in settings.categories else "q" for column in range(n_features)
        ]
    return options


def training_matrix(training: Training, params: Params, class_starts: np.ndarray) -> xgb.DMatrix:
    """Return the training rows with their labels. ``class_starts`` is from `with_start`."""
    options = _targets(training)
    # Quantised data would blur an earlier model's thresholds, and only "hist" can use it.
    if training.init_model is None and params["tree_method"] == "hist":
        options["max_bin"] = params["max_bin"]
        options["ref"] = _sample_for_bins(training, params["max_bin"])
        return _build(xgb.QuantileDMatrix, training.X, training.settings, class_starts, options)
    return _build(xgb.DMatrix, training.X, training.settings, class_starts, options)


def validation_matrices(
    training: Training, params: Params, class_starts: np.ndarray, reference: xgb.DMatrix
) -> list[tuple[xgb.DMatrix, str]]:
    """Return ``evals`` for `xgboost.train`. ``reference`` is the training matrix."""
    if training.X_val is None:
        return []
    settings = training.settings
    # A category that the training rows lack would be quantised as the last one that they have.
    can_quantise = isinstance(reference, xgb.QuantileDMatrix) and not settings.categories
    n_rows, n_features = training.X_val.shape
    is_memory_scarce = (
        training.device is not None or n_rows * n_features > _MOST_PLAIN_VALIDATION_CELLS
    )
    if can_quantise and is_memory_scarce:
        options = {"ref": reference, "max_bin": params["max_bin"]}
        matrix = _build(xgb.QuantileDMatrix, training.X_val, settings, class_starts, options)
    else:
        matrix = _build(xgb.DMatrix, training.X_val, settings, class_starts, {})
    return [(matrix, "valid")]


def _sample_for_bins(training: Training, max_bin: int) -> xgb.DMatrix | None:
    """Return a matrix of the random rows that the bins are found from, unless that is all rows."""
    settings = training.settings
    n_rows = training.queries.n_rows
    n_sampled = settings.rows_for_bins
    # A category that the sample lacked would be quantised as another.
    if n_sampled is None or 2 * n_sampled > n_rows or settings.categories:
        return None
    rows = np.random.default_rng(settings.seed).choice(n_rows, n_sampled, replace=False)
    sample = subset_of(training.X, np.sort(rows))
    return _build(xgb.QuantileDMatrix, sample, settings, np.zeros(()), {"max_bin": max_bin})


def _targets(training: Training) -> Params:
    """Return what the objective reads from the matrix. Ours hold their own queries and weights."""
    queries = training.queries
    built_in = training.settings.built_in
    if built_in is None:
        return {"label": queries.labels}
    if built_in.startswith("rank:"):
        return {"label": queries.labels, "group": queries.sizes, "weight": queries.even_weights()}
    return {"label": queries.labels, "weight": queries.weights}


def _build(
    matrix_type: type[xgb.DMatrix],
    X: Matrix | RowSubset,
    settings: TrainingSettings,
    class_starts: np.ndarray,
    options: Params,
) -> xgb.DMatrix:
    n_rows, n_features = X.shape
    options = options | matrix_options(settings, n_features)
    options["base_margin"] = start_of_rows(class_starts, n_rows)
    # Weights move the bins' edges, so they cannot be added to a finished matrix.
    takes_blocks = matrix_type is xgb.QuantileDMatrix and options.get("weight") is None
    # XGBoost reads the rows through a callback, and crashes if Ctrl-C is raised there.
    with deferred_interrupts():
        if isinstance(X, RowSubset) and takes_blocks:
            return _quantised_in_blocks(X, options)
        return matrix_type(with_explicit_zeros(X), **options)


def _quantised_in_blocks(X: RowSubset, options: Params) -> xgb.QuantileDMatrix:
    """Build the matrix that a copy of the rows would give, without making that copy."""
    options = dict(options)
    targets = {name: options.pop(name, None) for name in ("label", "group", "base_margin")}
    blocks = _Blocks(X, options.pop("feature_types", None))
    matrix = xgb.QuantileDMatrix(blocks, **options)
    matrix.set_info(**targets)
    return matrix


class _Blocks(xgb.DataIter):
    """Hands XGBoost a subset's rows, a block at a time."""

    def __init__(self, X: RowSubset, feature_types: list[str] | None) -> None:
        super().__init__()
        self._X = X
        self._feature_types = feature_types
        self.reset()

    def reset(self) -> None:
        self._blocks = self._X.blocks()

    def next(self, input_data: Callable[..., None]) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            input_data(data=block, feature_types=self._feature_types)
        return block is not None
