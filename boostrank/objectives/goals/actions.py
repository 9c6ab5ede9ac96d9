"""Under position bias, every goal is something that a user did after looking at a row."""

from dataclasses import replace

import numpy as np

from boostrank.core.queries import Queries

_MOST_ACTED_SHARE = 0.9  # Of the rows. If users acted on more, there would be no bias to correct.


def can_be_action(labels: np.ndarray) -> bool:
    """Whether a goal is 0 often enough to be something that users did, unlike a margin."""
    return bool(np.mean(labels != 0) <= _MOST_ACTED_SHARE)


def as_clicks(queries: Queries) -> Queries:
    """Return the log that shows where users looked. Without goals, it is the queries themselves.

    A row counts as clicked if any goal is not 0. The merged weights would not do, since they
    depend on what was clicked, and so on the positions.
    """
    goals = queries.goals
    if goals is None:
        return queries
    is_clicked = np.full(queries.n_rows, False)
    for goal, labels in goals.labels.items():
        is_action = labels != 0
        if not can_be_action(labels):
            raise ValueError(
                f"The goal {goal!r} is not 0 in {is_action.mean():.0%} of the rows, so it is not "
                "something that users did, and a correction for position would distort it. Count "
                "it only where they acted, as in margin * booking, or fit without position."
            )
        is_clicked |= is_action
    labels = is_clicked.astype(np.float64)
    return replace(queries, labels=labels, weights=goals.row_weights, goals=None)
