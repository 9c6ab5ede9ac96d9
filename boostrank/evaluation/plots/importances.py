"""A plot of what a model relies on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from boostrank.core.checks import whole_number
from boostrank.evaluation.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importances(ranker: object, n: int = 20, *, ax: Axes | None = None) -> Axes:
    """Plot each feature's share of ``feature_importances_``, with the largest at the top.

    Parameters
    ----------
    ranker : Ranker, booster or estimator
        A fitted `Ranker`, or a plain model of LightGBM or XGBoost.
    n : int, default 20
        The most features to draw. One more bar has the sum of the others.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with a bar for each feature, in per cent.
    """
    # It loads scikit-learn, which the other plots do not need.
    from boostrank.estimators.fitted import FittedRanker
    from boostrank.evaluation.review.models import as_ranker

    n = whole_number("n", n)
    fitted = as_ranker(ranker, "ranker")
    if not isinstance(fitted, FittedRanker):
        raise TypeError("A cascade has two models. Plot its first_ and its second_ one by one.")
    shares = 100 * fitted.feature_importances_
    largest_first = np.argsort(-shares, kind="stable")
    drawn = largest_first[:n]
    others = largest_first[n:]
    feature_names = fitted.feature_names_
    names = [style.shortened(feature_names[feature]) for feature in drawn]
    widths = shares[drawn].tolist()
    colours = [style.LINE_COLOURS[0]] * len(drawn)
    if len(others):
        names.append(f"{len(others):,} more")
        widths.append(shares[others].sum())
        colours.append(style.UNCERTAIN)

    if ax is None:
        ax = style.new_axes(width=8, height=0.8 + style.INCHES_PER_ROW * len(names))
    bars = ax.barh(range(len(names)), widths, color=colours, height=0.7)
    ax.bar_label(bars, fmt="%.1f", padding=3)
    ax.set_yticks(range(len(names)), labels=names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlim(0, 1.08 * max(widths) or 1)  # Room for the longest bar's figure
    measure = "standardised weight" if fitted.backend_ == "linear" else "gain"
    ax.set_xlabel(f"Per cent of the total {measure}")
    style.keep_literal(*ax.get_yticklabels())
    style.lighten(ax)
    return ax
