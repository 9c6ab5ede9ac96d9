"""A linear model in the form of trees, so that it can join a forest.

Each feature is cut into steps of equal numbers of rows, and the model is linear in the steps'
percentiles. A tree for each feature then gives its scores exactly, and no outlier can sway it.
"""

from dataclasses import replace
from math import ceil
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from boostrank.core.queries import Queries
from boostrank.estimators.training.plan import Plan
from boostrank.estimators.training.result import Trained
from boostrank.hosts import linear
from boostrank.hosts.averaging import StepFunction
from boostrank.hosts.contract import Encoded, Training, TreeModel, host
from boostrank.hosts.monitor import Monitor
from boostrank.hosts.row_subset import gathered, subset_of
from boostrank.objectives.base import Objective
from boostrank.objectives.user_function import FunctionObjective

_N_STEPS = 32
_MOST_CELLS = 10_000_000  # A weight for each feature needs no more data than this.
_MOST_FEATURES = 500
_C = 0.03
_MOST_ITERATIONS = 60  # One member of an average need not converge.


class _Steps(NamedTuple):
    """A feature's steps, whose values are still their percentiles, and the step of each row."""

    function: StepFunction
    of_rows: np.ndarray


def can_be_linear(plan: Plan, training: Encoded) -> bool:
    """Whether a tree of steps for each feature suits the data, and the user's settings."""
    options = plan.options
    limits_trees = options.trees.chosen().keys() & {"num_leaves", "max_depth", "max_bin"}
    if limits_trees or options.params or options.monotone_constraints is not None:
        return False
    # Each feature takes a round.
    most_features = min(_MOST_FEATURES, options.trees.n_estimators or _MOST_FEATURES)
    return (
        isinstance(plan.objective, Objective)
        and not isinstance(plan.objective, FunctionObjective)  # It has no loss to minimise.
        and not options.is_multiclass
        and options.device is None
        and training.queries.positions is None
        and not sparse.issparse(training.X)
        and training.X.shape[1] <= most_features
    )


def train_linear(plan: Plan, training: Encoded, like: TreeModel) -> Trained:
    """Fit the model, and return it as trees that the model ``like`` can be averaged with."""
    X, queries = _at_most_so_many_cells(training)
    numeric = [feature for feature in range(X.shape[1]) if feature not in plan.settings.categories]
    all_steps = [_steps_of(feature, X[:, feature]) for feature in numeric]
    all_steps = [steps for steps in all_steps if len(steps.function.thresholds)]
    if not all_steps:
        raise ValueError("No numeric feature varies.")
    percentiles = np.column_stack([steps.function.values[steps.of_rows] for steps in all_steps])
    monitor = Monitor.without_validation(plan.deadline)
    settings = replace(plan.settings, common={"C": _C}, objective=plan.objective, categories={})
    fitted = linear.train(Training(settings, percentiles, queries, None, monitor), _MOST_ITERATIONS)
    functions = [
        steps.function._replace(values=slope * (steps.function.values - mean))
        for steps, slope, mean in zip(all_steps, fitted.coef, fitted.mean, strict=True)
    ]
    model = host(plan.options.backend).model_of_steps(functions, like)
    level_gap = fitted.predict(percentiles[:1], 1)[0] - model.predict(X[:1], 1)[0]
    model = model.shifted(np.asarray(level_gap))
    return Trained(model, {}, [], None, monitor.ran_out_of_time, best_round=model.n_rounds)


def _at_most_so_many_cells(training: Encoded) -> tuple[np.ndarray, Queries]:
    X, queries = training
    stride = ceil(X.shape[0] * X.shape[1] / _MOST_CELLS)
    is_kept = np.arange(len(queries)) % stride == 0
    rows = np.flatnonzero(queries.spread(is_kept))
    return cast(np.ndarray, gathered(subset_of(X, rows))), queries.select(is_kept)


def _steps_of(feature: int, column: np.ndarray) -> _Steps:
    """Cut a column into steps. A missing value takes the step of the median."""
    is_missing = np.isnan(column)
    ordered = np.sort(column[~is_missing]) if not is_missing.all() else np.zeros(1, np.float32)
    thresholds = _thresholds(ordered)
    median_step = int(np.searchsorted(thresholds, ordered[len(ordered) // 2], "right"))
    of_rows = np.where(is_missing, median_step, np.searchsorted(thresholds, column, "right"))
    n_rows = np.bincount(of_rows)
    percentiles = (np.cumsum(n_rows) - n_rows / 2) / len(column)
    missing_step = median_step if is_missing.any() else None
    function = StepFunction(feature, thresholds, percentiles, n_rows, missing_step)
    return _Steps(function, of_rows.astype(np.uint8))


def _thresholds(ordered: np.ndarray) -> np.ndarray:
    """Return thresholds between the steps. A common value, such as 0, gets a step of its own."""
    quantiles = ordered[np.arange(1, _N_STEPS) * len(ordered) // _N_STEPS]
    run_starts = np.searchsorted(ordered, quantiles, "left")
    run_stops = np.searchsorted(ordered, quantiles, "right")
    is_common = run_stops - run_starts > len(ordered) / _N_STEPS
    starts = np.union1d(run_starts, run_stops[is_common])
    starts = starts[(starts > 0) & (starts < len(ordered))]
    below = ordered[starts - 1]
    above = ordered[starts]
    midpoints = below / 2 + above / 2
    return np.where(midpoints > below, midpoints, above)  # Neighbouring floats have none between.
