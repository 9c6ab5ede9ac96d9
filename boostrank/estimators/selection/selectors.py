"""Recognise scikit-learn's feature selectors, which assume that every column is a feature."""

import traceback

_SELECTORS = "sklearn.feature_selection."
_REFITTING_SELECTORS = (f"{_SELECTORS}_rfe", f"{_SELECTORS}_sequential")


def called_by_selector(modules: str | tuple[str, ...] = _SELECTORS) -> bool:
    """Whether a selector is among the callers. Its arguments to the ranker do not show that."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(caller.startswith(modules) for caller in callers)


def refuse_moving_column(argument: str, column: object) -> None:
    """Raise under a selector that would drop a column of ids or times, and move a feature there.

    ``argument`` is the argument of ``fit`` that the column stands in for.
    """
    if column is not None and called_by_selector(_REFITTING_SELECTORS):
        raise ValueError(
            "RFE, RFECV and SequentialFeatureSelector fit on subsets of the columns, and would "
            f"lose {argument}_column={column!r}. Take that column out of X, leave "
            f"{argument}_column unset, and pass it to the selector's fit as {argument}=."
        )
