"""Train and predict with XGBoost."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from boostrank.core.callbacks.caller import parameters_of
from boostrank.core.checks import require
from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.runtime.interrupts import deferred_interrupts
from boostrank.core.runtime.threads import within_binding
from boostrank.hosts import xgboost_cuda, xgboost_files
from boostrank.hosts.contract import Training, TrainingSettings, dense, start_of_rows
from boostrank.hosts.forks import openmp_threads, with_live_helpers, without_lost_helpers
from boostrank.objectives.base import Gradients

xgb: Any = require("xgboost", "xgboost")
_VERSION = tuple(map(int, xgb.__version__.split(".")[:2]))

NAMES = {
    "learning_rate": "eta",
    "num_leaves": "max_leaves",
    "max_depth": "max_depth",
    "min_child_weight": "min_child_weight",
    "subsample": "subsample",
    "colsample_bytree": "colsample_bytree",
    "reg_alpha": "alpha",
    "reg_lambda": "lambda",
    "max_bin": "max_bin",
}
_ALIASES = {**NAMES, "min_split_loss": "gamma", "random_state": "seed", "n_jobs": "nthread"}
_RESERVED = {
    "objective": "objective",
    "num_class": "objective",
    "eval_metric": "eval_metric",
    "seed": "random_state",
    "nthread": "n_jobs",
    "monotone_constraints": "monotone_constraints",
}
_IN_UNITS_OF_THE_LOSS = {"lambda", "alpha", "gamma", "min_child_weight"}
_ZEROS_ARE_VALUES = "XGBoost would take omitted zeros for missing values"
_CELLS_AT_ONCE = 1 << 24


class Model:
    """An XGBoost booster."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        # XGBoost applies a changed setting during its next call, which is not safe if several
        # threads make one. So the booster is settled now, and each call's number of threads is set
        # through OpenMP instead.
        booster.set_param("nthread", 0)
        booster.save_config()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)  # The booster's own pickling hangs in a fork.

    @property
    def n_rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    def predict(self, X: Any, n_threads: int) -> np.ndarray:
        if is_on_device(X) and xgboost_cuda.is_built_for_cuda():
            return xgboost_cuda.predict(self.booster, X)
        X = on_host(X)
        if isinstance(X, np.ndarray):
            with openmp_threads("xgboost", n_threads):
                return self._margins(X)
        step = max(_CELLS_AT_ONCE // X.shape[1], 1)
        blocks = (X[first : first + step].toarray() for first in range(0, X.shape[0], step))
        return np.concatenate([self.predict(block, n_threads) for block in blocks])

    def _margins(self, X: np.ndarray, **options: Any) -> np.ndarray:
        return self.booster.inplace_predict(X, predict_type="margin", **options).astype(np.float64)

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""

        @without_lost_helpers("xgboost")
        def one_round(at: int, base_margin: np.ndarray | None) -> np.ndarray:
            return self._margins(X, iteration_range=(at, at + 1), base_margin=base_margin)

        first = one_round(0, None)
        zeros = np.zeros_like(first)  # In place of base_score, which counts only once.
        return accumulate((one_round(at, zeros) for at in range(1, self.n_rounds)), initial=first)

    @without_lost_helpers("xgboost")
    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds."""
        return type(self)(self.booster[:n_rounds])

    def shifted(self, shift: np.ndarray) -> Self:
        """Return the model with a constant added to each output."""
        if not shift.any():
            return self
        content = self.to_bytes("json")
        return self.from_bytes(xgboost_files.with_shifted_leaves(content, np.atleast_1d(shift)))

    def contributions(self, X: Any, n_threads: int) -> np.ndarray:
        types = {"feature_types": self.booster.feature_types, "enable_categorical": True}
        with openmp_threads("xgboost", n_threads):
            data = xgb.DMatrix(dense(X, _ZEROS_ARE_VALUES), **types)
            return self.booster.predict(data, pred_contribs=True)[:, :-1].astype(np.float64)

    def importances(self) -> np.ndarray:
        importances = np.zeros(self.booster.num_features())
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            importances[int(name.removeprefix("f"))] = gain
        return importances

    @without_lost_helpers("xgboost")
    def to_bytes(self, raw_format: str = "ubj") -> bytes:
        return xgboost_files.with_plain_base_score(bytes(self.booster.save_raw(raw_format)))

    @classmethod
    @without_lost_helpers("xgboost")
    def from_bytes(cls, content: bytes) -> Self:
        return cls(xgb.Booster(model_file=bytearray(xgboost_files.with_plain_base_score(content))))

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every numeric split's feature and threshold."""
        return xgboost_files.numeric_splits(self.to_bytes("json"))

    @without_lost_helpers("xgboost")
    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        return self.from_bytes(self.to_bytes()).booster.inplace_predict(X)

    @without_lost_helpers("xgboost")
    def to_onnx(self, inputs: list[Any]) -> Any:
        from onnxmltools import convert_xgboost

        booster = self.booster.copy()
        # The converter takes a ranking objective for a classifier.
        booster.set_param("objective", "reg:squarederror")
        return convert_xgboost(booster, initial_types=inputs)


class RoundEnd(xgb.callback.TrainingCallback):
    """Reports each round to a training's `Monitor`."""

    def __init__(self, training: Training) -> None:
        super().__init__()
        self.monitor = training.monitor
        self.abandoned = training.abandoned
        self.value: float | None = None

    def metric(self, scores: np.ndarray, _: Any) -> tuple[str, float]:
        """Score the validation set. The value is kept, since XGBoost's log rounds it."""
        self.value = self.monitor.score(scores, "xgboost")
        return self.monitor.name, self.value

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return self.monitor.end_round(self.value) or self.abandoned.is_set()


@with_live_helpers
def train(training: Training) -> Model:
    """Boost, and cut the model to the rounds worth keeping."""
    params = parameters(training.settings)
    device = training.device
    if device is None:
        return _train(training, params)
    params = xgboost_cuda.for_device(params, training.settings, device)
    with device.active():
        X = device.put(dense(training.X, _ZEROS_ARE_VALUES))
        X_val = training.X_val
        if X_val is not None:
            X_val = device.put(dense(X_val, _ZEROS_ARE_VALUES))
        device.release_unused_memory()
        return _train(replace(training, X=X, X_val=X_val), params)


def _train(training: Training, params: dict[str, Any]) -> Model:
    earlier = training.earlier_model
    margin = np.zeros(())
    if earlier is None:  # An earlier model brings its own base_score.
        params, margin = with_start(params, training.settings, training.start_score)
    else:  # XGBoost would go on from whatever this thread drew last, and ignore the seed.
        params.setdefault("seed_per_iteration", True)
    round_end = RoundEnd(training)
    callbacks = [round_end, *training.callbacks]
    if xgboost_cuda.keeps_scores(training):
        with xgboost_cuda.preparing_objective(training):
            data, _ = _matrices(replace(training, X_val=None), params, margin)
        booster = xgboost_cuda.boost(params, data, training, margin, round_end.metric, callbacks)
    else:
        data, evals = _matrices(training, params, margin)
        booster = xgb.train(
            params,
            data,
            training.settings.common["n_estimators"],
            evals=evals,
            obj=training.gradients and partial(_gradients, training),
            custom_metric=round_end.metric,
            xgb_model=earlier and earlier.booster,
            callbacks=callbacks,
            verbose_eval=False,
        )
    booster.set_param("device", "cpu")  # The model must not need a GPU.
    kept = training.monitor.rounds_to_keep + (earlier.n_rounds if earlier else 0)
    best = int(booster.attr("best_iteration") or kept) + 1  # A callback may ask for fewer.
    return Model(booster).cut(min(kept, best)).shifted(margin)


def _gradients(training: Training, scores: np.ndarray, _: Any) -> Gradients:
    assert training.gradients is not None
    if training.device is not None:
        scores = training.device.put(scores)
    return training.gradients(scores, "xgboost")


def with_start(
    params: dict[str, Any], settings: TrainingSettings, start: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the parameters of a new model with this start score, and what they cannot hold of it.

    Before 3.1 XGBoost has one ``base_score`` for all classes. So a start for each class is left to
    be given as ``base_margin`` in training, and to `Model.shifted` afterwards.
    """
    if settings.built_in or "base_score" in params:
        return params, np.zeros(())
    if start.ndim:
        return {**params, "base_score": 0}, start
    return {**params, "base_score": float(start)}, np.zeros(())


def _matrices(
    training: Training, params: dict[str, Any], margin: np.ndarray
) -> tuple[Any, list[tuple[Any, str]]]:
    """Return the training matrix, and the list of validation matrices with their names."""
    settings = training.settings

    def build(kind: Any, X: Any, **options: Any) -> Any:
        options |= matrix_options(settings, X.shape[1])
        base_margin = start_of_rows(margin, X.shape[0])
        rows = dense(X, _ZEROS_ARE_VALUES)
        with deferred_interrupts():  # XGBoost reads rows through a callback, and crashes with it.
            return kind(rows, base_margin=base_margin, **options)

    # Quantised data would blur the earlier trees' thresholds, and only "hist" can use it.
    quantised = training.init_model is None and params["tree_method"] == "hist"
    bins = {"max_bin": params["max_bin"]} if quantised else {}
    kind = xgb.QuantileDMatrix if quantised else xgb.DMatrix
    data = build(kind, training.X, **_targets(training), **bins)
    if training.X_val is None:
        return data, []
    # A category that the training rows lack would be quantised as the last one that they have.
    if quantised and not settings.categories:
        valid = build(xgb.QuantileDMatrix, training.X_val, ref=data, **bins)
    else:
        valid = build(xgb.DMatrix, training.X_val)
    return data, [(valid, "valid")]


def matrix_options(settings: TrainingSettings, n_features: int) -> dict[str, Any]:
    """Return the arguments that tell a DMatrix which columns are categories."""
    options = {"nthread": within_binding("xgboost", settings.n_threads)}
    if not settings.categories:
        return options
    types = ["c" if column in settings.categories else "q" for column in range(n_features)]
    return {**options, "feature_types": types, "enable_categorical": True}


def _targets(training: Training) -> dict[str, Any]:
    queries, built_in = training.queries, training.settings.built_in
    if built_in is None or not built_in.startswith("rank:"):
        return {"label": queries.labels, "weight": queries.weights if built_in else None}
    return {"label": queries.labels, "group": queries.sizes, "weight": queries.even_weights()}


def parameters(settings: TrainingSettings) -> dict[str, Any]:
    """Return XGBoost's parameters, refusing any that would have no effect. See `with_start` too."""
    params = settings.merged(NAMES, canonical, _RESERVED)
    params["max_depth"] = max(int(params["max_depth"]), 0)
    if params.get("booster") == "gblinear":
        raise ValueError('For a linear model, use backend="linear".')
    if params.get("multi_strategy") == "multi_output_tree" and _VERSION < (3, 2):
        # Asking for such trees' gains crashes the process.
        raise ValueError("multi_output_tree needs XGBoost 3.2 or later. Remove it from params.")
    if params.get("tree_method") == "exact":
        params = _for_exact(params, settings)
    if settings.loss_scale != 1:
        for name in params.keys() & _IN_UNITS_OF_THE_LOSS:
            params[name] = float(params[name]) * settings.loss_scale
    if settings.monotone is not None:
        params["monotone_constraints"] = tuple(settings.monotone)
    if settings.built_in:
        params["objective"] = settings.built_in
    if settings.n_outputs > 1:
        params |= {"objective": "multi:softprob", "num_class": settings.n_outputs}
    fixed = {
        "seed": settings.seed,
        "nthread": within_binding("xgboost", settings.n_threads),
        "disable_default_eval_metric": 1,
    }
    params = {"tree_method": "hist", "grow_policy": "lossguide", **params, **fixed}
    if settings.params:
        _check_as_understood(params, settings)
    return params


def canonical(key: str) -> str:
    """Return XGBoost's main name for a parameter."""
    return _ALIASES.get(key, key)


def _for_exact(params: dict[str, Any], settings: TrainingSettings) -> dict[str, Any]:
    """The exact method has no bins, and grows whole levels, so it is limited by depth alone."""
    if settings.given(NAMES, canonical) & {"max_leaves", "max_bin"}:
        raise ValueError(
            'num_leaves and max_bin have no effect with tree_method="exact". Set max_depth instead.'
        )
    if settings.categories:
        raise ValueError('tree_method="exact" cannot split on text columns. Remove it from params.')
    depth = params["max_depth"] or math.ceil(math.log2(params["max_leaves"]))
    return {"grow_policy": "depthwise", **params, "max_depth": depth, "max_leaves": 0}


def _check_as_understood(params: dict[str, Any], settings: TrainingSettings) -> None:
    """Have XGBoost read the parameters, since it takes several spellings of a value."""
    harmless = {key: value for key, value in params.items() if "constraints" not in key}
    harmless.pop("device", None)  # The probe needs no GPU.
    one_cell = xgb.DMatrix(np.zeros((1, 1)), nthread=1)
    probe = xgb.Booster({**harmless, "validate_parameters": False}, [one_cell])
    used = {*_keys(json.loads(probe.save_config())), "verbosity", "interaction_constraints"}
    if not settings.built_in:
        used -= {"scale_pos_weight"}
    if _drops_trees(parameters_of(probe)):
        settings.refuse_dart()
    elif params.get("booster") != "dart":
        used -= {"sample_type", "normalize_type", "skip_drop"}
    for key in settings.params:
        if canonical(key) not in used:
            raise ValueError(
                f"XGBoost does not use the parameter {key!r} here. Check its spelling or remove it."
            )


def _drops_trees(understood: Mapping[str, str]) -> bool:
    return float(understood.get("rate_drop", 0)) > 0 or understood.get("one_drop") == "1"


def _keys(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        yield from config
        config = list(config.values())
    if isinstance(config, list):
        for value in config:
            yield from _keys(value)
