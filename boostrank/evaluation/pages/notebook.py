"""Show a result as a table in a notebook."""

from html import escape

import pandas as pd

# A notebook would typeset whatever lies between two dollar signs, unless one of these forbids it.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


def notebook_html(table: pd.DataFrame, *notes: str, heading: str = "") -> str:
    """Return what a ``_repr_html_`` method should: a heading, a table, and notes below it.

    All three are plain text, and are escaped. A long table is cut as pandas would cut it.
    """
    cells = table.to_html(
        float_format="{:.4f}".format,
        na_rep="-",
        border=0,
        max_rows=pd.get_option("display.max_rows"),
    )
    above = f"<p><strong>{escape(heading)}</strong></p>" if heading else ""
    below = "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
    return f'<div class="{_NO_FORMULAS}">{above}{cells}{below}</div>'
