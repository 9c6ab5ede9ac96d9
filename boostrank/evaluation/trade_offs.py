"""Trace what one goal costs in another, by training at several weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from boostrank.core.alignment import column_names
from boostrank.core.checks import finite_array, whole_number
from boostrank.core.cuda.arrays import on_host
from boostrank.core.queries import Queries
from boostrank.core.typing import Column, Features
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.selection.splitting import train_test_split
from boostrank.estimators.training.datasets.arguments import FitArguments, LocalRows
from boostrank.evaluation.pages.notebook import notebook_html
from boostrank.evaluation.plots import style
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.goals.labels import (
    GoalWeights,
    LabelFrame,
    checked_weights,
    each_goal,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FITS = 100


@dataclass(frozen=True, repr=False, eq=False)
class TradeOff:
    """What each goal scores on held-out queries as weight moves from one goal to another.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each model, with each goal's weight and its value of the metric.
    between : tuple of str
        The two goals whose weights vary.
    metric : str
        The name of the metric.
    n_queries : dict
        For each goal, the number of held-out queries that it orders. Few make its values noisy.
    rankers : list of Ranker
        The model of each row, fitted without the held-out queries.
    """

    table: pd.DataFrame
    between: tuple[str, str]
    metric: str
    n_queries: dict[str, int]
    rankers: list[Ranker]

    def __repr__(self) -> str:
        return f"{self.table.to_string(float_format='{:.4f}'.format)}\n{self._footnote()}"

    def _repr_html_(self) -> str:
        return notebook_html(self.table, self._footnote())

    def _footnote(self) -> str:
        counts = ", ".join(f"{count:,} with {goal}" for goal, count in self.n_queries.items())
        return f"{self.metric} on held-out queries: {counts}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw one goal against the other, with each model marked by its two weights.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        if ax is None:
            ax = style.new_axes(6, 4.5)
        first, second = self.between
        table = self.table
        ax.plot(table[first], table[second], marker="o", color=style.LINE_COLOURS[0])
        for _, row in table.iterrows():
            weights = f"{row[_weight_column(first)]:.2g} : {row[_weight_column(second)]:.2g}"
            point = row[first], row[second]
            ax.annotate(weights, point, xytext=(5, 5), textcoords="offset points", fontsize="small")
        style.keep_literal(
            ax.set_xlabel(f"{first}, {self.metric}"),
            ax.set_ylabel(f"{second}, {self.metric}"),
            ax.set_title(f"Held-out queries, by the weights {first} : {second}", loc="left"),
        )
        ax.margins(0.12)  # The marks need room.
        ax.grid(color=style.GRID)
        style.lighten(ax)
        return ax


def trade_off(
    ranker: Ranker,
    X: Features,
    y: LabelFrame,
    qid: Column | None = None,
    *,
    between: Sequence[str] | None = None,
    shares: int | Sequence[float] = 5,
    test_size: float = 0.25,
    sample_weight: Column | None = None,
    position: Column | None = None,
    row_id: Column | None = None,
    groups: Column | None = None,
    time: Column | None = None,
) -> TradeOff:
    """Train at several weights of two goals, and measure every goal on held-out queries.

    The two goals share the weight that they have together, and any others keep theirs. All models
    get the same queries, which the ranker's ``random_state`` chooses.

    Parameters
    ----------
    ranker : Ranker
        The settings to train with, and in ``eval_metric``, what to measure. It is left unchanged.
    X : array-like or data frame
        The features, with a row for each item of each query.
    y : data frame or dict of array-like
        A column of labels for each goal.
    qid : array-like, optional
        Each row's query id. By default the ids are read from the ranker's ``qid_column``.
    between : pair of str, optional
        The two goals. By default they are the ranker's ``goals``, or else the columns of ``y``.
    shares : int or sequence of float, default 5
        The second goal's shares of the weight, from 0 to 1, or how many to space evenly. Each takes
        a fit.
    test_size : float, default 0.25
        The share of the queries, or of the groups, to hold out.
    sample_weight : array-like, optional
        Each row's weight, in training and in the metric.
    position : array-like, optional
        The display rank, from 1, at which each row was shown. Both training and the metric are
        corrected for it.
    row_id : array-like, optional
        Each row's item, which helps to estimate the position bias, as in ``Ranker.fit``.
    groups : array-like, optional
        A unit coarser than the query, such as a user, which is held out whole.
    time : array-like, optional
        When each row happened. The latest queries are then held out. By default the times are read
        from the ranker's ``time_column``, if that is set.

    Returns
    -------
    TradeOff
        Its ``table`` has the figures, and its ``plot()`` draws them.
    """
    if not isinstance(ranker, Ranker):
        raise TypeError(f"The first argument must be a Ranker, not {type(ranker).__name__}.")
    pair = _two_goals(between, ranker.goals, y)
    weightings = _weightings(ranker.goals, pair, _checked_shares(shares))
    rankers = [clone(ranker).set_params(goals=weights) for weights in weightings]
    options = rankers[0]._options()
    given = FitArguments(X, y, qid, sample_weight, position, row_id, None, groups, time)
    given.check_aligned()
    rows = LocalRows.of(given, options.qid_column, options.time_column, "trade_off", options.merger)
    queries = rows.queries
    training_rows, test_rows = train_test_split(
        np.arange(queries.n_rows),
        qid=queries.restore(queries.query_numbers()),
        test_size=test_size,
        groups=groups,
        time=rows.time_ranks,
        random_state=options.seed,
    )
    # A fit drops the queries of weight zero before it reads anything, so no argument needs cutting.
    weights = np.isin(np.arange(queries.n_rows), training_rows).astype(np.float64)
    if sample_weight is not None:
        weights *= finite_array("Weights", sample_weight)
    for model in rankers:
        model.fit(**given._replace(sample_weight=weights)._asdict())
    held_out = queries.select(queries.maxima(np.isin(queries.rows, test_rows)))
    return _measured(rankers, pair, X, qid, held_out)


def _two_goals(
    between: Sequence[str] | None, goals: GoalWeights | None, y: LabelFrame
) -> tuple[str, str]:
    names = between or goals or column_names(y) or []
    if isinstance(names, str) or len(names) != 2 or len(set(names)) != 2:
        raise ValueError(
            f"A trade-off is between two goals, not {names!r}. Pass a frame of labels, and name "
            'two of its columns, as in between=("click", "revenue").'
        )
    first, second = cast(Sequence[str], names)
    return first, second


def _checked_shares(shares: int | Sequence[float]) -> np.ndarray:
    if np.ndim(shares) == 0:
        return np.linspace(0, 1, whole_number("shares", shares, least=2, most=_MOST_FITS))
    distinct = np.unique(finite_array("shares", shares))
    if not len(distinct) or distinct[0] < 0 or distinct[-1] > 1:
        raise ValueError(f"shares must be a count, or numbers from 0 to 1, not {shares!r}.")
    return distinct


def _weightings(
    goals: GoalWeights | None, pair: tuple[str, str], shares: np.ndarray
) -> list[dict[str, float]]:
    """Return the weights of all the goals for each of the second goal's shares."""
    given = {} if goals is None else checked_weights("goals", goals)
    first, second = pair
    together = given.get(first, 0) + given.get(second, 0) or 1.0
    return [
        given | {first: together * (1 - share), second: together * share}
        for share in shares.tolist()
    ]


def _measured(
    rankers: list[Ranker], pair: tuple[str, str], X: Features, qid: Column | None, held_out: Queries
) -> TradeOff:
    """Score each model on the held-out queries, whose ``rows`` are numbered as those of ``X``."""
    propensities = rankers[0].propensities_  # They do not depend on the weights.
    if propensities is None:
        held_out = replace(held_out, positions=None)  # The fits have warned, if there were any.
    measure = cast(GoalMetric, rankers[0].metric_).with_propensities(propensities, held_out)
    records = []
    for model in rankers:
        goals = cast(GoalWeights, model.goals)
        weights = {_weight_column(goal): weight for goal, weight in goals.items()}
        scores = on_host(model.predict(X, qid))[held_out.rows]
        values = measure.by_goal(held_out, scores)
        replace(measure, weights=goals).combined(values)  # It raises for a goal that has no value.
        records.append(weights | values)
    counts = {goal: labelled.count_ordered() for goal, labelled in each_goal(held_out).items()}
    return TradeOff(pd.DataFrame(records), pair, measure.name, counts, rankers)


def _weight_column(goal: str) -> str:
    return f"{goal} weight"
