"""How soon `Ranker.fit` is as good as a host's own ranker with early stopping.

The number of rounds is chosen on validation data: the first at which the ranker matches the
built-in's final model there. A fresh fit of that length is then timed and tested. So is the
default fit, which knows no target. All times include building the dataset and validating.
"""

from functools import partial

import numpy as np
from common import movie_search, mslr_sized, print_row, race
from peers import lgbm_ranker, xgb_ranker

import boostrank as br
from boostrank.data.folds import Split, parts_by_query, rotation
from boostrank.evaluation.fits import fit_ranker

SHARED = {"random_state": 0, "n_jobs": 2}
HOSTS = {
    "lightgbm": (lgbm_ranker, "lightgbm:lambdarank"),
    "xgboost": (xgb_ranker, "xgboost:rank:ndcg"),
}


def ndcg(trained, data) -> float:
    return br.evaluate(data.y, trained.predict(data.X, data.qid), qid=data.qid)["ndcg@10"]


def timed(fit, turns: int):
    results = []
    (taken,) = race(lambda: results.append(fit()), turns=turns, warm_up=False)
    return results[0], taken


def measure(name: str, split: Split, backend: str, turns: int) -> None:
    peer, built_in = HOSTS[backend]
    theirs, their_time = timed(partial(peer, split, {**SHARED, "early_stopping_rounds": 50}), turns)

    def show(label: str, trained, taken: float) -> None:
        print_row(
            name,
            label,
            trained.rounds,
            f"{100 * ndcg(trained, split.test):.2f}",
            f"{taken:.2f}",
            f"{taken / their_time:.2f}",
        )

    show(f"{backend}'s own ranker, early stopping", theirs, their_time)
    for objective in ("auto", built_in):
        fit = partial(fit_ranker, split, SHARED, objective=objective, backend=backend)
        fit(n_estimators=1)  # Compiles.
        full, taken = timed(fit, turns)
        label = f"`Ranker({objective!r})` on {backend}"
        show(f"{label}, early stopping", full, taken)
        matches = np.flatnonzero(np.array(full.curve) >= ndcg(theirs, split.valid))
        if len(matches):
            show(
                f"{label}, until it matches",
                *timed(partial(fit, n_estimators=int(matches[0]) + 1), turns),
            )


if __name__ == "__main__":
    print_row(
        "Data",
        "Model",
        "Rounds",
        "Test NDCG@10",
        "Seconds",
        "Share of the host's time",
        header=True,
    )
    synthetic = mslr_sized(10_000, random_state=1)
    sets = {
        "movie-search": (*movie_search(), 3),
        "synthetic, MSLR-size": (synthetic, parts_by_query(synthetic.qid), 1),
    }
    for name, (data, parts, turns) in sets.items():
        for backend in HOSTS:
            measure(name, rotation(data, parts)[0](), backend, turns)
