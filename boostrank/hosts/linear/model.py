"""A trained linear model."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy import sparse

from boostrank.core.typing import Matrix
from boostrank.hosts.contract import dense

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxmltools.convert.common.data_types import FloatTensorType


class Design(NamedTuple):
    """The design matrix ``matrix - column_means``, with one column for each weight.

    Centring sparse rows would make them dense, so their means are kept apart. Dense rows are
    centred already, and their ``column_means`` are 0.
    """

    matrix: Matrix
    column_means: np.ndarray

    def scores(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """Return each row's score."""
        return self.matrix @ weights + (bias - self.column_means @ weights)


@dataclass
class Model:
    """Weights on standardised numbers, then on one indicator per category of each text column.

    A missing number counts as the training mean, and a missing category adds nothing. Under a
    multiclass objective, ``weights`` has a column and ``bias`` a value for each class.
    """

    mean: np.ndarray  # Of each numeric column
    scale: np.ndarray  # The standard deviation of each numeric column
    text_columns: np.ndarray  # The positions in X of the columns that hold category codes
    n_categories: np.ndarray  # Of each text column
    weights: np.ndarray
    bias: np.ndarray
    n_rounds: int = 0  # The optimiser's iterations

    @property
    def booster(self) -> Self:
        """The model itself, since no other library's object stands behind it."""
        return self

    @property
    def coef(self) -> np.ndarray:
        """The weights in the features' own units."""
        return self.weights.T / np.append(self.scale, np.ones(self.n_categories.sum()))

    @property
    def intercept(self) -> np.ndarray:
        """The bias that goes with `coef`."""
        numeric_coef = self.coef[..., : len(self.mean)]
        return self.bias - numeric_coef @ self.mean

    def design(self, X: Matrix) -> Design:
        """Standardise the numeric columns, and turn the text columns into indicators."""
        if sparse.issparse(X):
            return Design(self._scaled(X), self.mean / self.scale)
        matrix = np.delete(X, self.text_columns, axis=1)
        matrix -= self.mean
        matrix /= self.scale
        np.nan_to_num(matrix, copy=False)
        if len(self.text_columns):
            matrix = sparse.hstack([sparse.csr_matrix(matrix), self._indicators(X)], format="csr")
        return Design(matrix, np.zeros(len(self.weights)))

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return raw scores."""
        return self.design(X).scores(self.weights, self.bias)

    def contributions(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return each feature's share of each row's score."""
        n_weights = len(self.weights)
        positions = (np.arange(n_weights), self._column_of_weight)
        by_column = sparse.csr_matrix((self.weights, positions), shape=(n_weights, X.shape[1]))
        return dense(self.design(X).matrix @ by_column, "Every feature has a contribution")

    def importances(self) -> np.ndarray:
        """Return the sum of each feature's absolute weights, over its categories and classes."""
        sizes = np.abs(self.weights).reshape(len(self.weights), -1).sum(axis=1)
        return np.bincount(self._column_of_weight, weights=sizes, minlength=self._n_features)

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return features, and values that span each numeric one, to test an export with."""
        values = [self.mean + deviations * self.scale for deviations in (-2, 0, 2)]
        return np.tile(self._numeric_columns, len(values)), np.concatenate(values)

    def to_bytes(self) -> bytes:
        """Return the model as JSON. Its keys are part of the model file's format."""
        saved = {
            "mean": self.mean.tolist(),
            "scale": self.scale.tolist(),
            "text_columns": self.text_columns.tolist(),
            "n_categories": self.n_categories.tolist(),
            "weights": self.weights.tolist(),
            "bias": self.bias.tolist(),
            "n_rounds": int(self.n_rounds),
        }
        return json.dumps(saved).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        saved = json.loads(content)
        return cls(
            mean=np.array(saved["mean"], float),
            scale=np.array(saved["scale"], float),
            text_columns=np.array(saved["text_columns"], int),
            n_categories=np.array(saved["n_categories"], int),
            weights=np.array(saved["weights"], float),
            bias=np.array(saved["bias"], float),
            n_rounds=saved["n_rounds"],
        )

    def to_onnx(self, inputs: list[tuple[str, "FloatTensorType"]]) -> "ModelProto":
        """Convert the model, given the name and the type of its input."""
        from onnx import TensorProto, numpy_helper, parser

        if len(self.text_columns):
            raise ValueError(
                "A linear model with text columns cannot be exported. One-hot encode them."
            )
        input_name, _ = inputs[0]
        model = parser.parse_model(f"""
            <ir_version: 8, opset_import: ["" : 15]>
            linear (float[N, {len(self.mean)}] {input_name}) => (double[N, 1] variable) {{
                given = Cast <to = {TensorProto.DOUBLE}> ({input_name})
                missing = IsNaN (given)
                complete = Where (missing, mean, given)
                product = MatMul (complete, coef)
                variable = Add (product, intercept)
            }}""")
        constants = {
            "mean": self.mean,
            "coef": self.coef[:, None],
            "intercept": np.atleast_1d(self.intercept),
        }
        for name, values in constants.items():
            model.graph.initializer.append(numpy_helper.from_array(values, name))
        return model

    @property
    def _n_features(self) -> int:
        return len(self.mean) + len(self.text_columns)

    @property
    def _numeric_columns(self) -> np.ndarray:
        return np.delete(np.arange(self._n_features), self.text_columns)

    @property
    def _column_of_weight(self) -> np.ndarray:
        return np.append(self._numeric_columns, np.repeat(self.text_columns, self.n_categories))

    def _scaled(self, X: sparse.csr_matrix) -> sparse.csr_matrix:
        """Fill a sparse matrix's missing values, and divide each column by its scale."""
        columns = X.indices
        filled = np.where(np.isnan(X.data), self.mean[columns], X.data)
        scaled = X.copy()
        scaled.data = filled / self.scale[columns]
        return scaled

    def _indicators(self, X: np.ndarray) -> sparse.csr_matrix:
        """One-hot encode the text columns, side by side."""
        first_indicators = np.cumsum(self.n_categories) - self.n_categories
        indicators = X[:, self.text_columns] + first_indicators
        rows, columns = np.nonzero(~np.isnan(indicators))
        positions = (rows, indicators[rows, columns].astype(int))
        shape = (len(X), self.n_categories.sum())
        return sparse.csr_matrix((np.ones(len(rows)), positions), shape=shape)
