"""Plots of results. Drawing one needs matplotlib, from the ``plot`` extra.

Each function draws on the axes that it is given, or else on a new figure, and returns those axes.
None changes a global setting. Differences are shown in points, and a point is 0.01.
"""

from boostrank.evaluation.plots.curves import plot_learning_curve
from boostrank.evaluation.plots.importances import plot_importances

__all__ = ["plot_importances", "plot_learning_curve"]
