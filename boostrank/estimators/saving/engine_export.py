"""Write a ranker for a search engine, and check the result under that engine's rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from boostrank.estimators.features.columns import MAX_NAMES_SHOWN
from boostrank.estimators.features.precision import KnotScale
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.importing.exporting import missing_number
from boostrank.estimators.saving.engine_plan import Plan, plan_for
from boostrank.estimators.saving.export_terms import (
    Export,
    ExportOptions,
    by_column,
    categories_of,
    file_names,
    refuse_what_needs_boostrank,
)
from boostrank.estimators.saving.probes import EXPORT_ROWS, Probes, check_export
from boostrank.estimators.saving.ranklib_numbers import feature_numbers
from boostrank.estimators.training.result import FitResult
from boostrank.forest.engines import lightgbm_file, ltr_plugin
from boostrank.forest.engines.catalogue import ENGINES, Evaluator, Releases
from boostrank.forest.engines.model import EngineModel, Missing
from boostrank.forest.engines.numbers import AS_GOOD_AS_ZERO, LARGEST
from boostrank.forest.engines.plain_trees import splits_of
from boostrank.hosts.contract import host

if TYPE_CHECKING:
    from boostrank.hosts.lightgbm.regressor import FittedRegressor

_ELAND = Releases((), "Elasticsearch through eland", Missing.FOLLOWS_FILE)
_ELAND_EVALUATOR = Evaluator(compares_float64=True)


def for_engine(fitted: FitResult, options: ExportOptions, model_name: str) -> tuple[str, Export]:
    """Return the text that an engine's upload takes, and the terms of its use."""
    engine = ENGINES[options.to]
    releases = engine.releases_of(options.version)
    schema = fitted.schema
    labels = file_names(schema, options)
    plan = plan_for(fitted, options, releases, engine.evaluator)
    names = feature_numbers(schema, options, plan.read) if options.to == "ranklib" else labels
    model = EngineModel(
        trees=plan.trees,
        names={feature: names[feature] for feature in plan.features if feature in names},
        missing=releases.missing,
        model_name=model_name,
        store=options.store,
        vocabularies={feature: schema.vocabularies[feature] for feature in plan.as_text},
        labels=labels,
        bars_old_releases=options.version is None and plan.needs_missing_values,
    )
    terms = _terms(schema, plan, model.names, releases.title)
    if releases.missing is Missing.GOES_RIGHT:
        terms = replace(terms, derived_features=ltr_plugin.derived_features(model))
    text = engine.write(model)

    probes = _probes(fitted, plan, engine.evaluator)
    found = engine.scores(text, _engine_rows(probes, model), releases.missing)
    _check(fitted, plan, probes, found, releases.title)
    return text, terms


def for_eland(
    fitted: FitResult, options: ExportOptions, feature_names: Sequence[str]
) -> FittedRegressor:
    """Return an estimator that eland accepts, whose inputs are the features named, in order."""
    host("lightgbm")  # It loads LightGBM with the care that OpenMP needs.
    from boostrank.hosts.lightgbm.regressor import FittedRegressor

    refuse_what_needs_boostrank(fitted)
    all_names = file_names(fitted.schema, options)
    plan = plan_for(fitted, options, _ELAND, _ELAND_EVALUATOR)
    names = {feature: all_names[feature] for feature in plan.features}
    inputs = list(feature_names)
    unplaced = [name for name in names.values() if inputs.count(name) != 1]
    if unplaced:
        raise ValueError(
            f"feature_names must hold each of {unplaced[:MAX_NAMES_SHOWN]} once. If "
            "Elasticsearch calls them otherwise, pass names=."
        )
    column_of = {feature: inputs.index(name) for feature, name in names.items()}
    regressor = FittedRegressor.from_text(lightgbm_file.write(plan.trees, column_of, len(inputs)))
    regressor.export_ = _terms(fitted.schema, plan, names, _ELAND.title)

    probes = _probes(fitted, plan, _ELAND_EVALUATOR)
    reordered = Probes(
        len(inputs), [column_of[feature] for feature in probes.features], probes.values
    )
    _check(fitted, plan, probes, reordered.scores(regressor.predict), _ELAND.title)
    return regressor


def _terms(schema: Schema, plan: Plan, names: dict[int, str], runs_on: str) -> Export:
    coded = [feature for feature in names if feature not in plan.as_text]
    return Export(
        names=by_column(schema, names),
        categories=categories_of(schema, coded),
        shift=plan.shift,
        missing_as_zero=plan.missing_as_zero,
        runs_on=runs_on,
    )


def _probes(fitted: FitResult, plan: Plan, evaluator: Evaluator) -> Probes:
    """Return rows of an engine's values, on and beside the ranker's thresholds and the file's."""
    thresholds = defaultdict(set)
    for split in splits_of(plan.trees):
        is_text = split.feature in fitted.schema.vocabularies
        if not is_text and AS_GOOD_AS_ZERO < abs(split.threshold) < LARGEST:
            thresholds[split.feature].add(split.threshold)
    dtype = np.float64 if evaluator.compares_float64 else np.float32
    more_values = {}
    for feature, distinct in thresholds.items():
        on = np.array(sorted(distinct), dtype)
        more_values[feature] = np.concatenate([on, np.nextafter(on, dtype(np.inf))])
    probes = Probes.draw(fitted.model, fitted.schema, EXPORT_ROWS, more_values).of(plan.read)
    if fitted.schema.reads_float64 and not evaluator.compares_float64:
        return probes.with_decimals(fitted.model)
    return probes


def _engine_rows(probes: Probes, model: EngineModel) -> dict[str, np.ndarray]:
    """Return the probes' columns by their names in a file, with text where it compares text."""
    rows = {}
    for feature, values in zip(probes.features, probes.values.T, strict=True):
        if feature in model.vocabularies:
            texts = np.array([*model.vocabularies[feature], None], object)
            code_of_none = len(texts) - 1
            values = texts[np.nan_to_num(values, nan=code_of_none).astype(int)]
        rows[model.names[feature]] = values
    # A reader counts the rows by a column, even if no tree has a split.
    return rows or {"": np.zeros(len(probes.values))}


def _check(fitted: FitResult, plan: Plan, probes: Probes, found: np.ndarray, title: str) -> None:
    """Raise unless an engine's scores of the probes are the ranker's plus the shift."""
    schema = fitted.schema
    encoded = np.empty(probes.values.shape, np.float64 if schema.reads_float64 else np.float32)
    for column, feature in enumerate(probes.features):
        values = probes.values[:, column]
        if feature in plan.zero_filled:
            values = np.nan_to_num(values)
        if feature in schema.knots:
            values = KnotScale(schema.knots[feature]).places(values.astype(np.float64))
        encoded[:, column] = values
    number = missing_number(schema)
    if number is not None:
        encoded[encoded == number] = np.nan
    ours = replace(probes, values=encoded).scores(lambda rows: fitted.model.predict(rows, 1))
    check_export(found, ours, title, shift=plan.shift, n_terms=len(plan.trees))
