"""Other libraries' rankers, run as a careful user would run them.

Each has an L2 penalty and a low learning rate. It stops early on the latest training queries, gets
the text columns if they help it there, and is then fitted again on all the training queries.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from real_sets import RealSet, split_off_latest

import boostrank as br

LEARNING_RATE = 0.05
CATBOOST_LEARNING_RATE = 0.1  # Its symmetric trees learn more slowly.
L2_PENALTY = 10
PATIENCE = 50
MOST_ROUNDS = 2000
STOPPING_SHARE = 1 / 7


class Job(NamedTuple):
    """One training. It stops early if it has validation rows."""

    train: pd.DataFrame
    validation: pd.DataFrame | None
    features: list[str]
    n_rounds: int
    seed: int


class Fitted(NamedTuple):
    predict: Callable[[pd.DataFrame], np.ndarray]
    n_rounds: int


class Run(NamedTuple):
    """A model's scores of the test rows, and the processor time of its fit."""

    scores: np.ndarray
    seconds: float


def _lightgbm(objective: str, job: Job) -> Fitted:
    def dataset(rows: pd.DataFrame) -> lgb.Dataset:
        return lgb.Dataset(rows[job.features], rows["label"], group=br.group_sizes(rows["qid"]))

    params = {
        "objective": objective,
        "learning_rate": LEARNING_RATE,
        "lambda_l2": L2_PENALTY,
        "metric": "ndcg",
        "eval_at": [10],
        "seed": job.seed,
        "num_threads": 1,
        "verbose": -1,
    }
    valid_sets = []
    if job.validation is not None:
        params["early_stopping_round"] = PATIENCE
        valid_sets.append(dataset(job.validation))
    booster = lgb.train(params, dataset(job.train), job.n_rounds, valid_sets)
    return Fitted(lambda rows: booster.predict(rows[job.features]), booster.current_iteration())


def _xgboost(job: Job) -> Fitted:
    model = xgb.XGBRanker(
        objective="rank:ndcg",
        n_estimators=job.n_rounds,
        learning_rate=LEARNING_RATE,
        reg_lambda=L2_PENALTY,
        eval_metric="ndcg@10",
        enable_categorical=True,
        random_state=job.seed,
        n_jobs=1,
    )
    stopping = {}
    if job.validation is not None:
        model.set_params(early_stopping_rounds=PATIENCE)
        stopping["eval_set"] = [(job.validation[job.features], job.validation["label"])]
        stopping["eval_qid"] = [job.validation["qid"]]
    train = job.train
    model.fit(train[job.features], train["label"], qid=train["qid"], verbose=False, **stopping)
    n_rounds = model.best_iteration + 1 if stopping else job.n_rounds
    return Fitted(lambda rows: model.predict(rows[job.features]), n_rounds)


def _catboost(job: Job) -> Fitted:
    import catboost

    def pool(rows: pd.DataFrame) -> catboost.Pool:
        X = rows[job.features]
        codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
        return catboost.Pool(
            X.assign(**codes), rows["label"], group_id=rows["qid"], cat_features=list(codes)
        )

    model = catboost.CatBoostRanker(
        loss_function="YetiRank",
        iterations=job.n_rounds,
        learning_rate=CATBOOST_LEARNING_RATE,
        l2_leaf_reg=L2_PENALTY,
        eval_metric="NDCG:top=10;type=Exp",
        random_seed=job.seed,
        thread_count=1,
        allow_writing_files=False,
        verbose=False,
    )
    if job.validation is None:
        model.fit(pool(job.train))
    else:
        model.fit(pool(job.train), eval_set=pool(job.validation), early_stopping_rounds=PATIENCE)
    return Fitted(lambda rows: model.predict(pool(rows)), model.tree_count_)


PEERS = {
    "LightGBM `lambdarank`": partial(_lightgbm, "lambdarank"),
    "LightGBM `rank_xendcg`": partial(_lightgbm, "rank_xendcg"),
    "LightGBM `regression`": partial(_lightgbm, "regression"),
    "XGBoost `rank:ndcg`": _xgboost,
    "CatBoost YetiRank": _catboost,
}


class Stopped(NamedTuple):
    ndcg: float
    features: list[str]
    n_rounds: int
    seconds: float


def _stop_early(peer: str, train: pd.DataFrame, features: list[str], seed: int) -> Stopped:
    earlier, latest = split_off_latest(train, STOPPING_SHARE)
    started = time.process_time()
    fitted = PEERS[peer](Job(earlier, latest, features, MOST_ROUNDS, seed))
    seconds = time.process_time() - started
    scores = fitted.predict(latest)
    ndcg = br.evaluate(latest["label"], scores, qid=latest["qid"], metrics=["ndcg@10"])["ndcg@10"]
    return Stopped(float(ndcg), features, fitted.n_rounds, seconds)


def best_stopped(peer: str, data: RealSet, train: pd.DataFrame, seed: int) -> Stopped:
    """Stop early without the text columns and with them, and return the better of the two."""
    feature_sets = [data.numbers]
    if data.text:
        feature_sets.append(data.numbers + data.text)
    trials = [_stop_early(peer, train, features, seed) for features in feature_sets]
    return max(trials, key=lambda trial: trial.ndcg)


def run_peer(peer: str, data: RealSet, train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Run:
    """Fit and test a peer. It is not charged for trying the features that it then turns down."""
    best = best_stopped(peer, data, train, seed)
    started = time.process_time()
    fitted = PEERS[peer](Job(train, None, best.features, best.n_rounds, seed))
    seconds = best.seconds + time.process_time() - started
    return Run(fitted.predict(test), seconds)
