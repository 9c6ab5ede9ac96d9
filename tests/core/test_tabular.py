"""The rules that the file readers and the rankers share. The data is synthetic."""

import numpy as np
import pandas as pd
import pytest

from boostrank.core.tabular.copies import equal_columns
from boostrank.core.tabular.numerals import is_missing_mark, numbers_dominate
from boostrank.core.tabular.splits import SplitUnits, find_cut_query, hashed_places

QID = np.array(list("gbgadcebfhijkj"))
USERS = np.array([ord(query) // 2 for query in QID])


def digits(parts):
    return "".join(str(int(part)) for part in parts)


@pytest.mark.parametrize(
    ("groups", "held_out", "folds"),
    [(None, "00011100000000", "21200021101212"), (USERS, "00010000011000", "12101212100222")],
)
def test_a_seed_gives_a_ranker_the_split_that_it_always_has(groups, held_out, folds):
    units = SplitUnits(QID, groups)
    assert digits(units.hold_out(0.3, np.random.RandomState(7))) == held_out
    assert digits(units.consecutive_folds(3, np.random.RandomState(7))) == folds


def test_a_seed_gives_a_benchmark_and_a_cluster_the_splits_that_it_always_has():
    assert digits(SplitUnits(QID).dealt_folds(5, np.random.default_rng(7))) == "41400131322040"
    assert digits(10 * hashed_places(pd.Series(QID), 7)) == "10105470770262"


def test_a_query_in_two_parts_is_found():
    assert find_cut_query(QID, USERS) is None
    assert find_cut_query([3, 0, 0], np.array([1, 1, 2])) == 0


def test_a_copy_is_recognised_through_float32_on_either_side():
    labels = np.array([0.1, 0.7])
    block = np.column_stack([labels, labels.astype(np.float32), [0.1, 0.8]])
    for values in (labels, labels.astype(np.float32)):
        assert equal_columns(block, values).tolist() == [True, True, False]
    assert not equal_columns(block, np.array(["a", "b"])).any()


def test_marks_for_a_missing_number_are_not_words():
    assert all(map(is_missing_mark, ["?", "--", "_", "\\N", "#N/A", "#DIV/0!"]))
    assert not any(map(is_missing_mark, ["XL", "4+", "#1", "\N{CJK UNIFIED IDEOGRAPH-5927}"]))


def test_numbers_dominate_only_if_they_are_many_and_nine_in_ten():
    assert numbers_dominate(27, n_words=3)
    assert not numbers_dominate(26, n_words=3)
    assert not numbers_dominate(20, n_words=0)
