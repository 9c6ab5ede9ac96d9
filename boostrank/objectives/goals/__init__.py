"""Rank for several goals at once, such as clicks, bookings and revenue.

A *goal* is a column of labels with a weight. `labels` reads the columns, `merging` makes one label
of them for the objective, and `goal_metric` measures each and takes the weighted mean. For both,
`amounts` says how much each query counts.
"""

from boostrank.objectives.goals.host_objective import Goals

__all__ = ["Goals"]
