"""Measure position bias, and show the estimate with its evidence."""

from __future__ import annotations

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length
from boostrank.core.ids import number_ids
from boostrank.core.queries import Queries, clean_positions
from boostrank.core.typing import Column
from boostrank.evaluation.arguments import clean_confidence
from boostrank.evaluation.pages.notebook import notebook_html
from boostrank.evaluation.plots import style
from boostrank.objectives.clicks.curve import Curve, estimate_curve
from boostrank.objectives.clicks.items import KEEP_SKIPS, LOG_MORE, distinct_items
from boostrank.objectives.clicks.log_checks import missing_skips

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOT_IDENTIFIED = "This log does not identify the propensities"


class PropensityEstimate:
    """The result of `estimate_propensities`. Print it for a table.

    It can be passed wherever ``propensities=`` is taken.

    Attributes
    ----------
    curve : ndarray
        The chance that display ranks 1, 2, ... are examined, relative to the highest.
    table : pandas.DataFrame
        A row for each rank: its ``propensity``, with the interval from ``low`` to ``high``; its
        ``impressions`` and ``clicks``; and ``identifying_share``, the share of its impressions that
        are evidence. Where ``measured`` is False, the value only continues the neighbours' trend.
    identifying_share : float
        The share of all the impressions that are evidence: those of items that were shown at
        several ranks.
    """

    def __init__(self, curve: Curve, confidence: float, is_shuffled: bool) -> None:
        self.curve = curve.propensities
        self.identifying_share = float(curve.moved_impressions.sum() / curve.impressions.sum())
        margin = np.exp(NormalDist().inv_cdf(0.5 + confidence / 2) * curve.log_errors)
        impressions = pd.Series(curve.impressions)
        columns = {
            "propensity": self.curve,
            "low": self.curve / margin,
            "high": self.curve * margin,
            "impressions": impressions.round().astype(int),
            "clicks": curve.clicks.round().astype(int),
            "identifying_share": curve.moved_impressions / impressions,
            "measured": curve.is_measured,
        }
        ranks = pd.RangeIndex(1, len(self.curve) + 1, name="position")
        self.table = pd.DataFrame(columns).set_index(ranks)
        self._confidence = confidence
        self._evidence = _describe_evidence(curve, self.identifying_share, is_shuffled)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the curve and its interval, beside the raw click rate.

        The gap between the two is what the old ranker knew of relevance.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        if ax is None:
            ax = style.new_axes(width=7.5, height=3.6)
        table = self.table
        colour = style.LINE_COLOURS[0]
        click_rates = table["clicks"] / table["impressions"]
        relative_rates = click_rates / click_rates.iloc[self.curve.argmax()]
        band = ax.fill_between(table.index, table["low"], table["high"], color=colour, alpha=0.2)
        (curve,) = ax.plot(table.index, self.curve, color=colour)
        (raw,) = ax.plot(table.index, relative_rates, color=style.UNCERTAIN, linestyle="dotted")
        names = ["Propensity", f"{self._confidence:.0%} interval", "Raw click rate"]
        style.add_legend(ax, [curve, band, raw], names)
        ax.set(xlabel="Display rank", ylabel="Relative to the highest", ylim=(0, 1.15))
        ax.locator_params(axis="x", integer=True)
        ax.grid(axis="y", color=style.GRID)
        style.lighten(ax)
        return ax

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.curve, dtype)

    def __repr__(self) -> str:
        rows = self.table.to_string(float_format="{:.3f}".format, na_rep="-", max_rows=30)
        return "\n".join([rows, *self._notes()])

    def _repr_html_(self) -> str:
        return notebook_html(self.table, *self._notes())

    def _notes(self) -> list[str]:
        return [f"Intervals are {100 * self._confidence:g}%.", self._evidence]


def _describe_evidence(curve: Curve, share: float, is_shuffled: bool) -> str:
    if is_shuffled:
        return "This holds only if the lists were shown in random order. Otherwise, pass item=."
    return (
        f"The evidence is the items that were shown at several ranks: {share:.0%} of the "
        f"impressions, with {curve.moved_clicks.sum():,.0f} clicks."
    )


def estimate_propensities(
    clicks: Column,
    *,
    position: Column,
    item: Column | None = None,
    qid: Column | None = None,
    weight: Column | None = None,
    confidence: float = 0.95,
) -> PropensityEstimate:
    """Estimate the chance that users look at each display rank.

    It compares each item's click rate between the ranks at which that item was shown. So it needs
    no features, and does not mistake a good ranker for position bias.

    Parameters
    ----------
    clicks : array-like
        For each impression, a number above 0 if it was clicked, and otherwise 0. It is not a count:
        a row is one impression, with at most one click.
    position : array-like
        The rank, counted from 1, at which each impression was shown.
    item : array-like or data frame, optional
        What each impression showed. An item must be equally relevant wherever it appears, so for
        search, give the term and the document, as in ``log[["term", "doc"]]``. Leave it out only
        if the lists were shown in random order.
    qid : array-like or data frame, optional
        The list that each impression was in. Give it for shuffled lists of different lengths.
        With ``item``, an id that occurs twice in a list is then not taken for one item.
    weight : array-like, optional
        Each impression's weight. Only their ratios matter. Unequal weights count as fewer
        impressions, in the table and in the intervals.
    confidence : float, default 0.95
        The level of the intervals.

    Returns
    -------
    PropensityEstimate
        The ``curve``, a ``table`` with its intervals and evidence, and a ``plot``.

    Raises
    ------
    ValueError
        If too few clicks fall on items that were shown at several ranks, or if the log lacks
        results that were shown and not clicked.

    Examples
    --------
    >>> position = [1, 2] * 1000
    >>> clicks = [1, 0] * 200 + [0, 1] * 100 + [0, 0] * 700
    >>> estimate_propensities(clicks, position=position).curve.round(1).tolist()
    [1.0, 0.5]
    """
    check_aligned(clicks=clicks, position=position, item=item, qid=qid, weight=weight)
    confidence = clean_confidence(confidence)
    queries = Queries.build(clicks, qid=qid, weight=weight)
    queries.check_labels(queries.labels >= 0, "0 or more to learn position bias from")
    positions = queries.arrange(clean_positions(position, queries.n_rows))
    cut = missing_skips(queries, positions)
    if cut is not None:
        raise ValueError(f"{_NOT_IDENTIFIED}: {cut}. {KEEP_SKIPS}")
    items = _item_numbers(item, queries, positions)
    curve = estimate_curve(queries.labels > 0, positions, items, queries.weights)
    if not curve.is_identified:
        message = f"{_NOT_IDENTIFIED}: {curve.shortfall()}. {LOG_MORE}"
        if item is not None:
            message += " If the lists were shown in random order, leave out item=."
        raise ValueError(message)
    return PropensityEstimate(curve, confidence, is_shuffled=item is None)


def _item_numbers(item: Column | None, queries: Queries, positions: np.ndarray) -> np.ndarray:
    """Number the sets of rows that are equally relevant on average, whatever their ranks."""
    if item is None:
        return queries.query_numbers() if queries.grouped else np.zeros(queries.n_rows, np.int64)
    numbers, _ = number_ids(item, "item")
    check_length("item", numbers, queries.n_rows)
    if not queries.grouped:
        return numbers
    items, flaw = distinct_items(queries.arrange(numbers), queries, positions)
    if flaw:
        raise ValueError(
            f"By item, {flaw}. Name each result, as in item=log[['term', 'doc']], and each list "
            "that was shown with qid=."
        )
    return items
