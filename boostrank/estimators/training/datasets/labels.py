"""Arrange ``y`` by query, whether it is one column of labels or a frame with one for each goal."""

import numpy as np

from boostrank.core.checks import check_length
from boostrank.core.pairs import Pairs, build_queries
from boostrank.core.queries import Queries
from boostrank.core.typing import Column, Features
from boostrank.objectives.goals.labels import (
    GoalWeights,
    LabelFrame,
    read_labels,
    refuse_frame,
    with_goals,
)


def labelled_queries(
    X: Features,
    y: "Column | LabelFrame | None",
    qid: Column,
    goals: GoalWeights | None,
    *,
    n_rows: int | None,
    weight: "Column | None",
    position: "Column | None",
    row_id: "Column | None",
    pairs: Pairs | None,
) -> Queries:
    """Return the queries of the rows of ``X``. With goals, ``labels`` are still the first one's."""
    if goals is None:
        refuse_frame(y)
        if y is not None:
            check_length("y", np.asarray(y), n_rows)
        return build_queries(y, qid, weight=weight, position=position, row_id=row_id, pairs=pairs)
    if pairs is not None:
        raise ValueError("Pairs belong to no goal, so they cannot be used with goals. Remove one.")
    labels = read_labels(y, goals, n_rows, X=X, qid=qid, sample_weight=weight, position=position)
    first, *_ = labels.values()
    return with_goals(build_queries(first, qid, weight=weight, position=position), labels)
