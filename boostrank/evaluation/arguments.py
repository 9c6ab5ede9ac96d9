"""Check the arguments that `evaluate` and `compare` share."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.checks import check_length, number
from boostrank.core.ids import id_array, number_ids
from boostrank.core.queries import Queries
from boostrank.core.typing import Column
from boostrank.metrics.conventions import check_option_names
from boostrank.metrics.metric import Metric


class QuerySegments(NamedTuple):
    """Each query's segment, as an index into ``names``."""

    codes: np.ndarray
    names: np.ndarray

    def members(self) -> list[np.ndarray]:
        """Return the numbers of each segment's queries."""
        in_segment_order = np.argsort(self.codes, kind="stable")
        ends = np.cumsum(np.bincount(self.codes))
        return np.split(in_segment_order, ends[:-1])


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


def query_segments(segment: Column, queries: Queries, name: str = "segment") -> QuerySegments:
    """Turn one value per row into one segment per query. Missing values are a segment too."""
    codes, names = pd.factorize(id_array(segment, name), sort=True, use_na_sentinel=False)
    check_length(name, codes, queries.n_rows)
    return QuerySegments(queries.one_per_query(queries.arrange(codes), name), names)


def distinct_metrics(metrics: Sequence[Metric], name: str = "metrics") -> list[Metric]:
    """Drop repeats. Results are found by name, so two metrics cannot share one."""
    distinct = list(dict.fromkeys(metrics))
    names = {metric.name for metric in distinct}
    if not distinct or len(names) < len(distinct):
        raise ValueError(f"{name} must name at least one metric, and none under two conventions.")
    return distinct
