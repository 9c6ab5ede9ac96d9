"""Load a LETOR file or a table, and sort its columns into features, labels and ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostrank.core.files import PathLike
from boostrank.data.letor import read_letor
from boostrank.data.tables import Table, is_table

_USUAL_NAMES = {
    "qid": ("qid", "query_id"),
    "label": ("label", "grade", "relevance"),
    "position": ("position",),
    "weight": (),
    "fold": ("fold",),
    "groups": (),
}
_IDS = ("qid", "fold", "groups")


@dataclass(frozen=True)
class Layout:
    """What the user said about a file. ``roles`` maps qid, label and the like to column names."""

    roles: dict[str, str] = field(default_factory=dict)
    features: Sequence[str] | None = None
    text: Sequence[str] = ()
    numbers: Sequence[str] = ()
    decimal: str | None = None
    zero_based: bool = False
    qid_hint: str | int | None = None  # A name to try before the usual ones.


@dataclass(frozen=True)
class LoadedFile:
    """Features, and for each role that the file has, its values and its column's name."""

    X: Any
    values: dict[str, np.ndarray]
    names: dict[str, str]


def load_file(
    path: PathLike, layout: Layout, required: Sequence[str] = ("qid", "label")
) -> LoadedFile:
    """Read a file. A column that has a role, or the usual name of one, is never a feature.

    Only ``features`` can make a feature of a column that merely has a usual name.
    """
    if not is_table(path):
        if layout.roles or layout.features or layout.text:
            raise ValueError(
                f"{path} is read as LETOR text, which has no named columns. A table's name must "
                "end in .csv, .tsv or .parquet."
            )
        data = read_letor(path, zero_based=layout.zero_based)
        return LoadedFile(data.X, {"qid": data.qid, "label": data.y}, {})
    options = {
        role: [layout.roles[role]] if role in layout.roles else usual
        for role, usual in _USUAL_NAMES.items()
    }
    if isinstance(layout.qid_hint, str) and "qid" not in layout.roles:
        options["qid"] = [layout.qid_hint, *options["qid"]]
    table = Table(path, [*options["qid"], *options["label"], *(layout.features or ())])
    listed = {name: table.require(name) for name in layout.features or ()}
    names = {}
    for role, candidates in options.items():
        if role in required or role in layout.roles:
            names[role] = table.require(*candidates, advice=f"Name the column with --{role}.")
        elif (name := table.find(*candidates)) and name not in listed.values():
            names[role] = name
    # A group, such as a search term, is known when rows are scored, so it may be a feature too.
    clash = [role for role, name in names.items() if name in listed.values() and role != "groups"]
    if clash:
        raise ValueError(
            f"{names[clash[0]]!r} is the {clash[0]} column, so it cannot be a feature. Take it "
            "out of --features."
        )
    features = listed or {name: name for name in table.names if name not in names.values()}
    # Unasked, only the ids, labels and folds are of use.
    names = {
        role: name
        for role, name in names.items()
        if role in (*required, *layout.roles, "qid", "fold")
    }
    not_features = {role: name for role, name in names.items() if name not in features.values()}
    categories = [table.require(name) for name in layout.text]
    text = categories + [name for role, name in not_features.items() if role in _IDS]
    numbers = [table.require(name) for name in layout.numbers] + [*not_features.values()]
    frame = table.read(
        list(dict.fromkeys([*features.values(), *names.values()])), text, numbers, layout.decimal
    )
    if frame.empty:
        raise ValueError(f"{path} has no data rows.")
    if "qid" in names and str(frame[names["qid"]].iloc[-1]).lower() in ("total", "grand total"):
        raise ValueError(f"The last row of {path} looks like a total, not a query. Delete it.")
    X = frame[list(features.values())].set_axis(list(features), axis=1)
    # This type tells a ranker that the column is meant as categories, even if it spells numbers.
    X = X.astype({name: "category" for name, column in features.items() if column in categories})
    return LoadedFile(X, {role: frame[name].to_numpy() for role, name in names.items()}, names)
