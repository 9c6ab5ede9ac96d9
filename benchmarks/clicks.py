"""What the correction for position recovers, on simulated clicks and on a real log.

Every model has the default settings of `Ranker`, and is scored on the grades of held-out queries.
The hosts' own corrections get the same settings and rounds.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from common import DATA, SMALL_SETS, print_row
from joblib import Parallel, delayed
from sklearn.base import clone

import boostrank as br
from boostrank.data.ranking_data import RankingData

FIRST_SEED = 400  # The method was chosen on other seeds.
SETS = ("synthetic", "mq2008", "mslr-sample")
MOST_TRAINING_QUERIES = 200
HOSTS = ("lightgbm", "xgboost")
OBJECTIVES = ("auto", "lambdarank")
SHORTER_STEPS = 0.35  # About the factor that the correction applies to these logs
LEAST_LOSS = 1.0  # In points. The share of a smaller loss would be noise.

Predict = Callable[[np.ndarray], np.ndarray]


class Log(NamedTuple):
    """A training set of clicks, in the order of its lists."""

    X: np.ndarray
    clicks: np.ndarray
    lists: np.ndarray
    position: np.ndarray


def ranker(objective: str, host: str, seed: int, **options: float) -> br.Ranker:
    return br.Ranker(objective, backend=host, random_state=seed, n_jobs=1, **options)


def hosts_correction(plain: br.Ranker, log: Log) -> Predict:
    """Train the host's own LambdaRank with its correction, and the settings of ``plain``."""
    settings = dict(plain.settings_)
    for ours_only in ("n_estimators", "n_outputs", "default_gain"):
        del settings[ours_only]
    sizes = br.group_sizes(log.lists)
    if plain.backend_ == "lightgbm":
        params = settings | {"objective": "lambdarank", "verbose": -1, "num_threads": 1}
        dataset = lgb.Dataset(log.X, log.clicks, group=sizes, position=log.position)
        return lgb.train(params, dataset, plain.best_iteration_).predict
    settings |= {"max_leaves": settings.pop("num_leaves"), "max_depth": 0}
    params = settings | {"objective": "rank:ndcg", "grow_policy": "lossguide", "nthread": 1}
    matrix = xgb.DMatrix(log.X, log.clicks, group=sizes)
    unbiased = params | {"lambdarank_unbiased": True}
    return xgb.train(unbiased, matrix, plain.best_iteration_).inplace_predict


def curves() -> None:
    """Repeat the manual's example, whose true curve is 1 / rank."""
    print_row("Seed", "Rank 2", "Rank 5", "Rank 10", "Worst factor", header=True)
    for seed in range(FIRST_SEED, FIRST_SEED + 12):
        data = br.make_ranking(200, random_state=seed)
        log = br.simulate_clicks(data.y, data.X[:, 7], qid=data.qid, random_state=seed)
        train, _ = br.train_test_split(log, qid=log["session"], groups=log["qid"])
        fitted = br.Ranker(n_estimators=1).fit(
            data.X[train["row"]], train["click"], train["session"], position=train["position"]
        )
        curve = fitted.propensities_
        factor = np.exp(np.abs(np.log(curve * np.arange(1, 11))).max())
        print_row(seed, *(f"{value:.3f}" for value in curve[[1, 4, 9]]), f"{factor:.2f}")


def linear_scores(data: RankingData, ids: np.ndarray) -> np.ndarray:
    """Score every row with a linear ranker that was fitted on these queries."""
    few = data.take(np.isin(data.qid, ids))
    return br.Ranker("mse", backend="linear", C=0.01).fit(few.X, few.y, few.qid).predict(data.X)


def logging_rankers(
    data: RankingData, is_training: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each one's name, its scores, and whether they are among the features."""
    noise = rng.normal(size=len(data.y))
    judged = rng.permutation(np.unique(data.qid[is_training & (data.y > 0)]))
    yield "Useless", noise, False
    yield "Useless, a feature", noise, True
    yield "Weak", linear_scores(data, judged[:2]), False
    yield "Good, a feature", data.y / data.y.std() + 2 * noise, True
    yield "Linear, a feature", linear_scores(data, judged[:30]), True


def models(biased: Log, unbiased: Log, seed: int) -> Iterator[tuple[str, str, Predict]]:
    """Yield each model after its learner's name and its treatment."""
    for host in HOSTS:
        for objective in OBJECTIVES:
            learner = f"`{objective}` on {host}"
            ideal = ranker(objective, host, seed).fit(*unbiased[:3])
            yield learner, "no bias", ideal.predict
            plain = ranker(objective, host, seed).fit(*biased[:3])
            yield learner, "no correction", plain.predict
            corrected = ranker(objective, host, seed).fit(*biased[:3], position=biased.position)
            yield learner, "corrected", corrected.predict
            if objective == "lambdarank":
                yield learner, "the host's correction", hosts_correction(plain, biased)
            elif host == "lightgbm":
                yield from controls(learner, plain, biased, unbiased)


def controls(
    learner: str, plain: br.Ranker, biased: Log, unbiased: Log
) -> Iterator[tuple[str, str, Predict]]:
    """Tell what the correction owes to its shorter steps, and what too few clicks leave lost."""
    slow = clone(plain).set_params(
        learning_rate=SHORTER_STEPS * plain.settings_["learning_rate"],
        n_estimators=plain.best_iteration_,
        params={"extra_trees": True},
    )
    yield learner, "shorter steps alone", clone(slow).fit(*biased[:3]).predict
    draws = np.random.default_rng(plain.random_state).random(len(biased.clicks))
    few_clicks = unbiased.clicks * (draws < biased.clicks.sum() / unbiased.clicks.sum())
    slow.fit(unbiased.X, few_clicks, unbiased.lists)
    yield learner, "no bias, as few clicks", slow.predict


def simulated_scores(name: str, seed: int) -> Iterator[tuple[str, str, str, float]]:
    """Yield NDCG@10 in points, after the logging ranker, the learner and its treatment."""
    data = br.make_ranking(700, random_state=seed) if name == "synthetic" else SMALL_SETS[name]()
    rng = np.random.default_rng(seed)
    ids = rng.permutation(np.unique(data.qid))
    is_training = np.isin(data.qid, ids[: min(len(ids) * 2 // 3, MOST_TRAINING_QUERIES)])
    train = data.take(is_training)
    test = data.take(~is_training)

    def points(scores: np.ndarray) -> float:
        return 100 * br.evaluate(test.y, scores, qid=test.qid)["ndcg@10"]

    for logger, scores, is_feature in logging_rankers(data, is_training, rng):
        X = np.column_stack([data.X, scores]) if is_feature else data.X
        logs = []
        for bias in (1, 0):
            log = br.simulate_clicks(
                train.y, scores[is_training], qid=train.qid, bias=bias, random_state=seed
            )
            columns = (log[column].to_numpy() for column in ("click", "session", "position"))
            logs.append(Log(X[is_training][log["row"]], *columns))
        yield logger, "The logging ranker", "", points(scores[~is_training])
        for learner, treatment, predict in models(*logs, seed):
            yield logger, learner, treatment, points(predict(X[~is_training]))


def scores_of_seed(name: str, seed: int) -> list[tuple[str, str, str, float]]:
    return list(simulated_scores(name, seed))


def simulated(name: str, n_seeds: int) -> pd.DataFrame:
    """Return the mean scores, with a column for each logging ranker."""
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
    by_seed = Parallel(n_jobs=-1)(delayed(scores_of_seed)(name, seed) for seed in seeds)
    rows = [row for of_seed in by_seed for row in of_seed]
    scores = pd.DataFrame(rows, columns=["logger", "learner", "treatment", "points"])
    return (
        scores.groupby(["learner", "treatment", "logger"], sort=False)["points"]
        .mean()
        .unstack(sort=False)
    )


def print_recovery(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}: NDCG@10, and the share of the loss to bias that is recovered\n")
    print_row("Learner", "Treatment", *table.columns, header=True)
    for (learner, treatment), row in table.iterrows():
        cells = [f"{score:.1f}" for score in row]
        if treatment not in ("", "no bias", "no correction"):
            uncorrected = table.loc[learner, "no correction"]
            losses = table.loc[learner, "no bias"] - uncorrected
            for index, (gain, loss) in enumerate(zip(row - uncorrected, losses, strict=True)):
                if loss >= LEAST_LOSS:
                    cells[index] += f" ({gain / loss:.0%})"
        print_row(learner, treatment, *cells)


def real_log(n_seeds: int) -> None:
    """Test on a third of the search terms. The method was chosen on the others."""
    rows = pd.read_parquet(DATA / "clara2-clicks" / "rows.parquet")
    features = list(rows.select_dtypes("float32"))
    is_test = rows["query_id"] % 3 == 0
    train = rows[~is_test]
    test = rows[is_test & (rows["grade"] >= 0)]
    X_test = test[features].to_numpy()
    log = Log(train[features].to_numpy(), train["label"], train["qid"], train["position"] + 1)
    evidence = {"position": log.position, "row_id": train["url_id"]}

    print("\nclara2-clicks: NDCG@10 on grades, and the lead over no correction\n")
    logged = br.evaluate(test["grade"], -test["position"], qid=test["qid"])["ndcg@10"]
    print(f"The logged order scores {100 * logged:.2f}.\n")
    headings = ("No correction", "Corrected", "Lead (95% interval)", "The host's correction")
    print_row("Learner", *headings, header=True)
    for host in HOSTS:
        for objective in OBJECTIVES:
            systems = {"plain": [], "corrected": [], "host": []}
            for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
                plain = ranker(objective, host, seed).fit(*log[:3], groups=train["query_id"])
                corrected = ranker(objective, host, seed)
                corrected.fit(*log[:3], groups=train["query_id"], **evidence)
                systems["plain"].append(plain.predict(X_test))
                systems["corrected"].append(corrected.predict(X_test))
                systems["host"].append(hosts_correction(plain, log)(X_test))
            result = br.compare(systems, test["grade"], qid=test["qid"], groups=test["query_id"])
            table = 100 * result.table[["mean", "difference", "low", "high"]]
            means = [f"{mean:.2f}" for mean in table["mean"]]
            lead = "{difference:+.2f} ({low:+.2f} to {high:+.2f})".format(**table.loc["corrected"])
            print_row(f"`{objective}` on {host}", *means[:2], lead, means[2])
    print("\nPropensities:", corrected.propensities_.round(2))


if __name__ == "__main__":
    parts = ("curves", *SETS, "clara2-clicks")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=6)
    args = parser.parse_args()
    if "curves" in args.only:
        curves()
    if "clara2-clicks" in args.only:
        real_log(args.seeds)
    tables = []
    for name in SETS:
        if name in args.only:
            tables.append(simulated(name, args.seeds))
            print_recovery(name, tables[-1])
    if len(tables) > 1:
        print_recovery("The mean of the sets", sum(tables) / len(tables))
