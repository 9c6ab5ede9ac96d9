"""Test an objective's derivatives against its own loss."""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.base import Objective, Request
from boostrank.objectives.registry import resolve

_STEP = 1e-5
_TOLERANCE = 1e-4


def check_objective(objective: Objective | str, *, exact_hessian: bool = True) -> None:
    """Raise `ValueError`, saying what is wrong, unless an objective's derivatives are right.

    On seeded synthetic queries, with ranks held fixed, it checks that the gradient and Hessian
    match finite differences, that descending improves the order, and that results stay finite
    for tied and for widely spread scores.

    Parameters
    ----------
    objective : Objective or str
    exact_hessian : bool, default True
        False allows any Hessian that is not negative, as a loss with no curvature needs.

    Examples
    --------
    >>> check_objective("lambdarank")
    """
    given, rng = resolve(objective), np.random.default_rng(0)
    smooth = given.as_true_loss()
    queries = Queries.build(np.arange(40) * 7 % 4, group=[2, 5, 12, 21])
    shape = (queries.n_rows, 4)[: given.score_dimensions]
    request = Request(queries, rng.normal(size=shape), Threads(1), True)
    request = request._replace(held_scores=request.scores)
    grad, hess, _ = smooth.terms(request)
    slopes, curvatures = np.empty(shape), np.empty(shape)
    for index in np.ndindex(shape):
        nudge = np.zeros(shape)
        nudge[index] = _STEP
        up, down = (
            smooth.terms(request._replace(scores=request.scores + n)) for n in (nudge, -nudge)
        )
        slopes[index] = (up.values - down.values).sum() / (2 * _STEP)
        curvatures[index] = (up.grad[index] - down.grad[index]) / (2 * _STEP)
    _compare(given, "gradient", grad, "loss", slopes)
    if exact_hessian:
        _compare(given, "Hessian", hess, "gradient", curvatures)
    _check_direction(given, queries, shape)
    for spread in (0, 30, 1e4):
        try:
            given.terms(Request(queries, spread * rng.uniform(-1, 1, shape), Threads(1)))
        except ValueError as error:
            raise ValueError(f"With scores within ±{spread:g}: {error}") from None


def _compare(
    objective: Objective, name: str, given: np.ndarray, source: str, expected: np.ndarray
) -> None:
    scale = max(np.abs(expected).max(), np.abs(given).max())
    if np.abs(given - expected).max() <= _TOLERANCE * scale:
        return
    worst = np.abs(given - expected).argmax()
    factor = given.flat[worst] / expected.flat[worst] if expected.flat[worst] else 0
    if not expected.any():
        fault = f"is not 0, but the {source} is flat. If that is meant, pass exact_hessian=False"
    elif np.abs(given - factor * expected).max() > _TOLERANCE * scale:
        fault = f"is not the derivative of the {source}"
    elif abs(factor + 1) < _TOLERANCE:
        fault = "has the wrong sign"
    else:
        fault = f"is {factor:.4g} times the derivative of the {source}"
    raise ValueError(
        f"The {name} of {objective!r} {fault}. For one row it is {given.flat[worst]:.6g}, and "
        f"finite differences give {expected.flat[worst]:.6g}."
    )


def _check_direction(objective: Objective, queries: Queries, shape: tuple[int, ...]) -> None:
    grad, hess, _ = objective.terms(Request(queries, np.zeros(shape), Threads(1)))
    if not hess.any():
        raise ValueError(f"{objective!r} has no curvature at tied scores, so no tree would split.")
    if grad.ndim == 1 and grad @ (queries.labels - queries.labels.mean()) >= 0:
        raise ValueError(
            f"{objective!r} does not favour higher labels. A margin is the better row's score "
            "minus the worse row's, so the loss should fall as it grows."
        )
