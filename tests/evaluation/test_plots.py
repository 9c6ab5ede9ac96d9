import sys
from functools import partial

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import boostrank as br
from boostrank.evaluation.pages.page import inline_chart
from boostrank.evaluation.plots.curves import Curve, plot_learning_curves
from boostrank.evaluation.plots.differences import plot_differences, plot_query_differences

BAD_FORMULA = r"$\nonsense{$"
CURVES = {
    "_first": Curve(np.array([1, 2, 3]), np.array([0.5, 0.6, 0.7])),
    BAD_FORMULA: Curve(np.array([1, 2]), np.array([0.1, 0.2])),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def comparison(data, rng):
    noise = {"good": 0.5, BAD_FORMULA: 2, f"bad {BAD_FORMULA}": 20}
    systems = {name: data.y + size * rng.normal(size=len(data.y)) for name, size in noise.items()}
    return br.compare(systems, data.y, qid=data.qid, baseline=BAD_FORMULA)


@pytest.fixture(params=["differences", "queries", "curves"])
def plot(request, comparison):
    plots = {
        "differences": partial(plot_differences, comparison),
        "queries": partial(plot_query_differences, comparison, "good"),
        "curves": partial(plot_learning_curves, CURVES, BAD_FORMULA, BAD_FORMULA),
    }
    return plots[request.param]


def test_a_plot_draws_on_the_axes_that_it_is_given(plot):
    ours, other = Figure().subplots(2)
    settings = matplotlib.rcParams.copy()
    assert plot(ax=ours) is ours
    ours.figure.draw_without_rendering()  # A name that is read as a formula would raise here.
    assert ours.has_data()
    assert not other.has_data()
    assert matplotlib.rcParams.copy() == settings


def test_pyplot_shows_a_new_figure_but_not_a_pages(plot):
    pyplot.close("all")
    inline_chart(plot, "A chart")
    assert pyplot.get_fignums() == []
    assert plot().figure is pyplot.gcf()


def test_without_matplotlib_the_extra_is_named(plot, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[plot\] extra"):
        plot()


def test_a_pages_chart_neither_takes_nor_changes_the_users_style(plot):
    plain = inline_chart(plot, "A chart")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30}):
        settings = matplotlib.rcParams.copy()
        assert inline_chart(plot, "A chart") == plain
        assert matplotlib.rcParams.copy() == settings


def test_differences_are_drawn_in_points_beside_their_names(comparison):
    ax = plot_differences(comparison)
    drawn = [line.get_xydata().tolist() for line in ax.lines]
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["good", f"bad {BAD_FORMULA}"]
    for y, name in zip(ax.get_yticks(), names, strict=True):
        row = comparison.table.loc[name]
        assert [[100 * row["low"], y], [100 * row["high"], y]] in drawn
        assert [[100 * row["difference"], y]] in drawn


def test_each_query_is_a_bar_from_the_largest_gain_down(comparison):
    values = comparison.per_query.dropna()
    points = 100 * (values["good"] - values[BAD_FORMULA])
    ax = plot_query_differences(comparison, "good")
    assert ax.get_xlabel() == f"{(points > 0).sum()} better, {(points < 0).sum()} worse"
    wins, losses = ax.patches
    heights = wins.get_data().values + losses.get_data().values
    np.testing.assert_allclose(heights, sorted(points, reverse=True))


def test_every_curve_is_in_the_legend_and_on_the_axis():
    ax = plot_learning_curves(CURVES, "Rounds", "NDCG@10")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(CURVES)
    low, high = ax.get_ylim()
    for line, curve in zip(ax.lines, CURVES.values(), strict=True):
        np.testing.assert_allclose(line.get_ydata(), 100 * curve.values)
        assert low < line.get_ydata().max() < high
