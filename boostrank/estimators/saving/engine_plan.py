"""Turn a ranker's trees into plain ones that read an engine's own values, or say why not."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from boostrank.estimators.features.categories import WRITTEN_NUMBER
from boostrank.estimators.features.precision import KnotScale
from boostrank.estimators.features.schema import Schema
from boostrank.estimators.importing.exporting import missing_number, refuse_lost_digits
from boostrank.estimators.saving.export_terms import ExportOptions, column_names, refuse_text
from boostrank.estimators.training.result import FitResult
from boostrank.forest.engines import numbers
from boostrank.forest.engines.catalogue import Evaluator, Releases
from boostrank.forest.engines.model import Missing
from boostrank.forest.engines.plain_trees import (
    Node,
    PlainTrees,
    TooDeepError,
    TooManySplitsError,
    with_constant,
)
from boostrank.forest.engines.stretches import (
    Span,
    Stretch,
    child_of_zero,
    missing_children,
    stretches_of_splits,
)
from boostrank.forest.forest import Forest, UnsupportedModelError, float32_thresholds
from boostrank.hosts.trees import BoostedTrees

# About 30 MB of text. OpenSearch's cache of compiled models is too small for much more.
_MOST_NODES_WITH_COPIES = 300_000


@dataclass(frozen=True)
class Plan:
    """A ranker's trees as an engine will have them, before they are named and written."""

    trees: list[Node]  # Their sum includes the base score and the shift.
    read: set[int]  # The features that the ranker's trees split on
    features: list[int]  # Those, and all the other numeric ones
    as_text: list[int]  # Those that the engine compares as text
    zero_filled: set[int]  # Those for which a missing value is scored as 0
    missing_as_zero: bool
    needs_missing_values: bool  # Whether a learned way would be lost if NaN were read as 0
    shift: float


def plan_for(
    fitted: FitResult, options: ExportOptions, releases: Releases, evaluator: Evaluator
) -> Plan:
    """Return the trees for some releases of an engine, or raise if they cannot score alike."""
    schema = fitted.schema
    forest = _forest(fitted, options.to)
    read = set(forest.nodes.feature[~forest.nodes.is_leaf].tolist())
    as_text = []
    if evaluator.compares_text and not options.codes:
        as_text = sorted(read & schema.vocabularies.keys())
        _refuse_numbers_as_text(schema, as_text)
    elif not options.codes:
        refuse_text(schema, read)
    if not evaluator.holds_float64:
        _refuse_knots(schema, read, releases.title)
        refuse_lost_digits(schema, releases.title)

    becomes_zero = releases.missing is Missing.BECOMES_ZERO
    like_missing = {feature: _like_missing(schema, feature, becomes_zero) for feature in read}
    stretches = stretches_of_splits(forest, partial(_translated, schema, evaluator), like_missing)
    lost_with_zero = _lost_with_zero(fitted, forest, stretches)
    zero_filled: set[int] = set()
    if becomes_zero:
        if lost_with_zero and not options.missing_as_zero:
            raise _reads_zero_error(schema, lost_with_zero, releases.title)
        zero_filled = read
    elif options.missing_as_zero:
        zero_filled = read - schema.vocabularies.keys()  # A missing text is not its first category.

    text_sizes = {feature: len(schema.vocabularies[feature]) for feature in as_text}
    builder = partial(PlainTrees, forest, stretches, text_sizes, zero_filled)
    trees = None
    if releases.missing is Missing.GOES_RIGHT and options.version is None:
        # Copies of branches make a larger file than derived features do, but it uploads as it is.
        with suppress(TooManySplitsError, TooDeepError):
            trees = builder(missing_goes_right=True, most_nodes=_MOST_NODES_WITH_COPIES).build()
    if trees is None:
        try:
            trees = builder().build()
        except TooManySplitsError as error:
            raise _too_large(schema, error.features, as_text, options.to) from None

    shift = numbers.positive_shift(forest) if evaluator.needs_positive_scores else 0.0
    constant = float(forest.base_scores[0]) + shift
    if evaluator.needs_positive_scores or not trees:
        trees.append(constant)  # As the last term, it costs a float32 sum the fewest digits.
    else:
        trees[0] = with_constant(trees[0], constant)  # Vespa is fastest if every term is a tree.
    features = sorted(read.union(schema.numeric))
    if not features:  # All of them are unread text, but Solr takes no model without a feature.
        features = [0]
    return Plan(
        trees=trees,
        read=read,
        features=features,
        as_text=as_text,
        zero_filled=zero_filled,
        missing_as_zero=becomes_zero or options.missing_as_zero,
        needs_missing_values=bool(lost_with_zero - zero_filled),
        shift=shift,
    )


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


def _translated(
    schema: Schema, evaluator: Evaluator, feature: int, thresholds: np.ndarray
) -> np.ndarray:
    """Return the thresholds at which an engine parts a feature's values as the ranker does."""
    if feature in schema.knots:
        return _thresholds_before_knots(KnotScale(schema.knots[feature]), thresholds)
    if evaluator.compares_float64:
        if schema.reads_float64:
            return thresholds
        return numbers.thresholds_before_rounding(thresholds)
    if schema.reads_float64:
        thresholds = numbers.thresholds_for_decimals(thresholds)
    return float32_thresholds(thresholds)


def _thresholds_before_knots(scale: KnotScale, thresholds: np.ndarray) -> np.ndarray:
    """Return the highest float64 whose place is at most each threshold, by bisection."""
    low = np.full(len(thresholds), -numbers.LARGEST)
    high = np.full(len(thresholds), numbers.LARGEST)
    while (np.nextafter(low, math.inf) < high).any():
        middle = (low + high) / 2
        goes_left = scale.places(middle) <= thresholds
        low = np.where(goes_left, middle, low)
        high = np.where(goes_left, high, middle)
    return low


def _like_missing(schema: Schema, feature: int, becomes_zero: bool) -> list[Span]:
    """Return the values of a feature that an engine is to score as missing ones."""
    spans = []
    number = missing_number(schema)
    if number is not None:
        spans.append((number, number))
    if becomes_zero and feature in schema.vocabularies:
        # In such an engine, only a code past the last can say that a text is missing or new.
        spans.append((float(len(schema.vocabularies[feature])), math.inf))
    return spans


def _lost_with_zero(
    fitted: FitResult, forest: Forest, stretches: dict[int, list[Stretch]]
) -> set[int]:
    """Return the features whose learned way for a missing value is not the way of 0."""
    missing_child = missing_children(forest)
    features = {
        int(forest.nodes.feature[split])
        for split, parts in stretches.items()
        if child_of_zero(parts) != missing_child[split]
    }
    if _may_have_seen_missing_values(fitted):
        return features
    # A new category is a missing value, whatever the training rows held.
    return features & fitted.schema.vocabularies.keys()


def _may_have_seen_missing_values(fitted: FitResult) -> bool:
    """Whether the trees' ways for NaN may have been learned.

    LightGBM sends NaN the way of 0 if it saw none. XGBoost sends it one fixed way, so that only a
    note from our own training can tell.
    """
    if fitted.backend != "xgboost" or fitted.schema.imported_from is not None:
        return True
    return fitted.model.booster.attr("saw_missing_values") != "no"


def _reads_zero_error(schema: Schema, features: set[int], title: str) -> ValueError:
    message = (
        f"{title} reads a missing feature as 0, but the model has another way for missing values "
        f"of {column_names(schema, features)}. Fill them in before fit, as with X.fillna(0). Or "
        "pass missing_as_zero=True, to score them as 0 all the same."
    )
    if features & schema.vocabularies.keys():
        message += " For a text that is missing or new, then give it the code after the last one."
    if schema.imported_from == "xgboost" and schema.missing_value is None:
        message += (
            " But if XGBoost learned from sparse rows or a LETOR file, it took every 0 for missing:"
            " then import the model with Ranker.from_booster(model, missing=0)."
        )
    return ValueError(message)


def _refuse_knots(schema: Schema, read: set[int], title: str) -> None:
    too_fine = read & schema.knots.keys()
    if too_fine:
        raise ValueError(
            f"The values of {column_names(schema, too_fine)} differ by less than float32 can hold, "
            f"and {title} reads float32. Before fit, subtract a base from them, or cast them to "
            "float32 if those differences do not matter."
        )


def _refuse_numbers_as_text(schema: Schema, features: list[int]) -> None:
    for feature in features:
        if all(map(WRITTEN_NUMBER.fullmatch, schema.vocabularies[feature])):
            raise ValueError(
                f"The categories of {schema.names[feature]!r} are all numbers. The model would "
                "compare them as text, and match none in a numeric attribute. Pass codes=True for "
                "a model that takes each value's index in categories_."
            )


def _too_large(
    schema: Schema, features: Collection[int], as_text: list[int], to: str
) -> ValueError:
    columns = column_names(schema, features)
    if set(features) <= set(as_text):
        return ValueError(
            f"The trees would list millions of values of {columns}. Pass codes=True for a model "
            "that takes each value's index in categories_."
        )
    number = missing_number(schema)
    if number is None:
        way_out = 'Fit with text_encoding="statistics" and without zero_as_missing'
    else:
        way_out = (
            f"If the engine has no value where the training rows had {number:g}, import the model "
            "with missing=numpy.nan. Otherwise fit without that number for a missing value"
        )
    return ValueError(
        f"{to} splits only at thresholds. To spell out the splits on {columns} in that way would "
        f"add over a million nodes. {way_out}, or with fewer or smaller trees."
    )
