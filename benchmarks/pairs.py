"""Held-out pair accuracy on the Dutch rail choices, split by person, with default settings."""

from functools import partial
from typing import NamedTuple

import catboost
import numpy as np
import pandas as pd
from common import DATA, print_row

import boostrank as br

ATTRIBUTES = ["price", "time", "change", "comfort"]
N_SEEDS = 3


class Choices(NamedTuple):
    """Each choice is a query of two neighbouring rows, one for each journey on offer."""

    X: np.ndarray
    qid: np.ndarray
    option: np.ndarray  # 0 or 1, within the query.
    is_chosen: np.ndarray
    person: np.ndarray
    pairs: br.Pairs


def read_choices() -> Choices:
    table = pd.read_csv(DATA / "rail-choices" / "choices.csv.gz")
    columns = [f"{attribute}{option}" for option in (1, 2) for attribute in ATTRIBUTES]
    X = table[columns].to_numpy(float).reshape(-1, len(ATTRIBUTES))
    qid, option = np.divmod(np.arange(len(X)), 2)
    winner = np.where(table["choice"] == "choice2", 1, 0)
    loser = 1 - winner
    return Choices(
        X=X,
        qid=qid,
        option=option,
        is_chosen=option == winner[qid],
        person=table["id"].to_numpy()[qid],
        pairs=br.Pairs(np.arange(len(table)), winner, loser),
    )


def fit_ours(choices: Choices, rows: np.ndarray, seed: int, **options: str) -> br.Ranker:
    return br.Ranker(random_state=seed, **options).fit(
        choices.X[rows],
        qid=choices.qid[rows],
        row_id=choices.option[rows],
        pairs=choices.pairs,
        groups=choices.person[rows],
    )


def fit_pair_logit(choices: Choices, rows: np.ndarray, seed: int) -> catboost.CatBoostRanker:
    winners = np.flatnonzero(choices.is_chosen[rows])
    losers = np.flatnonzero(~choices.is_chosen[rows])
    pool = catboost.Pool(
        choices.X[rows], group_id=choices.qid[rows], pairs=np.column_stack([winners, losers])
    )
    model = catboost.CatBoostRanker(
        loss_function="PairLogit", random_seed=seed, verbose=False, allow_writing_files=False
    )
    return model.fit(pool)


def held_out_scores(choices: Choices) -> dict[str, np.ndarray]:
    """Return each model's cross-validated scores, with a row for each seed."""
    fits = {"CatBoost PairLogit": fit_pair_logit}
    for backend in ("lightgbm", "xgboost", "linear"):
        for objective in ("ranknet", "ranksvm"):
            name = f"{objective} ({backend})"
            fits[name] = partial(fit_ours, objective=objective, backend=backend)
    scores = {name: np.empty((N_SEEDS, len(choices.X))) for name in fits}
    for seed in range(N_SEEDS):
        splitter = br.QueryKFold(5, random_state=seed)
        for train, test in splitter.split(choices.X, qid=choices.qid, groups=choices.person):
            for name, fit in fits.items():
                scores[name][seed, test] = fit(choices, train, seed).predict(choices.X[test])
    return scores


def main() -> None:
    choices = read_choices()
    result = br.compare(
        held_out_scores(choices),
        None,
        qid=choices.qid,
        groups=choices.person,
        row_id=choices.option,
        pairs=choices.pairs,
        metric="pair_accuracy",
    )
    print_row("Model", "Pair accuracy, %", "Difference", "95% interval", header=True)
    points = 100 * result.table[["mean", "difference", "low", "high"]]
    for name, mean, difference, low, high in points.itertuples():
        print_row(name, f"{mean:.2f}", f"{difference:+.2f}", f"{low:+.2f} to {high:+.2f}")


if __name__ == "__main__":
    main()
