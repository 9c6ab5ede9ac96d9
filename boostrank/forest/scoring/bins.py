"""Plan the bytes that stand in for a row's values, and each split's test of one of those bytes.

A *scale* cuts one feature's values at some *edges*, so that its splits treat all the values between
two edges alike. A value's *place* is the number of edges at or below it. The first edge is -inf, so
only a missing value has place 0. A *column* is a byte for each row, which a table gives from the
place. So the tables hold all the rules for missing values, zeros and categories.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boostrank.core.runtime.processor import WIDTH
from boostrank.core.runtime.scratch import aligned_zeros
from boostrank.forest.forest import ZERO, Forest, float32_thresholds, starts_of

LOWEST_BYTE = -128
HIGHEST_BYTE = 127
ALL_BITS = -1

_THRESHOLDS_PER_COLUMN = 255
_SETS_PER_COLUMN = 7  # One for each bit but the sign

SCALE = np.dtype(
    [
        ("first_key", "i8"),  # Where its search tree starts in `Scales.keys`
        ("n_levels", "i8"),  # Of the search tree
        ("n_places", "i8"),  # The length of each of its tables
        ("first_entry", "i8"),  # Where those start in `Scales.tables`
        ("first_column", "i8"),
        ("n_columns", "i8"),
    ]
)


class Scales(NamedTuple):
    """All that the kernel needs to turn values into columns."""

    scales: np.ndarray  # Of `SCALE`
    keys: np.ndarray  # Each scale's edges as a search tree, in the type of the values
    tables: np.ndarray


class Tests(NamedTuple):
    """For each node: a row goes right if ``column & mask > limit``. At a leaf, no row does."""

    column: np.ndarray
    mask: np.ndarray
    limit: np.ndarray


class _Column(NamedTuple):
    table: np.ndarray
    splits: np.ndarray  # The nodes that test it
    masks: np.ndarray | int
    limits: np.ndarray | int


class _Scale(NamedTuple):
    feature: int
    edges: np.ndarray
    columns: list[_Column]


class BinPlan:
    """A forest's scales, and the tests of their columns."""

    def __init__(self, forest: Forest) -> None:
        scales = [*_numeric_scales(forest), *_category_scales(forest)]
        columns = [column for scale in scales for column in scale.columns]
        self.features = np.array([scale.feature for scale in scales], np.int64)
        self.n_columns = len(columns)
        self.tests = _tests(columns, len(forest.nodes.left))
        self._scales = _packed(scales)

    def scales(self, dtype: np.dtype) -> Scales:
        """Return the scales for values of float32 or of float64."""
        keys = self._scales.keys
        if dtype == np.float32:
            keys = -float32_thresholds(-keys)  # An edge starts its place, so it is rounded up.
        aligned_keys = aligned_zeros(len(keys), dtype)
        aligned_keys[:] = keys
        return self._scales._replace(keys=aligned_keys)


def _numeric_scales(forest: Forest) -> Iterator[_Scale]:
    nodes = forest.nodes
    for zero_is_missing in (False, True):
        chosen = nodes.is_numeric & (nodes.zero_is_missing == zero_is_missing)
        for feature, splits in _grouped(np.flatnonzero(chosen), nodes.feature[chosen]):
            _, ranks = np.unique(nodes.threshold[splits], return_inverse=True)
            for _, part in _grouped(splits, ranks // _THRESHOLDS_PER_COLUMN):
                yield _numeric_scale(forest, feature, part, zero_is_missing)


def _numeric_scale(
    forest: Forest, feature: int, splits: np.ndarray, zero_is_missing: bool
) -> _Scale:
    """Return a scale whose byte counts the thresholds below a value."""
    thresholds, ranks = np.unique(forest.nodes.threshold[splits], return_inverse=True)
    edges = np.append(-np.inf, np.nextafter(thresholds[thresholds < np.inf], np.inf))
    if zero_is_missing:
        edges = np.union1d(edges, [-ZERO, np.nextafter(ZERO, np.inf)])
    examples = np.append(np.nan, edges)  # A value from each place
    counts = np.searchsorted(thresholds, examples)
    is_missing = np.isnan(examples) | (zero_is_missing & (np.abs(examples) <= ZERO))

    # A missing value is counted as just above the thresholds at which it goes right. If it goes
    # left at a lower one, that split needs a second column, in which it counts as 0.
    missing_left = forest.nodes.missing_left[splits]
    missing_count = ranks[~missing_left].max(initial=-1) + 1
    needs_zero = missing_left & (ranks < missing_count)
    columns = []
    for served, count_if_missing in ((~needs_zero, missing_count), (needs_zero, 0)):
        if served.any():
            table = LOWEST_BYTE + np.where(is_missing, count_if_missing, counts)
            columns.append(_Column(table, splits[served], ALL_BITS, LOWEST_BYTE + ranks[served]))
    return _Scale(feature, edges, columns)


def _category_scales(forest: Forest) -> Iterator[_Scale]:
    nodes = forest.nodes
    chosen = nodes.is_categorical
    for feature, splits in _grouped(np.flatnonzero(chosen), nodes.feature[chosen]):
        yield _category_scale(forest, feature, splits)


def _category_scale(forest: Forest, feature: int, splits: np.ndarray) -> _Scale:
    """Return a scale whose bytes have a bit for each split, set for the values that go right."""
    sets = [forest.category_sets[index] for index in forest.nodes.category_set[splits]]
    codes = np.concatenate(sets)
    edges = np.union1d([-np.inf], np.append(codes, codes + 1))
    place_of_code = np.searchsorted(edges, codes, side="right")
    if forest.truncates_negatives:
        edges[edges == 0] = np.nextafter(-1.0, 0.0)

    column, bit = np.divmod(np.arange(len(splits)), _SETS_PER_COLUMN)
    masks = (1 << bit).astype(np.int8)
    goes_left = np.zeros((column[-1] + 1, len(edges) + 1), np.int8)
    split_of_code = np.repeat(np.arange(len(splits)), [len(members) for members in sets])
    np.bitwise_or.at(goes_left, (column[split_of_code], place_of_code), masks[split_of_code])
    missing_left = forest.nodes.missing_left[splits]
    np.bitwise_or.at(goes_left, (column[missing_left], 0), masks[missing_left])
    columns = [
        _Column(~goes_left[number], splits[members], masks[members], 0)
        for number, members in _grouped(np.arange(len(splits)), column)
    ]
    return _Scale(feature, edges, columns)


def _grouped(items: np.ndarray, groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each group's number and its items."""
    order = np.argsort(groups, kind="stable")
    numbers, firsts = np.unique(groups[order], return_index=True)
    return zip(numbers.tolist(), np.split(items[order], firsts)[1:], strict=True)


def _tests(columns: list[_Column], n_nodes: int) -> Tests:
    tests = Tests(
        column=np.zeros(n_nodes, np.int64),
        mask=np.full(n_nodes, ALL_BITS, np.int8),
        limit=np.full(n_nodes, HIGHEST_BYTE, np.int8),
    )
    for number, column in enumerate(columns):
        tests.column[column.splits] = number
        tests.mask[column.splits] = column.masks
        tests.limit[column.splits] = column.limits
    return tests


def _packed(scales: list[_Scale]) -> Scales:
    search_trees = [_search_tree(scale.edges) for scale in scales]
    keys = [np.concatenate(tree) for tree in search_trees]
    tables = [column.table.astype(np.int8) for scale in scales for column in scale.columns]
    records = np.zeros(len(scales), SCALE)
    records["first_key"] = starts_of(np.array([len(own) for own in keys], int))[:-1]
    records["n_levels"] = [len(tree) for tree in search_trees]
    records["n_places"] = [len(scale.edges) + 1 for scale in scales]
    records["n_columns"] = [len(scale.columns) for scale in scales]
    records["first_column"] = starts_of(records["n_columns"])[:-1]
    records["first_entry"] = starts_of(records["n_columns"] * records["n_places"])[:-1]
    return Scales(
        scales=records,
        keys=np.concatenate([np.zeros(0), *keys]),
        tables=np.concatenate([np.zeros(0, np.int8), *tables]),
    )


def _search_tree(edges: np.ndarray) -> list[np.ndarray]:
    """Return the levels of a tree with `WIDTH` keys in a node, each the last edge under a child.

    The edges end in at least one NaN, which no value passes.
    """
    size = WIDTH
    while size <= len(edges):
        size *= WIDTH
    level = np.append(edges, np.full(size - len(edges), np.nan))
    n_reachable = (len(edges) // WIDTH + 1) * WIDTH
    levels = [level[:n_reachable]]
    while len(level) > WIDTH:
        level = level[WIDTH - 1 :: WIDTH]
        levels.insert(0, level)
    return levels
