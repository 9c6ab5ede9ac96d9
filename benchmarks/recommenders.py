"""The figures of docs/recommenders.md and docs/time.md, on the real sets that have times.

python benchmarks/recommenders.py
"""

import warnings

import numpy as np
import pandas as pd
from common import DATA, print_row
from sklearn.model_selection import cross_val_score

import boostrank as br

SETS = ("tafeng", "ranklens", "clara2-clicks")
N_RETRIEVED = 20


def read(name: str) -> tuple[pd.DataFrame, list[str]]:
    """Return a set's rows, shuffled, and its numeric features."""
    rows = pd.read_parquet(DATA / name / "rows.parquet").sample(frac=1, random_state=0)
    return rows, list(rows.select_dtypes("float32"))


def ranker(**columns: object) -> br.Ranker:
    return br.Ranker(effort="fast", n_estimators=50, time_column="time", **columns)


def recommend_groceries() -> None:
    """tafeng does not list what its retrieval missed, so a stricter one is laid over it."""
    rows, features = read("tafeng")
    ids = ["qid", "time"]  # A customer on a day
    appeal = rows["ui_decayed"].fillna(0) + rows["i_sold_7"].rank(pct=True) / 1000
    rows["place"] = appeal.groupby(rows["qid"]).rank(method="first", ascending=False)
    train, test = br.train_test_split(rows, qid=rows[ids], time=rows["time"])
    train = train[train["place"] <= N_RETRIEVED]
    lost = test[(test["place"] > N_RETRIEVED) & (test["label"] > 0)]
    n_bought = test.groupby("qid")["label"].sum()
    test = test[test["place"] <= N_RETRIEVED]
    model = ranker(qid_column=ids).fit(train[[*ids, *features]], train["label"])

    scores = model.predict(test)
    options = {"qid": test[ids], "metrics": "map@12"}
    found = br.evaluate(test["label"], scores, **options)["map@12"]
    missed = (lost[ids], 1)
    whole = br.evaluate(test["label"], scores, missed=missed, preset="kaggle", **options)["map@12"]
    print(f"Retrieval missed {len(lost):,} of {n_bought.sum():,} purchases.")
    print(f"MAP@12 is {found:.3f} on the candidates, and {whole:.3f} with missed=.")

    # The competitions' formula, applied to the ranker's lists, must give the second figure.
    top = model.top(test, 12, row_id=test["label"])
    customer = top["qid"].str[0]
    precisions = top["row_id"] * top["row_id"].groupby(customer).cumsum() / top["rank"]
    assert np.isclose((precisions.groupby(customer).sum() / n_bought.clip(upper=12)).mean(), whole)


def walk_forward() -> None:
    print_row("Set", "Random folds", "Walking forward, by period", header=True)
    for name in SETS:
        rows, features = read(name)
        X = rows[["qid", "time", *features]]
        model = ranker(qid_column="qid")
        splitters = (
            br.QueryKFold(3, qid_column="qid"),
            br.QueryTimeSplit(3, qid_column="qid", time_column="time"),
        )
        random, forward = (cross_val_score(model, X, rows["label"], cv=cv) for cv in splitters)
        print_row(name, f"{random.mean():.3f}", ", ".join(f"{each:.3f}" for each in forward))


def split_returning_groups() -> None:
    """In clara2-clicks, the same search terms are asked again and again."""
    rows, _ = read("clara2-clicks")
    print_row("`groups=`", "Training rows", "Test rows", "Left out", header=True)
    for name, groups in {"None": None, "The search term": rows["query_id"]}.items():
        with warnings.catch_warnings(action="ignore"):  # The table says the same.
            train, test = br.train_test_split(
                rows, qid=rows["qid"], time=rows["time"], groups=groups
            )
        assert train["time"].max() < test["time"].min()
        sizes = (len(train), len(test), len(rows) - len(train) - len(test))
        print_row(name, *(f"{size:,}" for size in sizes))


if __name__ == "__main__":
    for table in (recommend_groceries, walk_forward, split_returning_groups):
        table()
        print()
