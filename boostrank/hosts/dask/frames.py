"""A user's Dask DataFrame, and the arguments that give its rows their ids, labels and weights."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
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
# Ids may span columns, as a list of names or as a DataFrame.
DaskIds: TypeAlias = "DaskColumn | list[str] | dd.DataFrame"

_REQUIRED_ROLES = ("qid", "label")
_ID_ROLES = ("qid", "group")


class Roles(NamedTuple):
    """The per-row arguments of a fit, as they were given."""

    qid: DaskIds | None
    label: DaskColumn | None
    weight: DaskColumn | None = None
    group: DaskIds | None = None
    time: DaskColumn | None = None


def role_column(role: str) -> str:
    """Return the name of the column that `FrameWithRoles` adds for a field of `Roles`."""
    return f"__{role}__"


def columns_of_role(role: str, names: Iterable[Hashable]) -> list[Hashable]:
    """Return those of the names that were added for a role. Ids may have several."""
    return [name for name in names if str(name).startswith(role_column(role))]


class Source(NamedTuple):
    """The user's own column that an added column is, or may be, a copy of."""

    role: str
    position: int


@dataclass(frozen=True)
class FrameWithRoles:
    """A user's frame, with a column added after its own for each role that was given."""

    frame: DaskFrame
    example: pd.DataFrame  # Made-up rows, with the user's own columns and types.
    # By the name of the added column: a column that was named, and one that has a Series' name.
    named_columns: dict[str, Source]
    namesakes: dict[str, Source]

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
            for name, column in _columns_to_add(role, given).items():
                if isinstance(column, str) and column in names:
                    added[name] = X[column]
                    named_columns[name] = Source(role, names.index(column))
                elif _is_series(column):
                    added[name] = column
                    if column.name in names:
                        namesakes[name] = Source(role, names.index(column.name))
                else:
                    raise ValueError(
                        f"The {role} must be a column's name or a Dask Series, not {column!r:.60}."
                    )
        return cls(X.assign(**added), example_rows(X), named_columns, namesakes)

    def has(self, role: str) -> bool:
        """Whether an optional role was given."""
        return bool(columns_of_role(role, self.frame.columns))


def _columns_to_add(role: str, given: DaskIds | None) -> dict[str, DaskIds | None]:
    """Return what was given for a role by the name that it is added under."""
    prefix = role_column(role)
    if role in _ID_ROLES and is_frame(given) and not _is_series(given):
        return {f"{prefix}{name}": given[name] for name in given.columns}
    are_names = isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)
    if role in _ID_ROLES and are_names and given:
        return {f"{prefix}{name}": name for name in given}
    return {prefix: given}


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
