"""What all exports share: their options, the names of their inputs, and what they tell the user."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from boostrank.core.checks import flag
from boostrank.estimators.features.columns import MAX_NAMES_SHOWN
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving.json_values import Json
from boostrank.estimators.training.result import FitResult

Names: TypeAlias = Mapping[str, str | int]


@dataclass(frozen=True)
class ExportOptions:
    """The arguments of ``Ranker.export``, which describes them."""

    to: str
    names: Names | None = None
    codes: bool = False
    version: str | None = None
    missing_as_zero: bool = False
    store: str | None = None
    zero_based: bool | None = None

    def __post_init__(self) -> None:
        flag("codes", self.codes)
        flag("missing_as_zero", self.missing_as_zero)
        if self.zero_based is not None:
            flag("zero_based", self.zero_based)


@dataclass(frozen=True)
class Export:
    """What the reader of an exported model must be given, and what it returns.

    Attributes
    ----------
    names : dict
        For each of the ranker's features, its name in the file. For RankLib it is a number.
    categories : dict
        For each text feature that the model takes as a code, the values in the order of their
        codes.
    shift : float
        The model's scores are the ranker's plus this. It keeps them positive for Lucene.
    missing_as_zero : bool
        Whether a missing number is scored as the ranker scores 0, and not as it scores NaN.
    runs_on : str or None
        The releases of a search engine that the file is for.
    derived_features : list of dict
        Features to add to the feature set before the upload. Only OpenSearch may need any.
    needs_encode : list of str
        The numeric features that the model takes only as ``encode`` returns them. A file for a
        search engine has none.
    """

    names: dict[str, str]
    categories: dict[str, list[str]]
    shift: float = 0.0
    missing_as_zero: bool = False
    runs_on: str | None = None
    derived_features: list[Json] = field(default_factory=list)
    needs_encode: list[str] = field(default_factory=list)


def chosen_names(schema: Schema, names: Names | None) -> dict[int, str]:
    """Return the names that the user gave, by feature."""
    if names is None:
        return {}
    if not isinstance(names, Mapping):
        raise TypeError(
            f'names must be a dict such as {{"{schema.names[0]}": "new_name"}}, '
            f"not a {type(names).__name__}."
        )
    feature_of = {name: feature for feature, name in enumerate(schema.names)}
    if schema.imported_from == "lightgbm":  # It wrote each space in a name as an underscore.
        for column in map(str, names):
            if column.replace(" ", "_") in feature_of:
                feature_of.setdefault(column, feature_of[column.replace(" ", "_")])
    unknown = [column for column in names if str(column) not in feature_of]
    if unknown:
        raise ValueError(
            f"names= renames {unknown}, but the model has no such features. It has "
            f"{schema.names[:MAX_NAMES_SHOWN]}."
        )
    for column, name in names.items():
        if not isinstance(name, str | int) or not str(name).strip():
            raise ValueError(f"names= must give {column!r} a name, not {name!r}.")
    return {feature_of[str(column)]: str(name) for column, name in names.items()}


def file_names(
    schema: Schema, options: ExportOptions, forbidden: re.Pattern[str] | None = None
) -> dict[int, str]:
    """Return each feature's name in a file.

    In a column's own name, a character that the format forbids becomes an underscore, as a space
    does in LightGBM. A name that the user chose is never changed.
    """
    chosen = chosen_names(schema, options.names)
    names = dict(enumerate(schema.names)) | chosen
    refuse_shared_names(schema, names)
    if forbidden is None:
        return names
    taken = set(names.values())
    for feature, name in names.items():
        character = forbidden.search(name)
        if character is None:
            continue
        if feature in chosen:
            raise ValueError(
                f"A name for {options.to} cannot hold {character.group()!r}, as {name!r} does."
            )
        name = forbidden.sub("_", name)
        while name in taken:
            name += "_"
        taken.add(name)
        names[feature] = name
    return names


def refuse_shared_names(schema: Schema, names: Mapping[int, str]) -> None:
    """Raise if two features would have one name, since an engine would give them one value."""
    for name, count in Counter(names.values()).items():
        if count > 1:
            columns = [schema.names[feature] for feature in names if names[feature] == name]
            raise ValueError(
                f"{columns} would all be called {name!r}. Give each its own in names=."
            )


def column_names(schema: Schema, features: Iterable[int]) -> list[str]:
    """Return the names of the first few of some features, for an error."""
    return [schema.names[feature] for feature in sorted(features)[:MAX_NAMES_SHOWN]]


def by_column(schema: Schema, names: Mapping[int, str]) -> dict[str, str]:
    """Return the names in a file by the ranker's own names."""
    return {schema.names[feature]: name for feature, name in names.items()}


def categories_of(schema: Schema, features: Iterable[int]) -> dict[str, list[str]]:
    """Return the vocabularies of those features that are text."""
    return {
        schema.names[feature]: list(schema.vocabularies[feature])
        for feature in features
        if feature in schema.vocabularies
    }


def refuse_what_needs_boostrank(fitted: FitResult) -> None:
    """Raise for a model whose score no other runtime can compute from a row."""
    if fitted.relative_features:
        raise ValueError(
            "A model with relative_features=True cannot be exported: other runtimes score one row "
            "at a time and cannot compute them. Use save(), or fit without them."
        )
    if fitted.n_outputs > 1:
        raise ValueError("A multiclass model cannot be exported: its expected grade would be lost.")


def refuse_text(schema: Schema, features: Iterable[int]) -> None:
    """Raise if any of these features is text, for an export that was not allowed codes."""
    text = list(categories_of(schema, sorted(features)))
    if text:
        raise ValueError(
            f"The text columns {text} cannot be exported as text. Pass "
            "codes=True (--codes) for a model that takes each value's index in categories_."
        )
