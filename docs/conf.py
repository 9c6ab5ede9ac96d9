"""Sphinx's settings for the manual, which ``make docs`` builds.

The source folder is the whole repository. The pages are therefore plain Markdown, with the same
relative links that work on GitHub, and the README is the front page.
"""

import inspect
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

import boostrank

# The sidebar. Sphinx fails if a page is missing here.
CONTENTS = {
    "Start": ["docs/concepts", "docs/tutorial", "docs/migrating"],
    "Guide": [
        "docs/ranker",
        "docs/features",
        "docs/searches",
        "docs/deploying",
        "docs/engines",
        "docs/engines-opensearch",
        "docs/engines-solr",
        "docs/engines-vespa",
        "docs/metrics",
        "docs/clicks",
        "docs/objectives",
        "docs/hosts",
        "docs/custom-objectives",
        "docs/command-line",
        "docs/data",
        "docs/gpu",
        "docs/scaling",
    ],
    "Recipes": [
        "docs/goals",
        "docs/launch-review",
        "docs/plots",
        "docs/recommenders",
        "docs/time",
        "docs/races",
    ],
    "API reference": [
        "docs/reference/rankers",
        "docs/reference/objectives",
        "docs/reference/evaluation",
        "docs/reference/data",
        "docs/reference/goals",
    ],
    "Measurements": ["docs/benchmark", "docs/benchmark-results", "docs/quality", "docs/speed"],
    "Internals": ["docs/architecture", "docs/model-format", "objectives/README", "CHANGELOG"],
}

project = "boostrank"
release = boostrank.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "objectives/README.md"]
exclude_patterns = [".*", "build"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
myst_heading_anchors = 3
default_role = "py:obj"  # `Ranker` in a docstring becomes a link.
smartquotes = False  # Quotes in a docstring are usually Python's.

add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_mock_imports = ["dask", "distributed", "torch"]
numpydoc_show_class_members = False  # autodoc lists them.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"boostrank {release}"
html_copy_source = False
html_show_copyright = False


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """Append the sidebar's table of contents to the README, which GitHub could not display."""
    if page != root_doc:
        return
    for caption, pages in CONTENTS.items():
        lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""]
        source[0] += "\n".join(lines)


def skip_foreign_members(
    app: Sphinx, what: str, name: str, member: object, skip: bool, options: object
) -> bool:
    """Leave out the methods that our classes inherit from other libraries, and bare attributes."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    is_ours = inspect.isfunction(function) and function.__module__.startswith("boostrank.")
    return skip or not is_ours


def unlink_metric_names(app: Sphinx, page: nodes.document) -> None:
    """Undo the link that reStructuredText makes of NDCG@10, which it takes for an email address."""
    for link in list(page.findall(nodes.reference)):
        if link.get("refuri", "").startswith("mailto:"):
            link.replace_self(link.children)


def write_index(app: Sphinx, error: Exception | None) -> None:
    """Give the front page the name that browsers and web servers look for."""
    if error is None:
        site = Path(app.outdir)
        shutil.copyfile(site / f"{root_doc}.html", site / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", skip_foreign_members)
    app.connect("doctree-read", unlink_metric_names)
    app.connect("build-finished", write_index)
