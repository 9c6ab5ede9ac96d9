"""Write a report as one HTML page that needs no script, no other file and no network.

A report is a Jinja template that extends ``page.html``. Every value in it is escaped, except the
charts that `inline_chart` returns.
"""

from __future__ import annotations

import importlib
import io
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup, escape

from boostrank.evaluation.plots.style import hidden_from_pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def render_page(package: str, template: str, **values: object) -> str:
    """Fill in a template from the ``templates`` folder of a package."""
    folders = [jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def can_draw_charts() -> bool:
    """Whether matplotlib is installed. Without it, a page says how to get its charts."""
    try:
        importlib.import_module("matplotlib")
    except ImportError:
        return False
    return True


def inline_chart(plot: Callable[[], Axes], description: str) -> Markup:
    """Draw a plot, and return it as an ``<svg>`` element. Screen readers say the description."""
    import matplotlib.style

    settings = {
        "font.size": 9,
        "svg.fonttype": "none",  # Text stays text, and does not become outlines.
        "svg.hashsalt": description,  # Ids differ between charts, but not between runs.
    }
    # Matplotlib reads these only from its global settings, which the context puts back. The reset
    # keeps the user's own style out of the page.
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        # The browser draws the text, and has its own fonts for what matplotlib's lack.
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|Matplotlib currently does not")
        with hidden_from_pyplot():
            svg = _to_svg(plot())
    attributes = f'role="img" aria-label="{escape(description)}"'
    return Markup(svg.replace("<svg", f"<svg {attributes}", 1))


def _to_svg(ax: Axes) -> str:
    """Return the figure of some axes as SVG, in which each line of the legend has a tooltip."""
    legend = ax.get_legend()
    names = set() if legend is None else {text.get_text() for text in legend.get_texts()}
    named_lines = [line for line in ax.lines if line.get_label() in names]
    for number, line in enumerate(named_lines):
        line.set_gid(f"named-line-{number}")

    # The picture grows to hold a long name, where a layout engine would squeeze the axes away.
    figure = ax.figure.figure
    figure.set_layout_engine("none")
    document = io.StringIO()
    figure.savefig(document, format="svg", bbox_inches="tight", metadata=_NO_METADATA)
    svg = document.getvalue()
    svg = svg[svg.index("<svg") :]

    for line in named_lines:
        tooltip = f"<title>{escape(line.get_label())}</title>"
        svg = svg.replace(f'<g id="{line.get_gid()}">', f"<g>{tooltip}")
    # Every figure gives its groups the same ids, which must not repeat within a page.
    return re.sub(r'<g id="[^"]*"', "<g", svg)
