"""Small boosters of every kind, rows that are hard for them, and their hosts' own scores."""

from functools import cache

import lightgbm as lgb
import numpy as np
import xgboost as xgb

from boostrank.forest.forest import ZERO
from boostrank.hosts.contract import host

CATEGORICAL = [4, 5]
LIGHTGBM = {
    "plain": {},
    "no missing": {"use_missing": False},
    "zero as missing": {"zero_as_missing": True},
    "classes": {"objective": "multiclass", "num_class": 3},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "random forest": {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    "stumps": {"num_leaves": 2},
    "single leaves": {"min_gain_to_split": 1e9},
    "large trees": {"num_leaves": 700, "min_data_in_leaf": 1},
    "fine bins": {"num_leaves": 200, "min_data_in_leaf": 2, "max_bin": 3000, "min_data_in_bin": 1},
}
XGBOOST = {
    "plain": {},
    "logistic": {"objective": "reg:logistic"},
    "poisson": {"objective": "count:poisson"},
    "classes": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2},
    "dart": {"booster": "dart", "rate_drop": 0.5},
    "one-hot": {"max_cat_to_onehot": 1000},
    "pruned": {"tree_method": "exact", "gamma": 3},
    "single leaves": {"gamma": 1e9},
    "large trees": {"max_depth": 14, "min_child_weight": 0, "max_bin": 3000},
}
KINDS = [("lightgbm", kind) for kind in LIGHTGBM] + [("xgboost", kind) for kind in XGBOOST]


@cache
def training_rows():
    """Return synthetic rows with missing values, zeros, and few and many categories, and grades."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 7))
    X[:, 2] = np.round(X[:, 2])
    X[:, 4] = rng.integers(6, size=len(X))
    X[:, 5] = rng.integers(400, size=len(X))
    X[:, 6] = 0  # No tree uses it.
    signal = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + X[:, 4] % 2 + np.sin(X[:, 5]) + X[:, 3]
    for column in (0, 2, 4):
        is_missing = rng.random(len(X)) < 0.15
        X[is_missing, column] = np.nan
        signal[is_missing] += rng.normal(size=is_missing.sum()) + 1
    return X, np.digitize(signal, [1, 2.5])


def trained(backend, params, n_rounds=12):
    """Return our model of a booster that its host has trained alone."""
    X, y = training_rows()
    if backend == "lightgbm":
        many_sets = {"min_data_per_group": 1, "cat_smooth": 1, "max_cat_threshold": 200}
        params = {"verbose": -1, "num_threads": 1, **many_sets, **params}
        data = lgb.Dataset(X, y, categorical_feature=CATEGORICAL)
        return host(backend).Model(lgb.train(params, data, n_rounds))
    types = ["c" if column in CATEGORICAL else "q" for column in range(X.shape[1])]
    if params.get("tree_method") == "exact" or "multi_strategy" in params:
        types = None
    labels = y / 2 if params.get("objective") == "reg:logistic" else y
    data = xgb.DMatrix(X, labels, feature_types=types, enable_categorical=True, nthread=1)
    return host(backend).Model(xgb.train({"nthread": 1, **params}, data, n_rounds))


@cache
def model_of(backend, kind):
    """Return one of `KINDS`. Tests share it, so they must not edit it."""
    return trained(backend, {"lightgbm": LIGHTGBM, "xgboost": XGBOOST}[backend][kind])


def hard_rows(forest, n_rows, dtype=np.float32, seed=0):
    """Return training rows in which many values are odd, or lie on or beside a threshold."""
    rng = np.random.default_rng(seed)
    X = rng.choice(training_rows()[0], n_rows).astype(dtype)
    odd = [0, -0.0, ZERO, -ZERO, 1e-36, -2e-35, -0.5, -1, 1.5, 399, 400, 5000, 2.0**24, 2.0**31]
    odd += [2.0**32 + 1, 3e38, -3e38, np.inf, -np.inf, np.nan]
    nodes = forest.nodes
    for column in range(X.shape[1]):
        thresholds = nodes.threshold[nodes.is_numeric & (nodes.feature == column)].astype(dtype)
        beside = [np.nextafter(thresholds, dtype(side)) for side in (-np.inf, np.inf)]
        for values, share in ((np.concatenate([thresholds, *beside]), 0.4), (odd, 0.15)):
            rows = np.flatnonzero(rng.random(n_rows) < share)
            if len(values) > 0:
                X[rows, column] = rng.choice(values, len(rows))
    return X


def host_scores(model, X):
    """Return the raw scores of the host's own code."""
    if isinstance(model.booster, lgb.Booster):
        return model.booster.predict(X, raw_score=True, num_threads=1)
    return model.booster.inplace_predict(X, predict_type="margin")
