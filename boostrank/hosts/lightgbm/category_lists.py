"""Find the feature that each list in a model's ``pandas_categorical`` belongs to.

LightGBM stores a list for each column that had pandas' category type, in the columns' order, but
not which columns those were. Usually they are the features that it split by category. But it reads
an ordered column as numbers, and ``categorical_feature`` can add columns of integers or leave some
out. So each list is placed by the values that each feature had in training.
"""

from collections.abc import Sequence
from typing import NamedTuple

from boostrank.hosts.plain_model import (
    HOW_TO_GIVE_CATEGORIES,
    Category,
    GivenCategories,
    mismatch_error,
)

# How strongly each sign says that a list is a feature's own
_GIVEN_BY_USER = 1000
_SPLIT_BY_CATEGORY = 4
_COULD_BE_CODES = 1
_USES_LAST_CODE = 1
_MAX_SHOWN = 5


class FeatureRange(NamedTuple):
    """What a model file says of one feature's training values."""

    is_categorical: bool
    n_codes: int | None  # One more than its highest value, or None if its values are no codes.


class _Placing(NamedTuple):
    """The best way to place the first few lists, and another that is just as good, if any."""

    evidence: int
    ways: list[tuple[int, ...]]  # Each has a feature for each list.


def place_lists(
    lists: Sequence[list[Category]],
    ranges: Sequence[FeatureRange],
    given: GivenCategories,
    names: Sequence[str],
) -> dict[int, list[Category]]:
    """Return the lists by feature. Raise unless one way to place them fits better than the rest."""
    best = _best_placings(lists, ranges, given)
    if len(lists) not in best:
        _refuse_contradiction(lists, ranges, given, names)
        raise ValueError(
            f"No feature fits the categories {lists[max(best)][:_MAX_SHOWN]} that the model has "
            "stored. Give them in categories=, under the name of their column."
        )
    way, *rivals = best[len(lists)].ways
    for rival in rivals:
        _refuse_tie(lists, way, rival, names)
    return dict(zip(way, lists, strict=True))


def _best_placings(
    lists: Sequence[list[Category]], ranges: Sequence[FeatureRange], given: GivenCategories
) -> dict[int, _Placing]:
    """Return, for each number of leading lists that can be placed, the best way to place them.

    This is dynamic programming, as for the alignment of two sequences. The lists keep their order,
    so each feature in turn either takes the next list or takes none.
    """
    best = {0: _Placing(0, [()])}
    for feature, feature_range in enumerate(ranges):
        # Going backwards, no placing is extended after this feature has been added to it.
        for n_placed in sorted(best.keys() - {len(lists)}, reverse=True):
            categories = lists[n_placed]
            if feature in given:
                evidence = _GIVEN_BY_USER if given[feature] == categories else 0
            else:
                evidence = _evidence(categories, feature_range)
            if evidence:
                earlier = best[n_placed]
                ways = [(*way, feature) for way in earlier.ways]
                longer = _Placing(earlier.evidence + evidence, ways)
                best[n_placed + 1] = _better(longer, best.get(n_placed + 1))
    return best


def _refuse_contradiction(
    lists: Sequence[list[Category]],
    ranges: Sequence[FeatureRange],
    given: GivenCategories,
    names: Sequence[str],
) -> None:
    """Raise for a given column that keeps a stored list from its place, if there is one."""
    if len(lists) not in _best_placings(lists, ranges, {}):  # No given column is to blame.
        return
    trusted: dict[int, list[Category] | None] = {}
    for feature, categories in given.items():
        trusted[feature] = categories
        if len(lists) not in _best_placings(lists, ranges, trusted):
            raise mismatch_error(names[feature])


def _refuse_tie(
    lists: Sequence[list[Category]], way: Sequence[int], rival: Sequence[int], names: Sequence[str]
) -> None:
    """Raise for the first list that two equally good ways give to different features."""
    for categories, feature, other in zip(lists, way, rival, strict=True):
        if feature != other:
            raise ValueError(
                f"LightGBM did not record whether the categories {categories[:_MAX_SHOWN]} are "
                f"those of {names[other]!r} or of {names[feature]!r}. {HOW_TO_GIVE_CATEGORIES}"
            )


def _evidence(categories: list[Category], feature: FeatureRange) -> int:
    """Return how well a list fits a feature. It is 0 if the list cannot be that feature's."""
    if feature.n_codes is None or feature.n_codes > len(categories):
        return 0
    evidence = _SPLIT_BY_CATEGORY if feature.is_categorical else _COULD_BE_CODES
    # This is a weak sign, since a category may be unused. It counts only for words, which raise an
    # error if they turn up in a numeric feature. Misplaced numbers could pass unnoticed.
    are_words = any(isinstance(value, str) and not value.isdecimal() for value in categories)
    if are_words and feature.n_codes == len(categories):
        evidence += _USES_LAST_CODE
    return evidence


def _better(new: _Placing, old: _Placing | None) -> _Placing:
    if old is None or new.evidence > old.evidence:
        return new
    if new.evidence < old.evidence:
        return old
    return _Placing(new.evidence, [new.ways[0], old.ways[0]])
