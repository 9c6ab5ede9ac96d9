"""Settings that point at columns by number, when a column is left out. The data is synthetic."""

import json

import numpy as np
import pandas as pd
import pytest

import boostrank as br


def quick(**options):
    return br.Ranker(n_estimators=5, n_jobs=1, **options)


@pytest.fixture
def with_ids(data):
    """Column 0 holds the ids, so it is left out."""
    return np.column_stack([data.qid, data.X])


@pytest.fixture
def check_same(data, with_ids):
    """Check that settings for the matrix with ids give the model that others give without them."""

    def check(given, equivalent, **options):
        ranker = quick(**given, **options).fit(with_ids, data.y, data.qid)
        expected = quick(**equivalent, **options).fit(data.X, data.y, data.qid)
        unconstrained = quick(**options).fit(data.X, data.y, data.qid)
        scores = ranker.predict(with_ids, data.qid)
        assert np.array_equal(scores, expected.predict(data.X, data.qid))
        assert not np.array_equal(scores, unconstrained.predict(data.X, data.qid))

    return check


def groups(value):
    return {"params": {"interaction_constraints": value}}


@pytest.mark.parametrize(
    "given", [[[0], [1, 2], [0, 5]], "[[0], [1, 2], [0, 5]]", "[1,2],[5]", [np.array([1, 2]), (5,)]]
)
def test_interaction_groups_count_the_column_that_is_left_out(check_same, host, given):
    check_same(groups(given), groups([[0, 1], [4]]), backend=host)


def test_only_the_listed_columns_are_used(data, with_ids):
    ranker = quick(**groups([[2, 3]])).fit(with_ids, data.y, data.qid)
    used = np.array(ranker.feature_names_)[ranker.feature_importances_ > 0]
    assert used.tolist() == ["x2", "x3"]


def test_percentiles_are_numbered_after_the_columns(check_same):
    check_same(groups([[1, 8, 13]]), groups([[0, 6, 11]]), relative_features=True)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("feature_contri", [1, 0, 0, 1, 1, 1, 0.5]),
        ("fc", [1, 0, 0, 1, 1, 1, 0.5]),
        ("max_bin_by_feature", [255, 3, 3, 3, 255, 255, 4]),
        ("cegb_penalty_feature_coupled", [0, 1e6, 1e6, 0, 0, 0, 0]),
        ("cegb_penalty_feature_lazy", [0, 10, 10, 0, 0, 0, 0]),
    ],
)
def test_a_list_has_a_value_for_each_column_or_each_feature(check_same, name, values):
    for given in (values, ",".join(map(str, values)), values[1:]):
        check_same({"params": {name: given}}, {"params": {name: values[1:]}})
    with pytest.raises(ValueError, match=rf"{name} needs one value.*'x0'.*holds the query ids"):
        check_same({"params": {name: values[2:]}}, {})


@pytest.mark.parametrize(
    "given", [[0, -1, 1, 0, 0, 0, 0], [-1, 1, 0, 0, 0, 0], {"x0": 0, "x1": -1, "x2": 1}]
)
def test_monotone_constraints_stay_with_their_columns(check_same, host, given):
    equivalent = {"monotone_constraints": [-1, 1, 0, 0, 0, 0]}
    check_same({"monotone_constraints": given}, equivalent, backend=host)


@pytest.mark.parametrize(
    "options",
    [
        {"monotone_constraints": {"x0": 1}},
        {"monotone_constraints": [1, 0, 0, 0, 0, 0, 0]},
        groups([[0]]),
    ],
)
def test_a_setting_for_a_left_out_column_says_how_to_keep_it(data, with_ids, options):
    with pytest.raises(ValueError, match=r"'x0'.*holds the query ids.*allow_perfect_features"):
        quick(**options).fit(with_ids, data.y, data.qid)
    ranker = quick(**options, allow_perfect_features=[0]).fit(with_ids, data.y, data.qid)
    assert ranker.feature_names_[0] == "x0"


@pytest.mark.parametrize("number", [6, -1, 1.5, "a"])
def test_a_number_out_of_range_is_refused(data, host, number):
    with pytest.raises(ValueError, match="column numbers from 0 to 5"):
        quick(backend=host, **groups([[0, number]])).fit(data.X, data.y, data.qid)


def test_columns_given_by_name_are_not_counted(data):
    X = pd.DataFrame(data.X, columns=list("abcdef"))
    X.insert(0, "label", data.y)
    X.insert(0, "query", data.qid)
    ranker = quick(qid_column="query", **groups([[1, 2]])).fit(X, X["label"])
    assert np.flatnonzero(ranker.feature_importances_).tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"from 0 to 5.*'query'.*'label'.*holds the labels"):
        ranker.set_params(**groups([[6]])).fit(X, X["label"])


def test_numbers_keep_their_meaning_when_a_saved_model_is_continued(data, with_ids, tmp_path):
    ranker = quick(**groups([[2, 3]]))
    ranker.fit(with_ids, data.y, data.qid).save(tmp_path / "model.brk")
    ranker.fit(with_ids, data.y, data.qid, init_model=tmp_path / "model.brk")
    assert np.flatnonzero(ranker.feature_importances_).tolist() == [1, 2]


def test_forced_splits_are_checked(data, with_ids, tmp_path):
    path = tmp_path / "splits.json"
    ranker = quick(params={"forced_splits": str(path), "extra_trees": False})
    path.write_text(json.dumps({"feature": 4, "threshold": 0}))
    ranker.fit(np.column_stack([data.X, data.qid]), data.y, data.qid)
    assert ranker.booster_.dump_model()["tree_info"][0]["tree_structure"]["split_feature"] == 4
    with pytest.raises(ValueError, match=r"another column.*'x0'"):
        ranker.fit(with_ids, data.y, data.qid)
    path.write_text(json.dumps({"feature": 4, "threshold": 0, "left": {"feature": 6}}))
    with pytest.raises(ValueError, match="from 0 to 5"):
        ranker.fit(data.X, data.y, data.qid)
