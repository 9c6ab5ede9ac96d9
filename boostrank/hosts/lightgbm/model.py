"""A trained LightGBM model."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, Self

import lightgbm as lgb
import numpy as np

from boostrank.core.typing import Matrix
from boostrank.forest.forest import Forest
from boostrank.forest.lightgbm_text import read_forest, read_splits
from boostrank.hosts.edits import edit_count
from boostrank.hosts.forks import has_lost_workers, usable_threads
from boostrank.hosts.lightgbm import files
from boostrank.hosts.trees import BoostedTrees

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxmltools.convert.common.data_types import FloatTensorType

_DEFAULT_THREADS = 0  # LightGBM's code for OpenMP's default number of threads
_METHODS_THAT_EDIT = (
    "model_from_string",
    "rollback_one_iter",
    "set_leaf_output",
    "shuffle_models",
    "update",
)


class Model(BoostedTrees):
    """A LightGBM booster."""

    def __init__(self, booster: lgb.Booster) -> None:
        self.booster = booster

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)  # The booster's own pickling hangs in a fork.

    @property
    def n_rounds(self) -> int:
        return self.booster.current_iteration()

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""

        def scores_of_round(index: int) -> np.ndarray:
            n_threads = usable_threads("lightgbm", _DEFAULT_THREADS)
            scores = self.booster.predict(
                X, start_iteration=index, num_iteration=1, raw_score=True, num_threads=n_threads
            )
            return np.asarray(scores)

        return accumulate(map(scores_of_round, range(self.n_rounds)))

    def contributions(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return each feature's SHAP value in each row."""
        if self._reading().scorer is None:
            raise ValueError(
                "The model was trained with linear_tree, for which LightGBM gives no SHAP values. "
                "To explain its scores, train it without that setting."
            )
        n_threads = usable_threads("lightgbm", n_threads)
        values: Matrix = self.booster.predict(X, pred_contrib=True, num_threads=n_threads)
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        return values[:, :-1]  # The last column is the expected score.

    def importances(self) -> np.ndarray:
        """Return the total gain of each feature's splits."""
        return self.booster.feature_importance("gain")

    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds, with nothing of the training attached."""
        return self._from_text(self._text(n_rounds))

    def shifted(self, shift: np.ndarray) -> Self:
        """Return the model with a constant added to each output."""
        if not shift.any():
            return self
        return self._from_text(files.with_shifted_leaves(self._text(), np.atleast_1d(shift)))

    def to_bytes(self) -> bytes:
        """Return LightGBM's own model file."""
        return self._text().encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read LightGBM's own model file."""
        return cls._from_text(content.decode())

    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        exported = self.from_bytes(self.to_bytes())
        return np.asarray(exported.booster.predict(X, num_threads=1))

    def to_onnx(self, inputs: list[tuple[str, "FloatTensorType"]]) -> "ModelProto":
        """Convert the model, given the name and the type of its input."""
        from onnxmltools import convert_lightgbm

        text = files.for_onnx_converter(self._text())
        with fork_safe():
            return convert_lightgbm(lgb.Booster(model_str=text), initial_types=inputs)

    def _version(self) -> object:
        booster = self.booster
        return booster, edit_count(booster, _METHODS_THAT_EDIT), booster.best_iteration

    def _read_forest(self) -> Forest:
        return read_forest(self._text())

    def _written_split_points(self) -> tuple[np.ndarray, np.ndarray]:
        return read_splits(self._text())

    def _predict_with_host(self, X: Matrix, n_threads: int) -> np.ndarray:
        n_threads = usable_threads("lightgbm", n_threads)
        return np.asarray(self.booster.predict(X, raw_score=True, num_threads=n_threads))

    def _text(self, n_rounds: int | None = None) -> str:
        with fork_safe():
            return self.booster.model_to_string(num_iteration=n_rounds)

    @classmethod
    def _from_text(cls, text: str) -> Self:
        with fork_safe():
            return cls(lgb.Booster(model_str=text))


@contextmanager
def fork_safe() -> Iterator[None]:
    """In a fork, keep to one thread the calls that take no ``num_threads``: loading and saving.

    The limit holds for the whole process. If another thread of the fork is training meanwhile, that
    training also runs on one thread until the call ends.
    """
    if not has_lost_workers():
        yield
        return
    library = lgb.basic._LIB  # LightGBM keeps a limit of its own, and ignores OpenMP's default.
    previous_limit = ctypes.c_int()
    library.LGBM_GetMaxThreads(ctypes.byref(previous_limit))
    library.LGBM_SetMaxThreads(1)
    try:
        yield
    finally:
        library.LGBM_SetMaxThreads(previous_limit)
