import sys
from functools import partial

import lightgbm as lgb
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import boostrank as br
from boostrank.evaluation.pages.page import inline_chart
from boostrank.evaluation.plots.curves import Curve, plot_learning_curves
from boostrank.evaluation.plots.differences import plot_query_differences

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


@pytest.fixture(scope="module")
def ranker(data):
    X = pd.DataFrame(data.X, columns=[*"abcde", BAD_FORMULA])
    options = {"n_estimators": 30, "early_stopping_rounds": 30, "learning_rate": 0.5, "n_jobs": 1}
    return br.Ranker(**options).fit(X, data.y, qid=data.qid)


@pytest.fixture(params=["differences", "queries", "curves", "history", "importances"])
def plot(request, comparison, ranker):
    plots = {
        "differences": comparison.plot,
        "queries": partial(plot_query_differences, np.array([1.0, -2.0]), 2),
        "curves": partial(plot_learning_curves, CURVES, BAD_FORMULA, BAD_FORMULA),
        "history": partial(br.plot_learning_curve, {BAD_FORMULA: {BAD_FORMULA: [0.1, 0.2]}}),
        "importances": partial(br.plot_importances, ranker),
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
    ax = comparison.plot()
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
    ax = plot_query_differences(points.to_numpy(), 100)
    assert ax.get_xlabel() == f"{(points > 0).sum()} better, {(points < 0).sum()} worse"
    wins, losses = ax.patches
    heights = wins.get_data().values + losses.get_data().values
    np.testing.assert_allclose(heights, sorted(points, reverse=True))


def test_every_curve_is_in_the_legend_and_on_the_axis():
    ax = plot_learning_curves(CURVES, "Rounds", "NDCG@10")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(CURVES)
    low, high = ax.get_ylim()
    for line, curve in zip(ax.lines, CURVES.values(), strict=True):
        np.testing.assert_allclose(line.get_ydata(), curve.values)
        assert low < line.get_ydata().max() < high


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_fall_after_the_peak_stays_on_the_axis():
    values = np.append(np.full(99, 0.9), 0.5)
    ax = plot_learning_curves({"overfit": Curve(np.arange(100), values)}, "Rounds", "NDCG")
    assert ax.get_ylim()[0] < 0.5


def test_a_rankers_curve_has_each_rounds_own_score_and_marks_the_rounds_kept(ranker):
    scores = ranker.evals_result_["valid"]["ndcg@10"]
    assert (np.diff(scores) < 0).any()
    curve, mark = br.plot_learning_curve(ranker).lines
    assert curve.get_xydata().tolist() == [[i + 1, score] for i, score in enumerate(scores)]
    assert list(mark.get_xdata()) == [ranker.best_iteration_] * 2


def test_a_hosts_histories_are_drawn(data):
    rows = lgb.Dataset(data.X, data.y, group=br.group_sizes(data.qid), free_raw_data=False)
    params = {"objective": "lambdarank", "eval_at": [1, 5], "verbose": -1, "num_threads": 1}
    history = {}
    callbacks = [lgb.record_evaluation(history)]
    lgb.train(
        params,
        rows,
        3,
        [rows, rows.create_valid(data.X, data.y, group=rows.group)],
        callbacks=callbacks,
    )
    ax = br.plot_learning_curve(history, "ndcg@5")
    assert legend_of(ax) == ["training ndcg@5", "valid_1 ndcg@5"]
    assert list(ax.lines[1].get_ydata()) == history["valid_1"]["ndcg@5"]
    folds = lgb.cv(params, rows, 3, nfold=2, stratified=False)
    assert legend_of(br.plot_learning_curve(folds)) == ["valid ndcg@1-mean", "valid ndcg@5-mean"]


def test_a_model_with_no_history_is_explained(data):
    unvalidated = br.Ranker(n_estimators=2, validation_fraction=0).fit(data.X, data.y, qid=data.qid)
    with pytest.raises(ValueError, match="No validation scores"):
        br.plot_learning_curve(unvalidated)
    with pytest.raises(TypeError, match="Pass a fitted Ranker"):
        br.plot_learning_curve(br.Ranker())


@pytest.mark.parametrize("is_plain", [False, True])
def test_importances_are_the_boosters_gains_from_the_largest_down(ranker, is_plain):
    gains = ranker.booster_.feature_importance("gain")
    shares = pd.Series(100 * gains / gains.sum(), ranker.feature_names_).sort_values()[::-1]
    ax = br.plot_importances(ranker.booster_ if is_plain else ranker, n=4)
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, [*shares[:4], shares[4:].sum()], rtol=1e-4)
    if not is_plain:
        assert [label.get_text() for label in ax.get_yticklabels()] == [*shares.index[:4], "2 more"]


@pytest.mark.filterwarnings("error")
def test_of_many_segments_with_long_names_the_significant_loss_is_drawn(rng):
    qid = np.repeat(np.arange(3000), 2)
    y = np.tile([1, 0], 3000)
    segment = np.char.add((qid % 100).astype(str), f" {BAD_FORMULA}" * 30)
    live = y + rng.normal(size=len(y))
    new = np.where(qid % 100 == 77, -y, y + rng.normal(size=len(y)))
    result = br.compare({"a": live, "b": new}, y, qid=qid, metric=["mrr", "dcg"], segments=segment)
    ax = result.plot()
    ax.figure.draw_without_rendering()  # It warns if the names leave the axes no room.
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert len(labels) < 30
    assert labels[0] == "MRR, all queries"
    assert labels[1].startswith("MRR, 77 $")
    assert "of 100 segments" in ax.get_xlabel()


def test_a_tiny_or_tied_segment_does_not_set_the_scale(rng):
    qid = np.repeat(np.arange(2000), 2)
    y = np.tile([1, 0], 2000)
    segments = np.select([qid < 3, qid < 15], ["rare", "tied"], "common")
    systems = {name: y + rng.normal(size=len(y)) * (segments != "tied") for name in "ab"}
    result = br.compare(systems, y, qid=qid, metric=["mrr", "winner_log_loss"], segments=segments)
    ax = result.plot("mrr")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["all queries", "common"]
    assert np.ptp(ax.get_xlim()) < 5
    assert "Lower is better" not in ax.get_xlabel()
    assert "Lower is better for WINNER_LOG_LOSS" in result.plot().get_xlabel()
