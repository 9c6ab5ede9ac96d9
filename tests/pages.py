"""Read a report as a browser would."""

import re
from html.parser import HTMLParser


class Page(HTMLParser):
    """What a browser would find in a page. ``chart_text`` is the text that its charts show."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.attributes = []
        self.text = ""
        self.chart_text = []
        self._is_in_chart_text = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self._is_in_chart_text = tag == "text"

    def handle_endtag(self, tag):
        self._is_in_chart_text = False

    def handle_data(self, data):
        self.text += data
        if self._is_in_chart_text:
            self.chart_text.append(data)


def assert_self_contained(html):
    page = Page(html)
    assert not {"script", "img", "image", "link"} & set(page.tags)
    for name, value in page.attributes:
        assert name not in ("src", "href", "onerror")
        assert name != "xlink:href" or value.startswith("#")
    assert not re.search(r"url\((?!#)|@import", html)
