"""Fit a ranker's trees to a search engine, and check the result under that engine's rules."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from boostrank.core.checks import flag
from boostrank.estimators.features.categories import WRITTEN_NUMBER
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving.export_terms import (
    Export,
    ExportOptions,
    by_column,
    categories_of,
    chosen_names,
    file_names,
    refuse_recoded_features,
    refuse_shared_names,
    refuse_what_needs_boostrank,
)
from boostrank.estimators.saving.probes import EXPORT_ROWS, Probes, model_scores
from boostrank.estimators.training.result import FitResult
from boostrank.forest.engines import lightgbm_file, ltr_plugin
from boostrank.forest.engines.catalogue import ENGINES, Engine, Evaluator, Releases
from boostrank.forest.engines.model import (
    EngineModel,
    Missing,
    positive_shift,
    thresholds_before_rounding,
)
from boostrank.forest.engines.plain_trees import (
    Node,
    PlainTrees,
    Split,
    TooManySplitsError,
    splits_of,
    with_constant,
)
from boostrank.forest.forest import Forest, UnsupportedModelError, float32_thresholds
from boostrank.hosts.contract import host
from boostrank.hosts.trees import BoostedTrees

if TYPE_CHECKING:
    from boostrank.hosts.lightgbm.regressor import FittedRegressor

_TOLERANCE = 1e-5  # Of the largest score
_FEATURE_NUMBER = re.compile(r"[1-9][0-9]*")
_USER_STACK_LEVEL = 5  # From `_warn_of_older_releases` up to whoever called `Ranker.export`
_MOST_NAMES_SHOWN = 10


@dataclass(frozen=True)
class _Plan:
    """A ranker's trees as an engine will have them, before they are named and written."""

    trees: list[Node]  # Their sum includes the base score and the shift.
    features: list[int]  # All but the text features that no tree reads
    as_text: list[int]  # Those that the engine compares as text
    shift: float
    missing_as_zero: bool
    lost_with_zero: list[int]  # Those whose learned way for NaN is not the way of 0


def for_engine(fitted: FitResult, options: ExportOptions, model_name: str) -> tuple[str, Export]:
    """Return the text that an engine's upload takes, and the terms of its use."""
    engine = ENGINES[options.to]
    releases = engine.releases_of(options.version)
    schema = fitted.schema
    labels = file_names(schema, options)
    names = _numbers(schema, options) if options.to == "ranklib" else labels
    plan = _plan(fitted, options, releases, engine.evaluator)
    model = EngineModel(
        trees=plan.trees,
        names={feature: names[feature] for feature in plan.features},
        missing=releases.missing,
        model_name=model_name,
        store=options.store,
        vocabularies={feature: schema.vocabularies[feature] for feature in plan.as_text},
        labels=labels,
    )
    terms = _terms(schema, plan, model.names, releases.title)
    if releases.missing is Missing.GOES_RIGHT:
        terms = replace(terms, derived_features=ltr_plugin.derived_features(model))
    text = engine.write(model)

    rows = Probes.draw(fitted.model, fitted.schema, EXPORT_ROWS).matrix()
    inputs = {name: rows[:, feature] for feature, name in model.names.items()}
    for feature, vocabulary in model.vocabularies.items():
        codes = np.nan_to_num(rows[:, feature], nan=len(vocabulary)).astype(int)
        inputs[names[feature]] = np.array([*vocabulary, None], object)[codes]
    _check(fitted, plan, rows, engine.scores(text, inputs, releases.missing), releases.title)
    if options.version is None:
        _warn_of_older_releases(engine, plan)
    return text, terms


def for_eland(
    fitted: FitResult, options: ExportOptions, feature_names: Sequence[str]
) -> FittedRegressor:
    """Return an estimator that eland accepts, whose inputs are the features named, in order."""
    host("lightgbm")  # It loads LightGBM with the care that OpenMP needs.
    from boostrank.hosts.lightgbm.regressor import FittedRegressor

    refuse_what_needs_boostrank(fitted, options)
    flag("missing_as_zero", options.missing_as_zero)
    releases = Releases((), "Elasticsearch through eland", Missing.FOLLOWS_FILE)
    all_names = file_names(fitted.schema, options)
    plan = _plan(fitted, options, releases, Evaluator(compares_float64=True))
    names = {feature: all_names[feature] for feature in plan.features}
    inputs = list(feature_names)
    unplaced = [name for name in names.values() if inputs.count(name) != 1]
    if unplaced:
        raise ValueError(
            f"feature_names must hold each of {unplaced[:_MOST_NAMES_SHOWN]} once. If "
            "Elasticsearch calls them otherwise, pass names=."
        )
    column_of = {feature: inputs.index(name) for feature, name in names.items()}
    text = lightgbm_file.write(plan.trees, column_of, len(inputs))
    regressor = FittedRegressor.from_text(text)
    regressor.export_ = _terms(fitted.schema, plan, names, releases.title)

    rows = Probes.draw(fitted.model, fitted.schema, EXPORT_ROWS).matrix()
    reordered = np.zeros((len(rows), len(inputs)))
    reordered[:, list(column_of.values())] = rows[:, list(column_of)]
    _check(fitted, plan, rows, regressor.predict(reordered), releases.title)
    return regressor


def _plan(
    fitted: FitResult, options: ExportOptions, releases: Releases, evaluator: Evaluator
) -> _Plan:
    schema = fitted.schema
    forest = _forest(fitted, options.to)
    read = set(forest.nodes.feature[~forest.nodes.is_leaf].tolist())
    as_text = []
    if evaluator.compares_text and not options.codes:
        as_text = sorted(read & schema.vocabularies.keys())
        _refuse_numbers_as_text(schema, as_text)
    refuse_recoded_features(fitted, read.difference(as_text), options.codes)

    text_sizes = {feature: len(schema.vocabularies[feature]) for feature in as_text}
    builder = PlainTrees(forest, _thresholds(forest, schema, evaluator), text_sizes)
    lost_with_zero = builder.features_where_missing_is_not_zero()
    if not _may_have_seen_missing_values(fitted):
        # A new category is a missing value, whatever the training rows held.
        lost_with_zero = [feature for feature in lost_with_zero if feature in schema.vocabularies]
    becomes_zero = releases.missing is Missing.BECOMES_ZERO
    if becomes_zero and lost_with_zero and not options.missing_as_zero:
        raise ValueError(
            f"{releases.title} reads a missing feature as 0, but the model has another way for "
            f"missing values of {_columns(schema, lost_with_zero)}. Fill them in before fit, as "
            "with X.fillna(0). Or pass missing_as_zero=True, to score them as 0 all the same."
        )
    missing_as_zero = becomes_zero or options.missing_as_zero
    try:
        trees = builder.build(missing_as_zero)
    except TooManySplitsError as error:
        raise _too_large(schema, error.features, as_text, options.to) from None

    shift = positive_shift(forest) if evaluator.needs_positive_scores else 0.0
    constant = float(forest.base_scores[0]) + shift
    if evaluator.needs_positive_scores or not trees:
        trees.append(constant)  # As the last term, it costs a float32 sum the fewest digits.
    else:
        trees[0] = with_constant(trees[0], constant)  # Vespa is fastest if every term is a tree.
    features = sorted(read.union(schema.numeric)) or [0]
    return _Plan(trees, features, as_text, shift, missing_as_zero, lost_with_zero)


def _forest(fitted: FitResult, to: str) -> Forest:
    if not isinstance(fitted.model, BoostedTrees):
        raise ValueError(
            f"A model with backend={fitted.backend!r} cannot be exported to {to}, which is given "
            "only trees. Try onnx, or take the weights from coef_ and intercept_."
        )
    try:
        return fitted.model.forest
    except UnsupportedModelError as error:
        raise ValueError(f"{error} It cannot be exported to {to}.") from None


def _thresholds(forest: Forest, schema: Schema, evaluator: Evaluator) -> np.ndarray:
    """Return the thresholds at which an engine parts values as the ranker does."""
    thresholds = forest.nodes.threshold
    if not evaluator.compares_float64:
        return float32_thresholds(thresholds)
    ranker_reads_float64 = schema.imported_from == "lightgbm"
    return thresholds if ranker_reads_float64 else thresholds_before_rounding(thresholds)


def _may_have_seen_missing_values(fitted: FitResult) -> bool:
    """Whether the trees' ways for NaN may have been learned.

    LightGBM sends NaN the way of 0 if it saw none. XGBoost sends it one fixed way, so that only a
    note from the training can tell.
    """
    if fitted.backend != "xgboost":
        return True
    return fitted.model.booster.attr("saw_missing_values") != "no"


def _numbers(schema: Schema, options: ExportOptions) -> dict[int, str]:
    """Return each feature's number in RankLib: its place from 1, or the one that the user gave."""
    numbers = {feature: str(feature + 1) for feature in range(len(schema.names))}
    for feature, name in chosen_names(schema, options.names).items():
        if WRITTEN_NUMBER.fullmatch(name) is None:
            continue  # It appears only in the file's comments.
        if not _FEATURE_NUMBER.fullmatch(name):
            raise ValueError(
                f"RankLib numbers its features from 1, so {schema.names[feature]!r} cannot be "
                f"number {name}."
            )
        numbers[feature] = name
    refuse_shared_names(schema, numbers)
    return numbers


def _refuse_numbers_as_text(schema: Schema, features: list[int]) -> None:
    for feature in features:
        if all(map(WRITTEN_NUMBER.fullmatch, schema.vocabularies[feature])):
            raise ValueError(
                f"The categories of {schema.names[feature]!r} are all numbers. The model would "
                "compare them as text, and match none in a numeric attribute. Pass codes=True for "
                "a model that takes each value's index in categories_."
            )


def _too_large(schema: Schema, features: list[int], as_text: list[int], to: str) -> ValueError:
    columns = _columns(schema, features)
    if set(features) <= set(as_text):
        return ValueError(
            f"The trees would list millions of values of {columns}. Pass codes=True for a model "
            "that takes each value's index in categories_."
        )
    return ValueError(
        f"{to} splits only at thresholds. To spell out the splits on {columns} in that way would "
        'add over a million nodes. Fit with text_encoding="statistics" and without '
        "zero_as_missing, or with fewer or smaller trees."
    )


def _columns(schema: Schema, features: list[int]) -> list[str]:
    return [schema.names[feature] for feature in features[:_MOST_NAMES_SHOWN]]


def _terms(schema: Schema, plan: _Plan, names: dict[int, str], runs_on: str) -> Export:
    coded = [feature for feature in plan.features if feature not in plan.as_text]
    return Export(
        names=by_column(schema, names),
        categories=categories_of(schema, coded),
        shift=plan.shift,
        missing_as_zero=plan.missing_as_zero,
        runs_on=runs_on,
    )


def _check(fitted: FitResult, plan: _Plan, rows: np.ndarray, found: np.ndarray, title: str) -> None:
    """Raise unless an engine's scores of the probe rows are the ranker's plus the shift."""
    if plan.missing_as_zero:
        becomes_zero = np.isnan(rows)
        becomes_zero[:, plan.as_text] = False
        rows = np.where(becomes_zero, np.float32(0), rows)
    ours = model_scores(fitted.model, fitted.backend, rows)
    expected = ours + plan.shift
    # The error of a sum in float32 grows with the root of the number of its terms.
    rounding = 2 * float(np.finfo(np.float32).eps) * math.sqrt(len(plan.trees))
    tolerance = max(_TOLERANCE, rounding) * max(np.abs(expected).max(), np.abs(ours).max())
    largest_gap = np.abs(found - expected).max()
    if not largest_gap <= tolerance:
        raise ValueError(
            f"Nothing was written: {title} would give scores up to {largest_gap:.3g} away from "
            "the ranker's. Use save() and boostrank.load()."
        )


def _warn_of_older_releases(engine: Engine, plan: _Plan) -> None:
    """Warn if the file is for the newest releases only, and older ones would not say so."""
    if not engine.misreads_newer_files:
        return
    older_ways = {releases.missing for releases in engine.history[:-1]}
    sends_missing_left = any(cast(Split, split).missing_left for split in splits_of(plan.trees))
    differs_from_right = Missing.GOES_RIGHT in older_ways and sends_missing_left
    differs_from_zero = bool(plan.lost_with_zero) and not plan.missing_as_zero
    if differs_from_right or differs_from_zero:
        warnings.warn(
            f"This file is for {engine.history[-1].title}. Earlier releases accept it, but give "
            "other scores to documents that lack a feature. Pass version= to state yours.",
            stacklevel=_USER_STACK_LEVEL,
        )
