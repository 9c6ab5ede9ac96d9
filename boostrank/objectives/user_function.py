"""Call a plain function that was written for ``LGBMRanker``, as an objective or as a metric."""

import inspect
from collections.abc import Callable
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar, TypeAlias

import numpy as np

from boostrank.core.cuda.arrays import is_on_device, on_host
from boostrank.core.cuda.fallback import warn_of_fallback
from boostrank.core.queries import Queries
from boostrank.objectives.base import Objective, Request, Terms
from boostrank.objectives.finishing import finish

UserFunction: TypeAlias = Callable[..., Any]

_SIGNATURES = "(y_true, y_pred), (y_true, y_pred, weight) or (y_true, y_pred, weight, group)"


class FunctionCaller:
    """Hands a function the arguments that ``LGBMRanker`` would, in the same types.

    A function that takes ``group`` sees each query's rows together. Any other sees the rows in
    the user's order, since it can know the queries only from arrays of its own.
    """

    def __init__(self, function: UserFunction) -> None:
        self._function = function
        self._n_arguments = _count_arguments(function)
        self.takes_weights = self._n_arguments >= 3
        self._takes_groups = self._n_arguments == 4

    def __call__(self, queries: Queries, scores: np.ndarray) -> Any:
        """Return what the function does. It gets copies, which it is free to change."""
        rows = self.rows_shown(queries)
        arguments = [
            queries.labels[rows].astype(np.float32),
            scores[rows].astype(np.float64),
            None if queries.weights is None else queries.weights[rows].astype(np.float32),
            queries.sizes.astype(np.int32),
        ]
        try:
            return self._function(*arguments[: self._n_arguments])
        except AttributeError as error:
            if isinstance(error.obj, np.ndarray) and str(error.name).startswith("get_"):
                raise TypeError(
                    f"{function_name(self._function)} expects a Dataset or DMatrix, as from a "
                    f"host's train. A Ranker passes arrays: {_SIGNATURES}."
                ) from error
            raise

    def rows_shown(self, queries: Queries) -> np.ndarray | slice:
        """Return the rows, counted in query order, in the order in which the function sees them."""
        if self._takes_groups or queries.order is None:
            return slice(None)
        return queries.derived(_in_users_order)


def _in_users_order(queries: Queries) -> np.ndarray:
    return np.argsort(queries.rows)


def _count_arguments(function: UserFunction) -> int:
    """Count the positional parameters that are ours to pass.

    One that ``functools.partial`` has set is not, nor is an option such as ``delta=1.0``.
    """
    signature = inspect.signature(function)
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    positional = [each for each in signature.parameters.values() if each.kind in kinds]
    count = len(list(takewhile(_is_passed, positional)))
    if not 2 <= count <= 4:
        raise TypeError(
            f"{function_name(function)} must take {_SIGNATURES}, but it takes {signature}."
        )
    return count


def _is_passed(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty or parameter.default is None


def function_name(function: object) -> str:
    """Name a function, or another callable by its class."""
    return getattr(function, "__name__", type(function).__name__)


class FunctionObjective(Objective):
    """A function that returns each row's gradient and Hessian.

    One that takes ``weight`` applies it itself, as in ``LGBMRanker``. For any other it is applied
    here, where ``LGBMRanker`` would ignore it.
    """

    function: UserFunction

    scores_log_odds: ClassVar[bool] = False  # Nothing says that they are.

    def __post_init__(self) -> None:
        super().__post_init__()
        self._caller  # noqa: B018  # Building it checks the signature.

    @cached_property
    def _caller(self) -> FunctionCaller:
        return FunctionCaller(self.function)

    def __repr__(self) -> str:
        return f"the function {function_name(self.function)}"

    def terms(self, request: Request) -> Terms:
        """Return the function's results in query order, weighted and checked. It has no loss."""
        queries = request.queries
        if queries.pairs is not None:
            raise ValueError(f"The objective, {self!r}, would ignore the pairs. Use RankNet.")
        if is_on_device(request.scores):
            queries.derived(_warn_of_fallback)
        caller = self._caller
        returned = caller(queries, on_host(request.scores))
        terms = request.blank_terms()
        rows = caller.rows_shown(queries)
        terms.grad[rows], terms.hess[rows] = self._checked(returned, queries.n_rows)
        weights = None
        if queries.weights is not None and not caller.takes_weights:
            weights = queries.weights.astype(np.float32)
        if not finish(terms.grad, terms.hess, weights, request.sampler, request.threads):
            raise self._invalid_terms(terms, queries)
        return terms

    def _checked(self, returned: object, n_rows: int) -> list[np.ndarray]:
        is_sequence = isinstance(returned, tuple | list | np.ndarray)
        parts = list(returned) if is_sequence else []  # type: ignore[call-overload]
        if len(parts) != 2 or any(np.size(part) != n_rows for part in parts):
            raise ValueError(
                f"The objective, {self!r}, must return (grad, hess), each with a value for each "
                f"of the {n_rows} rows that it was given."
            )
        return [np.ravel(part) for part in parts]


def _warn_of_fallback(queries: Queries) -> None:
    warn_of_fallback("The objective", "it is a plain function")
