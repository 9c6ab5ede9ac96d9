import re
import sys

import pytest

from boostrank.bench import report
from boostrank.bench.contenders import Contender, contenders
from boostrank.bench.fits import BenchmarkFit
from boostrank.bench.harness import run_benchmark
from boostrank.bench.plan import BenchmarkPlan
from boostrank.bench.report import html_report
from boostrank.data.folds import Folds, find_folds, parts_by_query, rotation
from tests.pages import Page, assert_self_contained

BASELINE = "base (linear)"
ADVICE = 'pip install "boostrank[plot]"'


def by_column(objective, column, sign=1):
    def fit(split, settings):
        return BenchmarkFit(
            lambda X, qid: sign * X[:, column], 3, [0.5, 0.6, 0.55], [0.1, 0.2, 0.3]
        )

    return Contender(objective, "linear", fit, BASELINE)


def failing(objective, message):
    def fit(split, settings):
        raise ValueError(message)

    return Contender(objective, "linear", fit, BASELINE)


@pytest.fixture
def run(data):
    folds = Folds("synthetic", "five folds", "", rotation(data, parts_by_query(data.qid)))
    return lambda *chosen: run_benchmark(folds, chosen, BenchmarkPlan())


def test_the_report_is_self_contained_and_keeps_text_as_text(table, tmp_path):
    path = tmp_path / "<img src=x onerror=alert(1)>.csv"
    table.assign(qid="<script>" + table.pop("query")).to_csv(path)
    chosen = contenders(["mse"], ["lightgbm"])
    html = html_report(
        run_benchmark(find_folds(path), chosen, BenchmarkPlan(trees={"n_estimators": 6}))
    )
    page = Page(html)
    assert page.tags.count("svg") == 4
    assert_self_contained(html)
    assert path.name in page.text
    assert "<script>0" in page.text
    assert ADVICE not in page.text

    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "objective",
    [r"$5 or $\nonsense{", "_private", '"><b>--> & {{ 1 }}', "検索", "long " * 40 + "name"],
    ids=["dollars", "underscore", "markup", "glyphs", "long"],
)
def test_a_name_is_shown_as_it_is_in_every_chart(run, objective):
    contender = by_column(objective, 1)
    page = Page(html_report(run(by_column("base", 0), contender, failing("broken", "<b>why</b>"))))
    assert page.chart_text.count(contender.name) == 3  # The differences, and two legends.
    assert "<b>why</b>" in page.text
    assert "b" not in page.tags


def test_without_matplotlib_the_tables_remain_and_one_line_says_how_to_get_charts(run, monkeypatch):
    results = run(by_column("base", 0), by_column("reversed", 0, sign=-1))
    with_charts = Page(html_report(results))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    page = Page(html_report(results))
    assert "svg" not in page.tags
    assert page.text.count(ADVICE) == 1
    assert page.tags.count("td") == with_charts.tags.count("td")
    for cell in results.display_table().to_numpy().ravel():
        assert cell in page.text


def test_significant_rows_are_marked(run):
    results = run(by_column("base", 0), by_column("same", 0), by_column("reversed", 0, sign=-1))
    verdict = "worse" if results.table["difference"].iloc[2] < 0 else "better"
    assert re.findall(r'<tr class="(\w*)"', html_report(results)) == ["baseline", "", verdict]


def test_a_baseline_alone_or_failed_still_gives_a_page(run):
    alone = Page(html_report(run(by_column("base", 0))))
    assert alone.tags.count("svg") == 2  # Only the learning curves.
    failed = Page(html_report(run(failing("base", "no memory"), by_column("other", 1))))
    assert "no memory" in failed.text
    assert "other (linear)" in failed.text


def test_learning_curves_show_each_rounds_own_score(run, monkeypatch):
    drawn = []
    draw = report.plot_learning_curves

    def recording(curves, *labels):
        drawn.append(curves[BASELINE].values)
        return draw(curves, *labels)

    monkeypatch.setattr(report, "plot_learning_curves", recording)
    html_report(run(by_column("base", 0)))
    assert [list(values) for values in drawn] == [pytest.approx([50, 60, 55])] * 2


def test_results_are_a_table_in_a_notebook(run):
    results = run(by_column("base", 0), by_column("<b>", 1), failing("broken", "<b>why</b>"))
    page = Page(results._repr_html_())
    assert page.tags.count("td") == results.display_table().size
    assert "<b>why</b>" in page.text
    assert "b" not in page.tags
