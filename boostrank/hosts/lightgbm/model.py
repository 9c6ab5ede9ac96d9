"""A trained LightGBM model."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, Self

import lightgbm as lgb
import numpy as np
from scipy import sparse

from boostrank.core.typing import Matrix
from boostrank.forest.lightgbm_text import read_forest, read_trees
from boostrank.forest.tree_walk import Forest, walk
from boostrank.hosts.forks import has_lost_workers, usable_threads
from boostrank.hosts.lightgbm import files
from boostrank.hosts.lightgbm.edits import edit_count

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxmltools.convert.common.data_types import FloatTensorType

_DEFAULT_THREADS = 0  # LightGBM's code for OpenMP's default number of threads


class _Version(NamedTuple):
    """Everything that changes when a user replaces or edits a booster."""

    booster: lgb.Booster
    n_edits: int
    best_iteration: int


class Model:
    """A LightGBM booster. Users can reach it, and may edit it."""

    def __init__(self, booster: lgb.Booster) -> None:
        self.booster = booster
        # One attribute, so that no thread sees a version with another version's trees.
        self._cached_forest: tuple[_Version | None, Forest | None] = (None, None)

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)  # The booster's own pickling hangs in a fork.

    @property
    def n_rounds(self) -> int:
        return self.booster.current_iteration()

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores, by the faster `walk` wherever it applies."""
        forest = None if sparse.issparse(X) else self._forest()
        if forest is not None:
            return walk(forest, X, n_threads)
        n_threads = usable_threads("lightgbm", n_threads)
        return np.asarray(self.booster.predict(X, raw_score=True, num_threads=n_threads))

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
        n_threads = usable_threads("lightgbm", n_threads)
        values: Matrix = self.booster.predict(X, pred_contrib=True, num_threads=n_threads)
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        return values[:, :-1]  # The last column is the expected score.

    def importances(self) -> np.ndarray:
        """Return the total gain of each feature's splits."""
        return self.booster.feature_importance("gain")

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every split's feature and threshold."""
        trees = read_trees(self._text())
        features = np.concatenate([tree.split_feature for tree in trees])
        thresholds = np.concatenate([tree.threshold for tree in trees])
        return features, thresholds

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
        with _fork_safe():
            return convert_lightgbm(lgb.Booster(model_str=text), initial_types=inputs)

    def _forest(self) -> Forest | None:
        """Return the booster's trees, reading them again if it has changed."""
        booster = self.booster
        version = _Version(booster, edit_count(booster), booster.best_iteration)
        cached_version, forest = self._cached_forest
        if version != cached_version:
            forest = read_forest(self._text())
            self._cached_forest = (version, forest)
        return forest

    def _text(self, n_rounds: int | None = None) -> str:
        with _fork_safe():
            return self.booster.model_to_string(num_iteration=n_rounds)

    @classmethod
    def _from_text(cls, text: str) -> Self:
        with _fork_safe():
            return cls(lgb.Booster(model_str=text))


@contextmanager
def _fork_safe() -> Iterator[None]:
    """In a fork, keep to one thread the calls that take no ``num_threads``: loading and saving."""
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
