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
    learning_curve,
    validation_curve,
)
from sklearn.pipeline import Pipeline

import boostrank as br

QUICK = {"n_estimators": 3, "n_jobs": 1}
GRID = {"num_leaves": [2, 4]}
WHOLE = br.QueryKFold(2, qid_column="query")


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


@pytest.fixture(params=["position", "sample_weight", "pairs"])
def metadata(request, X):
    if request.param == "pairs":
        ends = X.reset_index().groupby("query")["index"].agg(["first", "last"])
        ends = ends[ends["first"] != ends["last"]]
        return {"pairs": br.Pairs(ends.index, ends["first"], ends["last"]), "row_id": X.index}
    if request.param == "position":
        return {"position": X.groupby("query").cumcount() + 1}
    return {"sample_weight": X["query"].astype(int) % 3 + 1}


def test_what_reaches_fit_must_reach_score(X, y, metadata):
    ranker = br.Ranker("ranknet", qid_column="query", **QUICK)
    search = GridSearchCV(Pipeline([("rank", ranker)]), {"rank__num_leaves": [2]}, cv=WHOLE)
    prefixed = {f"rank__{name}": value for name, value in metadata.items()}
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(X, y, **prefixed)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        cross_val_score(ranker, X, y, cv=WHOLE, params=metadata, scoring=br.scorer())
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.isfinite(search.fit(X, y, **metadata).best_score_)
    assert np.isfinite(cross_val_predict(ranker, X, y, cv=WHOLE, params=metadata)).all()
    search.set_params(scoring=lambda model, X, y: model.predict(X).std())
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


def test_a_query_that_only_the_last_splits_cut_is_refused_in_parallel(ranker, X, y):
    ids = np.arange(600) // 20
    ids[540] = ids[539]  # The last of ten folds starts here.
    with pytest.raises(ValueError, match="QueryKFold"):
        cross_val_score(ranker, X[:600].assign(query=ids), y[:600], cv=10, n_jobs=2)
