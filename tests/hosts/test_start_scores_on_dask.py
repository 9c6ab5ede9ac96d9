"""On a cluster of two worker processes on 127.0.0.1, whose labels have different levels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from distributed import Client, LocalCluster

import boostrank as br


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def frame(data, rng):
    """Synthetic. Each query has a level and a weight of its own."""
    level = rng.normal(size=len(data.group))[data.qid]
    return pd.DataFrame(data.X, columns=list("abcdef")).assign(
        query=data.qid, merit=data.y + 3 * level, weight=np.exp(level)
    )


@pytest.mark.parametrize("objective", ["mse", "logistic", "multiclass"])
def test_the_start_is_that_of_all_workers_rows(client, frame, host, objective):
    if host == "xgboost":
        pytest.importorskip("xgboost", minversion="3.0")
    merit = frame.pop("merit")
    labels = {
        "mse": 100 + merit,
        "logistic": (merit > merit.quantile(0.95)).astype(int),
        "multiclass": np.digitize(merit, merit.quantile([0.8, 0.95])),
    }[objective]
    weight = "weight" if host == "lightgbm" else None  # XGBoost on Dask takes none.
    ranker = br.DaskRanker(
        objective, backend=host, n_estimators=2, learning_rate=1e-6, qid_column="query"
    )
    ranker.fit(dd.from_pandas(frame.assign(label=labels), 4), "label", sample_weight=weight)
    expected = np.average(labels, weights=frame.get(weight))
    predicted = (
        ranker.predict_proba(frame)[:, 1] if objective == "logistic" else ranker.predict(frame)
    )
    np.testing.assert_allclose(predicted, expected, rtol=1e-3)


def test_xgboost_learns_tiny_labels(client, frame):
    pytest.importorskip("xgboost", minversion="3.0")
    labels = 1e-6 * (frame["a"] + frame.pop("merit") / 10)
    ranker = br.DaskRanker("mse", backend="xgboost", n_estimators=10, qid_column="query")
    ranker.fit(dd.from_pandas(frame.assign(label=labels), 4), "label")
    assert np.corrcoef(ranker.predict(frame), labels)[0, 1] > 0.8


def test_xgboosts_own_dask_training_agrees_on_one_start(client, frame):
    pytest.importorskip("xgboost", minversion="3.0")
    from xgboost import dask as xgboost_dask

    rows = dd.from_pandas(frame.sort_values("merit", ignore_index=True), 2).persist()
    client.rebalance()
    matrix = xgboost_dask.DaskDMatrix(client, rows[list("abc")], 100 + rows["merit"])
    booster = xgboost_dask.train(client, {"eta": 1e-6}, matrix, 1, obj=br.MSE())["booster"]
    predicted = booster.predict(xgb.DMatrix(frame[list("abc")]))
    np.testing.assert_allclose(predicted, 100 + frame["merit"].mean(), rtol=1e-5)
