"""Describe a host's own model as the result of a fit."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from boostrank.core.checks import choice
from boostrank.estimators.features.categories import as_text
from boostrank.estimators.features.columns import column_name
from boostrank.estimators.features.schema import CATEGORIES, ORDERED, Schema
from boostrank.estimators.importing.sources import read_plain_model
from boostrank.estimators.training.result import FitResult
from boostrank.hosts.plain_model import Category, GivenCategories, PlainModel
from boostrank.objectives.base import Objective
from boostrank.objectives.pointwise import Logistic

# By a column's name or number, its categories in the order of their codes
UsersCategories: TypeAlias = Mapping[str | int, Iterable[Category] | None]


class Adopted(NamedTuple):
    """The parameters of a ranker for an imported model, and its fitted state."""

    params: dict[str, str]
    result: FitResult


def adopt(
    model: object,
    names: Iterable[str] | None = None,
    categories: UsersCategories | None = None,
    missing: float | None = None,
) -> Adopted:
    """Copy a booster, an estimator or a file. `Ranker.from_booster` describes the arguments."""
    plain = read_plain_model(model)
    parameter, fitted_objective = _objectives(plain)
    result = FitResult(
        model=plain.model,
        schema=_schema(plain, names, categories or {}, missing),
        backend=plain.backend,
        objective=fitted_objective,
        metric=None,
        settings={"n_outputs": 1},
        relative_features=False,
        best_iteration=plain.model.n_rounds,
        evals_result={},
        propensities=None,
    )
    return Adopted({"objective": parameter, "backend": plain.backend}, result)


def _objectives(plain: PlainModel) -> tuple[str, Objective | str]:
    """Return the ranker's ``objective``, for a later fit, and the ``objective_`` of this model."""
    if plain.gives_log_odds:  # Ours is the same loss, and brings predict_proba.
        return "logistic", Logistic()
    if plain.objective is None:  # The user's own function is not in the model.
        return "auto", f"{plain.backend}:custom"
    built_in = f"{plain.backend}:{plain.objective}"
    return built_in, built_in


def _schema(
    plain: PlainModel, names: Iterable[str] | None, given: UsersCategories, missing: float | None
) -> Schema:
    input_names = plain.names if names is None else _checked_names(names, plain)
    indices = list(range(plain.n_features))
    feature_names = [column_name(input_names, index) for index in indices]
    lists, n_codes = plain.categories(_by_feature(given, feature_names, plain), feature_names)
    text = sorted(lists)
    return Schema(
        names=feature_names,
        by_name=input_names is not None,
        indices=indices,
        input_width=plain.n_features,
        vocabularies={
            feature: _as_texts(lists[feature], feature_names[feature]) for feature in text
        },
        input_names=input_names,
        matches_spellings=True,
        large=plain.too_fine(),
        text_encodings={feature: CATEGORIES if feature in n_codes else ORDERED for feature in text},
        imported_from=plain.backend,
        missing_value=_missing_value(plain, missing),
        integer_categories={
            feature: n_codes[feature] for feature in n_codes if feature not in lists
        },
        exact_text=[feature for feature in text if _are_words(lists[feature])],
        learned_float64=plain.learned_float64,
    )


def _checked_names(names: Iterable[str], plain: PlainModel) -> list[str]:
    if isinstance(names, str | Mapping | set):
        raise TypeError("names must list the name of every feature, in the model's order.")
    listed = list(map(str, names))
    if len(listed) != plain.n_features or len(set(listed)) != len(listed):
        raise ValueError(
            f"The model has {plain.n_features} features, so names must list as many different "
            f"names. It has {len(listed)}, of which {len(set(listed))} differ."
        )
    own_feature = {name: feature for feature, name in enumerate(plain.names or ())}
    for feature, name in enumerate(listed):
        own = own_feature.get(name)
        if own is None:
            own = own_feature.get(name.replace(" ", "_"))
        if own is not None and own != feature:
            raise ValueError(
                f"names has {name!r} as feature {feature}, but it is the model's feature {own}. "
                "List the names in the model's order."
            )
    return listed


def _by_feature(given: UsersCategories, names: list[str], plain: PlainModel) -> GivenCategories:
    by_feature: dict[int, list[Category] | None] = {}
    for column, values in given.items():
        if isinstance(values, str | set | Mapping):
            raise TypeError(f"The categories of {column!r} must be a list, in the order of codes.")
        feature = _feature_of(column, names, plain.backend)
        by_feature[feature] = None if values is None else list(map(_as_python, values))
    return by_feature


def _feature_of(column: str | int, names: list[str], backend: str) -> int:
    name = str(column)
    if name not in names and backend == "lightgbm":
        name = name.replace(" ", "_")
    if name not in names and not isinstance(column, str) and 0 <= column < len(names):
        return int(column)
    return names.index(choice("A column in categories", name, names))


def _as_python(value: Category | np.generic) -> Category:
    return value.item() if isinstance(value, np.generic) else value


def _are_words(categories: list[Category]) -> bool:
    return all(isinstance(value, str) for value in categories)


def _as_texts(categories: list[Category], name: str) -> list[str]:
    texts = list(map(str if _are_words(categories) else as_text, categories))
    if len(set(texts)) < len(texts):
        [(text, _)] = Counter(texts).most_common(1)
        raise ValueError(
            f"Two categories of {name!r} are both written {text!r}, so they cannot be told apart. "
            "List each category once, and give them all one type."
        )
    return texts


def _missing_value(plain: PlainModel, missing: float | None) -> float | None:
    if missing is None:
        missing = plain.missing_value
    elif plain.backend != "xgboost":
        raise ValueError("missing is for XGBoost. A LightGBM model knows its missing values.")
    if missing is not None and math.isinf(missing):
        raise ValueError(
            "A ranker takes no infinite values, so it cannot match missing=inf. Replace them with "
            "NaN, and pass missing=numpy.nan."
        )
    return None if missing is None else float(missing)
