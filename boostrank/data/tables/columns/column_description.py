"""Read CatBoost's column description: lines of a column's number, its type and perhaps a name."""

from dataclasses import replace
from pathlib import Path

from boostrank.core.atomic_write import PathLike
from boostrank.data.layout import Layout

_ROLES = {
    "Label": "label",
    "Target": "label",
    "GroupId": "qid",
    "QueryId": "qid",
    "Weight": "weight",
    "GroupWeight": "weight",
    "Position": "position",
}
_NOT_FEATURES = ("Auxiliary", "SampleId", "DocId", "SubgroupId", "Timestamp")
_TYPES = ("Num", "Categ", *_ROLES, *_NOT_FEATURES)


def find_description(path: PathLike, layout: Layout) -> Path | None:
    """Return the description that the user named, or the one that is named after the data."""
    if layout.column_description:
        return Path(layout.column_description)
    data = Path(path)
    stem = data.name.removesuffix(".gz")
    for name in (data.name, stem, Path(stem).stem):
        description = data.parent / f"{name}.cd"
        if description.is_file():
            return description
    return None


def apply_description(file: Path, layout: Layout) -> tuple[Layout, dict[int, str]]:
    """Return the layout with what the description adds, and the names that it gives columns."""
    roles: dict[str, str] = {}
    text = list(layout.text)
    exclude = list(layout.exclude)
    names = {}
    for line in file.read_text(encoding="utf-8-sig").splitlines():
        if not line.strip() or line.startswith("#"):
            continue
        number, kind, name = _parse_line(line, file)
        names[int(number)] = name
        if kind == "Categ" and name not in layout.numbers:
            text.append(number)
        elif kind in _NOT_FEATURES:
            exclude.append(number)
        elif kind in _ROLES:
            role = _ROLES[kind]
            if roles.setdefault(role, number) != number:
                raise ValueError(f"{file} gives two {role} columns. Mark one as Auxiliary.")
            if role in layout.roles:
                exclude.append(number)  # The user chose another, but this is still no feature.
    return replace(layout, roles=roles | layout.roles, text=text, exclude=exclude), names


def _parse_line(line: str, file: Path) -> tuple[str, str, str]:
    """Return a column's number, its type, and its name, which by default is its number."""
    fields = line.strip().split(maxsplit=2)
    if len(fields) == 2:
        fields.append(fields[0])
    if len(fields) == 3:
        number, kind, name = fields
        if number.isdecimal() and kind in _TYPES:
            return number, kind, name
    raise ValueError(
        f"{file}: cannot use the line {line!r}. Give a column's number and one of "
        f"{', '.join(_TYPES)}. Auxiliary leaves a column out."
    )
