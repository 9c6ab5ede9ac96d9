import pandas as pd

import boostrank as br
from boostrank.evaluation.pages.notebook import notebook_html
from tests.pages import Page

MARKUP = "<i>a & b</i>"


def test_every_part_of_a_table_is_escaped():
    index = pd.MultiIndex.from_tuples([(MARKUP, MARKUP)], names=[MARKUP, "other"])
    html = notebook_html(pd.DataFrame({MARKUP: [MARKUP]}, index), MARKUP, heading=MARKUP)
    assert "<i>" not in html
    assert html.count("&lt;i&gt;a &amp; b&lt;/i&gt;") == 7


def test_a_comparison_shows_its_verdict_its_table_and_its_segments():
    systems = {"live": [0, 1] * 20, MARKUP: [1, 0] * 20}
    result = br.compare(systems, [1, 0] * 20, group=[2] * 20, segments={MARKUP: [MARKUP] * 40})
    page = Page(result._repr_html_())
    assert page.text.startswith(f"{MARKUP} is better than live on ndcg@10.")
    assert page.tags.count("table") == 2
    assert "0.6309" in page.text
    assert "i" not in page.tags
