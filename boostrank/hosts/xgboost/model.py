"""A trained XGBoost model."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.typing import Matrix
from boostrank.forest import xgboost_json
from boostrank.forest.forest import Forest
from boostrank.hosts.edits import edit_count
from boostrank.hosts.forks import avoiding_lost_workers, openmp_threads
from boostrank.hosts.trees import BoostedTrees
from boostrank.hosts.xgboost import cuda, files
from boostrank.hosts.xgboost.bare_model import raw_base_scores
from boostrank.hosts.xgboost.library import xgb
from boostrank.hosts.xgboost.matrices import with_explicit_zeros

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxmltools.convert.common.data_types import FloatTensorType

_CELLS_AT_ONCE = 1 << 24
_METHODS_THAT_EDIT = ("boost", "load_config", "load_model", "set_param", "update")


class Model(BoostedTrees):
    """An XGBoost booster."""

    def __init__(self, booster: xgb.Booster) -> None:
        self.booster = booster
        # XGBoost applies a changed setting during its next call, which is not safe if several
        # threads make one. So that call is made now, and each prediction's number of threads is
        # set through OpenMP instead.
        booster.set_param({"nthread": 0})
        booster.save_config()

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)  # The booster's own pickling hangs in a fork.

    @property
    def n_rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores. Rows on a GPU are scored there, if this XGBoost can."""
        if is_on_device(X) and cuda.is_built_for_cuda():
            return cuda.predict(self.booster, X)
        return super().predict(on_host(X), n_threads)

    def stages(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""

        @avoiding_lost_workers("xgboost")
        def scores_of_round(index: int, base_margin: np.ndarray | None) -> np.ndarray:
            scores = self.booster.inplace_predict(
                X,
                iteration_range=(index, index + 1),
                predict_type="margin",
                base_margin=base_margin,
            )
            return scores.astype(np.float64)

        first = scores_of_round(0, None)
        zeros = np.zeros_like(first)  # In place of base_score, which counts only once.
        later = (scores_of_round(index, zeros) for index in range(1, self.n_rounds))
        return accumulate(later, initial=first)

    def contributions(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return each feature's SHAP value in each row."""
        types = self.booster.feature_types
        with openmp_threads("xgboost", n_threads):
            rows = xgb.DMatrix(with_explicit_zeros(X), feature_types=types, enable_categorical=True)
            values = self.booster.predict(rows, pred_contribs=True)
        return values[:, :-1].astype(np.float64)  # The last column is the expected score.

    def importances(self) -> np.ndarray:
        """Return the total gain of each feature's splits."""
        importances = np.zeros(self.booster.num_features())
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            importances[int(name.removeprefix("f"))] = gain
        return importances

    @avoiding_lost_workers("xgboost")
    def cut(self, n_rounds: int) -> Self:
        """Return the first rounds."""
        return type(self)(self.booster[:n_rounds])

    def shifted(self, shift: np.ndarray) -> Self:
        """Return the model with a constant added to each output."""
        if not shift.any():
            return self
        content = files.with_shifted_leaves(self.to_bytes("json"), np.atleast_1d(shift))
        return self.from_bytes(content)

    @avoiding_lost_workers("xgboost")
    def to_bytes(self, raw_format: str = "ubj") -> bytes:
        """Return XGBoost's own model file, as "ubj" or "json"."""
        return files.with_plain_base_score(bytes(self.booster.save_raw(raw_format)))

    @classmethod
    @avoiding_lost_workers("xgboost")
    def from_bytes(cls, content: bytes) -> Self:
        """Read XGBoost's own model file, in either format."""
        content = files.with_plain_base_score(content)
        return cls(xgb.Booster(model_file=bytearray(content)))

    @avoiding_lost_workers("xgboost")
    def plain_predict(self, X: np.ndarray) -> np.ndarray:
        """Predict as somebody who has only the exported file would."""
        exported = self.from_bytes(self.to_bytes())
        return exported.booster.inplace_predict(X)

    @avoiding_lost_workers("xgboost")
    def to_onnx(self, inputs: list[tuple[str, "FloatTensorType"]]) -> "ModelProto":
        """Convert the model, given the name and the type of its input."""
        from onnxmltools import convert_xgboost

        booster = self.booster.copy()
        # The converter takes a ranking objective for a classifier.
        booster.set_param("objective", "reg:squarederror")
        return convert_xgboost(booster, initial_types=inputs)

    def _version(self) -> object:
        return self.booster, edit_count(self.booster, _METHODS_THAT_EDIT)

    def _read_forest(self) -> Forest:
        with openmp_threads("xgboost", 1):
            document = xgboost_json.read_document(bytes(self.booster.save_raw("ubj")))
            base_scores = raw_base_scores(document)
        return xgboost_json.read_forest(document, base_scores)

    def _written_split_points(self) -> tuple[np.ndarray, np.ndarray]:
        return files.numeric_splits(self.to_bytes("json"))

    def _predict_with_host(self, X: Matrix, n_threads: int) -> np.ndarray:
        if not isinstance(X, np.ndarray):
            blocks = _dense_blocks(X)
            return np.concatenate([self._predict_with_host(rows, n_threads) for rows in blocks])
        with openmp_threads("xgboost", n_threads):
            return self.booster.inplace_predict(X, predict_type="margin").astype(np.float64)


def _dense_blocks(X: sparse.csr_matrix) -> Iterator[np.ndarray]:
    """Yield a sparse matrix's rows as arrays of a bounded size."""
    n_rows, n_features = X.shape
    rows_per_block = max(_CELLS_AT_ONCE // n_features, 1)
    for first in range(0, max(n_rows, 1), rows_per_block):
        yield X[first : first + rows_per_block].toarray()
