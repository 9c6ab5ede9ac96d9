"""Test an objective's derivatives against its own loss."""

import numpy as np

from boostrank.core.queries import Queries
from boostrank.core.runtime.threads import Threads
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.registry import resolve

_QUERY_SIZES = (2, 5, 12, 21)
_GRADES = (0, 3, 2, 1)  # Repeated over the rows.
_STEP = 1e-5
_TOLERANCE = 1e-4


def check_objective(objective: Objective | str, *, exact_hessian: bool = True) -> None:
    """Raise an error that says what is wrong, unless an objective's derivatives are right.

    On seeded synthetic queries, with ranks held fixed, it checks that the gradient and Hessian
    match finite differences, that descending improves the order, and that results stay finite
    for tied and for widely spread scores.

    Parameters
    ----------
    objective : Objective or str
        The objective to check, such as a `PairObjective` with your own loss, or its name.
    exact_hessian : bool, default True
        False allows any Hessian that is not negative, as a loss with no curvature needs.

    Raises
    ------
    ValueError
        If a check fails. The message names the likely fault, such as a wrong sign or factor.

    Examples
    --------
    >>> check_objective("lambdarank")
    """
    objective = resolve(objective)
    rng = np.random.default_rng(0)
    n_rows = sum(_QUERY_SIZES)
    queries = Queries.build(np.resize(_GRADES, n_rows), group=_QUERY_SIZES)
    shape = (n_rows,) if objective.score_dimensions == 1 else (n_rows, len(_GRADES))
    _check_derivatives(objective, queries, rng.normal(size=shape), exact_hessian)
    _check_direction(objective, queries, np.zeros(shape))
    for spread in (0, 30, 1e4):
        scores = spread * rng.uniform(-1, 1, shape)
        try:
            objective.terms(Request(queries, scores, Threads(1)))  # It refuses NaN and infinity.
        except ValueError as error:
            raise ValueError(f"With scores within ±{spread:g}: {error}") from None


def _check_derivatives(
    objective: Objective, queries: Queries, scores: np.ndarray, exact_hessian: bool
) -> None:
    """Compare the gradient, and the Hessian if it is exact, with central differences."""
    true_loss = objective.as_true_loss()

    def terms_at(nudged: np.ndarray) -> Terms:
        request = Request(queries, nudged, Threads(1), precise=True, held_scores=scores)
        return true_loss.terms(request)

    terms = terms_at(scores)
    slopes = np.empty(scores.shape)
    curvatures = np.empty(scores.shape)
    for index in np.ndindex(scores.shape):
        nudge = np.zeros(scores.shape)
        nudge[index] = _STEP
        above = terms_at(scores + nudge)
        below = terms_at(scores - nudge)
        slopes[index] = (above.values - below.values).sum() / (2 * _STEP)
        curvatures[index] = (above.grad[index] - below.grad[index]) / (2 * _STEP)
    _compare(objective, "gradient", terms.grad, "loss", slopes)
    if exact_hessian:
        _compare(objective, "Hessian", terms.hess, "gradient", curvatures)


def _compare(
    objective: Objective, name: str, given: np.ndarray, source: str, expected: np.ndarray
) -> None:
    """Raise, naming the likely fault, unless ``given`` is the derivative of ``source``."""
    allowed_error = _TOLERANCE * max(np.abs(expected).max(), np.abs(given).max())
    errors = np.abs(given - expected)
    if errors.max() <= allowed_error:
        return
    worst_given = given.flat[errors.argmax()]
    worst_expected = expected.flat[errors.argmax()]
    factor = worst_given / worst_expected if worst_expected else 0
    if not expected.any():
        fault = f"is not 0, but the {source} is flat. If that is meant, pass exact_hessian=False"
    elif np.abs(given - factor * expected).max() > allowed_error:
        fault = f"is not the derivative of the {source}"
    elif abs(factor + 1) < _TOLERANCE:
        fault = "has the wrong sign"
    else:
        fault = f"is {factor:.4g} times the derivative of the {source}"
    raise ValueError(
        f"The {name} of {objective!r} {fault}. For one row it is {worst_given:.6g}, and "
        f"finite differences give {worst_expected:.6g}."
    )


def _check_direction(objective: Objective, queries: Queries, tied_scores: np.ndarray) -> None:
    """Raise unless the first round of boosting would move higher labels up."""
    terms = objective.terms(Request(queries, tied_scores, Threads(1)))
    if not terms.hess.any():
        raise ValueError(f"{objective!r} has no curvature at tied scores, so no tree would split.")
    centred_labels = queries.labels - queries.labels.mean()
    if terms.grad.ndim == 1 and terms.grad @ centred_labels >= 0:
        raise ValueError(
            f"{objective!r} does not favour higher labels. A margin is the better row's score "
            "minus the worse row's, so the loss should fall as it grows."
        )
