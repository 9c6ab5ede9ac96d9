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

    roles: dict[str, str]  # If the query ids span columns, their names are joined by commas.
    id_columns: list[str]
    features: dict[str, str]  # The column of each feature, whose name may be spelled otherwise.
    left_out: dict[str, str]  # The reason for each column that the user may have expected.


def assign_columns(
    table: Table, layout: Layout, required: Collection[str], wanted: Collection[str]
) -> Assignment:
    """Find the ``required`` roles, and those ``wanted`` ones that are named or remembered.

    Only ``features`` or ``include`` can make a feature of a column with a role's usual name.
    """
    excluded = table.all_named_or_numbered(layout.exclude)
    included = table.all_named_or_numbered(layout.include)
    listed = _listed_features(table, layout)
    chosen_features = included.union(listed.values())
    roles = _find_roles(table, layout, required, wanted, excluded, chosen_features)
    id_columns = _spanned(table, roles["qid"]) if "qid" in roles else []
    _refuse_clashes(roles, id_columns, chosen_features, layout.is_for_model)

    left_out = {}
    if layout.features or layout.is_for_model:
        features = {name: column for name, column in listed.items() if column not in excluded}
    else:
        features = {}
        for name in table.names:
            if name in excluded or name in roles.values() or name in id_columns:
                continue
            reason = None if name in included else _reason_to_leave_out(table, name)
            if reason:
                left_out[name] = reason
            else:
                features[name] = name
    for name in table.names:
        if name in included and name not in listed.values():
            features[name] = name
    return Assignment(roles, id_columns, features, left_out)


def _find_roles(
    table: Table,
    layout: Layout,
    required: Collection[str],
    wanted: Collection[str],
    excluded: set[str],
    chosen_features: set[str],
) -> dict[str, str]:
    """Give each role the column that the user names, a model remembers, or has its usual name."""
    roles = {}
    for role, usual_names in USUAL_NAMES.items():
        advice = f"Name the column with --{role.replace('_', '-')}."
        if role in layout.roles:
            given = layout.roles[role]
            names = _spanned(table, given) if role == "qid" else [given]
            roles[role] = ",".join(table.named_or_numbered(name, advice) for name in names)
            continue
        if role not in required and role not in wanted:
            continue
        remembered = _remembered_column(table, layout, role)
        if remembered and remembered not in excluded:
            roles[role] = remembered
        elif role in required:
            column = table.find(*(name for name in usual_names if table.find(name) not in excluded))
            names_in_training = layout.remembered.roles.get(role, ())
            roles[role] = column or table.require(*names_in_training, *usual_names, advice=advice)
        elif role in ("qid", "fold"):
            column = table.find(*usual_names)
            if column and column not in excluded and column not in chosen_features:
                roles[role] = column

    # Positions bias the clicks that a model learned from, and not other labels.
    training_labels = [table.find(name) for name in layout.remembered.roles.get("label", ())]
    if "position" not in layout.roles and roles.get("label") not in training_labels:
        roles.pop("position", None)
    return roles


def _spanned(table: Table, qid: str) -> list[str]:
    """Split a list such as ``user,week``, unless one column has that very name."""
    return [qid] if table.find(qid) else [name.strip() for name in qid.split(",")]


def _listed_features(table: Table, layout: Layout) -> dict[str, str]:
    """Return the column of each feature that a model or the user lists."""
    features = {}
    for name in layout.features or ():
        if layout.is_for_model:
            features[name] = _column_for_model(table, name)
        else:
            column = table.named_or_numbered(name)
            features[column if name.isdecimal() else name] = column
    return features


def _column_for_model(table: Table, name: str) -> str:
    advice = "The model learned from that index of pandas'. Train it again without it."
    return table.require(name, advice=advice if is_unnamed_index(name) else "")


def _remembered_column(table: Table, layout: Layout, role: str) -> str | None:
    choices = set()
    for name in layout.remembered.roles.get(role, ()):
        names = _spanned(table, name) if role == "qid" else [name]
        if all(map(table.find, names)):
            choices.add(",".join(map(table.require, names)))
    found = sorted(choices)
    if len(found) > 1:
        raise ValueError(
            f"One model was trained with --{role} {found[0]}, and the other with --{role} "
            f"{found[1]}. Say which of them judges both."
        )
    return found[0] if found else None


def _refuse_clashes(
    roles: dict[str, str], id_columns: list[str], features: set[str], is_for_model: bool
) -> None:
    # Groups, such as search terms, and weights are known when rows are scored.
    allowed = {"groups", "weight"}
    if is_for_model:  # One model may have learned from the positions that another corrects for.
        allowed.add("position")
    if is_for_model and len(id_columns) > 1:  # A model may learn from the week of (user, week).
        allowed.add("qid")
    for role, name in [*roles.items(), *(("qid", column) for column in id_columns)]:
        if name in features and role not in allowed:
            raise ValueError(
                f"{name!r} is the {role} column, so it cannot be a feature. Take it out of "
                "--features or --include."
            )
    if roles.get("label") in id_columns:
        raise ValueError(f"{roles['label']!r} cannot be both --qid and --label.")


def _reason_to_leave_out(table: Table, name: str) -> str | None:
    if name in table.index_names:
        return "it is pandas' index"
    for role, usual in USUAL_NAMES.items():
        if name.strip().casefold() in usual:
            return f"it is named like {_MEANINGS[role]}"
    return None
