"""Check the arguments that `evaluate` and `compare` share."""

import inspect
from collections.abc import Callable, Iterable

import numpy as np

from boostrank.core.checks import check_length, number
from boostrank.core.ids import number_ids
from boostrank.core.queries import Queries
from boostrank.core.typing import Column
from boostrank.metrics.conventions import check_option_names


def check_keywords(function: Callable[..., object], extra_names: Iterable[str]) -> None:
    """Raise unless every keyword that a function does not list is a convention."""
    parameters = inspect.signature(function).parameters.values()
    listed = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    check_option_names(extra_names, listed)


def clean_confidence(confidence: float) -> float:
    """Return a valid confidence level."""
    return number("confidence", confidence, most=0.9999)


def query_groups(groups: "Column | None", queries: Queries) -> np.ndarray | None:
    """Turn one group id per row into one group number per query."""
    if groups is None:
        return None
    codes, _ = number_ids(groups, "groups")
    check_length("groups", codes, queries.n_rows)
    return queries.one_per_query(queries.arrange(codes), "groups")
