"""Take a system's scores from a column of the data, such as the scores that were served."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from boostrank.core.atomic_write import PathLike
from boostrank.data.layout import Layout
from boostrank.data.loaded_file import LoadedFile
from boostrank.data.loading import reads_as_table

_RANK_NAME = re.compile(r"(?<![a-z])(rank|ranking|position|pos|place|slot)(?![a-z])")


def names_a_column(source: str) -> bool:
    """Whether a system's source can only be a column, since no file has its name."""
    return not Path(source).exists() or Path(source).is_dir()


def with_score_columns(layout: Layout, columns: Collection[str], path: PathLike) -> Layout:
    """Ask for these columns too. The user may have meant a file, and mistyped its name."""
    absent_files = {name: f"There is no file {name}." for name in columns}
    if columns and not reads_as_table(path, layout):
        raise FileNotFoundError(next(iter(absent_files.values())))
    return replace(layout, measures=absent_files)


def column_scores(data: LoadedFile, given: str, are_ranks: bool | None) -> np.ndarray:
    """Return a column as scores, whose highest comes first. Raise if its direction is in doubt."""
    name = data.spellings[given]
    values = data.measures[name]
    if name == data.names.get("label"):
        raise ValueError(f"{name!r} holds the labels, so it cannot be a system's scores too.")
    if are_ranks is None and _may_be_ranks(name, values, data.values["qid"]):
        word = shlex.quote(given)
        raise ValueError(
            f"The column {name!r} looks like ranks, which would be read backwards as scores. Pass "
            f"--ranks {word} if its lowest value comes first, or --scores {word} if its highest "
            "does."
        )
    return -values if are_ranks else values


def notes_on_reuse(data: LoadedFile, model: str) -> list[str]:
    """Say if a model reads a column of scores. That is fair for a reranker, and else a mistake."""
    features = data.X.columns if isinstance(data.X, pd.DataFrame) else ()
    return [
        f"{name!r} is also a feature of {model}, which cannot run without the system behind it. If "
        "it is to replace that system, train it again with that column in --exclude."
        for name in data.measures
        if name in features
    ]


def _may_be_ranks(name: str, values: np.ndarray, qid: np.ndarray) -> bool:
    """Whether a column holds counts that are named like ranks, or that number queries' rows."""
    if (values < 0).any() or (values != np.floor(values)).any():
        return False
    if _RANK_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
        return True
    by_query = pd.Series(values).groupby(pd.factorize(qid)[0])
    sizes = by_query.size()
    # A log may lack some of the rows that were shown, which leaves gaps among the ranks.
    is_dense = by_query.max() <= 2 * sizes
    is_numbered = is_dense & (by_query.nunique() == sizes)
    return bool(is_numbered[sizes > 1].mean() > 0.5)
