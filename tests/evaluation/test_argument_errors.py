from functools import partial

import pandas as pd
import pytest

import boostrank as br

SYSTEMS = {"a": [0, 1], "b": [1, 0]}
compare = partial(br.compare, SYSTEMS, [1, 0], group=[2])
evaluate = partial(br.evaluate, [1, 0], [1, 0], group=[2])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (compare, {"metrics": "map"}, "no argument metrics=. Did you mean metric="),
        (compare, {"sample_weight": [1, 1]}, "Did you mean weight="),
        (compare, {"metric": br.metric("map"), "basline": "b"}, "Did you mean baseline="),
        (compare, {"segment": [1, 1]}, "Did you mean segments=.* groups, baseline"),
        (evaluate, {"metric": "map"}, "Did you mean metrics="),
        (evaluate, {"k": 10}, "as in 'ndcg@10'"),
        (partial(br.metric, "ndcg"), {"label_gain": [0, 1]}, "Did you mean gain="),
        (br.scorer, {"tie": "worst"}, "Did you mean ties="),
    ],
)
def test_an_unknown_argument_is_named_with_the_likely_one(function, arguments, message):
    with pytest.raises(TypeError, match=message):
        function(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": []}, "at least one metric"),
        ({"metric": ["map", br.metric("map", ties="worst")]}, "none under two conventions"),
        ({"segments": "country"}, "pass the column itself"),
        ({"segments": ["a", "b", "c"]}, "give a frame or a dict"),
        ({"segments": {"device": ["a", "b"]}}, r"segments\['device'\] must be the same"),
        ({"segments": pd.DataFrame([[1, 2]] * 2, columns=["a", "a"])}, "more than one column"),
        ({"test": None}, "test must be one of"),
        ({"retrieved": {"a": [True, True]}}, "no mask for system 'b'"),
        ({"retrieved": [[True, True], [True, False]]}, "dict of masks by system"),
        ({"retrieved": [True]}, "retrieved has 1 values for 2 rows"),
    ],
)
def test_a_bad_value_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**arguments)


@pytest.mark.parametrize("scores", [[1, 2, 3], [[1, 2], [1, 2, 3]], 0.5])
def test_a_system_on_other_rows_is_named(scores):
    with pytest.raises(ValueError, match="System 'b' must have one score for each of the 2 rows"):
        br.compare({"a": [0, 1], "b": scores}, [1, 0], group=[2])


def test_reordered_series_are_refused_and_aligned_ones_are_not():
    y = pd.Series([1, 0], index=[7, 8])
    scores = pd.Series([0.9, 0.1], index=[7, 8])
    reordered = scores[::-1]
    aligned = br.compare({"a": scores, "b": [scores, scores]}, y, group=[2])
    assert aligned.table["mean"].tolist() == [1, 1]
    with pytest.raises(ValueError, match="y and scores have the same index labels"):
        br.evaluate(y, reordered, group=[2])
    with pytest.raises(ValueError, match=r"y and systems\['b'\]\[1\] have the same index labels"):
        br.compare({"a": scores, "b": [scores, reordered]}, y, group=[2])
    with pytest.raises(ValueError, match=r"y and retrieved\['a'\] have the same index labels"):
        br.compare({"a": scores, "b": scores}, y, group=[2], retrieved=reordered > 0)
