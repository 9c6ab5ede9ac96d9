"""Train and predict with XGBoost."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Self

import numpy as np

from boostrank.core.checks import require
from boostrank.hosts.contract import Settings, Training, dense
from boostrank.hosts.monitor import Monitor

xgb: Any = require("xgboost", "xgboost")

_NAMES = {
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
_ALIASES = {**_NAMES, "min_split_loss": "gamma", "random_state": "seed", "n_jobs": "nthread"}
_RESERVED = {
    "objective": "objective",
    "num_class": "objective",
    "eval_metric": "eval_metric",
    "seed": "random_state",
    "nthread": "n_jobs",
    "monotone_constraints": "monotone_constraints",
}
_ZEROS_ARE_VALUES = "XGBoost would take omitted zeros for missing values"
_CELLS_AT_ONCE = 1 << 24


class Model:
    """An XGBoost booster."""

    def __init__(self, booster: Any) -> None:
        self.booster, self._n_threads = booster, 0

    @property
    def n_rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    def predict(self, X: Any, n_threads: int) -> np.ndarray:
        self._use(n_threads)
        if isinstance(X, np.ndarray):
            return self.booster.inplace_predict(X, predict_type="margin").astype(np.float64)
        step = max(_CELLS_AT_ONCE // X.shape[1], 1)
        blocks = (X[first : first + step].toarray() for first in range(0, X.shape[0], step))
        return np.concatenate([self.predict(block, n_threads) for block in blocks])

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round, up to a constant."""
        steps = (
            self.booster.inplace_predict(X, (at, at + 1), "margin") for at in range(self.n_rounds)
        )
        return accumulate(step.astype(np.float64) for step in steps)

    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds."""
        return type(self)(self.booster[:n_rounds])

    def contributions(self, X: Any, n_threads: int) -> np.ndarray:
        self._use(n_threads)
        types = {"feature_types": self.booster.feature_types, "enable_categorical": True}
        data = xgb.DMatrix(dense(X, _ZEROS_ARE_VALUES), **types)
        return self.booster.predict(data, pred_contribs=True)[:, :-1].astype(np.float64)

    def _use(self, n_threads: int) -> None:
        if n_threads != self._n_threads:  # Setting it makes XGBoost configure itself again.
            self.booster.set_param("nthread", n_threads)
            self._n_threads = n_threads

    def importances(self) -> np.ndarray:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{i}", 0.0) for i in range(self.booster.num_features())])

    def to_bytes(self, raw_format: str = "ubj") -> bytes:
        return bytes(self.booster.save_raw(raw_format))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(xgb.Booster(model_file=bytearray(content)))

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every split's feature and threshold."""
        splits = self.booster.trees_to_dataframe().dropna(subset="Split")
        return splits["Feature"].str[1:].to_numpy(int), splits["Split"].to_numpy(float)

    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        return self.from_bytes(self.to_bytes()).booster.inplace_predict(X)

    def to_onnx(self, inputs: list[Any]) -> Any:
        from onnxmltools import convert_xgboost

        booster = self.booster.copy()
        # The converter takes a ranking objective for a classifier.
        booster.set_param("objective", "reg:squarederror")
        return convert_xgboost(booster, initial_types=inputs)


class RoundEnd(xgb.callback.TrainingCallback):
    """Reports each round to a `Monitor`."""

    def __init__(self, monitor: Monitor) -> None:
        super().__init__()
        self.monitor, self.value = monitor, None

    def metric(self, scores: np.ndarray, _: Any) -> tuple[str, float]:
        """Score the validation set. The value is kept, since XGBoost's log rounds it."""
        self.value = self.monitor.score(scores, "xgboost")  # type: ignore[assignment]
        return self.monitor.name, self.value  # type: ignore[return-value]

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return self.monitor.end_round(self.value)


def train(training: Training) -> Model:
    """Boost, and cut the model to the rounds worth keeping."""
    settings, earlier, gradients = training.settings, training.init_model, training.gradients
    params = parameters(settings)
    shared = matrix_options(settings, training.X.shape[1])
    # Quantised data would blur the earlier trees' thresholds, and only "hist" can use it.
    quantised = earlier is None and params["tree_method"] == "hist"
    make = xgb.QuantileDMatrix if quantised else xgb.DMatrix
    shared |= {"max_bin": params["max_bin"]} if quantised else {}
    data = make(dense(training.X, _ZEROS_ARE_VALUES), **_targets(training), **shared)
    evals = []
    if training.X_val is not None:
        shared |= {"ref": data} if quantised else {}
        evals = [(make(dense(training.X_val, _ZEROS_ARE_VALUES), **shared), "valid")]
    round_end = RoundEnd(training.monitor)
    booster = xgb.train(
        params,
        data,
        settings.common["n_estimators"],
        evals=evals,
        obj=gradients and (lambda scores, _: gradients(scores, "xgboost")),
        custom_metric=round_end.metric,
        xgb_model=earlier and earlier.booster,
        callbacks=[round_end, *training.callbacks],
        verbose_eval=False,
    )
    kept = training.monitor.rounds_to_keep + (earlier.n_rounds if earlier else 0)
    best = int(booster.attr("best_iteration") or kept) + 1  # A callback may ask for fewer.
    return Model(booster).cut(min(kept, best))


def matrix_options(settings: Settings, n_features: int) -> dict[str, Any]:
    """Return the arguments that tell a DMatrix which columns are categories."""
    if not settings.categories:
        return {"nthread": settings.n_threads}
    types = ["c" if column in settings.categories else "q" for column in range(n_features)]
    return {"nthread": settings.n_threads, "feature_types": types, "enable_categorical": True}


def _targets(training: Training) -> dict[str, Any]:
    queries, built_in = training.queries, training.settings.built_in
    if built_in is None or not built_in.startswith("rank:"):
        return {"label": queries.labels, "weight": queries.weights if built_in else None}
    return {"label": queries.labels, "group": queries.sizes, "weight": queries.even_weights()}


def parameters(settings: Settings) -> dict[str, Any]:
    """Return XGBoost's parameters, refusing any that would have no effect."""
    params = settings.merged(_NAMES, lambda key: _ALIASES.get(key, key), _RESERVED)
    params["max_depth"] = max(params["max_depth"], 0)
    if params.get("booster") == "gblinear":
        raise ValueError('For a linear model, use backend="linear".')
    if params.get("booster") == "dart" or params.get("rate_drop"):
        settings.refuse_dart()
    if settings.monotone is not None:
        params["monotone_constraints"] = tuple(settings.monotone)
    if settings.built_in:
        params["objective"] = settings.built_in
    else:
        params.setdefault("base_score", 0)
    if settings.n_outputs > 1:
        params |= {"objective": "multi:softprob", "num_class": settings.n_outputs}
    fixed = {"seed": settings.seed, "nthread": settings.n_threads, "disable_default_eval_metric": 1}
    params = {"tree_method": "hist", "grow_policy": "lossguide", **params, **fixed}
    if settings.params:
        _refuse_unused(params, settings)
    return params


def _refuse_unused(params: dict[str, Any], settings: Settings) -> None:
    harmless = {key: value for key, value in params.items() if "constraints" not in key}
    probe = xgb.Booster({**harmless, "num_feature": 1, "validate_parameters": False})
    used = {*_keys(json.loads(probe.save_config())), "verbosity", "interaction_constraints"}
    if not settings.built_in:
        used -= {"scale_pos_weight"}
    for key in settings.params:
        if _ALIASES.get(key, key) not in used:
            raise ValueError(
                f"XGBoost does not use the parameter {key!r} here. Check its spelling or remove it."
            )


def _keys(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        yield from config
        config = list(config.values())
    if isinstance(config, list):
        for value in config:
            yield from _keys(value)
