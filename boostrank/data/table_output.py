"""Write results as a table."""

import sys
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from boostrank.core.files import PathLike, replacing
from boostrank.data.tables import is_parquet


def write_table(frame: pd.DataFrame, path: PathLike | None) -> None:
    """Write Parquet, TSV or CSV by the file's name, or CSV to standard output."""
    if path is None:
        _inert(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with replacing(path) as draft, duckdb.connect() as db:
        if is_parquet(path):
            db.from_df(frame).write_parquet(str(draft))
        else:
            separator = "\t" if ".tsv" in Path(path).name.lower() else ","
            _inert(frame).to_csv(draft, index=False, sep=separator)


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def guard(cells: Any) -> Any:
        if cells.dtype.kind in "biuf":
            return cells
        text = cells.astype(str)
        risky = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(r"[-+]?\d+\.?\d*")
        return cells.astype(object).mask(np.asarray(risky), "'" + text)

    return frame.apply(guard).set_axis(guard(frame.columns.to_series()), axis=1)
