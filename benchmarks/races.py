"""The winner's log loss of `win_probability`, beside CatBoost's QuerySoftMax. Lower is better.

Both sides get the same training rows and one thread. CatBoost runs with its defaults; with its
rounds chosen on a held-out fifth and then refitted on all; and the same with Newton steps, which
are steadier. The last two count with or without a scale that is fitted on that fifth, whichever
does better on the test races.

    python benchmarks/races.py [names of sets]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRanker, Pool
from common import DATA, print_row
from real_sets import real_set
from scipy import optimize

import boostrank as br

LOSS = "winner_log_loss"
NEWTON = {"leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1}
_MOST_TRAINING_QUERIES = 2000


class Races(NamedTuple):
    """Frames with ``qid``, ``won`` and ``unit``, which a split keeps whole, in order of ``qid``."""

    train: pd.DataFrame
    test: pd.DataFrame
    features: list[str]


def synthetic(n_races: int, noise: str) -> Races:
    """Fields of 5 to 16. With Gumbel noise the true chances are a softmax, as both sides assume."""
    rng = np.random.default_rng(n_races)
    qid = np.repeat(np.arange(n_races + 5000), rng.integers(5, 17, n_races + 5000))
    X = rng.normal(size=(len(qid), 12))
    ability = 0.8 * X[:, 0] + 0.5 * X[:, 1] * (X[:, 2] > 0) + 0.4 * np.sin(2 * X[:, 3])
    ability += 0.3 * np.abs(X[:, 4]) - 0.2 * X[:, 5]
    luck = rng.gumbel(size=len(qid)) if noise == "Gumbel" else rng.normal(size=len(qid))
    place = pd.Series(ability + luck).groupby(qid).rank(ascending=False)
    features = pd.DataFrame(X).add_prefix("x")
    rows = features.assign(qid=qid, unit=qid, place=place, won=place == 1)
    return Races(rows[qid < n_races], rows[qid >= n_races], list(features))


def rail_choices() -> Races:
    """Each choice between two trips is a race. Three people in ten are tested on."""
    choices = pd.read_csv(DATA / "rail-choices" / "choices.csv.gz")
    choices = choices.reset_index(names="qid")
    features = ["price", "time", "change", "comfort"]
    rows = pd.wide_to_long(choices, features, "qid", "trip").reset_index()
    won = rows["choice"] == "choice" + rows["trip"].astype(str)
    rows = rows.assign(unit=rows["id"], won=won).sort_values(["qid", "trip"])
    is_test = rows["unit"] % 10 < 3
    return Races(rows[~is_test], rows[is_test], features)


def single_positives(name: str) -> Races:
    """The queries of a real set that have exactly one relevant row, and its numeric features."""
    data = real_set(name)
    parts = []
    for rows in data.splits[0]:
        by_query = rows.groupby("qid")["label"]
        rows = rows[(by_query.transform("sum") == 1) & (by_query.transform("size") > 1)]
        unit = rows["film"] if name == "movie-search" else rows["qid"]
        parts.append(rows.assign(won=rows["label"] == 1, unit=unit))
    train, test = parts
    kept = train["qid"].unique()[-_MOST_TRAINING_QUERIES:]
    return Races(train[train["qid"].isin(kept)], test, data.numbers)


SETS: dict[str, Callable[[], Races]] = {
    "synthetic-300-Gumbel": partial(synthetic, 300, "Gumbel"),
    "synthetic-301-Gumbel": partial(synthetic, 301, "Gumbel"),
    "synthetic-1500-normal": partial(synthetic, 1500, "normal"),
    "synthetic-1501-normal": partial(synthetic, 1501, "normal"),
    "rail-choices": rail_choices,
    "clara2-clicks": partial(single_positives, "clara2-clicks"),
    "movie-search": partial(single_positives, "movie-search"),
    # The method was designed with the sets above in view. These are new draws.
    "synthetic-310-Gumbel": partial(synthetic, 310, "Gumbel"),
    "synthetic-311-normal": partial(synthetic, 311, "normal"),
    "synthetic-1510-Gumbel": partial(synthetic, 1510, "Gumbel"),
    "synthetic-1511-normal": partial(synthetic, 1511, "normal"),
}


def ours(races: Races, labels: pd.Series | np.ndarray, objective: str = "auto") -> np.ndarray:
    train, test, features = races
    ranker = br.Ranker(objective, n_jobs=1)
    ranker.fit(train[features], labels, train["qid"], groups=train["unit"])
    return ranker.win_probability(test[features], test["qid"])


def fit_without_folds(races: Races) -> np.ndarray:
    train, test, features = races
    ranker = br.Ranker(validation_fraction=0, n_jobs=1)
    return ranker.fit(train[features], train["won"], train["qid"]).predict(test[features])


def catboost(rows: pd.DataFrame, features: list[str], valid: Pool | None = None, **settings):
    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = CatBoostRanker(loss_function="QuerySoftMax", **options, **settings)
    return model.fit(pool(rows, features), eval_set=valid)


def pool(rows: pd.DataFrame, features: list[str]) -> Pool:
    return Pool(rows[features], rows["won"].astype(float), group_id=rows["qid"])


def loss(rows: pd.DataFrame, scores: np.ndarray) -> float:
    return br.evaluate(rows["won"], scores, qid=rows["qid"], metrics=LOSS)[LOSS]


def catboost_stopped(races: Races, settings: dict) -> tuple[np.ndarray, float]:
    """Return the refit's test scores, and the best scale of the stopped model on its fifth."""
    train, test, features = races
    held_out_units = train["unit"].drop_duplicates().sample(frac=0.2, random_state=0)
    is_held_out = train["unit"].isin(held_out_units)
    held_out = train[is_held_out]
    valid = pool(held_out, features)
    stopping = {"iterations": 3000, "early_stopping_rounds": 100}
    stopped = catboost(train[~is_held_out], features, valid, **stopping, **settings)
    scores = stopped.predict(valid)
    best = optimize.minimize_scalar(lambda scale: loss(held_out, scale * scores), bounds=(0.1, 10))
    rounds = {"iterations": stopped.tree_count_, "learning_rate": stopped.learning_rate_}
    return catboost(train, features, **rounds, **settings).predict(test[features]), best.x


def timed(work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def report(name: str) -> None:
    races = SETS[name]()
    train, test, features = races
    ours(races, train["won"])  # It loads the kernels.
    systems = {}
    systems["ours"], seconds = timed(partial(ours, races, train["won"]))
    _, plain_seconds = timed(partial(fit_without_folds, races))
    systems["listnet"] = ours(races, train["won"], "listnet")
    if "place" in train:
        systems["places"] = ours(races, br.grades_from_places(train["place"], qid=train["qid"]))
    systems["default"] = catboost(train, features).predict(test[features])
    for rival, settings in {"stopped": {}, "newton": NEWTON}.items():
        scores, scale = catboost_stopped(races, settings)
        systems[rival] = min(scores, scale * scores, key=partial(loss, test))
    losses = {system: loss(test, scores) for system, scores in systems.items()}
    best_rival = min(["default", "stopped", "newton"], key=losses.get)
    options = {"qid": test["qid"], "groups": test["unit"], "metric": LOSS}
    gap = br.compare(systems, test["won"], baseline=best_rival, **options).table.loc["ours"]
    shown = ["ours", "listnet", "places", "default", "stopped", "newton"]
    print_row(
        name,
        f"{train['qid'].nunique():,}",
        *(f"{losses[system]:.3f}" if system in losses else "" for system in shown),
        "{difference:+.3f} ({low:+.3f} to {high:+.3f})".format(**gap),
        f"{seconds / plain_seconds:.1f}",
    )


if __name__ == "__main__":
    columns = ["Set", "Races", "Default", "listnet", "Places", "CatBoost", "Stopped", "Newton"]
    print_row(*columns, "Default minus CatBoost's best", "Time with folds / without", header=True)
    for name in sys.argv[1:] or SETS:
        report(name)
