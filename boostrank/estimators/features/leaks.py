"""Refuse a feature that gives the labels away."""

import math
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from boostrank.core.queries import Queries
from boostrank.estimators.features.categories import as_text
from boostrank.estimators.features.columns import Columns, column_name
from boostrank.estimators.features.near_labels import Likeness, are_the_labels, likenesses
from boostrank.estimators.features.schema import Schema

_SCREENED_PAIRS = 256
_MAX_CATEGORIES = 32  # With many, such as item ids, each may have one label by being rare.
# Each is a least number of queries, and a least surprise: minus the log of the chance that random
# scores would order them all. A sound feature can get a few short queries right by luck.
_CONVINCING = ((25, math.log(1e12)), (5, 1000.0))


class Reading(NamedTuple):
    """One way to turn a numeric feature into scores."""

    sign: int
    missing: float

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.missing, self.sign * values)


_READINGS = [Reading(*options) for options in product((1, -1), (-np.inf, np.inf))]


class Evidence(NamedTuple):
    """The features that may give some queries' labels away. Each part of the data has its own."""

    n_queries: int  # Those with two different labels.
    surprise: float
    numeric: set[tuple[int, Reading]]
    text: dict[int, set[tuple[str | None, float]]]  # Each category, with its only label.
    near: dict[int, Likeness]  # The features whose values resemble the labels.


def gather_evidence(schema: Schema, columns: Columns, queries: Queries) -> Evidence:
    """Try every feature on a few pairs of rows, and the rare one that passes on all rows."""
    n_queries = int(queries.has_contrast.sum())
    if n_queries == 0:
        return Evidence(0, 0.0, set(), {}, {})
    sources = schema.locate(columns)
    neighbours = unequal_neighbours(queries, _SCREENED_PAIRS)
    rises = queries.labels[neighbours + 1] > queries.labels[neighbours]
    lower = np.where(rises, neighbours, neighbours + 1)
    higher = np.where(rises, neighbours + 1, neighbours)
    screened = np.concatenate([lower, higher])
    sample = columns.take(queries.rows[screened])

    text = {}
    for feature in schema.vocabularies:
        source = sources[feature]
        if _label_of_each(*sample.distinct(source), queries.labels[screened]):
            codes, categories = columns.distinct(source)
            if labelled := _label_of_each(codes[queries.rows], categories, queries.labels):
                text[feature] = labelled

    # A sparse column can tell a pair's rows apart only with an entry in one of them.
    filled = set(sample.filled(least=len(lower) // 8))
    features = [feature for feature in schema.numeric if sources[feature] in filled]
    block = sample.exact([sources[feature] for feature in features])
    suspects = set()
    for reading in _READINGS:
        low, high = np.split(reading.scores(block), 2)
        suspects |= {(features[at], reading) for at in np.flatnonzero((low < high).all(axis=0))}
    alike = likenesses(columns, queries, sample, screened, sorted(filled.intersection(sources)))
    near = {sources.index(source): likeness for source, likeness in alike.items()}
    if not suspects and not text and not near:
        return Evidence(n_queries, 0.0, set(), {}, {})

    levels = _Levels(queries)
    numeric = {
        (feature, reading)
        for feature, reading in suspects
        if levels.ordered_by(reading.scores(columns.exact([sources[feature]])[:, 0]))
    }
    return Evidence(n_queries, levels.surprise, numeric, text, near)


def refuse_leaks(schema: Schema, parts: Sequence[Evidence], allowed: object) -> None:
    """Raise if a feature gives the labels away in every part, and is not among the ``allowed``."""
    allowed_names = _listed_names(allowed, schema.by_name)
    if isinstance(allowed, bool | np.bool_) and allowed:
        return
    parts = [part for part in parts if part.n_queries]
    if not parts:
        return
    n_queries = sum(part.n_queries for part in parts)
    surprise = sum(part.surprise for part in parts)
    numeric = set.intersection(*(part.numeric for part in parts))
    surprises = {feature: surprise for feature, _ in numeric}
    for feature in set.intersection(*(set(part.text) for part in parts)):
        labelled = set().union(*(part.text[feature] for part in parts))
        if len(labelled) == len(dict(labelled)) <= _MAX_CATEGORIES:
            # Any order of the categories would have counted, which makes luck more likely.
            surprises[feature] = surprise - math.lgamma(len(labelled) + 1)
    perfect = [feature for feature in surprises if _is_convincing(n_queries, surprises[feature])]
    near = [
        feature
        for feature in set.intersection(*(set(part.near) for part in parts))
        if _is_convincing(n_queries, surprise)
        and are_the_labels([part.near[feature] for part in parts])
    ]
    faults = {
        f"orders the labels of all {n_queries:,} queries perfectly": perfect,
        "equals the labels, but for scale, rounding, missing values or a few rows": near,
    }
    for fault, features in faults.items():
        names = [schema.names[feature] for feature in sorted(features)]
        if refused := [name for name in names if name not in allowed_names][:10]:
            raise ValueError(
                f"The feature {' and the feature '.join(map(repr, refused))} {fault}, so it was "
                "probably computed from them and will be unknown when you predict. Drop it. If it "
                f"is sound, set allow_perfect_features={refused}, or --set "
                "allow_perfect_features=true on the command line."
            )


def listed_columns(allowed: object, columns: Columns) -> set[int]:
    """Return the columns that ``allow_perfect_features`` lists. True lists none."""
    names = _listed_names(allowed, bool(columns.names))
    if not names:
        return set()
    return {index for index in range(columns.width) if column_name(columns.names, index) in names}


def _is_convincing(n_queries: int, surprise: float) -> bool:
    return any(n_queries >= count and surprise >= least for count, least in _CONVINCING)


def unequal_neighbours(queries: Queries, most: int) -> np.ndarray:
    """Return some rows, in query order, whose query's next row has another label."""
    differs = queries.labels[1:] != queries.labels[:-1]
    differs[queries.offsets[1:-1] - 1] = False
    rows = np.flatnonzero(differs)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(np.int64)]


class _Levels:
    """The rows sorted by query and label. A level is the rows of one query with one label."""

    def __init__(self, queries: Queries) -> None:
        query = queries.spread(np.arange(len(queries)))
        order = np.lexsort((queries.labels, query))
        labels = queries.labels[order]
        is_first = np.append(True, (labels[1:] != labels[:-1]) | (query[1:] != query[:-1]))
        self._rows = queries.rows[order]
        self._starts = np.flatnonzero(is_first)
        self._next_in_query = np.diff(query[self._starts]) == 0
        # Of the n! orders of a query, the perfect ones only permute rows within levels.
        sizes = np.diff(self._starts, append=queries.n_rows)
        all_orders = special.gammaln(queries.sizes + 1).sum()
        self.surprise = float(all_orders - special.gammaln(sizes + 1).sum())

    def ordered_by(self, scores: np.ndarray) -> bool:
        """Whether each level scores wholly below the next. Scores are in the caller's order."""
        scores = scores[self._rows]
        highest = np.maximum.reduceat(scores, self._starts)
        lowest = np.minimum.reduceat(scores, self._starts)
        return bool((highest[:-1] < lowest[1:])[self._next_in_query].all())


def _label_of_each(
    codes: np.ndarray, categories: list[object], labels: np.ndarray
) -> set[tuple[str | None, float]]:
    """Pair each category with its label. Return nothing if one has two, or there are many."""
    if len(categories) > _MAX_CATEGORIES:
        return set()
    texts = [*map(as_text, categories), None]  # The code -1 is a missing value.
    label_of = np.full(len(texts), np.nan)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return set()
    return {(texts[code], label_of[code]) for code in np.flatnonzero(~np.isnan(label_of))}


def _listed_names(allowed: object, by_name: bool) -> set[str]:
    if isinstance(allowed, bool | np.bool_):
        return set()
    if isinstance(allowed, str):
        return {allowed}
    if not isinstance(allowed, Collection):
        raise ValueError(
            f"allow_perfect_features must be True, False or a list of columns, not {allowed!r}."
        )
    names = set(map(str, allowed))
    # The features of an array are named x0, x1, ..., and may be given by index too.
    return names if by_name else names | {f"x{name}" for name in names}
