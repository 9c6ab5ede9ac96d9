import pandas as pd

from boostrank.evaluation.pages.notebook import notebook_html

MARKUP = "<i>a & b</i>"


def test_every_part_of_a_table_is_escaped():
    index = pd.MultiIndex.from_tuples([(MARKUP, MARKUP)], names=[MARKUP, "other"])
    html = notebook_html(pd.DataFrame({MARKUP: [MARKUP]}, index), MARKUP, heading=MARKUP)
    assert "<i>" not in html
    assert html.count("&lt;i&gt;a &amp; b&lt;/i&gt;") == 7
