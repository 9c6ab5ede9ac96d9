"""Refuse a feature that gives the labels away.

One that orders every query perfectly is found here. `near_labels` finds one that nearly equals the
labels. Each part of the data gathers its own `Evidence`, and `refuse_leaks` weighs it all.
"""

import math
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from boostrank.core.queries import Queries
from boostrank.estimators.features.categories import as_text
from boostrank.estimators.features.columns import MAX_NAMES_SHOWN, Columns, column_name
from boostrank.estimators.features.near_labels import (
    Agreement,
    are_the_labels,
    compare_with_labels,
)
from boostrank.estimators.features.pair_sample import PairSample
from boostrank.estimators.features.schema import DROP, Schema

_SCREENED_PAIRS = 256
_MAX_CATEGORIES = 32  # With many, such as item ids, each may have one label by being rare.

# Each category, or None for a missing value, with the only label that it has.
LabelledCategories: TypeAlias = set[tuple[str | None, float]]


class Scoring(NamedTuple):
    """One way to use a numeric feature as scores."""

    sign: int
    score_if_missing: float

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.score_if_missing, self.sign * values)


_SCORINGS = [Scoring(sign, if_missing) for sign in (1, -1) for if_missing in (-np.inf, np.inf)]


class Evidence(NamedTuple):
    """The features that may give some queries' labels away.

    The *surprise* is minus the log of the chance that random scores order every query perfectly.
    It is left at 0 if there is no suspect.
    """

    n_queries: int  # Those with two different labels.
    surprise: float
    numeric: set[tuple[int, Scoring]]  # The features that order every query, and how.
    text: dict[int, LabelledCategories]  # The features whose categories each have one label.
    near: dict[int, Agreement]  # The features whose values resemble the labels.


def gather_evidence(schema: Schema, columns: Columns, queries: Queries) -> Evidence:
    """Try every feature on a few pairs of rows, and the rare one that passes on all rows."""
    n_queries = int(queries.has_different_labels.sum())
    if n_queries == 0:
        return Evidence(n_queries, surprise=0.0, numeric=set(), text={}, near={})
    sources = schema.locate(columns)
    pairs = PairSample.draw(columns, queries, _SCREENED_PAIRS)
    # A sparse column can tell a pair's rows apart only with an entry in one of them.
    nonzero = set(pairs.columns.nonzero_columns(min_rows=pairs.n_pairs // 8))

    dropped = schema.text_features(DROP)  # The model never reads them.
    nonzero -= {sources[feature] for feature in dropped}

    text = {}
    for feature in schema.vocabularies.keys() - dropped:
        source = sources[feature]
        if _label_of_each_category(pairs.columns, source, pairs.labels):
            labelled = _label_of_each_category(columns, source, queries.labels, queries.rows)
            if labelled:
                text[feature] = labelled
    numeric_sources = {
        feature: sources[feature] for feature in schema.numeric if sources[feature] in nonzero
    }
    suspects = _ordering_the_sample(pairs, numeric_sources)
    agreements = compare_with_labels(columns, queries, pairs, sorted(nonzero.intersection(sources)))
    near = {sources.index(source): agreement for source, agreement in agreements.items()}
    if not suspects and not text and not near:
        return Evidence(n_queries, surprise=0.0, numeric=set(), text={}, near={})

    levels = _LabelLevels(queries)
    numeric = {
        (feature, scoring)
        for feature, scoring in suspects
        if levels.are_ordered_by(scoring.scores(columns.float64_column(sources[feature])))
    }
    return Evidence(n_queries, levels.surprise, numeric, text, near)


def refuse_leaks(
    schema: Schema, parts: Sequence[Evidence], allowed: object, goal: str | None = None
) -> None:
    """Raise if a feature gives the labels away in every part.

    ``allowed`` is the value of ``allow_perfect_features``. The evidence may be about one ``goal``.
    """
    allowed_names = _listed_names(allowed, schema.by_name)
    if isinstance(allowed, bool | np.bool_) and allowed:
        return
    parts = [part for part in parts if part.n_queries]
    n_queries = sum(part.n_queries for part in parts)
    surprise = sum(part.surprise for part in parts)
    if not _is_convincing(n_queries, surprise):
        return

    def refuse(features: set[int], fault: str) -> None:
        names = [schema.names[feature] for feature in sorted(features)]
        refused = [name for name in names if name not in allowed_names][:MAX_NAMES_SHOWN]
        if refused:
            raise ValueError(
                f"The feature {' and the feature '.join(map(repr, refused))} {fault}, so it was "
                "probably computed from them and will be unknown when you predict. Drop it. If it "
                f"is sound, set allow_perfect_features={refused}, or --set "
                "allow_perfect_features=true on the command line."
            )

    perfect = _perfect_numbers(parts) | _perfect_text(parts, n_queries, surprise)
    labels = "the labels" if goal is None else f"the {goal!r} labels"
    refuse(perfect, f"orders {labels} of all {n_queries:,} queries perfectly")
    refuse(
        _near_copies(parts),
        f"equals {labels}, but for scale, rounding, missing values or a few rows",
    )


def listed_columns(allowed: object, columns: Columns) -> set[int]:
    """Return the columns that ``allow_perfect_features`` lists. True lists none."""
    names = _listed_names(allowed, by_name=bool(columns.names))
    if not names:
        return set()
    return {index for index in range(columns.width) if column_name(columns.names, index) in names}


def _ordering_the_sample(pairs: PairSample, sources: dict[int, int]) -> set[tuple[int, Scoring]]:
    """Return the features that order every sampled pair. ``sources`` has each one's column."""
    block = pairs.columns.float64_columns(list(sources.values()))
    suspects = set()
    for scoring in _SCORINGS:
        lower, higher = pairs.halves(scoring.scores(block))
        orders_all = np.all(lower < higher, axis=0)
        suspects |= {(feature, scoring) for feature in compress(sources, orders_all)}
    return suspects


def _label_of_each_category(
    columns: Columns, index: int, labels: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> LabelledCategories:
    """Pair each category with its label. Return nothing if one has two, or there are many."""
    codes, categories = columns.factorize(index)
    if len(categories) > _MAX_CATEGORIES:
        return set()
    codes = codes[rows]
    texts = [*map(as_text, categories), None]  # The code -1 is a missing value.
    label_of = np.full(len(texts), np.nan)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return set()
    return {(texts[code], label_of[code]) for code in np.flatnonzero(~np.isnan(label_of))}


class _LabelLevels:
    """The rows sorted by query and label. A level is the rows of one query with one label."""

    def __init__(self, queries: Queries) -> None:
        query = queries.query_numbers()
        order = np.lexsort((queries.labels, query))
        labels = queries.labels[order]
        starts_a_level = np.append(True, (labels[1:] != labels[:-1]) | (query[1:] != query[:-1]))
        self._rows = queries.rows[order]
        self._starts = np.flatnonzero(starts_a_level)
        self._next_is_in_same_query = np.diff(query[self._starts]) == 0
        # Of the n! orders of a query, the perfect ones only permute rows within levels.
        sizes = np.diff(self._starts, append=queries.n_rows)
        log_all_orders = special.gammaln(queries.sizes + 1).sum()
        log_perfect_orders = special.gammaln(sizes + 1).sum()
        self.surprise = float(log_all_orders - log_perfect_orders)

    def are_ordered_by(self, scores: np.ndarray) -> bool:
        """Whether each level scores wholly below the next. Scores are in the caller's order."""
        scores = scores[self._rows]
        highest = np.maximum.reduceat(scores, self._starts)
        lowest = np.minimum.reduceat(scores, self._starts)
        is_below_next = highest[:-1] < lowest[1:]
        return bool(is_below_next[self._next_is_in_same_query].all())


def _is_convincing(n_queries: int, surprise: float) -> bool:
    """Whether luck is ruled out. A sound feature can get a few short queries right."""
    has_many_queries = n_queries >= 25 and surprise >= math.log(1e12)
    has_long_queries = n_queries >= 5 and surprise >= 1000
    return has_many_queries or has_long_queries


def _perfect_numbers(parts: Sequence[Evidence]) -> set[int]:
    """Return the numeric features that order every part in the same way."""
    in_every_part = set.intersection(*(part.numeric for part in parts))
    return {feature for feature, _ in in_every_part}


def _perfect_text(parts: Sequence[Evidence], n_queries: int, surprise: float) -> set[int]:
    """Return the text features whose categories each have the same label in every part."""
    perfect = set()
    for feature in set.intersection(*(set(part.text) for part in parts)):
        labelled = set().union(*(part.text[feature] for part in parts))
        n_categories = len({category for category, _ in labelled})
        if len(labelled) > n_categories or n_categories > _MAX_CATEGORIES:
            continue
        # Any order of the categories would have counted, which makes luck more likely.
        log_orders = math.lgamma(n_categories + 1)
        if _is_convincing(n_queries, surprise - log_orders):
            perfect.add(feature)
    return perfect


def _near_copies(parts: Sequence[Evidence]) -> set[int]:
    suspects = set.intersection(*(set(part.near) for part in parts))
    return {
        feature for feature in suspects if are_the_labels([part.near[feature] for part in parts])
    }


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
