"""What reading a data file gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from boostrank.data.tables.spelled_numbers import Notation


@dataclass
class LoadedFile:
    """A file's features, and its values for each role that it has, such as qid and label."""

    X: pd.DataFrame | np.ndarray  # A frame for a table, and an array for LETOR text.
    values: dict[str, np.ndarray]  # By role.
    names: dict[str, str] = field(default_factory=dict)  # The column of each role.
    kept: dict[str, pa.Array] = field(default_factory=dict)  # Columns to copy to the output.
    measures: dict[str, np.ndarray] = field(default_factory=dict)  # The layout's further numbers.
    # The file's own name for each column in the layout's ``keep`` and ``measures``.
    spellings: dict[str, str] = field(default_factory=dict)
    id_columns: dict[str, np.ndarray] = field(default_factory=dict)  # Those that the qid spans.
    units: dict[str, str] = field(default_factory=dict)  # Of features written like "12 kg".
    notation: Notation = field(default_factory=Notation)  # How a table's text spelled its numbers.
    durations: Sequence[str] = ()  # Features that the file stores as durations.
    columns: Sequence[str] = ()  # Every column, if the file has no header.
    n_written: Sequence[int] = ()  # For each column of LETOR text, the rows that do not omit it.
    notes: list[str] = field(default_factory=list)  # What the user should know about the reading.
