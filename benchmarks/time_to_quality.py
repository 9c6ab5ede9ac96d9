"""How soon `Ranker.fit` is as good as a host's own ranker with early stopping.

The number of rounds is chosen on validation data: the first at which the ranker matches the
built-in's final model there. A fresh fit of that length is then timed and tested. So is the
default fit, which knows no target. All times include building the dataset and validating.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from common import movie_search, mslr_sized, print_row, seconds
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


def timed(fit):
    results = []
    taken = seconds(lambda: results.append(fit()))
    return results[0], taken


def measure(split: Split, backend: str) -> Iterator[tuple]:
    """Yield each model's name, rounds, test NDCG@10 and seconds."""
    peer, built_in = HOSTS[backend]

    def line(label: str, trained, taken: float) -> tuple:
        return label, trained.rounds, 100 * ndcg(trained, split.test), taken

    theirs, taken = timed(partial(peer, split, {**SHARED, "early_stopping_rounds": 50}))
    yield line(f"{backend}'s own ranker, early stopping", theirs, taken)
    for objective in ("auto", built_in):
        fit = partial(fit_ranker, split, SHARED, objective=objective, backend=backend)
        fit(n_estimators=1)  # Compiles.
        full, taken = timed(fit)
        label = f"`Ranker({objective!r})`"
        yield line(f"{label}, early stopping", full, taken)
        matches = np.flatnonzero(np.array(full.curve) >= ndcg(theirs, split.valid))
        # A ranker that never matches is charged for its whole fit.
        short = (
            timed(partial(fit, n_estimators=int(matches[0]) + 1)) if len(matches) else (full, taken)
        )
        yield line(f"{label}, until it matches", *short)


if __name__ == "__main__":
    print_row(
        "Data", "Model", "Rounds", "Test NDCG@10", "Seconds", "Share of the time", header=True
    )
    synthetic = mslr_sized(10_000, random_state=1)
    sets = {
        "movie-search": rotation(*movie_search()),
        "synthetic": rotation(synthetic, parts_by_query(synthetic.qid))[:1],
    }
    for name, loaders in sets.items():
        for backend in HOSTS:
            lines = [line for load in loaders for line in measure(load(), backend)]
            means = pd.DataFrame(lines).groupby(0, sort=False).mean()
            for label, rounds, score, taken in means.itertuples():
                print_row(
                    name,
                    label,
                    f"{rounds:.0f}",
                    f"{score:.2f}",
                    f"{taken:.2f}",
                    f"{taken / means.iat[0, 2]:.2f}",
                )
