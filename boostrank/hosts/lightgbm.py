"""Train and predict with LightGBM."""

import difflib
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from scipy import sparse

from boostrank.hosts.contract import Settings, Training
from boostrank.hosts.tree_walk import Forest, read_forest, round_down, tree_fields, walk

_NAMES = {
    "learning_rate": "learning_rate",
    "num_leaves": "num_leaves",
    "max_depth": "max_depth",
    "min_child_weight": "min_sum_hessian_in_leaf",
    "subsample": "bagging_fraction",
    "colsample_bytree": "feature_fraction",
    "reg_alpha": "lambda_l1",
    "reg_lambda": "lambda_l2",
    "max_bin": "max_bin",
}
_RESERVED = {
    "objective": "objective",
    "num_class": "objective",
    "metric": "eval_metric",
    "eval_at": "eval_metric",
    "num_iterations": "n_estimators",
    "early_stopping_round": "early_stopping_rounds",
    "early_stopping_min_delta": "early_stopping_rounds",
    "first_metric_only": "early_stopping_rounds",
    "seed": "random_state",
    "num_threads": "n_jobs",
    "monotone_constraints": "monotone_constraints",
    "categorical_feature": "own handling of text and category columns",
}
_OF_BUILT_INS = re.compile(
    "lambdarank_.*|label_gain|sigmoid|alpha|fair_c|poisson_.*|tweedie_.*|is_unbalance|reg_sqrt"
    "|scale_pos_weight|boost_from_average|objective_seed|bagging_by_query"
)
_OF_DART = re.compile("drop_.*|.*_drop|xgboost_dart_mode")
_OF_FILES = re.compile(
    "task|config|data|valid|header|.*_column|two_round|.*_binary|.*put_(model|result)|predict_.*"
    "|pred_early_stop.*|.*_predict|convert_model.*|metric_freq|is_provide_training_metric"
)


class Model:
    """A LightGBM booster."""

    def __init__(self, booster: lgb.Booster) -> None:
        self.booster = booster

    @property
    def n_rounds(self) -> int:
        return self.booster.current_iteration()

    def predict(self, X: Any, n_threads: int) -> np.ndarray:
        if self._forest is None or sparse.issparse(X):
            return np.asarray(self.booster.predict(X, raw_score=True, num_threads=n_threads))
        return walk(self._forest, np.require(X, np.float32, "C"), self._n_outputs, n_threads)

    @cached_property
    def _forest(self) -> Forest | None:
        return read_forest(self.booster.model_to_string())

    @cached_property
    def _n_outputs(self) -> int:
        return self.booster.num_model_per_iteration()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.booster,)

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""
        steps = (self.booster.predict(X, at, 1, raw_score=True) for at in range(self.n_rounds))
        return accumulate(map(np.asarray, steps))

    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds, with nothing of the training attached."""
        return self.from_bytes(self.booster.model_to_string(num_iteration=n_rounds).encode())

    def contributions(self, X: Any, n_threads: int) -> np.ndarray:
        values: Any = self.booster.predict(X, pred_contrib=True, num_threads=n_threads)
        return (values.toarray() if sparse.issparse(values) else values)[:, :-1]

    def importances(self) -> np.ndarray:
        return self.booster.feature_importance("gain")

    def to_bytes(self) -> bytes:
        return self.booster.model_to_string().encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(lgb.Booster(model_str=content.decode()))

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every split's feature and threshold."""
        trees = tree_fields(self.booster.model_to_string())
        features = np.concatenate([tree["split_feature"] for tree in trees])
        return features, np.concatenate([tree["threshold"] for tree in trees])

    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        return np.asarray(self.from_bytes(self.to_bytes()).booster.predict(X))

    def to_onnx(self, inputs: list[Any]) -> Any:
        from onnxmltools import convert_lightgbm

        text = self.booster.model_to_string()
        text = re.sub("^threshold=(.*)", _round_thresholds_down, text, flags=re.MULTILINE)
        text = re.sub("^(objective|tree_sizes)=.*\n", "", text, flags=re.MULTILINE)
        # The converter refuses a custom objective. Raw scores are what a regressor predicts.
        text = text.replace("\nfeature_names=", "\nobjective=regression\nfeature_names=", 1)
        text = re.sub(r"\[objective: .*\]", "[objective: regression]", text)
        return convert_lightgbm(lgb.Booster(model_str=text), initial_types=inputs)


def _round_thresholds_down(line: re.Match[str]) -> str:
    """ONNX holds float32 thresholds, which the converter would round to the nearest."""
    return "threshold=" + " ".join(map(repr, round_down(np.array(line[1].split(), float)).tolist()))


def train(training: Training) -> Model:
    """Boost, and cut the model to the rounds worth keeping."""
    settings, monitor, queries = training.settings, training.monitor, training.queries
    params = parameters(settings)
    categorical: Any = list(settings.categories) or "auto"
    data = lgb.Dataset(
        training.X,
        queries.labels,
        group=queries.sizes,
        weight=queries.weights,
        categorical_feature=categorical,
    )
    if (gradients := training.gradients) is not None:
        params["objective"] = lambda scores, _: gradients(scores, "lightgbm")
    valid_sets = []
    if training.X_val is not None:
        blank = np.zeros(training.X_val.shape[0])
        valid_sets = [
            lgb.Dataset(training.X_val, blank, reference=data, categorical_feature=categorical)
        ]

    def end_round(env: Any) -> None:
        results = env.evaluation_result_list
        if monitor.end_round(results[0][2] if results else None):
            raise lgb.EarlyStopException(env.iteration, results)

    end_round.order = -1000  # type: ignore[attr-defined]  # Before a user's callback can stop it.
    earlier = training.init_model
    try:
        booster = lgb.train(
            params,
            data,
            settings.common["n_estimators"],
            valid_sets=valid_sets,
            valid_names=["valid"],
            feval=lambda scores, _: (monitor.name, monitor.score(scores, "lightgbm"), True),
            init_model=earlier and earlier.booster,
            callbacks=[end_round, *training.callbacks],
            keep_training_booster=True,
        )
    except lgb.basic.LightGBMError as error:
        if "num_features()" not in str(error):
            raise
        raise ValueError("Every feature is constant, so there is nothing to split on.") from None
    kept = monitor.rounds_to_keep + (earlier.n_rounds if earlier else 0)
    return Model(booster).cut(
        min(kept, booster.best_iteration or kept)
    )  # A callback may ask for fewer.


def parameters(settings: Settings) -> dict[str, Any]:
    """Return LightGBM's parameters, refusing any that would have no effect."""
    params = settings.merged(_NAMES, _canonical, _RESERVED)
    is_dart = params.get("boosting") == "dart"
    is_goss = "goss" in (params.get("boosting"), params.get("data_sample_strategy"))
    for key in settings.params:
        name = _canonical(key)
        idle = {
            "with a boostrank objective": settings.built_in is None
            and _OF_BUILT_INS.fullmatch(name),
            "without dart": not is_dart and _OF_DART.fullmatch(name),
            "without goss": not is_goss and name in ("top_rate", "other_rate"),
            "in a Ranker": _OF_FILES.fullmatch(name),
        }
        if any(idle.values()):
            raise ValueError(f"{key!r} has no effect {next(filter(idle.get, idle))}. Remove it.")
    if is_dart:
        settings.refuse_dart()
    if is_goss and "subsample" not in settings.chosen:
        params["bagging_fraction"] = 1.0
    if settings.monotone is not None:
        params["monotone_constraints"] = list(settings.monotone)
    defaults = {
        "verbosity": -1,
        "bagging_freq": int(params["bagging_fraction"] < 1),
        "feature_pre_filter": False,
        "quant_train_renew_leaf": True,
        # Left to choose a layout, LightGBM times both, and the two round differently.
        "deterministic": True,
        "force_col_wise": not params.get("force_row_wise", False),
    }
    fixed = {"metric": "None", "seed": settings.seed, "num_threads": settings.n_threads}
    outputs = {"num_class": settings.n_outputs}
    return {**defaults, **params, **fixed, **outputs, "objective": settings.objective}


def _canonical(key: str) -> str:
    if key not in _aliases():
        close = difflib.get_close_matches(key, _aliases(), 1)
        advice = f"Did you mean {close[0]!r}?" if close else "Remove it."
        raise ValueError(f"LightGBM has no parameter {key!r}. {advice}")
    return _aliases()[key]


@cache
def _aliases() -> dict[str, str]:
    table = lgb.basic._ConfigAliases._get_all_param_aliases()  # LightGBM has no public list.
    return {alias: name for name, aliases in table.items() for alias in (name, *aliases)}
