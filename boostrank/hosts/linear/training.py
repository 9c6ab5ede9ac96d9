"""Fit a linear model to any objective by L-BFGS, through ``dL/dw = X.T @ grad``."""

import warnings
from collections.abc import Mapping

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from boostrank.core.runtime.threads import Threads
from boostrank.core.typing import Matrix
from boostrank.hosts.contract import Training
from boostrank.hosts.linear.model import Model
from boostrank.objectives.base import Objective, Request

_MAX_ITERATIONS = 2000
_N_RANKINGS = 12
_ITERATIONS_PER_RANKING = 25


def train(training: Training, max_iterations: int = _MAX_ITERATIONS) -> Model:
    """Minimise ``|w|**2 / 2 + C * loss``, only roughly if ``max_iterations`` is lowered."""
    settings = training.settings
    model = _untrained(training.X, settings.categories, settings.n_outputs)
    model.bias[...] = training.start_score
    problem = _Problem(training, model)
    point = problem.start
    if problem.objective.follows_ranks:
        # Each ranking defines its own smooth loss. Averaging their minima, with more weight on
        # the later ones, keeps rows from swapping places for ever.
        for turn in range(_N_RANKINGS):
            minimum = problem.minimize(point, _ITERATIONS_PER_RANKING, problem.scores(point))
            point = point + (minimum - point) * 2 / (turn + 2)
            if training.monitor.is_out_of_time():
                break
    else:
        point = problem.minimize(point, max_iterations)
        if problem.n_iterations >= _MAX_ITERATIONS:
            warnings.warn(
                "The linear model did not converge. Lower C.", ConvergenceWarning, stacklevel=2
            )
    model.weights, model.bias = problem.weights_and_bias(point)
    model.n_rounds = problem.n_iterations
    return model


class _Problem:
    """The penalised loss at a *point*, which is one flat array: the weights, then the bias."""

    def __init__(self, training: Training, model: Model) -> None:
        settings = training.settings
        assert isinstance(settings.objective, Objective)
        self.objective = settings.objective.as_true_loss()
        self.start = np.append(model.weights, model.bias)
        self.n_iterations = 0
        self._queries = training.queries
        self._monitor = training.monitor
        self._threads = Threads(settings.n_threads)
        self._C = settings.common["C"]
        self._design = model.design(training.X)
        self._output_shape = model.bias.shape
        # The optimiser's tolerances are absolute, so tiny labels would look fitted from the start.
        # It therefore works in units in which the first loss is at least 1.
        first_loss, _ = self._loss_and_gradient(self.start, None)
        self._unit = 1.0 if first_loss == 0 else min(np.sqrt(abs(first_loss)), 1.0)

    def weights_and_bias(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = point.reshape(-1, *self._output_shape)
        return rows[:-1], np.asarray(rows[-1])

    def scores(self, point: np.ndarray) -> np.ndarray:
        return self._design.scores(*self.weights_and_bias(point))

    def minimize(
        self, start: np.ndarray, max_iterations: int, held_scores: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the best point that L-BFGS finds. Ranks follow ``held_scores``, if given."""
        unit = self._unit

        def loss_and_gradient_in_units(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self._loss_and_gradient(point * unit, held_scores)
            return loss / unit**2, gradient / unit

        result = optimize.minimize(
            loss_and_gradient_in_units,
            start / unit,
            method="L-BFGS-B",
            jac=True,
            callback=self._stop_if_out_of_time,
            options={"maxiter": max_iterations, "ftol": 1e-12, "maxcor": 30},
        )
        self.n_iterations += result.nit
        return result.x * unit

    def _stop_if_out_of_time(self, point: np.ndarray) -> None:
        if self._monitor.is_out_of_time():
            raise StopIteration

    def _loss_and_gradient(
        self, point: np.ndarray, held_scores: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """Return ``loss + |w|**2 / (2 * C)``, and its gradient."""
        request = Request(
            self._queries, self.scores(point), self._threads, precise=True, held_scores=held_scores
        )
        terms = self.objective.terms(request)
        weights, _ = self.weights_and_bias(point)
        penalty = (weights**2).sum() / (2 * self._C)
        bias_gradient = terms.grad.sum(axis=0)
        centring = np.multiply.outer(self._design.column_means, bias_gradient)
        weights_gradient = weights / self._C + self._design.matrix.T @ terms.grad - centring
        return terms.values.sum() + penalty, np.append(weights_gradient, bias_gradient)


def _untrained(X: Matrix, categories: Mapping[int, int], n_outputs: int) -> Model:
    """Return a model that knows the features' means and scales, and whose weights are 0."""
    text_columns = np.array(list(categories), int)
    n_categories = np.array(list(categories.values()), int)
    with np.errstate(invalid="ignore", divide="ignore"):  # A column may be missing throughout.
        scaler = StandardScaler(with_mean=False).fit(X)
    mean = np.delete(np.nan_to_num(scaler.mean_), text_columns)
    scale = np.delete(np.nan_to_num(scaler.scale_, nan=1), text_columns)
    output_shape = (n_outputs,) if n_outputs > 1 else ()
    weights = np.zeros((len(mean) + n_categories.sum(), *output_shape))
    return Model(mean, scale, text_columns, n_categories, weights, bias=np.zeros(output_shape))
