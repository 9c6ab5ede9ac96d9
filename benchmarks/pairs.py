"""Held-out pair accuracy on the Dutch rail choices, split by person, with default settings."""

from functools import partial

import catboost
import numpy as np
import pandas as pd
from common import DATA, print_row

import boostrank as br

ATTRIBUTES = ["price", "time", "change", "comfort"]
SEEDS = 3

choices = pd.read_csv(DATA / "rail-choices" / "choices.csv.gz")
X = (
    choices[[f"{name}{option}" for option in (1, 2) for name in ATTRIBUTES]]
    .to_numpy(float)
    .reshape(-1, 4)
)
qid, option = np.divmod(np.arange(len(X)), 2)
person, chosen = choices["id"].to_numpy()[qid], (choices["choice"] == "choice2").to_numpy(int)
pairs = br.Pairs(np.arange(len(choices)), chosen, 1 - chosen)


def ours(rows, seed, **options):
    ranker = br.Ranker(random_state=seed, **options)
    return ranker.fit(X[rows], qid=qid[rows], row_id=option[rows], pairs=pairs, groups=person[rows])


def pair_logit(rows, seed):
    first, winner = np.arange(0, len(rows), 2), chosen[qid[rows[::2]]]
    pool = catboost.Pool(
        X[rows], group_id=qid[rows], pairs=np.column_stack([first + winner, first + 1 - winner])
    )
    options = {"random_seed": seed, "verbose": False, "allow_writing_files": False}
    return catboost.CatBoostRanker(loss_function="PairLogit", **options).fit(pool)


if __name__ == "__main__":
    fits = {"CatBoost PairLogit": pair_logit}
    for backend in ("lightgbm", "xgboost", "linear"):
        for objective in ("ranknet", "ranksvm"):
            fits[f"{objective} ({backend})"] = partial(ours, objective=objective, backend=backend)
    scores = {name: np.empty((SEEDS, len(X))) for name in fits}
    for seed in range(SEEDS):
        for train, test in br.QueryKFold(5, random_state=seed).split(X, qid=qid, groups=person):
            for name, fit in fits.items():
                scores[name][seed, test] = fit(train, seed).predict(X[test])
    table = br.compare(
        scores, None, qid=qid, groups=person, row_id=option, pairs=pairs, metric="pair_accuracy"
    ).table
    print_row("Model", "Pair accuracy, %", "Difference", "95% interval", header=True)
    for name, line in table.iterrows():
        print_row(
            name,
            f"{100 * line['mean']:.2f}",
            f"{100 * line['difference']:+.2f}",
            f"{100 * line['low']:+.2f} to {100 * line['high']:+.2f}",
        )
