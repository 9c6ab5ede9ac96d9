"""What all plots share: figures, colours, the legend, and text that is shown as written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle, product
from typing import TYPE_CHECKING

from boostrank.core.checks import require

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.text import Text

BASELINE = "#1f2933"
UNCERTAIN = "#6b7785"
BETTER = "#0b7a55"
WORSE = "#c2410c"
GRID = "#e4e8ec"
# Okabe and Ito's colours, which colour-blind readers can tell apart, less the faint yellow.
LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LINE_STYLES = ("solid", "dashed", "dotted", "dashdot")

INCHES_PER_ROW = 0.25
MOST_CHARACTERS = 36

_is_for_a_page = ContextVar("is_for_a_page", default=False)


def new_axes(width: float, height: float) -> Axes:
    """Return the axes of a new figure, whose size is in inches.

    The figure is pyplot's, so that a notebook or ``plt.show()`` displays it.
    """
    require("matplotlib", "plot")
    if _is_for_a_page.get():
        from matplotlib.figure import Figure

        return Figure(figsize=(width, height), layout="constrained").add_subplot()
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


@contextmanager
def hidden_from_pyplot() -> Iterator[None]:
    """Keep new figures from pyplot, which would display them and hold on to them."""
    token = _is_for_a_page.set(True)
    try:
        yield
    finally:
        _is_for_a_page.reset(token)


def line_styles() -> Iterator[dict[str, str]]:
    """Yield a colour and dashes for each line of a plot."""
    for dashes, colour in cycle(product(_LINE_STYLES, LINE_COLOURS)):
        yield {"color": colour, "linestyle": dashes}


def add_legend(ax: Axes, lines: Sequence[Artist], names: Sequence[str]) -> None:
    """Put a legend to the right of the axes, with the names as they are written."""
    # A legend drops labels that start with an underscore, so the names are filled in afterwards.
    blanks = [" "] * len(lines)
    legend = ax.legend(lines, blanks, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    keep_literal(*legend.get_texts())


def shortened(text: str, most_characters: int | None = MOST_CHARACTERS) -> str:
    """Cut the middle out of a long name, which would leave the axes no room."""
    text = " ".join(text.splitlines())
    if most_characters is None or len(text) <= most_characters:
        return text
    kept = (most_characters - 1) // 2
    return f"{text[:kept]}…{text[-kept:]}"


def keep_literal(*texts: Text) -> None:
    """Show users' words as they are. Matplotlib would read ``$...$`` as a formula."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def lighten(ax: Axes) -> None:
    """Remove the frame and the tick marks, which would compete with the data."""
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.set_axisbelow(True)
