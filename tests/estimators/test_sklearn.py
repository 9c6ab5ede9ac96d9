"""Rankers in scikit-learn's pipelines, searches and checks. The data is synthetic."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import boostrank as br


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def pipeline(ranker, *passed, **options):
    steps = [
        ("scale", StandardScaler(), list("abcdef")),
        ("hot", OneHotEncoder(sparse_output=False), ["kind"]),
        ("ids", "passthrough", list(passed)),
    ]
    columns = ColumnTransformer(steps, verbose_feature_names_out=False).set_output(
        transform="pandas"
    )
    return Pipeline([("columns", columns), ("rank", ranker)], **options)


def by_hand(model, table):
    """Return each fold's NDCG@10, and the out-of-fold scores."""
    values = []
    scores = np.empty(len(table))
    for train_rows, test_rows in br.QueryKFold(3).split(table, qid=table["query"]):
        train = table.iloc[train_rows]
        held = table.iloc[test_rows]
        columns = clone(model["columns"]).fit(train)
        ranker = clone(model["rank"]).fit(columns.transform(train), train["label"], train["query"])
        scores[test_rows] = ranker.predict(columns.transform(held), held["query"])
        values.append(br.evaluate(held["label"], scores[test_rows], qid=held["query"])["ndcg@10"])
    return values, scores


@pytest.mark.parametrize("relative", [False, True])
def test_routed_searches_equal_a_fold_loop(table, host, routing, relative):
    model = pipeline(
        br.Ranker(
            br.LambdaRank(), backend=host, n_estimators=8, relative_features=relative, n_jobs=1
        )
    )
    y = table["label"]
    ids = {"qid": table["query"]}
    cv = br.QueryKFold(3)
    values, scores = by_hand(model, table)
    for scoring in (None, br.scorer("ndcg@10")):
        np.testing.assert_allclose(
            cross_val_score(model, table, y, cv=cv, scoring=scoring, params=ids, n_jobs=2), values
        )
    if relative:
        with pytest.raises(ValueError, match="qid_column"):
            cross_val_predict(model, table, y, cv=cv, params=ids)
    else:
        assert np.array_equal(
            cross_val_predict(model, table, y, cv=cv, params=ids, n_jobs=2), scores
        )
    scoring = {"ndcg": br.scorer(), "map": br.scorer("map")}
    search = GridSearchCV(
        model, {"rank__objective__k": [1, 30]}, cv=cv, scoring=scoring, refit="ndcg", n_jobs=2
    ).fit(table, y, **ids)
    other, _ = by_hand(clone(model).set_params(rank__objective=br.LambdaRank(k=1)), table)
    np.testing.assert_allclose(
        search.cv_results_["mean_test_ndcg"], [np.mean(other), np.mean(values)]
    )
    assert model["rank"].objective == br.LambdaRank()
    assert other != values


@pytest.mark.parametrize("relative", [False, True])
def test_searches_with_an_id_column_equal_a_fold_loop(table, host, relative):
    model = pipeline(
        br.Ranker(
            backend=host, n_estimators=8, qid_column="query", relative_features=relative, n_jobs=1
        ),
        "query",
    )
    y = table["label"]
    cv = br.QueryKFold(3, qid_column="query")
    values, scores = by_hand(model, table)
    for scoring in (None, br.scorer(), br.scorer(qid_column="query")):
        np.testing.assert_allclose(
            cross_val_score(model, table, y, cv=cv, scoring=scoring, n_jobs=2), values
        )
    assert np.array_equal(cross_val_predict(model, table, y, cv=cv, n_jobs=2), scores)
    search = GridSearchCV(model, {"rank__objective__k": [30]}, cv=cv, n_jobs=2).fit(table, y)
    assert search.best_score_ == pytest.approx(np.mean(values))
    assert len(search.predict(table)) == len(table)


def test_a_pipeline_transforms_the_validation_set(table, routing):
    train, valid = br.train_test_split(table, qid=table["query"])
    model = pipeline(br.Ranker(early_stopping_rounds=5), transform_input=["X_val"])
    model.fit(
        train,
        train["label"],
        qid=train["query"],
        X_val=valid,
        y_val=valid["label"],
        qid_val=valid["query"],
    )
    assert model.score(valid, valid["label"], qid=valid["query"]) == pytest.approx(
        max(model["rank"].evals_result_["valid"]["ndcg@10"])
    )


def test_a_cascade_can_be_searched(data, routing):
    cascade = br.CascadeRanker(br.Ranker("mse", backend="linear"), br.Ranker(n_estimators=5))
    search = GridSearchCV(cascade, {"keep": [3, 10]}, cv=br.QueryKFold(2), error_score="raise").fit(
        data.X, data.y, qid=data.qid
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 2


class RankerWithIds(br.Ranker):
    """Puts all rows in one query, since scikit-learn's checks pass no ids."""

    def fit(self, X, y):
        n_rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, qid=np.zeros(n_rows, int))

    def score(self, X, y):
        return br.scorer("pair_accuracy")(self, X, y, qid=np.zeros(len(np.asarray(y)), int))


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(small):
    results = check_estimator(RankerWithIds("ranknet", **small), on_fail=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_folds_keep_queries_and_groups_whole(table):
    users = table["query"].str[:2]
    for groups, unit in ((None, table["query"]), (users, users)):
        folds = list(br.QueryKFold(4).split(table, qid=table["query"], groups=groups))
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(table)))
        assert all(not set(unit[train]) & set(unit[test]) for train, test in folds)
    with pytest.raises(ValueError, match="more than one of the groups"):
        next(br.QueryKFold().split(table, qid=table["query"], groups=np.arange(len(table))))
    with pytest.raises(ValueError, match="needs query ids"):
        next(br.QueryKFold().split(table))


def test_a_split_by_time_tests_on_the_latest_queries(table):
    time = pd.to_datetime(100 - table["query"].astype(int), unit="D")
    train, test, _, y_test = br.train_test_split(
        table, table["label"], qid=table["query"], time=time, test_size=0.25
    )
    assert set(test["query"].astype(int)) == set(range(20))
    assert len(train) + len(test) == len(table)
    assert y_test.equals(test["label"])


def test_linear_models_agree_with_scikit_learn(data):
    Z = StandardScaler().fit_transform(data.X.astype(float))
    better, worse = np.nonzero((data.qid[:, None] == data.qid) & (data.y[:, None] > data.y))
    signs = (-1) ** np.arange(len(better))
    pairs = (Z[better] - Z[worse]) * signs[:, None], signs
    oracles = {
        br.RankSVM(normalize=False): LinearSVC(
            C=0.01, fit_intercept=False, dual=False, tol=1e-10
        ).fit(*pairs),
        br.RankNet(normalize=False): LogisticRegression(C=0.01, fit_intercept=False, tol=1e-10).fit(
            *pairs
        ),
        br.Logistic(): LogisticRegression(C=0.01, tol=1e-10).fit(Z, data.y > 0),
        br.MSE(): Ridge(alpha=100).fit(Z, data.y),
    }
    for objective, oracle in oracles.items():
        ranker = br.Ranker(objective, backend="linear", C=0.01).fit(data.X, data.y, data.qid)
        np.testing.assert_allclose(
            ranker.coef_ * data.X.std(axis=0), oracle.coef_.ravel(), atol=1e-5
        )
        np.testing.assert_allclose(
            ranker.predict(data.X), data.X @ ranker.coef_ + ranker.intercept_, atol=1e-9
        )
