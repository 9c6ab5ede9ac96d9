"""What position debiasing recovers, on simulated clicks, scored on held-out true grades.

The logging ranker is a linear model fitted on two queries. Every row of the table has the same
clicks and the same trees.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from common import SMALL_SETS, print_row
from sklearn.base import clone

import boostrank as br
from boostrank.data.letor.reader import RankingData

SESSIONS = {"mslr-sample": 100, "mq2008": 25}
BIASES = (0, 0.5, 1, 2)
N_FOLDS = 5
FIRST_SEED = 100  # The method was chosen on other seeds.
ROUNDS = 120
LEAVES = 7
TREES = {
    "learning_rate": 0.15,
    "colsample_bytree": 0.5,
    "reg_lambda": 3,
    "max_bin": 63,
    "min_child_weight": 1e-3,
}
HOST_PARAMS = {"lightgbm": {"extra_trees": True}, "xgboost": None}

LOGGING_RANKER = "logging ranker"
LIGHTGBM_UNBIASED = "LightGBM's `position=`"
XGBOOST_UNBIASED = "XGBoost's `lambdarank_unbiased`"
# For each correction, the row with the same host that makes none.
UNCORRECTED = {
    "lightgbm: learned": "lightgbm: no correction",
    "lightgbm: given": "lightgbm: no correction",
    LIGHTGBM_UNBIASED: "lightgbm: no correction",
    "xgboost: learned": "xgboost: no correction",
    "xgboost: given": "xgboost: no correction",
    XGBOOST_UNBIASED: "xgboost: no correction",
}

Predict = Callable[[np.ndarray], np.ndarray]


class Score(NamedTuple):
    method: str
    bias: float
    ndcg: float


def our_models(X: np.ndarray, log: pd.DataFrame, bias: float) -> dict[str, Predict]:
    """Fit on each host with no correction, with a learned curve, and with the true curve."""
    true_curve = np.arange(1.0, 11) ** -bias
    clicks = {"X": X, "y": log["click"], "qid": log["session"]}
    models = {}
    for backend, params in HOST_PARAMS.items():
        plain = br.Ranker(
            backend=backend,
            n_estimators=ROUNDS,
            num_leaves=LEAVES,
            params=params,
            n_jobs=1,
            **TREES,
        )
        learned = clone(plain)
        given = clone(plain).set_params(propensities=true_curve)
        models[f"{backend}: no correction"] = plain.fit(**clicks).predict
        models[f"{backend}: learned"] = learned.fit(**clicks, position=log["position"]).predict
        models[f"{backend}: given"] = given.fit(**clicks, position=log["position"]).predict
    return models


def lightgbm_unbiased(X: np.ndarray, log: pd.DataFrame) -> Predict:
    params = {
        **TREES,
        **HOST_PARAMS["lightgbm"],
        "objective": "lambdarank",
        "num_leaves": LEAVES,
        "verbose": -1,
        "num_threads": 1,
    }
    sizes = br.group_sizes(log["session"])
    dataset = lgb.Dataset(X, log["click"], group=sizes, position=log["position"])
    return lgb.train(params, dataset, ROUNDS).predict


def xgboost_unbiased(X: np.ndarray, log: pd.DataFrame) -> Predict:
    params = {
        **TREES,
        "objective": "rank:ndcg",
        "lambdarank_unbiased": True,
        "max_leaves": LEAVES,
        "max_depth": 0,
        "grow_policy": "lossguide",
        "nthread": 1,
    }
    matrix = xgb.DMatrix(X, log["click"], group=br.group_sizes(log["session"]))
    return xgb.train(params, matrix, ROUNDS).inplace_predict


def fit_logging_ranker(train: RankingData, rng: np.random.Generator) -> br.Ranker:
    """Fit a weak ranker, on two queries that have a relevant row."""
    chosen = rng.choice(np.unique(train.qid[train.y > 0]), 2, replace=False)
    few = train.take(np.isin(train.qid, chosen))
    return br.Ranker("mse", backend="linear").fit(few.X, few.y, few.qid)


def score_fold(
    train: RankingData, test: RankingData, logger: br.Ranker, **simulation: float
) -> Iterator[Score]:
    """Simulate a log at each bias, train every method on it, and score each on true grades."""
    logged_scores = logger.predict(train.X)
    for bias in BIASES:
        log = br.simulate_clicks(train.y, logged_scores, qid=train.qid, bias=bias, **simulation)
        X = train.X[log["row"]]
        models = {
            LOGGING_RANKER: logger.predict,
            **our_models(X, log, bias),
            LIGHTGBM_UNBIASED: lightgbm_unbiased(X, log),
            XGBOOST_UNBIASED: xgboost_unbiased(X, log),
        }
        for method, predict in models.items():
            ndcg = br.evaluate(test.y, predict(test.X), qid=test.qid)["ndcg@10"]
            yield Score(method, bias, 100 * ndcg)


def measure(name: str, n_seeds: int, ranking_noise: float) -> pd.DataFrame:
    """Return the mean NDCG@10 in points, with a row for each method and a column for each bias."""
    data = SMALL_SETS[name]()
    scores: list[Score] = []
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        splits = br.QueryKFold(N_FOLDS, random_state=seed).split(data.X, qid=data.qid)
        for fold, (train_rows, test_rows) in enumerate(splits):
            train = data.take(train_rows)
            logger = fit_logging_ranker(train, np.random.default_rng([seed, fold]))
            scores += score_fold(
                train,
                data.take(test_rows),
                logger,
                sessions=SESSIONS[name],
                ranking_noise=ranking_noise,
                random_state=N_FOLDS * seed + fold,
            )
    return pd.DataFrame(scores).pivot_table("ndcg", index="method", columns="bias", sort=False)


def cell(table: pd.DataFrame, method: str, bias: float) -> str:
    """Format a score and, for a correction, the share of the loss to bias that it recovers."""
    score = table.loc[method, bias]
    if bias == 0 or method not in UNCORRECTED:
        return f"{score:.2f}"
    with_bias = table.loc[UNCORRECTED[method], bias]
    without_bias = table.loc[UNCORRECTED[method], 0]
    recovered = (score - with_bias) / (without_bias - with_bias)
    return f"{score:.2f} ({recovered:.0%})"


def report(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}: NDCG@10 x 100, and the share of the loss to bias that is recovered\n")
    print_row("", *(f"bias {bias}" for bias in BIASES), header=True)
    for method in table.index:
        print_row(method, *(cell(table, method, bias) for bias in BIASES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SESSIONS, default=list(SESSIONS))
    parser.add_argument(
        "--seeds", type=int, default=2, help="repeats of five-fold cross-validation"
    )
    parser.add_argument(
        "--ranking-noise", type=float, default=0.5, help="0 always shows the same list"
    )
    args = parser.parse_args()
    for name in args.sets:
        report(name, measure(name, args.seeds, args.ranking_noise))
