"""Whether to hold out queries, stop early and refit."""

from boostrank.estimators.training import defaults
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.value_loss import promises_values
from boostrank.objectives.user_function import FunctionObjective

_LEAST_ORDERED_SHARE = 0.2  # Of the number of queries that stopping needs, which makes 100.


def hold_out_fraction(options: Options, size: defaults.Size) -> float:
    """Return the share of queries to hold out where there is no ``X_val``."""
    must_stop_early = isinstance(options.early_stopping_rounds, int)
    if options.validation_fraction is not None:
        if must_stop_early and options.validation_fraction == 0:
            raise ValueError("early_stopping_rounds needs X_val, or a validation_fraction above 0.")
        return options.validation_fraction
    rounds_are_open = (
        options.backend != "linear"
        and options.early_stopping_rounds == "auto"
        and options.trees.n_estimators is None
    )
    # A function may have arrays of its own with a value for every row.
    needs_every_row = isinstance(options.objective, FunctionObjective)
    if must_stop_early or (rounds_are_open and not needs_every_row and defaults.holds_out(size)):
        return defaults.VALIDATION_FRACTION
    return 0.0


def patience_for(options: Options, n_validation_queries: int) -> int | None:
    """Return how many rounds without progress end the training, if any do."""
    rounds = options.early_stopping_rounds
    if isinstance(rounds, int):
        return rounds
    if rounds == "auto" and n_validation_queries >= defaults.QUERIES_TO_STOP_ON:
        return defaults.PATIENCE
    return None


def can_stop_on(options: Options, n_queries: int, n_ordered_queries: int) -> bool:
    """Whether these held-out queries can choose the rounds. A loss needs no order in them."""
    if patience_for(options, n_queries) is None:
        return False
    must_stop_early = isinstance(options.early_stopping_rounds, int)
    if must_stop_early or promises_values(options.objective):
        return True
    return n_ordered_queries >= _LEAST_ORDERED_SHARE * defaults.QUERIES_TO_STOP_ON


def may_refit(options: Options) -> bool:
    """Whether held-out queries only serve to choose the rounds, and are then trained on too.

    A user who sets the patience gets the model that stopped. So does one with callbacks, which
    may need the validation set or steer the training, and so cannot be left out or run again.
    """
    stops_by_itself = options.early_stopping_rounds == "auto"
    return stops_by_itself and not options.is_fast and not options.callbacks


def rounds_for_refit(best_round: int, n_rounds_run: int, data_growth: float) -> int:
    """Return the rounds for a training on ``data_growth`` times as many queries.

    They stay within those that ran, so that ``evals_result_`` has a value for ``best_iteration_``.
    """
    rounds = round(best_round * data_growth)
    return min(rounds, n_rounds_run)
