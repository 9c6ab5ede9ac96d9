"""A linear scorer for any objective, fitted by L-BFGS through ``dL/dw = X.T @ grad``."""

import json
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from boostrank.core.runtime.threads import Threads
from boostrank.hosts.contract import Training, dense
from boostrank.objectives.base import Objective, Request

_MAX_STEPS = 2000
_RERANKINGS, _STEPS_PER_RANKING = 12, 25


@dataclass
class Model:
    """Weights on standardised numbers, then on one indicator per category of each text column.

    A missing number counts as the training mean, and a missing category adds nothing.
    """

    mean: np.ndarray
    scale: np.ndarray
    text_columns: np.ndarray
    n_categories: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    n_rounds: int = 0

    @property
    def booster(self) -> Self:
        return self

    @property
    def _owners(self) -> np.ndarray:
        """The column of X behind each weight."""
        numeric = np.delete(np.arange(len(self.mean) + len(self.text_columns)), self.text_columns)
        return np.append(numeric, np.repeat(self.text_columns, self.n_categories))

    @property
    def coef(self) -> np.ndarray:
        """The weights in the features' own units."""
        return self.weights.T / np.append(self.scale, np.ones(self.n_categories.sum()))

    @property
    def intercept(self) -> np.ndarray:
        return self.bias - self.coef[..., : len(self.mean)] @ self.mean

    def design(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return the standardised matrix, and column means still to subtract if it is sparse."""
        pending = np.zeros(len(self.mean) + self.n_categories.sum())
        if sparse.issparse(X):
            matrix = X.copy()
            matrix.data = (
                np.where(np.isnan(X.data), self.mean[X.indices], X.data) / self.scale[X.indices]
            )
            return matrix, self.mean / self.scale
        matrix = np.delete(X, self.text_columns, axis=1)
        matrix -= self.mean
        matrix /= self.scale
        np.nan_to_num(matrix, copy=False)
        if len(self.text_columns):
            codes = X[:, self.text_columns] + np.cumsum(self.n_categories) - self.n_categories
            rows, known = np.nonzero(~np.isnan(codes))
            entries = np.ones(len(rows)), (rows, codes[rows, known].astype(int))
            indicators = sparse.csr_matrix(entries, (len(X), self.n_categories.sum()))
            matrix = sparse.hstack([sparse.csr_matrix(matrix), indicators], format="csr")
        return matrix, pending

    def predict(self, X: Any, n_threads: int) -> np.ndarray:
        matrix, pending = self.design(X)
        return matrix @ self.weights + (self.bias - pending @ self.weights)

    def contributions(self, X: Any, n_threads: int) -> np.ndarray:
        n_weights = len(self.weights)
        by_column = sparse.csr_matrix(
            (self.weights, (np.arange(n_weights), self._owners)), (n_weights, X.shape[1])
        )
        return dense(self.design(X)[0] @ by_column, "Every feature has a contribution")

    def importances(self) -> np.ndarray:
        sizes = np.abs(self.weights).reshape(len(self.weights), -1).sum(axis=1)
        return np.bincount(self._owners, sizes, len(self.mean) + len(self.text_columns))

    def to_bytes(self) -> bytes:
        return json.dumps({name: np.asarray(v).tolist() for name, v in vars(self).items()}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        saved = json.loads(content)
        kinds = {"text_columns": int, "n_categories": int}
        n_rounds = saved.pop("n_rounds")
        return cls(
            **{name: np.array(v, kinds.get(name, float)) for name, v in saved.items()},
            n_rounds=n_rounds,
        )

    def split_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return values that span each numeric feature, to test an export with."""
        spans = self.mean + self.scale * np.array([[-2], [0], [2]])
        return np.tile(self._owners[: len(self.mean)], 3), spans.ravel()

    def to_onnx(self, inputs: list[Any]) -> Any:
        from onnx import numpy_helper, parser

        if len(self.text_columns):
            raise ValueError(
                "A linear model with text columns cannot be exported. One-hot encode them."
            )
        model = parser.parse_model(f"""
            <ir_version: 8, opset_import: ["" : 15]>
            linear (float[N, {len(self.mean)}] {inputs[0][0]}) => (double[N, 1] variable) {{
                given = Cast <to = 11> ({inputs[0][0]})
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
        model.graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in constants.items())
        return model


def train(training: Training) -> Model:
    """Minimise ``|w|**2 / 2 + C * loss``."""
    settings, X = training.settings, training.X
    assert isinstance(settings.objective, Objective)
    objective, cost = settings.objective.as_true_loss(), settings.common["C"]
    model = _untrained(X, dict(settings.categories), settings.n_outputs)
    matrix, pending = model.design(X)
    shape = (len(model.weights) + 1, *model.bias.shape)

    def scores_of(flat: np.ndarray) -> np.ndarray:
        weights, bias = flat.reshape(shape)[:-1], flat.reshape(shape)[-1]
        return matrix @ weights + (bias - pending @ weights)

    def penalised_loss(flat: np.ndarray, held: np.ndarray | None) -> tuple[float, np.ndarray]:
        request = Request(
            training.queries, scores_of(flat), Threads(settings.n_threads), True, held
        )
        grad, _, values = objective.terms(request)
        weights, pull = flat.reshape(shape)[:-1], grad.sum(axis=0)
        slope = weights / cost + matrix.T @ grad - np.multiply.outer(pending, pull)
        return values.sum() + (weights**2).sum() / (2 * cost), np.append(slope, pull)

    start = np.zeros(shape)
    start[-1] = training.start_score  # The last row is the bias.
    flat = start.ravel()
    # The optimiser's tolerances are absolute, so tiny labels would look fitted from the start.
    unit = min(np.sqrt(abs(penalised_loss(flat, None)[0])), 1) or 1

    def loss_in_units(point: np.ndarray, held: np.ndarray | None) -> tuple[float, np.ndarray]:
        value, slope = penalised_loss(point * unit, held)
        return value / unit**2, slope / unit

    def descend(start: np.ndarray, held: np.ndarray | None, steps: int) -> np.ndarray:
        options = {"maxiter": steps, "ftol": 1e-12, "maxcor": 30}
        result = optimize.minimize(
            loss_in_units, start / unit, (held,), "L-BFGS-B", jac=True, options=options
        )
        model.n_rounds += result.nit
        return result.x * unit

    if objective.follows_ranks:
        # Each ranking defines its own smooth loss. Averaging their minima settles the flips.
        for turn in range(_RERANKINGS):
            flat += (descend(flat, scores_of(flat), _STEPS_PER_RANKING) - flat) * 2 / (turn + 2)
    else:
        flat = descend(flat, None, _MAX_STEPS)
        if model.n_rounds >= _MAX_STEPS:
            warnings.warn(
                "The linear model did not converge. Lower C.", ConvergenceWarning, stacklevel=2
            )
    model.weights, model.bias = flat.reshape(shape)[:-1], np.asarray(flat.reshape(shape)[-1])
    return model


def _untrained(X: Any, categories: dict[int, int], n_outputs: int) -> Model:
    columns, sizes = np.array(list(categories), int), np.array(list(categories.values()), int)
    with np.errstate(invalid="ignore", divide="ignore"):  # A column may be missing throughout.
        scaler = StandardScaler(with_mean=False).fit(X)
    mean = np.delete(np.nan_to_num(scaler.mean_), columns)
    scale = np.delete(np.nan_to_num(scaler.scale_, nan=1), columns)
    outputs = (n_outputs,) if n_outputs > 1 else ()
    weights = np.zeros((len(mean) + sizes.sum(), *outputs))
    return Model(mean, scale, columns, sizes, weights, np.zeros(outputs))
