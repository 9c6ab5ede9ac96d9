"""A user's Dask DataFrame, and the arguments that give its rows their ids, labels and weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from boostrank.core.checks import require

if TYPE_CHECKING:
    import dask
    import dask.dataframe as dd
else:
    dask = require("dask", "dask")

DaskFrame: TypeAlias = "dd.DataFrame"
DaskSeries: TypeAlias = "dd.Series"
# One value for each row of a Dask DataFrame: the name of one of its columns, or a Series.
DaskColumn: TypeAlias = "str | dd.Series"

_REQUIRED_ROLES = ("qid", "label")


class Roles(NamedTuple):
    """The per-row arguments of a fit, as they were given."""

    qid: DaskColumn | None
    label: DaskColumn | None
    weight: DaskColumn | None = None
    group: DaskColumn | None = None
    time: DaskColumn | None = None


def role_column(role: str) -> str:
    """Return the name of the column that `FrameWithRoles` adds for a field of `Roles`."""
    return f"__{role}__"


@dataclass(frozen=True)
class FrameWithRoles:
    """A user's frame, with a column added after its own for each role that was given."""

    frame: DaskFrame
    example: pd.DataFrame  # Made-up rows, with the user's own columns and types.
    named_columns: dict[str, int]  # For a role given by name, the index of that column.
    namesakes: dict[str, int]  # For a role given as a Series, the column that has its name.

    @classmethod
    def of(cls, X: DaskFrame, roles: Roles) -> Self:
        """Check the roles. Nothing is computed yet."""
        names = list(X.columns)
        added = {}
        named_columns = {}
        namesakes = {}
        for role, given in roles._asdict().items():
            if given is None and role not in _REQUIRED_ROLES:
                continue
            if isinstance(given, str) and given in names:
                added[role_column(role)] = X[given]
                named_columns[role] = names.index(given)
            elif _is_series(given):
                added[role_column(role)] = given
                if given.name in names:
                    namesakes[role] = names.index(given.name)
            else:
                raise ValueError(
                    f"The {role} must be a column's name or a Dask Series, not {given!r:.60}."
                )
        return cls(X.assign(**added), example_rows(X), named_columns, namesakes)

    def has(self, role: str) -> bool:
        """Whether an optional role was given."""
        return role_column(role) in self.frame.columns


def is_frame(X: object) -> TypeGuard[DaskFrame]:
    """Whether this is a Dask DataFrame."""
    return dask.is_dask_collection(X) and hasattr(X, "columns")


def _is_series(values: object) -> TypeGuard[DaskSeries]:
    return hasattr(values, "dask") and hasattr(values, "to_frame")


def example_rows(X: DaskFrame) -> pd.DataFrame:
    """Return made-up rows with a frame's columns and types, without computing it."""
    return X._meta_nonempty


def lazy_scores(X: DaskFrame, predict: Callable[[pd.DataFrame], np.ndarray]) -> DaskSeries:
    """Return a Series that scores each partition when it is computed."""
    return X.map_partitions(partial(_scores, predict), meta=("score", "f8"))


def _scores(predict: Callable[[pd.DataFrame], np.ndarray], rows: pd.DataFrame) -> pd.Series:
    scores = predict(rows) if len(rows) else np.zeros(0)
    return pd.Series(scores, rows.index, name="score")
