"""Recognise the rows of a click log that show the same item, and learn the curve from them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from boostrank.core.checks import check_length
from boostrank.core.ids import number_ids
from boostrank.core.queries import Queries
from boostrank.core.typing import Column, Matrix
from boostrank.objectives.clicks.curve import estimate_curve
from boostrank.objectives.clicks.log_checks import (
    missing_skips,
    moved_share,
    moves_between_unrelated_lists,
)
from boostrank.objectives.clicks.weights import impression_weights

_MOST_TWINS = 0.1  # The share of the rows that may pass for another row of their own list
# If this share of the rows recurs in unrelated lists, those lists draw on one catalogue.
_LEAST_RECURRING_SHARE = 0.5

KEEP_SKIPS = "Include every result that was shown, with the label 0 if it was not clicked."
LOG_MORE = "Log more sessions, and shuffle or swap some of the results."
_GIVE_A_CURVE = (
    "Give a known curve as propensities=. From lists that were shown in random order, "
    "boostrank.estimate_propensities measures one."
)


class ItemIds(NamedTuple):
    """What the user said of each row's item, as numbers from 0."""

    row_id: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def of(cls, row_id: Column | None, groups: Column | None, n_rows: int) -> ItemIds:
        return cls(_numbered(row_id, "row_id", n_rows), _numbered(groups, "groups", n_rows))

    def take(self, rows: np.ndarray | slice) -> ItemIds:
        return ItemIds._make(None if numbers is None else numbers[rows] for numbers in self)


def _numbered(ids: Column | None, name: str, n_rows: int) -> np.ndarray | None:
    if ids is None:
        return None
    numbers, _ = number_ids(ids, name)
    check_length(name, numbers, n_rows)
    return numbers.astype(np.int64)


def feature_keys(blocks: Iterable[Matrix]) -> np.ndarray:
    """Return a number for each row of the blocks, which rows with identical features share."""
    return np.concatenate([_hash_rows(block) for block in blocks])


def _hash_rows(block: Matrix) -> np.ndarray:
    """Add up the bits of each row's values, each times an odd number. The sum wraps around."""
    multipliers = np.random.default_rng(0).integers(2**64, size=block.shape[1], dtype=np.uint64) | 1
    if not sparse.issparse(block):
        return block.astype(np.float32, copy=False).view(np.uint32) @ multipliers
    rows = sparse.csr_array(block)
    bits = rows.data.astype(np.float32, copy=False).view(np.uint32)
    return sparse.csr_array((bits, rows.indices, rows.indptr), rows.shape) @ multipliers


class _Naming(NamedTuple):
    """One way to tell which rows show the same item."""

    description: str
    items: np.ndarray
    flaw: str  # Why it cannot be used, as a clause. It is empty if it can.
    assumption: str = ""  # What the user is told, if this way gives the curve


def learn_propensities(
    queries: Queries,
    positions: np.ndarray,
    ids: ItemIds,
    keys_of_features: Callable[[], np.ndarray | None],
) -> np.ndarray | None:
    """Return the curve from the first way of naming items that identifies one, or warn.

    Every array is in query order. The features are read only if they are needed.
    """
    queries.check_labels(queries.labels >= 0, "0 or more to learn position bias from")
    if not queries.labels.any():
        raise ValueError(
            "Position bias is learned from clicks, and no label is above 0. Pass the clicks as "
            "labels, or give propensities."
        )
    if positions.min() == positions.max():  # No row was favoured over another.
        return np.ones(positions[0])
    cut = missing_skips(queries, positions)
    if cut is not None:
        cause = f"Position bias is measured by click rates, but {cut}."
        warnings.warn(_not_corrected([cause], [KEEP_SKIPS, _GIVE_A_CURVE]), stacklevel=2)
        return None
    findings = [
        "Position bias can be told from relevance only by items that were shown at several ranks."
    ]
    weights = impression_weights(queries, positions)
    for naming in _namings(queries, positions, ids, keys_of_features):
        if naming.flaw:
            findings.append(f"By {naming.description}, {naming.flaw}.")
            continue
        curve = estimate_curve(queries.labels > 0, positions, naming.items, weights)
        if curve.is_identified:
            if naming.assumption:
                warnings.warn(naming.assumption, stacklevel=2)
            return curve.propensities
        findings.append(f"By {naming.description}, {curve.shortfall()}.")
    remedies = [_GIVE_A_CURVE, LOG_MORE]
    if ids.row_id is None or ids.groups is None:
        remedies.insert(0, "Name each row's item with row_id=, and its search term with groups=.")
    warnings.warn(_not_corrected(findings, remedies), stacklevel=2)
    return None


def _namings(
    queries: Queries,
    positions: np.ndarray,
    ids: ItemIds,
    keys_of_features: Callable[[], np.ndarray | None],
) -> Iterator[_Naming]:
    """Yield the ways that are open, with the most trustworthy first."""
    if ids.row_id is not None and ids.groups is not None:
        keys = _within(ids.groups, ids.row_id)
        yield _Naming("row_id within groups", *distinct_items(keys, queries, positions))
    features = keys_of_features()
    if features is not None:
        yield _by_features(features, queries, positions, ids.groups)
    if ids.row_id is not None and ids.groups is None:
        items, flaw = distinct_items(ids.row_id, queries, positions)
        yield _Naming("row_id", items, flaw, _equally_relevant("a row_id"))


def _by_features(
    keys: np.ndarray, queries: Queries, positions: np.ndarray, groups: np.ndarray | None
) -> _Naming:
    """Take rows with identical features for one item, as far as they answer one search term."""
    items, flaw = distinct_items(keys, queries, positions)
    naming = _Naming("identical features", items, flaw)
    if flaw or not moves_between_unrelated_lists(items, queries, positions):
        return naming
    if groups is not None:
        return _Naming("identical features within groups", _within(groups, items), flaw)
    if moved_share(items, positions) < _LEAST_RECURRING_SHARE:
        return naming._replace(flaw="rows match only in unrelated lists, as they may by chance")
    return naming._replace(assumption=_equally_relevant("rows with identical features"))


def _within(groups: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Number the combinations of a group and a number from 0."""
    combinations, _ = number_ids(groups * (int(numbers.max()) + 1) + numbers)
    return combinations


def _equally_relevant(what: str) -> str:
    return (
        f"The propensities take {what} to be equally relevant in every list. If the lists "
        "answer different search terms, that overstates the bias: pass the terms as groups=."
    )


def distinct_items(
    keys: np.ndarray, queries: Queries, positions: np.ndarray
) -> tuple[np.ndarray, str]:
    """Number the items from 0. If too many rows have a twin in their list, also say so in a clause.

    One item is not shown twice in a list. So a key that is, such as the features of all the items
    with no history, stands for many, and each of its rows counts as an item of its own.
    """
    items, _ = number_ids(keys)
    query_numbers = queries.query_numbers()
    # A query that repeats a position holds several lists, which may well repeat an item.
    holds_several_lists = queries.maxima(_is_repeated(positions, query_numbers))
    is_twin = _is_repeated(items, query_numbers) & ~queries.spread(holds_several_lists)
    is_ambiguous = (np.bincount(items, is_twin) > 0)[items]
    own_numbers = items.max() + np.cumsum(is_ambiguous)
    flaw = ""
    if is_twin.mean() > _MOST_TWINS:
        flaw = f"{is_twin.mean():.0%} of the rows cannot be told from another row of their own list"
    return np.where(is_ambiguous, own_numbers, items), flaw


def _is_repeated(numbers: np.ndarray, query_numbers: np.ndarray) -> np.ndarray:
    """Mark the rows whose number another row of their query has too."""
    pairs = query_numbers * (int(numbers.max()) + 1) + numbers
    # The rows are in query order, and a stable sort is fast on such nearly sorted numbers.
    order = np.argsort(pairs, kind="stable")
    equals_next = np.diff(pairs[order]) == 0
    is_repeated = np.zeros(len(numbers), bool)
    is_repeated[order[:-1][equals_next]] = True
    is_repeated[order[1:][equals_next]] = True
    return is_repeated


def _not_corrected(findings: list[str], remedies: list[str]) -> str:
    outcome = (
        "This log does not identify the propensities, so the clicks are NOT corrected for position "
        "and propensities_ is None."
    )
    text = " ".join([outcome, *findings, "To correct them, do one of these:"])
    return "\n- ".join([text, *remedies])
