"""Columns of text that spell numbers in some way other than the plain one."""

import duckdb
import pandas as pd

_WITH_COMMA = r"[-+]?\d*,\d+([eE][-+]?\d+)?"
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_NUMBER_LIKE = r"[-+($€£]*\d[\d.,' \xa0eE+-]*[%)€]?"
_GROUPING = {",": r"[.' ](?=\d{3}\b)", ".": r"[,' ](?=\d{3}\b)"}


def decimal_mark(columns: dict[str, pd.Series], source: object) -> str:
    """Return the mark that these columns use, raising if they could be read either way."""
    doubt = None
    for name, strings in columns.items():
        with_comma = strings[strings.str.fullmatch(_WITH_COMMA, na=False)]
        if len(with_comma) and as_numbers(strings, ",").count() > strings.count() / 2:
            if not with_comma.str.fullmatch(_MAYBE_THOUSANDS).all():
                return ","
            doubt = f"{with_comma.iloc[0]!r} in column {name!r}"
    if doubt:
        raise ValueError(
            f"{source}: {doubt} may have a decimal comma or a thousands separator. "
            "Pass --decimal , or --decimal ."
        )
    return "."


def as_numbers(strings: pd.Series, mark: str, grouped: bool = False) -> pd.Series:
    """Return numbers, with NaN for other text. ``grouped`` allows thousands separators."""
    if grouped:
        strings = strings.str.replace(_GROUPING[mark], "", regex=True)
    if mark == ",":
        has_point = strings.str.contains(".", regex=False, na=False)
        strings = strings.mask(has_point).str.replace(",", ".")
    cells = pd.DataFrame({"cell": strings.str.lower().replace({"true": "1", "false": "0"})})
    with duckdb.connect() as db:  # Its cast rounds correctly, which pandas' does not.
        return db.from_df(cells).select("try_cast(cell AS DOUBLE)").df().iloc[:, 0]


def looks_numeric(strings: pd.Series) -> bool:
    """Whether most cells are numbers, perhaps with units or separators, and so no categories."""
    return strings.str.fullmatch(_NUMBER_LIKE, na=False).sum() > strings.count() / 2
