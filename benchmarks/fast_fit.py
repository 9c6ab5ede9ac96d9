"""A whole fit of `Ranker(effort="fast")` beside each host's own ranker, with no hindsight.

Both sides get the same training and validation queries as NumPy arrays, stop by their own rule, and
are timed from those arrays to a fitted model. The peer has its default settings, and stops after 50
rounds without progress in NDCG@10. Quality is NDCG@10 on test queries. Only numeric features are
used. Each host is warmed up on other data first, so loading and compiling are not counted.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
from common import DATA, movie_search, mslr_sized, print_row

import boostrank as br
from boostrank.data.letor.reader import RankingData

PEER_PATIENCE = 50
PEER_MOST_ROUNDS = 5000
TEST_SHARE = 0.3
VALIDATION_SHARE = 1 / 7  # Of the queries that are not for testing
SYNTHETIC = "mslr-size"


class Split(NamedTuple):
    train: RankingData
    validation: RankingData
    test: RankingData


class Fitted(NamedTuple):
    predict: Callable[[np.ndarray], np.ndarray]
    n_rounds: int  # All that ran, whether or not they were kept


class Outcome(NamedTuple):
    seconds: float
    n_rounds: int
    points: float  # NDCG@10 x 100


def synthetic_split(seed: int) -> Split:
    """Return 6,000, 2,000 and 2,000 queries, as in a fold of MSLR-WEB10K. Each seed has its own."""
    data = mslr_sized.__wrapped__(10_000, seed)  # Its cache would keep every seed's data.
    part = np.digitize(data.qid, [6000, 8000])
    return Split(*(data.take(part == number) for number in range(3)))


def movie_split(seed: int) -> Split:
    """Test on the last of the set's five folds, and validate on the one before it."""
    data, fold, _ = movie_search()
    numeric = RankingData(data.X.drop(columns="genre").to_numpy(np.float32), data.y, data.qid)
    return Split(numeric.take(fold < 3), numeric.take(fold == 3), numeric.take(fold == 4))


def split_by_time(name: str, seed: int) -> Split:
    """Test on the latest queries, and validate on those just before them. Ids rise with time."""
    rows = pd.read_parquet(DATA / name / "rows.parquet")
    qid, ids = pd.factorize(rows["qid"], sort=True)
    data = RankingData(rows.select_dtypes("float32").to_numpy(), rows["label"].to_numpy(float), qid)
    first_test = round(len(ids) * (1 - TEST_SHARE))
    first_validation = round(first_test * (1 - VALIDATION_SHARE))
    part = np.digitize(qid, [first_validation, first_test])
    return Split(*(data.take(part == number) for number in range(3)))


SETS: dict[str, Callable[[int], Split]] = {
    SYNTHETIC: synthetic_split,
    "movie-search": movie_split,
    "tafeng": partial(split_by_time, "tafeng"),
    "ranklens": partial(split_by_time, "ranklens"),
}


def fit_ours(host: str, split: Split, seed: int, n_jobs: int) -> Fitted:
    train, validation, _ = split
    ranker = br.Ranker(backend=host, effort="fast", random_state=seed, n_jobs=n_jobs)
    ranker.fit(
        train.X, train.y, train.qid, X_val=validation.X, y_val=validation.y, qid_val=validation.qid
    )
    return Fitted(ranker.predict, len(ranker.evals_result_["valid"]["ndcg@10"]))


def fit_lightgbm(split: Split, seed: int, n_jobs: int) -> Fitted:
    train, validation, _ = split
    params = {
        "objective": "lambdarank",
        "eval_at": [10],
        "seed": seed,
        "num_threads": n_jobs,
        "verbosity": -1,
    }
    history: dict[str, dict[str, list[float]]] = {}
    train_set = lgb.Dataset(train.X, train.y, group=train.group)
    booster = lgb.train(
        params,
        train_set,
        PEER_MOST_ROUNDS,
        valid_sets=[train_set.create_valid(validation.X, validation.y, group=validation.group)],
        callbacks=[
            lgb.early_stopping(PEER_PATIENCE, verbose=False),
            lgb.record_evaluation(history),
        ],
    )
    return Fitted(booster.predict, len(history["valid_0"]["ndcg@10"]))


def fit_xgboost(split: Split, seed: int, n_jobs: int) -> Fitted:
    import xgboost as xgb

    train, validation, _ = split
    peer = xgb.XGBRanker(
        objective="rank:ndcg",
        eval_metric="ndcg@10",
        n_estimators=PEER_MOST_ROUNDS,
        early_stopping_rounds=PEER_PATIENCE,
        random_state=seed,
        n_jobs=n_jobs,
    )
    peer.fit(
        train.X,
        train.y,
        group=train.group,
        eval_set=[(validation.X, validation.y)],
        eval_group=[validation.group],
        verbose=False,
    )
    return Fitted(peer.predict, peer.get_booster().num_boosted_rounds())


PEERS = {"lightgbm": fit_lightgbm, "xgboost": fit_xgboost}


def measure(fit: Callable[..., Fitted], split: Split, seed: int, n_jobs: int) -> Outcome:
    started = time.perf_counter()
    fitted = fit(split, seed, n_jobs)
    seconds = time.perf_counter() - started
    test = split.test
    ndcg = br.evaluate(test.y, fitted.predict(test.X), qid=test.qid, metrics=["ndcg@10"])["ndcg@10"]
    return Outcome(seconds, fitted.n_rounds, 100 * float(ndcg))


def warm_up(host: str, n_jobs: int) -> None:
    """Fit both sides on enough short queries for ours to bundle, and enough rows to sample."""
    for n_queries, mean_size in [(3000, 10), (1200, 120)]:
        data = br.make_ranking(n_queries, n_features=50, mean_size=mean_size, random_state=99)
        small = data.take(data.qid < 20)
        ranker = br.Ranker(backend=host, effort="fast", n_estimators=2, n_jobs=n_jobs)
        ranker.set_params(validation_fraction=0.1).fit(data.X, data.y, data.qid)
        PEERS[host](Split(small, small, small), 0, n_jobs)


def compare(host: str, name: str, seeds: list[int], n_jobs: int) -> float:
    """Print one row of means over the seeds, and return our lead in points."""
    our_runs = []
    peer_runs = []
    for seed in seeds:
        split = SETS[name](seed)
        our_runs.append(measure(partial(fit_ours, host), split, seed, n_jobs))
        peer_runs.append(measure(PEERS[host], split, seed, n_jobs))
    ours = Outcome(*np.mean(our_runs, axis=0))
    peer = Outcome(*np.mean(peer_runs, axis=0))
    leads = [one.points - other.points for one, other in zip(our_runs, peer_runs, strict=True)]
    print_row(
        host,
        f"{name} (synthetic)" if name == SYNTHETIC else name,
        f"{ours.seconds:.2f} ({ours.n_rounds:.0f})",
        f"{peer.seconds:.2f} ({peer.n_rounds:.0f})",
        f"{peer.seconds / ours.seconds:.1f}x",
        f"{ours.points:.2f}",
        f"{peer.points:.2f}",
        f"{np.mean(leads):+.2f} ({min(leads):+.2f} to {max(leads):+.2f})",
    )
    return float(np.mean(leads))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="SEED")
    parser.add_argument("--n-jobs", type=int, default=2)
    args = parser.parse_args()
    print_row(
        "Host",
        "Data",
        "Ours, s (rounds)",
        "Peer, s (rounds)",
        "Speed-up",
        "Our NDCG@10",
        "Peer's",
        "Lead (range over seeds)",
        header=True,
    )
    for host in args.hosts:
        warm_up(host, args.n_jobs)
        leads = {name: compare(host, name, args.seeds, args.n_jobs) for name in args.sets}
        leads.pop(SYNTHETIC, None)
        if len(leads) > 1:
            mean_lead = np.mean(list(leads.values()))
            print_row(host, "Mean of the real sets", *[""] * 5, f"{mean_lead:+.2f}")
