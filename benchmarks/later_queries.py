"""`Ranker()` beside LightGBM on four large real sets, without their text columns and with them.

Every model gets the earliest 70% of a set's queries, and is tested on the rest. movie-search has
no time, so its first fold is the test. Nothing is tuned.
"""

import argparse
from collections.abc import Iterator

import lightgbm as lgb
import numpy as np
import pandas as pd
from common import DATA, MOVIE_NON_FEATURES, movie_rows, print_row

import boostrank as br

# Each set's column that ties queries together. tafeng has one query per customer, and ranklens
# does not name its users.
GROUP_COLUMNS = {
    "tafeng": None,
    "ranklens": None,
    "clara2-clicks": "query_id",
    "movie-search": "film",
}
TEST_SHARE = 0.3
STOPPING_SHARE = 1 / 7
SLOW_LEARNING = {"learning_rate": 0.05, "verbose": -1}
OURS = "`Ranker()`"

Model = br.Ranker | lgb.LGBMRanker


def split_off_latest(rows: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the earlier queries and the latest ones. Ids rise with time."""
    ids = np.unique(rows["qid"])
    is_late = rows["qid"] >= ids[round(len(ids) * (1 - share))]
    return rows[~is_late], rows[is_late]


def train_and_test(name: str) -> tuple[pd.DataFrame, pd.DataFrame, list[str], list[str]]:
    """Return a set's two parts, and the names of its numeric features and its text features."""
    if name == "movie-search":
        rows = movie_rows().astype({"genre": "category"})
        numbers = list(rows.drop(columns=[*MOVIE_NON_FEATURES, "genre"]))
        # With this order, LightGBM stops on other films than it trains on.
        rows = rows.sort_values(["fold", "query_id"], kind="stable")
        rows = rows.assign(qid=pd.factorize(rows["query_id"])[0], label=rows["grade"])
        return rows[rows["fold"] > 0], rows[rows["fold"] == 0], numbers, ["genre"]
    rows = pd.read_parquet(DATA / name / "rows.parquet")
    numbers = list(rows.select_dtypes("float32"))
    text = [column for column in rows if pd.api.types.is_string_dtype(rows[column])]
    train, test = split_off_latest(rows.astype(dict.fromkeys(text, "category")), TEST_SHARE)
    return train, test, numbers, text


def fitted_models(rows: pd.DataFrame, features: list[str], **shared: int) -> dict[str, Model]:
    """Fit every model. ``shared`` holds the seed and the number of threads."""

    def fit_lightgbm(part: pd.DataFrame, settings: dict, **arguments: object) -> lgb.LGBMRanker:
        model = lgb.LGBMRanker(**settings, **shared)
        sizes = br.group_sizes(part["qid"])
        return model.fit(part[features], part["label"], group=sizes, **arguments)

    earlier, latest = split_off_latest(rows, STOPPING_SHARE)
    stopped = fit_lightgbm(
        earlier,
        SLOW_LEARNING | {"n_estimators": 2000},
        eval_X=latest[features],
        eval_y=latest["label"],
        eval_group=[br.group_sizes(latest["qid"])],
        eval_at=[10],
        callbacks=[lgb.early_stopping(50, verbose=False)],
    )
    return {
        OURS: br.Ranker(**shared).fit(rows[features], rows["label"], qid=rows["qid"]),
        "default `LGBMRanker`": fit_lightgbm(rows, {"verbose": -1}),
        "early-stopped LightGBM": stopped,
        "the same, refitted": fit_lightgbm(
            rows, SLOW_LEARNING | {"n_estimators": stopped.best_iteration_}
        ),
    }


def measure(name: str, n_seeds: int, n_jobs: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a comparison with our ranker as the baseline, without text columns and with them."""
    train, test, numbers, text = train_and_test(name)
    groups = None if GROUP_COLUMNS[name] is None else test[GROUP_COLUMNS[name]]
    feature_sets = {name: numbers}
    if text:
        feature_sets[f"{name}, with text columns"] = numbers + text
    for label, features in feature_sets.items():
        scores: dict[str, list[np.ndarray]] = {}
        for seed in range(n_seeds):
            models = fitted_models(train, features, random_state=seed, n_jobs=n_jobs)
            for system, model in models.items():
                scores.setdefault(system, []).append(model.predict(test[features]))
        result = br.compare(scores, test["label"], qid=test["qid"], groups=groups, baseline=OURS)
        yield label, result.table


def our_lead(peer: pd.Series) -> str:
    """Format how far we are ahead. The table holds the peer's difference from us."""
    lead = -100 * peer["difference"]
    low = -100 * peer["high"]
    high = -100 * peer["low"]
    return f"{lead:+.2f} ({low:+.2f} to {high:+.2f})"


def report(tables: dict[str, pd.DataFrame]) -> None:
    systems = list(next(iter(tables.values())).index)
    print("Test NDCG@10 x 100, and its standard deviation over seeds\n")
    print_row("Data", *systems, header=True)
    for label, table in tables.items():
        points = 100 * table[["mean", "seed_std"]].to_numpy()
        print_row(label, *(f"{mean:.2f} ± {spread:.2f}" for mean, spread in points))

    peers = [system for system in systems if system != OURS]
    print(f"\nThe lead of {OURS}, with its paired 95% interval\n")
    print_row("Data", *(f"over {peer}" for peer in peers), header=True)
    for label, table in tables.items():
        print_row(label, *(our_lead(table.loc[peer]) for peer in peers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=GROUP_COLUMNS, default=list(GROUP_COLUMNS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--n-jobs", type=int, default=1)
    args = parser.parse_args()
    tables = {}
    for name in args.sets:
        tables.update(measure(name, args.seeds, args.n_jobs))
    report(tables)
