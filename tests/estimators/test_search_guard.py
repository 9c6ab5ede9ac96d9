"""Searches whose figures would be wrong are refused, and right ones are not. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_test_score,
    validation_curve,
)
from sklearn.pipeline import Pipeline

import boostrank as br

QUICK = {"n_estimators": 3, "n_jobs": 1}
GRID = {"num_leaves": [2, 4]}
WHOLE = br.QueryKFold(2, qid_column="query")
SHUFFLES = ShuffleSplit(2, random_state=0)


@pytest.fixture
def X(table):
    return table[[*"abcdef", "query"]]


@pytest.fixture
def y(table):
    return table["label"]


@pytest.fixture
def ranker():
    return br.Ranker(qid_column="query", **QUICK)


def piped(ranker):
    columns = make_column_transformer(("drop", ["a"]), remainder="passthrough")
    ranker.set_params(qid_column="remainder__query")
    return Pipeline([("columns", columns.set_output(transform="pandas")), ("rank", ranker)])


def ids_moved(ranker):
    """The ids come first after this pipeline's step, and last before it."""
    columns = make_column_transformer(("passthrough", [6]), remainder="passthrough")
    return Pipeline([("columns", columns), ("rank", ranker.set_params(qid_column=0))])


class OwnKFold(KFold):
    pass


class WalkForward:
    def __init__(self, week):
        self.week = week

    def get_n_splits(self, *args, **kwargs):
        return self.week.max()

    def split(self, *args, **kwargs):
        for k in range(1, self.week.max() + 1):
            yield np.flatnonzero(self.week < k), np.flatnonzero(self.week == k)


CUTTING = {
    "default": lambda r, X, y: cross_val_score(r, X, y),
    "parallel": lambda r, X, y: cross_val_score(r, X, y, cv=5, n_jobs=2),
    "scorer": lambda r, X, y: cross_val_score(r, X, y, cv=5, scoring=br.scorer("map")),
    "one shuffle": lambda r, X, y: cross_val_score(r, X, y, cv=ShuffleSplit(1, random_state=0)),
    "generator": lambda r, X, y: cross_val_score(r, X, y, cv=KFold(3).split(X)),
    "other groups": lambda r, X, y: cross_val_score(r, X, y, cv=GroupKFold(2), groups=X.index % 7),
    "pipeline": lambda r, X, y: cross_val_score(piped(r), X, y, cv=5),
    "cascade": lambda r, X, y: cross_val_score(br.CascadeRanker(r, r), X, y, cv=5),
    "grid": lambda r, X, y: GridSearchCV(r, GRID, n_jobs=2).fit(X, y),
    "random": lambda r, X, y: RandomizedSearchCV(r, GRID, n_iter=1).fit(X, y),
    "nested": lambda r, X, y: cross_val_score(GridSearchCV(r, GRID, cv=WHOLE), X, y),
    "inner": lambda r, X, y: cross_val_score(GridSearchCV(r, GRID), X, y, cv=WHOLE),
    "predict": lambda r, X, y: cross_val_predict(r, X, y),
    "learning": lambda r, X, y: learning_curve(r, X, y),
    "curve": lambda r, X, y: validation_curve(r, X, y, param_name="num_leaves", param_range=[2]),
    "permutation": lambda r, X, y: permutation_test_score(r, X, y, n_permutations=1),
    "listed shuffles": lambda r, X, y: cross_val_score(r, X, y, cv=SHUFFLES.split(X)),
    "predefined": lambda r, X, y: cross_val_score(r, X, y, cv=PredefinedSplit(X.index % 3)),
    "own splitter": lambda r, X, y: cross_val_score(r, X, y, cv=OwnKFold(3)),
    "array pipeline": lambda r, X, y: cross_val_score(ids_moved(r), X.to_numpy(float), y),
    "array": lambda r, X, y: cross_val_score(r.set_params(qid_column=6), X.to_numpy(float), y),
}


@pytest.mark.parametrize("name", CUTTING)
def test_splits_that_cut_queries_are_refused(ranker, X, y, name):
    with pytest.raises(ValueError, match="QueryKFold"):
        CUTTING[name](ranker, X, y)


def test_routed_ids_are_checked_under_any_name(X, y):
    with sklearn.config_context(enable_metadata_routing=True):
        aliased = br.Ranker(**QUICK).set_fit_request(qid="ids").set_score_request(qid="ids")
        for model, name in ((br.Ranker(**QUICK), "qid"), (Pipeline([("rank", aliased)]), "ids")):
            with pytest.raises(ValueError, match="QueryKFold"):
                cross_val_score(model, X[["a", "b"]], y, params={name: X["query"]})


def test_splits_that_are_right_are_scored(ranker, X, y):
    week = np.arange(len(X)) * 3 // len(X)
    rows = np.arange(len(X))
    scattered_week = PredefinedSplit(np.where(rows % 3 == 0, 0, -1))
    for cv in (WHOLE, TimeSeriesSplit(2), scattered_week, [(rows, rows), (rows, rows)]):
        assert np.isfinite(cross_val_score(ranker, X, y, cv=cv, error_score="raise")).all()
    assert cross_val_score(ranker, X, y, cv=GroupKFold(2), groups=X["query"]).min() > 0.4
    even = pd.DataFrame({"a": X["a"][:600], "query": rows[:600] // 20})
    assert np.isfinite(cross_val_score(ranker, even, y[:600], cv=5)).all()

    ranker.fit(X[week < 2], y[week < 2])
    for part in (week == 2, week < 2):
        right = br.evaluate(y[part], ranker.predict(X[part]), qid=X["query"][part])["ndcg@10"]
        assert ranker.score(X[part], y[part]) == pytest.approx(right)


def test_a_walk_forward_is_scored_in_any_row_order(ranker, X, y, rng):
    own = WalkForward(rng.integers(3, size=len(X)))
    by_hand = [
        ranker.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])
        for train, test in own.split()
    ]
    for cv in (own, list(own.split())):
        np.testing.assert_allclose(cross_val_score(ranker, X, y, cv=cv), by_hand)
        assert GridSearchCV(ranker, GRID, cv=cv).fit(X, y).best_score_ > 0.4


def test_a_long_walk_forward_is_scored_in_parallel(ranker, X, y, rng):
    cv = list(WalkForward(rng.integers(8, size=len(X))).split())
    search = GridSearchCV(Pipeline([("rank", ranker)]), {"rank": [ranker]}, cv=cv, n_jobs=2)
    scores = cross_val_score(ranker, X, y, cv=cv, n_jobs=2)
    assert search.fit(X, y).best_score_ == pytest.approx(scores.mean())


def test_labels_in_another_order_are_refused_under_any_splitter(ranker, X, y):
    with pytest.raises(ValueError, match="same index labels in different orders"):
        cross_val_score(ranker, X, y[::-1], cv=GroupKFold(2), groups=X["query"])


def test_the_advised_splitters_work(ranker, X, y):
    assert permutation_test_score(ranker, X, y.to_numpy(), cv=WHOLE, n_permutations=1)[0] > 0.4
    by_number = br.QueryKFold(2, qid_column=6)
    assert cross_val_score(ids_moved(ranker), X.to_numpy(float), y, cv=by_number).min() > 0.4
    with sklearn.config_context(enable_metadata_routing=True):
        ids = {"qid": X["query"]}
        scores = cross_val_score(br.Ranker(**QUICK), X[["a"]], y, cv=br.QueryKFold(2), params=ids)
    assert scores.min() > 0.4


@pytest.fixture(params=["position", "pairs"])
def metadata(request, X):
    if request.param == "pairs":
        ends = X.reset_index().groupby("query")["index"].agg(["first", "last"])
        ends = ends[ends["first"] != ends["last"]]
        return {"pairs": br.Pairs(ends.index, ends["first"], ends["last"]), "row_id": X.index}
    return {"position": X.groupby("query").cumcount() + 1}


def test_what_reaches_fit_must_reach_score(X, y, metadata):
    ranker = br.Ranker("ranknet", qid_column="query", **QUICK)
    if "position" in metadata:  # No item is shown twice, so the log identifies no curve.
        ranker.propensities = 1 / np.arange(1, metadata["position"].max() + 1)
    search = GridSearchCV(Pipeline([("rank", ranker)]), {"rank__num_leaves": [2]}, cv=WHOLE)
    prefixed = {f"rank__{name}": value for name, value in metadata.items()}
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(X, y, **prefixed)
    for scoring in (None, br.scorer()):
        with pytest.raises(ValueError, match="enable_metadata_routing"):
            cross_val_score(ranker, X, y, cv=WHOLE, params=metadata, scoring=scoring)
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.isfinite(search.fit(X, y, **metadata).best_score_)
    assert np.isfinite(cross_val_predict(ranker, X, y, cv=WHOLE, params=metadata)).all()
    search.set_params(scoring=lambda model, X, y: model.score(X, y))
    assert search.fit(X, y, **prefixed).best_score_ > 0


def test_a_search_that_hands_weights_to_score_needs_no_routing(ranker, X, y):
    weight = X["query"].astype(int) % 3 + 1
    search = GridSearchCV(ranker, GRID, cv=WHOLE)
    unrouted = search.fit(X, y, sample_weight=weight).best_score_
    with pytest.raises(ValueError, match="position= would reach fit but not score"):
        search.fit(X, y, position=X.groupby("query").cumcount() + 1)
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, sample_weight=weight).best_score_ == unrouted
        ranker.set_score_request(sample_weight=False)
        assert search.set_params(n_jobs=2).fit(X, y, sample_weight=weight).best_score_ != unrouted


@pytest.mark.parametrize("scoring", [None, br.scorer("map")])
def test_weights_reach_score_without_routing(ranker, X, y, scoring):
    weight = X["query"].astype(int) % 3 + 1
    options = {"cv": WHOLE, "scoring": scoring}
    params = {"sample_weight": weight}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_validate(ranker, X, y, params=params, return_train_score=True, **options)
    unrouted = cross_validate(ranker, X, y, params=params, return_train_score=True, **options)
    right = routed["test_score"]
    np.testing.assert_array_equal(unrouted["train_score"], routed["train_score"])
    np.testing.assert_array_equal(cross_val_score(ranker, X, y, params=params, **options), right)
    search = GridSearchCV(Pipeline([("rank", ranker)]), {"rank__max_bin": [255]}, **options)
    assert search.fit(X, y, rank__sample_weight=weight).best_score_ == pytest.approx(right.mean())


def test_weights_that_a_scorer_cannot_take_are_refused(ranker, X, y):
    scoring = {"ours": br.scorer(), "own": lambda model, X, y: 0}
    params = {"sample_weight": X["query"].astype(int) % 3 + 1}
    with pytest.raises(ValueError, match="sample_weight= would reach fit but not score"):
        cross_validate(ranker, X, y, cv=WHOLE, scoring=scoring, params=params)


def test_a_query_that_only_the_last_splits_cut_is_refused_in_parallel(ranker, X, y):
    ids = np.arange(600) // 20
    ids[540] = ids[539]  # The last of ten folds starts here.
    with pytest.raises(ValueError, match="QueryKFold"):
        cross_val_score(ranker, X[:600].assign(query=ids), y[:600], cv=10, n_jobs=2)
