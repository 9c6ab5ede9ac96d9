"""Read the goals' weights and their frame of labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from boostrank.core.alignment import check_aligned, column_names
from boostrank.core.checks import finite_array, number
from boostrank.core.queries import GoalLabels, Queries
from boostrank.core.tabular.finishing_places import PlaceCounts

GoalWeights: TypeAlias = Mapping[str, float]
# A frame of pandas, polars or Arrow, or a dict of columns. They share only ``frame[name]``.
LabelFrame: TypeAlias = Any

_MOST_NAMES_SHOWN = 10


def checked_weights(name: str, goals: object) -> dict[str, float]:
    """Return each goal's weight by its name. ``name`` is the option that holds them."""
    if not isinstance(goals, Mapping) or not all(isinstance(goal, str) for goal in goals):
        raise TypeError(
            f"{name} must give a weight for the name of each column of labels, as in "
            f"{{'click': 1, 'booking': 3}}, not {goals!r}."
        )
    weights = {goal: _checked_weight(goal, weight) for goal, weight in goals.items()}
    if not any(weights.values()):
        raise ValueError(f"{name} needs a goal whose weight is above 0, but is {goals!r}.")
    return weights


def _checked_weight(goal: str, weight: object) -> float:
    try:
        return number(f"The weight of the goal {goal!r}", weight, zero=True)
    except ValueError as error:
        raise ValueError(f"{error} If lower labels are better, negate their column.") from None


def refuse_frame(y: object) -> None:
    """Raise for several columns of labels where one is expected."""
    names = column_names(y)
    if names is not None and (len(names) > 1 or isinstance(y, Mapping)):
        weights = dict.fromkeys(map(str, names[:_MOST_NAMES_SHOWN]), 1)
        raise ValueError(
            "y is a frame of labels, but no goals say what each column is worth. Pass one column, "
            f"or give each a weight, as in Ranker(goals={weights})."
        )
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"Labels must be a 1-d array, but y has shape {y.shape}. For several labels, pass a "
            "frame that names them, and give each a weight in Ranker(goals=...)."
        )


def goal_columns(y: LabelFrame, goals: GoalWeights) -> dict[str, Any]:
    """Return each goal's column as it was given. The frame may have others."""
    names = column_names(y)
    if names is None:
        raise ValueError(
            f"The goals are {list(goals)}, so each set of labels must be a data frame, or a dict, "
            f"with those columns, as in frame[{list(goals)}]. One is a {type(y).__name__}."
        )
    for goal in goals:
        if goal not in names:
            raise ValueError(
                f"The labels have no column for the goal {goal!r}. They have "
                f"{names[:_MOST_NAMES_SHOWN]}."
            )
    return {goal: y[goal] for goal in goals}


def read_labels(
    y: LabelFrame, goals: GoalWeights, n_rows: int | None = None, **others: object
) -> dict[str, np.ndarray]:
    """Return each goal's labels. ``others`` are the arguments that they must line up with."""
    columns = goal_columns(y, goals)
    check_aligned(**others, **{f"y[{goal!r}]": column for goal, column in columns.items()})
    labels = {}
    for goal, column in columns.items():
        labels[goal] = _checked_labels(goal, column, n_rows)
        n_rows = len(labels[goal])
    return labels


def _checked_labels(goal: str, column: object, n_rows: int | None) -> np.ndarray:
    try:
        return finite_array(f"The goal {goal!r}", column, n_rows)
    except ValueError as error:
        if "NaN" not in str(error):
            raise
        # A join leaves revenue empty without a sale. Dropping those rows would drop the negatives.
        raise ValueError(
            f"{error} If it is missing because nothing happened, keep the row and fill in 0."
        ) from None


def with_goals(queries: Queries, labels: Mapping[str, np.ndarray]) -> Queries:
    """Return the queries with each goal's labels, which are given in the caller's order."""
    arranged = {goal: queries.arrange(values) for goal, values in labels.items()}
    return replace(queries, goals=GoalLabels(arranged, queries.weights))


def each_goal(queries: Queries) -> dict[str, Queries]:
    """Return the queries as each goal alone labels them."""
    goals = queries.goals
    assert goals is not None
    return {
        goal: replace(queries, labels=labels, weights=goals.row_weights, goals=None)
        for goal, labels in goals.labels.items()
    }


def each_labelling(queries: Queries) -> dict[str | None, Queries]:
    """Return `each_goal`, or where there are no goals, the queries themselves under None."""
    if queries.goals is None:
        return {None: queries}
    return cast("dict[str | None, Queries]", each_goal(queries))


def count_places(queries: Queries) -> dict[str, PlaceCounts]:
    """Return how much each column of labels looks like places, by what an error would call it."""
    return {
        "The labels" if goal is None else f"The {goal!r} labels": PlaceCounts.of(labelled)
        for goal, labelled in each_labelling(queries).items()
    }
