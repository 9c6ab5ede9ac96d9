"""Choose how the model reads each text feature, and rewrite the matrices to match.

Whatever the choice, `Schema.encode` gives each value its code, so ``predict`` does no extra work.

- ``categories``: the host reads the codes as its own categories, which have no order.
- ``statistics``: the vocabulary is sorted by target statistic, and the host reads the codes as
  numbers. A training row is given the place in that order that earlier queries gave its value.
- ``drop``: every training row has the same value, so the model never reads the feature.

docs/quality.md has the measurements behind the rule.
"""

from dataclasses import replace

import numpy as np

from boostrank.core.checks import choice
from boostrank.estimators.features.schema import CATEGORIES, DROP, STATISTICS, Schema
from boostrank.estimators.training.defaults import MOST_FEW_VALUES
from boostrank.estimators.training.options import Options
from boostrank.estimators.training.text.target_statistics import History, TargetStatistics

_AUTO = "auto"
_ALWAYS_FEW_VALUES = 8
_QUERIES_PER_VALUE = 20
_LASTING_SHARE = 0.5
_STANDARD_ERRORS = 3
_MOST_DROPPED_VALUES_KEPT = 10_000  # More would only swell the model file.


def with_dropped_on_request(outline: Schema, options: Options) -> Schema:
    """Mark the features that the user drops, whose values then need no checks."""
    requested = _requested(outline, options)
    dropped = {feature: DROP for feature, encoding in requested.items() if encoding == DROP}
    return replace(outline, text_encodings=dropped)


def encode_text(
    schema: Schema, options: Options, history: History, X: np.ndarray, X_val: np.ndarray | None
) -> Schema:
    """Return the schema with its choices, and rewrite the codes in both matrices in place.

    Choices that the schema already has are kept. The rows of ``X`` that are not in the training
    ``history`` are written as ``predict`` would write them.
    """
    requested = _requested(schema, options)
    statistics = {}
    automatic = {}
    for feature, vocabulary in schema.vocabularies.items():
        if requested[feature] not in (_AUTO, STATISTICS):
            continue
        codes = np.nan_to_num(X[history.rows, feature], nan=len(vocabulary)).astype(np.intp)
        statistics[feature] = TargetStatistics(
            codes, len(vocabulary), history.targets, history.queries
        )
        if requested[feature] == _AUTO:
            automatic[feature] = _best_encoding(statistics[feature], options.backend)
    encodings = _with_a_feature_left(schema, requested, automatic)

    vocabularies = dict(schema.vocabularies)
    for feature, vocabulary in schema.vocabularies.items():
        if encodings[feature] == STATISTICS and vocabulary:
            order, places = _order_and_places(statistics[feature])
            vocabularies[feature] = [vocabulary[code] for code in order]
            _renumber(X[:, feature], order)
            X[history.rows, feature] = places
            if X_val is not None:
                _renumber(X_val[:, feature], order)
        elif encodings[feature] == DROP and len(vocabulary) > _MOST_DROPPED_VALUES_KEPT:
            vocabularies[feature] = []
    schema = replace(schema, vocabularies=vocabularies, text_encodings=encodings)
    blank_dropped(schema, X, is_linear=options.backend == "linear")
    return schema


def check_same_encodings(schema: Schema, options: Options) -> None:
    """Raise if the options would read text otherwise than the model that a fit adds rounds to."""
    for feature, encoding in _requested(schema, options).items():
        if encoding not in (_AUTO, schema.text_encoding(feature)):
            raise ValueError(
                f"init_model has the text_encoding {schema.text_encoding(feature)!r} for "
                f"{schema.names[feature]!r}, which cannot change to {encoding!r}. Remove one."
            )


def with_cluster_encodings(schema: Schema, options: Options, n_queries: int) -> Schema:
    """Choose by the number of values alone, since a cluster's queries are in no order."""
    requested = _requested(schema, options)
    if STATISTICS in requested.values():
        raise ValueError('DaskRanker has no text_encoding="statistics". Use "categories".')
    automatic = {
        feature: CATEGORIES if _are_few(len(vocabulary), n_queries) else DROP
        for feature, vocabulary in schema.vocabularies.items()
        if requested[feature] == _AUTO
    }
    encodings = _with_a_feature_left(schema, requested, automatic)
    # Without a vocabulary, the workers encode every value as missing.
    vocabularies = {
        feature: [] if encodings[feature] == DROP else vocabulary
        for feature, vocabulary in schema.vocabularies.items()
    }
    return replace(schema, vocabularies=vocabularies, text_encodings=encodings)


def _requested(schema: Schema, options: Options) -> dict[int, str]:
    """Return what the user asked for each text feature, or else what the schema has settled."""
    feature_of = {schema.names[feature]: feature for feature in schema.vocabularies}
    given = options.text_encoding
    by_name = given if isinstance(given, dict) else dict.fromkeys(feature_of, given)
    requested = dict.fromkeys(schema.vocabularies, _AUTO) | schema.text_encodings
    for name, encoding in by_name.items():
        choice("A text column in text_encoding", str(name), list(feature_of))
        if encoding != _AUTO:
            requested[feature_of[str(name)]] = encoding
    return requested


def _best_encoding(statistics: TargetStatistics, backend: str) -> str:
    """Keep few values unless their effect clearly fades, and many only if it clearly lasts."""
    share, error = statistics.persistence()
    margin = _STANDARD_ERRORS * error
    if _are_few(statistics.n_seen, len(statistics.queries)):
        # With no effect of its own, the feature may still change what the others mean.
        return DROP if share + margin < _LASTING_SHARE else CATEGORIES
    if share < max(margin, _LASTING_SHARE):
        return DROP
    # The linear model's penalty already shrinks the weights of rare values.
    return CATEGORIES if backend == "linear" else STATISTICS


def _are_few(n_values: int, n_queries: int) -> bool:
    """Whether the data is enough for a host to split these values freely."""
    affordable = min(n_queries / _QUERIES_PER_VALUE, MOST_FEW_VALUES)
    return n_values <= max(affordable, _ALWAYS_FEW_VALUES)


def _with_a_feature_left(
    schema: Schema, requested: dict[int, str], automatic: dict[int, str]
) -> dict[int, str]:
    """Join the user's choices and ours, unless ours would leave nothing to learn from."""
    encodings = requested | automatic
    if schema.numeric or set(encodings.values()) != {DROP}:
        return encodings
    if not automatic:
        raise ValueError("text_encoding drops every feature. Keep one.")
    return requested | dict.fromkeys(automatic, CATEGORIES)


def _order_and_places(statistics: TargetStatistics) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes in the order of their statistics, and each row's place in that order."""
    of_values = statistics.of_values()
    order = np.argsort(of_values, kind="stable")
    of_rows = statistics.of_rows()
    places = np.interp(of_rows, of_values[order], np.arange(len(order)))
    return order, np.where(np.isnan(of_rows), np.nan, places)


def _renumber(column: np.ndarray, order: np.ndarray) -> None:
    """Replace each code by its place in ``order``."""
    is_known = ~np.isnan(column)
    column[is_known] = np.argsort(order)[column[is_known].astype(np.intp)]


def blank_dropped(schema: Schema, X: np.ndarray, is_linear: bool) -> None:
    """Give every row the same value of each dropped feature."""
    # LightGBM sets a column of zeros aside, but would draw one of NaN among a tree's features. To
    # the linear model, zero is a category.
    blank = np.nan if is_linear else 0
    for feature in schema.text_features(DROP):
        X[:, feature] = blank
