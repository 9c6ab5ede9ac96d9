"""Decide which of a table's columns are the ids, the labels and the features."""

from collections.abc import Collection
from dataclasses import dataclass

from boostrank.data.layout import USUAL_NAMES, Layout
from boostrank.data.tables.table import Table, is_unnamed_index

_MEANINGS = {
    "qid": "a second query id",
    "label": "a second label",
    "position": "display ranks, which --position corrects for",
    "fold": "cross-validation folds",
}


@dataclass(frozen=True)
class Assignment:
    """Columns, in the file's own spelling."""

    roles: dict[str, str]
    features: dict[str, str]  # The column of each feature, whose name may be spelled otherwise.
    left_out: dict[str, str]  # The reason for each column that the user may have expected.


def assign_columns(
    table: Table, layout: Layout, required: Collection[str], wanted: Collection[str]
) -> Assignment:
    """Find the ``required`` roles, and those ``wanted`` ones that are told or remembered.

    Only ``features`` or ``include`` can make a feature of a column with a role's usual name.
    """
    excluded = {table.named_or_numbered(name) for name in layout.exclude}
    included = {table.named_or_numbered(name) for name in layout.include}
    listed = _listed_features(table, layout)
    chosen = included.union(listed.values())
    spoken_for = chosen | excluded
    roles = {}
    for role, usual in USUAL_NAMES.items():
        advice = f"Name the column with --{role}."
        if role in layout.roles:
            roles[role] = table.named_or_numbered(layout.roles[role], advice)
        elif role not in (*required, *wanted):
            continue
        elif (name := _remembered_column(table, layout, role)) and name not in excluded:
            roles[role] = name
        elif role in required:
            candidates = [name for name in usual if table.find(name) not in excluded]
            remembered = layout.remembered.roles.get(role, ())
            roles[role] = table.find(*candidates) or table.require(
                *remembered, *usual, advice=advice
            )
        elif role in ("qid", "fold") and (name := table.find(*usual)) and name not in spoken_for:
            roles[role] = name
    # Positions bias the clicks that a model learned from, and not other labels.
    learned_from = map(table.find, layout.remembered.roles.get("label", ()))
    if "position" not in layout.roles and roles.get("label") not in learned_from:
        roles.pop("position", None)
    _refuse_clashes(roles, chosen, layout.is_for_model)
    if layout.features:
        features = {name: column for name, column in listed.items() if column not in excluded}
        features |= {name: name for name in table.names if name in included - {*listed.values()}}
        return Assignment(roles, features, {})
    others = [name for name in table.names if name not in excluded and name not in roles.values()]
    reasons = {name: _reason_by_name(table, name) for name in others if name not in included}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    features = {name: name for name in table.names if name in included}
    features = {name: name for name in others if name not in left_out} | features
    return Assignment(roles, features, left_out)


def _listed_features(table: Table, layout: Layout) -> dict[str, str]:
    if layout.is_for_model:
        return {name: _models_column(table, name) for name in layout.features or ()}
    columns = {name: table.named_or_numbered(name) for name in layout.features or ()}
    return {column if name.isdecimal() else name: column for name, column in columns.items()}


def _models_column(table: Table, name: str) -> str:
    advice = "The model learned from that index of pandas'. Train it again without it."
    return table.require(name, advice=advice if is_unnamed_index(name) else "")


def _remembered_column(table: Table, layout: Layout, role: str) -> str | None:
    found = sorted({*filter(None, map(table.find, layout.remembered.roles.get(role, ())))})
    if len(found) > 1:
        raise ValueError(
            f"One model was trained with --{role} {found[0]}, and the other with --{role} "
            f"{found[1]}. Say which of them judges both."
        )
    return found[0] if found else None


def _refuse_clashes(roles: dict[str, str], features: set[str], is_for_model: bool) -> None:
    # Groups, such as search terms, and weights are known when rows are scored.
    allowed = {"groups", "weight"}
    if is_for_model:  # One model may have learned from the positions that another corrects for.
        allowed.add("position")
    for role, name in roles.items():
        if name in features and role not in allowed:
            raise ValueError(
                f"{name!r} is the {role} column, so it cannot be a feature. Take it out of "
                "--features or --include."
            )
    if "label" in roles and roles["label"] == roles.get("qid"):
        raise ValueError(f"{roles['label']!r} cannot be both --qid and --label.")


def _reason_by_name(table: Table, name: str) -> str | None:
    if name in table.index_names:
        return "it is pandas' index"
    for role, usual in USUAL_NAMES.items():
        if name.strip().casefold() in usual:
            return f"it is named like {_MEANINGS[role]}"
    return None
