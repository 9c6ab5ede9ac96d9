"""Several goals: the cost of their gradients on synthetic labels, and quality on real data."""

import argparse
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
from common import print_row, race
from real_sets import real_set

import boostrank as br

SHOP_GOALS = {"click": 1, "booking": 3, "revenue": 1}
N_SEEDS = 5  # On tafeng, one seed can differ from the next by several points.
TREES = {
    "n_estimators": 150,
    "learning_rate": 0.1,
    "num_leaves": 15,
    "reg_lambda": 20,
    "colsample_bytree": 0.8,
    "early_stopping_rounds": None,
    "n_jobs": 1,
}


def synthetic_labels(sizes: np.ndarray, is_graded: bool) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    n_rows = sizes.sum()
    if is_graded:  # Independent goals, so that nearly every pair differs in one of them
        grades = rng.choice(5, (n_rows, 3), p=[0.52, 0.32, 0.13, 0.02, 0.01])
        return pd.DataFrame(grades, columns=list(SHOP_GOALS), dtype=float)
    click = rng.random(n_rows) < 0.1
    booking = click & (rng.random(n_rows) < 0.1)
    revenue = booking * rng.lognormal(4, 1, n_rows)
    return pd.DataFrame({"click": click, "booking": booking, "revenue": revenue}, dtype=float)


def speed() -> None:
    """Time one round's gradients, as LightGBM asks for them, on one thread."""
    rng = np.random.default_rng(0)
    shapes = {
        "6,000 graded queries of 20 to 220 rows": (rng.integers(20, 221, 6000), True),
        "60,000 click lists of 10 rows": (np.full(60_000, 10), False),
        "20,000 click lists of 20 to 48 rows": (rng.integers(20, 49, 20_000), False),
    }
    print_row("Labels", "Objective", "One goal, ms", "Three, ms", "Ratio", header=True)
    for shape, (sizes, is_graded) in shapes.items():
        y = synthetic_labels(sizes, is_graded)
        dataset = lgb.Dataset(
            np.zeros((len(y), 1)), y["click"], group=sizes, params={"verbose": -1}
        )
        dataset.construct()
        scores = rng.normal(size=len(y))
        for name in ("auto", "lambdarank"):
            single = br.objective(name, n_jobs=1)
            goals = br.Goals(SHOP_GOALS, y, objective=single)
            one, three = race(partial(single, scores, dataset), partial(goals, scores, dataset))
            print_row(shape, name, f"{1000 * one:.1f}", f"{1000 * three:.1f}", f"{three / one:.2f}")


def tafeng_goals(rows: pd.DataFrame) -> pd.DataFrame:
    """Revenue goes by the item's earlier price. An item is new if the customer never had it."""
    bought = rows["label"].astype(float)
    is_new = rows["ui_n"] == 0
    return rows.assign(bought=bought, revenue=bought * rows["i_price"], new=bought * is_new)


def clara2_goals(rows: pd.DataFrame) -> pd.DataFrame:
    """Pages with an unjudged row are left out. The best grade is a rare goal."""
    rows = rows[rows.groupby("qid")["grade"].transform("min") >= 0]
    return rows.assign(click=rows["label"], best=rows["grade"] == 5)


REAL_GOALS = {
    "tafeng": (tafeng_goals, {"bought": 1, "revenue": 1, "new": 1}),
    "clara2-clicks": (clara2_goals, {"click": 1, "best": 1}),
}


def amounts(rows: pd.DataFrame, goal: str) -> pd.Series:
    """Return how much each query counts for a goal, with a mean of 1 over those that have it."""
    largest = rows[goal].astype(float).groupby(rows["qid"]).max()
    has_goal = largest > 0
    capped = largest.clip(upper=largest.nlargest(round(has_goal.sum() ** (1 / 3))).min())
    return (capped / capped[has_goal].mean()).where(has_goal, 1)


def summed_gradients(rows: pd.DataFrame, goals: dict[str, float]):
    """Return the usual alternative: an objective that adds up each goal's own gradients."""
    objectives = {goal: br.Auto(gain="linear", n_jobs=1) for goal in goals}
    counts = {goal: (rows.groupby("qid")[goal].max() > 0).sum() for goal in goals}
    scale = max(counts.values()) / sum(goals.values())
    labels = {goal: rows[goal].to_numpy(float) for goal in goals}
    weights = {goal: rows["qid"].map(amounts(rows, goal)).to_numpy() for goal in goals}

    def objective(y_true, y_pred, weight, group):
        each = [
            np.array(objectives[goal].gradients(labels[goal], y_pred, group=group))
            * (weights[goal] * scale * goals[goal] / counts[goal])
            for goal in goals
        ]
        return sum(each)

    return objective


def query_values(scores: np.ndarray, test: pd.DataFrame, goals: dict[str, float]) -> pd.DataFrame:
    """Return each goal's NDCG@10 in each query, times its amount. It is NaN without the goal."""
    results = {
        goal: br.evaluate(test[goal], scores, qid=test["qid"], gain="linear") for goal in goals
    }
    return pd.DataFrame(
        {goal: results[goal].per_query["ndcg@10"] * amounts(test, goal) for goal in goals}
    )


def quality() -> None:
    """Train each way of combining the goals with the same trees, and test on the latest queries."""
    for name, (with_goals, goals) in REAL_GOALS.items():
        data = real_set(name)
        training, test = map(with_goals, data.splits[0])
        first, *_ = goals
        in_units_of_one = [
            training[goal] / training[goal][training[goal] > 0].mean() for goal in goals
        ]
        contenders = {
            "goals=": (br.Ranker(goals=goals, **TREES), training),
            "Sum of gradients": (
                br.Ranker(summed_gradients(training, goals), **TREES),
                training[first],
            ),
            "Sum of labels": (
                br.Ranker(br.Auto(gain="linear"), **TREES),
                np.average(in_units_of_one, axis=0, weights=list(goals.values())),
            ),
            f"{first} alone": (br.Ranker(**TREES), training[first]),
        }
        print_row(name, *goals, "Weighted", "Difference, 95% interval", header=True)
        shares = pd.Series(goals) / sum(goals.values())
        units = test.groupby("qid")[data.related_by or "qid"].first()
        ours = None
        for contender, (ranker, y) in contenders.items():
            by_seed = []
            for seed in range(N_SEEDS):
                ranker.set_params(random_state=seed).fit(training[data.numbers], y, training["qid"])
                by_seed.append(query_values(ranker.predict(test), test, goals))
            values = sum(by_seed) / N_SEEDS
            ours = values if ours is None else ours
            differences = values - ours
            deviations = ((differences - differences.mean()) * shares / values.count()).sum(axis=1)
            margin = 1.96 * np.sqrt(np.square(deviations.groupby(units).sum()).sum())
            figures = [f"{value:.4f}" for value in (*values.mean(), values.mean() @ shares)]
            print_row(contender, *figures, f"{differences.mean() @ shares:+.4f} ± {margin:.4f}")
        print(f"Test queries with each goal: {ours.count().to_dict()}\n")


def trade_off() -> None:
    """Trace purchases against revenue on tafeng, where the amounts count across baskets."""
    data = real_set("tafeng")
    rows = tafeng_goals(pd.concat(data.splits[0]))
    ranker = br.Ranker(eval_metric="dcg@10", **TREES)
    labels = rows[["bought", "revenue"]]
    print(br.trade_off(ranker, rows[data.numbers], labels, rows["qid"], time=rows["time"]))


SECTIONS = {"speed": speed, "quality": quality, "trade-off": trade_off}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    for section in parser.parse_args().only:
        SECTIONS[section]()
