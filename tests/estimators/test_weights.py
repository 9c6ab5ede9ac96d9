"""Only the ratios of weights matter, and a query of weight zero is a dropped one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import boostrank as br


@pytest.fixture
def weights(data, rng):
    return rng.uniform(0.2, 3, data.qid.max() + 1)[data.qid]


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "lightgbm"},
        {"backend": "xgboost"},
        {"objective": "mse"},
        {"objective": "lightgbm:lambdarank"},
        {"objective": "xgboost:rank:ndcg"},
        {"backend": "linear"},
    ],
)
def test_the_scale_of_weights_changes_nothing(data, weights, options):
    def fitted(weight):
        if options.get("backend") == "linear":
            return br.Ranker(**options, n_jobs=1).fit(
                data.X, data.y, data.qid, sample_weight=weight
            )
        ranker = br.Ranker(**options, n_estimators=20, early_stopping_rounds=5, n_jobs=1)
        return ranker.fit(data.X, data.y, data.qid, sample_weight=weight)

    plain = fitted(None).predict(data.X)
    weighted = fitted(weights)
    assert not np.array_equal(weighted.predict(data.X), plain)
    for scale in (1 / len(weights), 1e-60, 7e50):
        assert np.array_equal(fitted(np.full(len(weights), scale)).predict(data.X), plain)
        scaled = fitted(scale * weights)
        assert np.array_equal(scaled.predict(data.X), weighted.predict(data.X))
        assert scaled.evals_result_ == weighted.evals_result_


def test_the_scale_of_the_weights_of_pairs_changes_nothing(data, rng):
    better, worse = np.nonzero((data.qid[:, None] == data.qid) & (data.y[:, None] > data.y))
    weight = rng.uniform(0.5, 2, len(better))

    def predictions(scale):
        pairs = br.Pairs(data.qid[better], better, worse, weight=scale * weight)
        ranker = br.Ranker("ranknet", n_estimators=10, n_jobs=1)
        ranker.fit(data.X, qid=data.qid, pairs=pairs, row_id=np.arange(len(data.y)))
        return ranker.predict(data.X)

    assert np.array_equal(predictions(1e-5), predictions(1))


@pytest.mark.parametrize("grouped", [False, True])
def test_queries_of_weight_zero_equal_dropped_ones(table, small, grouped):
    number = table["query"].astype(int)
    table = table.assign(weight=(number % 3) * 1.5, user=number // 4)
    ignored = table["weight"] == 0
    table.loc[ignored, ["kind", "a", "label"]] = ["seen only here", 1e6, -1]
    features = [*"abcdef", "kind", "query"]
    stopping = {} if small["backend"] == "linear" else {"early_stopping_rounds": 5}

    def fitted(rows):
        ranker = br.Ranker(**small, **stopping, qid_column="query", n_jobs=1)
        groups = rows["user"] if grouped else None
        return ranker.fit(
            rows[features], rows["label"], sample_weight=rows["weight"], groups=groups
        )

    kept = table[~ignored]
    zeroed = fitted(table)
    dropped = fitted(kept)
    assert np.array_equal(zeroed.predict(table), dropped.predict(table))
    for name in ("settings_", "categories_", "evals_result_", "metric_"):
        assert getattr(zeroed, name) == getattr(dropped, name)
    assert zeroed.score(table, table["label"], sample_weight=table["weight"]) == pytest.approx(
        zeroed.score(kept, kept["label"], sample_weight=kept["weight"])
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_matrix, pd.DataFrame, "polars"])
def test_weightless_queries_are_dropped_from_any_container_and_from_validation(data, container):
    if container == "polars":
        container = pytest.importorskip("polars").DataFrame
    position = np.concatenate([np.arange(size) + 1 for size in np.bincount(data.qid)])

    def fitted(rows):
        given = {"X": container(data.X[rows]), "y": data.y[rows], "qid": data.qid[rows]}
        given |= {"sample_weight": data.qid[rows] % 2, "position": position[rows]}
        validation = {f"{name}_val": value for name, value in given.items()}
        curve = 1 / np.arange(1, position.max() + 1)
        return br.Ranker(n_estimators=8, propensities=curve, n_jobs=1).fit(**given, **validation)

    zeroed = fitted(slice(None))
    dropped = fitted(data.qid % 2 == 1)
    assert np.array_equal(zeroed.predict(container(data.X)), dropped.predict(container(data.X)))
    assert zeroed.evals_result_ == dropped.evals_result_


def test_auto_alone_ignores_queries_of_weight_zero(rng):
    data = br.make_ranking(500, n_features=2, mean_size=5)  # Enough to fade the regression.
    kept = data.qid % 2 == 1
    y = np.where(kept, data.y, 30)
    scores = rng.normal(size=len(y))
    zeroed = np.array(br.Auto().gradients(y, scores, qid=data.qid, weight=kept))
    dropped = br.Auto().gradients(y[kept], scores[kept], qid=data.qid[kept])
    np.testing.assert_allclose(zeroed[:, kept], dropped, atol=1e-6)
    assert not zeroed[:, ~kept].any()
    assert br.Auto().loss(y, scores, qid=data.qid, weight=kept) == pytest.approx(
        br.Auto().loss(y[kept], scores[kept], qid=data.qid[kept])
    )


def test_irrelevant_rows_of_weight_zero_stay_in_their_lists(data):
    clicks = data.y > 1
    revenue = clicks * (1.0 + data.qid % 3)
    ranker = br.Ranker(n_estimators=20).fit(data.X, clicks, data.qid)
    with pytest.raises(ValueError, match="Every row with a weight above 0 has the label 1"):
        ranker.fit(data.X, clicks, data.qid, sample_weight=revenue)
    expected = br.evaluate(clicks, ranker.predict(data.X), qid=data.qid, weight=revenue)["ndcg@10"]
    assert 0.6 < expected < 0.99
    assert ranker.score(data.X, clicks, data.qid, sample_weight=revenue) == pytest.approx(expected)
