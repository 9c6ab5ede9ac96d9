"""Read a model that LightGBM trained without boostrank."""

import json
import re
from contextlib import suppress
from typing import Self

import lightgbm as lgb
import numpy as np

from boostrank.core.tabular.float32 import as_float32
from boostrank.forest.checks import require
from boostrank.forest.forest import UnsupportedModelError
from boostrank.forest.lightgbm_text import TREE_START, header_field, read_forest, read_splits
from boostrank.hosts.lightgbm import files
from boostrank.hosts.lightgbm.category_lists import FeatureRange, place_lists
from boostrank.hosts.lightgbm.model import Model, fork_safe
from boostrank.hosts.plain_model import (
    Categories,
    Category,
    GivenCategories,
    PlainModel,
    check_codes_are_listed,
    checking,
    damage_error,
    several_outputs_error,
)

_WITH_PLAIN_SCORES = {"lambdarank", "rank_xendcg", "regression"}
_WITH_LOG_ODDS = {"binary sigmoid:1", "cross_entropy"}
_AVERAGES = "\naverage_output\n"  # The mark of a random forest
_LEAF_FIELDS = ("leaf_value", "leaf_const", "leaf_coeff", "internal_value")
_STORED_CATEGORIES = "pandas_categorical:"
_MOVED_SHARE = 1e-4  # Of the rows. Fewer are as likely to be moved by any other rounding.


class PlainLightGBM(PlainModel):
    """A LightGBM model, read from its text. ``source`` names it in errors."""

    backend = "lightgbm"

    def __init__(self, text: str, source: str) -> None:
        _check_complete(text, source)
        self._text = text
        self._stored_lists = _stored_lists(text, source)
        with checking(source):
            n_outputs = int(header_field(text, "num_tree_per_iteration"))
            objective = header_field(text, "objective")
            names = header_field(text, "feature_names").split(" ")
            self._infos = header_field(text, "feature_infos").split(" ")
            bounds = np.array([bound for info in self._infos for bound in _bounds(info)])
            self._exported_lists = files.categories_by_feature(text)
        if not self._exported_lists.keys() <= set(range(len(names))):
            raise damage_error(source, "it stores categories for a feature that it lacks")
        if n_outputs > 1:
            raise several_outputs_error(n_outputs)
        with checking(source):
            _check_trees(text)
        self.objective = None if objective in ("", "custom") else objective.partition(" ")[0]
        self.gives_log_odds = objective in _WITH_LOG_ODDS
        try:
            self.model = Model.from_bytes(_as_plain_sum(text, objective).encode())
        except (lgb.basic.LightGBMError, ValueError) as error:
            raise damage_error(source, str(error).strip()) from None
        self.n_features = len(names)
        are_default = names == [f"Column_{feature}" for feature in range(len(names))]
        self.names = None if are_default else names
        self.learned_float64 = bool((as_float32(bounds) != bounds).any())

    @classmethod
    def from_object(cls, model: object) -> Self:
        """Copy a booster or an estimator, up to the ``best_iteration`` that both predict with."""
        booster = model.booster_ if isinstance(model, lgb.LGBMModel) else model
        if not isinstance(booster, lgb.Booster):
            raise TypeError(
                f"A {type(model).__name__} is not one model. Pass a Booster or an estimator."
            )
        with fork_safe():
            return cls(booster.model_to_string(), "The model")

    @classmethod
    def from_file(cls, content: bytes, source: str) -> Self:
        """Read a saved model, whatever an editor has done to the ends of its lines."""
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise damage_error(source, f"it is not UTF-8 text ({error})") from None
        return cls(re.sub(r" *(?:\r\n?|\n)", "\n", text).lstrip(), source)

    def categories(self, given: GivenCategories, names: list[str]) -> Categories:
        ranges = self._ranges()
        lists = place_lists(self._stored_lists, ranges, {**self._exported_lists, **given}, names)
        for feature, categories in given.items():
            if categories is not None:
                check_codes_are_listed(names[feature], ranges[feature].n_codes or 0, categories)
                lists[feature] = categories
        n_codes = {
            feature: feature_range.n_codes or 1
            for feature, feature_range in enumerate(ranges)
            if feature_range.is_categorical
        }
        return Categories(lists, n_codes)

    def too_fine(self) -> list[int]:
        """Return the features, such as timestamps, whose whole units matter to the trees."""
        found = []
        for feature, thresholds in self._thresholds().items():
            lowest, highest = _bounds(self._infos[feature])
            steps = np.spacing(as_float32(np.abs(thresholds)))
            # Only a value within half a step of a threshold can be rounded across it.
            width_at_risk = steps[steps > 1].sum() / 2
            if width_at_risk > _MOVED_SHARE * (highest - lowest):
                found.append(feature)
        return found

    def _thresholds(self) -> dict[int, np.ndarray]:
        """Return the distinct thresholds within each numeric feature's training range."""
        features, thresholds = read_splits(self._text)
        by_feature = {}
        for feature in np.unique(features).tolist():
            if bounds := _bounds(self._infos[feature]):
                distinct = np.unique(thresholds[features == feature])
                by_feature[feature] = distinct[(distinct >= bounds[0]) & (distinct <= bounds[1])]
        return by_feature

    def _ranges(self) -> list[FeatureRange]:
        declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", self._text, re.MULTILINE)
        categorical = declared[1].split(",") if declared else []
        thresholds = self._thresholds()
        ranges = []
        for feature, info in enumerate(self._infos):
            if info == "none":  # It was constant, or nearly so.
                ranges.append(FeatureRange(str(feature) in categorical, n_codes=0))
            elif bounds := _bounds(info):
                n_codes = _n_codes(bounds, thresholds.get(feature, np.zeros(0)))
                ranges.append(FeatureRange(is_categorical=False, n_codes=n_codes))
            else:  # The codes that it had, as in -1:2:0:1
                highest = max(map(int, info.split(":")))
                ranges.append(FeatureRange(is_categorical=True, n_codes=highest + 1))
        return ranges


def _bounds(info: str) -> list[float]:
    """Return a numeric feature's lowest and highest values, from ``[0:2.5]``. Others have none."""
    return list(map(float, info[1:-1].split(":"))) if info.startswith("[") else []


def _n_codes(bounds: list[float], thresholds: np.ndarray) -> int | None:
    """Return how many codes a numeric feature would have had, unless it cannot have held codes."""
    lowest, highest = bounds
    # A threshold lies halfway between two of the training values.
    splits_whole_numbers = np.allclose(2 * thresholds, np.round(2 * thresholds))
    if lowest >= 0 and lowest.is_integer() and highest.is_integer() and splits_whole_numbers:
        return int(highest) + 1
    return None


def _check_complete(text: str, source: str) -> None:
    """Raise if the text ends early. LightGBM would score with the trees that are left."""
    _, end_mark, rest = text.partition("\nend of trees")
    if not end_mark:
        raise damage_error(source, 'it has no line "end of trees"')
    if "\nend of parameters" not in rest and _STORED_CATEGORIES not in rest:
        raise damage_error(source, 'it has no line "end of parameters"')
    if TREE_START not in text:
        raise ValueError(f"{source} has no trees. Train it first.")


def _check_trees(text: str) -> None:
    """Read the trees here first, since LightGBM follows their indices without checking them."""
    n_trees = text.count(TREE_START)
    n_expected = len(header_field(text, "tree_sizes").split())
    require(n_expected in (0, n_trees), f"it has {n_trees} trees in place of {n_expected}")
    require(header_field(text, "num_class") == "1", "its number of classes is wrong")
    with suppress(UnsupportedModelError):  # Linear trees have been checked all the same.
        read_forest(text)


def _stored_lists(text: str, source: str) -> list[list[Category]]:
    """Return the categories on the last line. Only LightGBM's Python package writes it."""
    last_line = text.rstrip().rpartition("\n")[2]
    if last_line == "end of parameters":
        return []
    try:
        return json.loads(last_line.removeprefix(_STORED_CATEGORIES)) or []
    except json.JSONDecodeError:
        raise damage_error(source, "its last line is not a whole pandas_categorical") from None


def _as_plain_sum(text: str, objective: str) -> str:
    """Return a model that predicts its raw scores, as the sum of its trees."""
    # With the sizes, LightGBM parses on threads, where an error ends the whole process.
    text = files.without_tree_sizes(text).rstrip() + "\n"
    if objective and objective not in _WITH_PLAIN_SCORES:
        text = files.as_regression(text)
    if _AVERAGES in text:
        n_trees = text.count(TREE_START)
        for field in _LEAF_FIELDS:
            text = files.with_changed_numbers(text, field, lambda values: values / n_trees)
        text = text.replace(_AVERAGES, "\n", 1).replace("\n[boosting: rf]", "\n[boosting: gbdt]")
    return text
