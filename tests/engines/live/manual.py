"""Take the recipes out of the manual, to run them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"


def recipe(page, language="py"):
    """Return the code of a page of the manual."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    assert blocks
    return "\n".join(blocks)


def run_recipe(page, url_in_page, url):
    """Run a page's code against the test's own server and no other. Return its variables."""
    code = recipe(page)
    assert set(re.findall(r"https?://[^\"']*", code)) == {url_in_page}
    code = code.replace(url_in_page, url)
    assert "localhost" not in code
    variables = {}
    exec(code, variables)
    return variables
