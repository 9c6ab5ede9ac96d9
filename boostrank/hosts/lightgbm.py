"""Train and predict with LightGBM."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import accumulate
from types import MethodType
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from scipy import sparse

from boostrank.forest.tree_walk import Forest, read_forest, round_down, tree_fields, walk
from boostrank.hosts.contract import Training, start_of_rows
from boostrank.hosts.forks import has_lost_helpers, usable_threads, with_live_helpers
from boostrank.hosts.lightgbm_parameters import NAMES as NAMES
from boostrank.hosts.lightgbm_parameters import canonical as canonical
from boostrank.hosts.lightgbm_parameters import parameters as parameters

_METHODS_THAT_EDIT = ("set_leaf_output", "shuffle_models", "model_from_string", "rollback_one_iter")


class Model:
    """A LightGBM booster. Users can reach it, and may edit it."""

    def __init__(self, booster: lgb.Booster) -> None:
        self.booster = booster
        self._read: tuple[object, Forest | None] = (None, None)  # Which edition, and its trees.

    @property
    def n_rounds(self) -> int:
        return self.booster.current_iteration()

    def predict(self, X: Any, n_threads: int) -> np.ndarray:
        forest = None if sparse.issparse(X) else self._forest()
        if forest is None:
            return np.asarray(self._host_predict(X, n_threads, raw_score=True))
        return walk(forest, X, n_threads)

    def _forest(self) -> Forest | None:
        """Return the booster's trees, reading them again if it has changed."""
        booster = self.booster
        edition = (booster, _edit_count(booster), booster.best_iteration)
        known_edition, forest = self._read
        if edition != known_edition:
            forest = read_forest(self._text())
            self._read = (edition, forest)
        return forest

    def _host_predict(self, X: Any, n_threads: int, **options: Any) -> Any:
        return self.booster.predict(X, num_threads=usable_threads("lightgbm", n_threads), **options)

    def _text(self, n_rounds: int | None = None) -> str:
        with _fork_safe():
            return self.booster.model_to_string(num_iteration=n_rounds)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)  # The booster's own pickling hangs in a fork.

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""
        steps = (
            self._host_predict(X, 0, start_iteration=at, num_iteration=1, raw_score=True)
            for at in range(self.n_rounds)
        )
        return accumulate(map(np.asarray, steps))

    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds, with nothing of the training attached."""
        return self.from_bytes(self._text(n_rounds).encode())

    def shifted(self, shift: np.ndarray) -> Self:
        """Return the model with a constant added to each output, in that output's first tree."""
        if not shift.any():
            return self
        header, *trees = self._text().split("\nTree=")
        for output, constant in enumerate(np.atleast_1d(shift)):
            trees[output] = _shifted_tree(trees[output], constant)
        header = re.sub("\ntree_sizes=.*", "", header)  # It counts bytes, and is optional.
        return self.from_bytes("\nTree=".join([header, *trees]).encode())

    def contributions(self, X: Any, n_threads: int) -> np.ndarray:
        values = self._host_predict(X, n_threads, pred_contrib=True)
        return (values.toarray() if sparse.issparse(values) else values)[:, :-1]

    def importances(self) -> np.ndarray:
        return self.booster.feature_importance("gain")

    def to_bytes(self) -> bytes:
        return self._text().encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with _fork_safe():
            return cls(lgb.Booster(model_str=content.decode()))

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every split's feature and threshold."""
        trees = tree_fields(self._text())
        features = np.concatenate([tree["split_feature"] for tree in trees])
        return features, np.concatenate([tree["threshold"] for tree in trees])

    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        return np.asarray(self.from_bytes(self.to_bytes())._host_predict(X, 1))

    def to_onnx(self, inputs: list[Any]) -> Any:
        from onnxmltools import convert_lightgbm

        text = self._text()
        text = re.sub("^threshold=(.*)", _round_thresholds_down, text, flags=re.MULTILINE)
        text = re.sub("^(objective|tree_sizes)=.*\n", "", text, flags=re.MULTILINE)
        # The converter refuses a custom objective. Raw scores are what a regressor predicts.
        text = text.replace("\nfeature_names=", "\nobjective=regression\nfeature_names=", 1)
        text = re.sub(r"\[objective: .*\]", "[objective: regression]", text)
        with _fork_safe():
            return convert_lightgbm(lgb.Booster(model_str=text), initial_types=inputs)


@contextmanager
def _fork_safe() -> Iterator[None]:
    """Cover the calls that take no ``num_threads``: reading a model, and writing one."""
    if not has_lost_helpers():
        yield
        return
    library = lgb.basic._LIB  # LightGBM keeps a number of its own, and ignores OpenMP's default.
    before = ctypes.c_int()
    library.LGBM_GetMaxThreads(ctypes.byref(before))
    library.LGBM_SetMaxThreads(1)
    try:
        yield
    finally:
        library.LGBM_SetMaxThreads(before)


def _edit_count(booster: Any) -> int:
    """Return how often a booster was edited since this was first asked.

    The methods are wrapped on the object, since tools that save a booster go by its exact class.
    """
    if not hasattr(booster.set_leaf_output, "__wrapped__"):
        booster.n_edits = 0
        for name in _METHODS_THAT_EDIT:
            setattr(booster, name, MethodType(_counted(getattr(type(booster), name)), booster))
    return booster.n_edits


def _counted(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def counted(booster: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(booster, *args, **kwargs)
        finally:
            booster.n_edits += 1

    return counted


def _shifted_tree(tree: str, constant: float) -> str:
    def shift(line: re.Match[str]) -> str:
        values = np.array(line[2].split(), float) + constant
        return line[1] + " ".join(map(repr, values.tolist()))

    return re.sub("^((?:leaf_value|leaf_const|internal_value)=)(.*)", shift, tree, flags=re.M)


def _round_thresholds_down(line: re.Match[str]) -> str:
    """ONNX holds float32 thresholds, which the converter would round to the nearest."""
    return "threshold=" + " ".join(map(repr, round_down(np.array(line[1].split(), float)).tolist()))


@with_live_helpers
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
        init_score=start_of_rows(training.start_score, queries.n_rows),
        categorical_feature=categorical,
    )
    if (gradients := training.gradients) is not None:
        params["objective"] = lambda scores, _: gradients(scores, "lightgbm")
    valid_sets = []
    if training.X_val is not None:
        n_rows = training.X_val.shape[0]
        valid = lgb.Dataset(
            training.X_val,
            np.zeros(n_rows),
            reference=data,
            init_score=start_of_rows(training.start_score, n_rows),
            categorical_feature=categorical,
        )
        valid_sets.append(valid)

    def end_round(env: Any) -> None:
        results = env.evaluation_result_list
        if monitor.end_round(results[0][2] if results else None) or training.abandoned.is_set():
            raise lgb.EarlyStopException(env.iteration, results)

    end_round.order = -1000  # type: ignore[attr-defined]  # Before a user's callback can stop it.
    earlier = training.earlier_model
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
    kept = min(kept, booster.best_iteration or kept)  # A callback may ask for fewer.
    return Model(booster).cut(kept).shifted(training.start_score)
