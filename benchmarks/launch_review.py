"""A launch review on movie-search: its page, its plots, and its false alarms on real differences.

The new model lacks the feature that matches actors' names, as if its index were broken.
"""

import argparse
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
from common import print_row
from real_sets import real_set

import boostrank as br

N_RANDOM_SEGMENTS = 30


def fitted_models(train: pd.DataFrame, numbers: list[str]) -> dict[str, object]:
    params = {"objective": "lambdarank", "num_threads": 1, "verbose": -1}
    rows = lgb.Dataset(train[numbers], train["label"], group=br.group_sizes(train["qid"]))
    features = [name for name in [*numbers, "genre"] if name != "bm25_actors"]
    new = br.Ranker(effort="fast", validation_fraction=0.2, n_jobs=1)
    new.fit(train[features], train["label"], qid=train["qid"], groups=train["film"])
    return {"live": lgb.train(params, rows, 30), "new": new}


def false_alarms(test: pd.DataFrame, systems: dict[str, np.ndarray], n_trials: int) -> np.ndarray:
    """Redraw the queries so that the systems tie on average, but keep their differences' shape.

    Return how often any test is significant, and how often the second system is called worse.
    """
    first, second = systems
    values = br.compare(systems, test["label"], qid=test["qid"]).per_query.dropna()
    differences = (values[second] - values[first]).to_numpy()
    loss_per_gain = -differences[differences < 0].sum() / differences[differences > 0].sum()
    chances = np.where(differences > 0, loss_per_gain, 1)
    rows_by_id = test.groupby("qid").indices
    rows_by_query = [rows_by_id[qid] for qid in values.index]
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(n_trials):
        drawn = rng.choice(len(values), len(values), p=chances / chances.sum())
        sizes = [len(rows_by_query[query]) for query in drawn]
        rows = np.concatenate([rows_by_query[query] for query in drawn])
        result = br.compare(
            {name: scores[rows] for name, scores in systems.items()},
            test["label"].to_numpy()[rows],
            group=sizes,
            segments=np.repeat(rng.integers(N_RANDOM_SEGMENTS, size=len(sizes)), sizes),
            n_jobs=1,
        )
        is_alarm = result.table["significant"].any() or result.by_segment["significant"].any()
        alarms.append([is_alarm, result.is_worse(second)])
    return np.mean(alarms, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the page and the plots")
    parser.add_argument("--trials", type=int, default=400)
    args = parser.parse_args()

    data = real_set("movie-search")
    ((train, test),) = data.splits
    models = fitted_models(train, data.numbers)
    systems = {
        "live": models["live"].predict(test[data.numbers]),
        "new": models["new"].predict(test),
    }
    best_matches = test.groupby("qid")[["bm25_actors", "bm25_title"]].transform("max")
    segments = {
        "matches an actor best": best_matches["bm25_actors"] > best_matches["bm25_title"],
        "words": test["query_len"].clip(upper=6),
    }
    result = br.compare(
        systems,
        test["label"],
        qid=test["query_id"],
        groups=test["film"],
        metric=["ndcg@10", "mrr"],
        segments=segments,
    )
    print(result)
    items = test[["doc_id", "genre", "year"]]
    page = args.folder / "launch.html"
    result.report(page, models=models, X=test, query_text=test["query"], items=items)
    result.plot().figure.savefig(args.folder / "differences.png")
    br.plot_learning_curve(models["new"]).figure.savefig(args.folder / "curve.png")
    br.plot_importances(models["new"]).figure.savefig(args.folder / "importances.png")

    print_row("Systems", "Any significant", "`is_worse`", header=True)
    systems["BM25"] = test["bm25_title"].fillna(0).to_numpy()
    for baseline in ("live", "BM25"):
        pair = {name: systems[name] for name in (baseline, "new")}
        rates = false_alarms(test, pair, args.trials)
        print_row(f"new against {baseline}", *(f"{rate:.1%}" for rate in rates))
