"""Plots of results. Drawing one needs matplotlib, from the ``plot`` extra.

Each function draws on the axes that it is given, or else on a new figure, and returns those axes.
None changes a global setting. Differences are shown in points, and a point is 0.01.
"""
